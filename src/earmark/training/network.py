"""The LightningModule of every network."""

import math
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from pytorch_lightning import Callback
from torch import Tensor

from earmark.corpus.corpus import reference
from earmark.data.augmentation import View
from earmark.data.distortions import Distortion
from earmark.data.mixer import Batch
from earmark.data.module import SoundDataModule
from earmark.decoding.tuning import Decoding
from earmark.detector.detector import Single
from earmark.detector.findings import HELD_OUT, Conclusion, Findings, held_out, part_outputs, subsets, trial
from earmark.detector.windows import outputs_of
from earmark.errors import InputError
from earmark.events import COLUMNS
from earmark.metrics.evaluate import score
from earmark.neural.head import Network
from earmark.neural.loss import f1_bce, frame_targets, parted
from earmark.neural.network import Architecture, MelNetwork, NetworkSettings
from earmark.neural.pretrained import PretrainedArchitecture, PretrainedNetwork
from earmark.neural.pretrained_families import Wav2Vec2
from earmark.training import teacher
from earmark.training.config import NetworkRecipe, PretrainedRecipe, TrainConfig
from earmark.training.fine_tuning import take_over
from earmark.training.module import DetectorModule
from earmark.training.optimiser import Optimiser
from earmark.training.pseudo_labels import TaggingThenDetection

STANDARDISING_CLIPS = 256
COMPILING_PAYS = 1500  # steps
WARM_UP = 0.1  # of the steps, in the one-cycle schedule
CURVES = ("event_f1_macro", "segment_f1_macro", "segment_er", "tagging_f1_macro")


class NetworkModule(DetectorModule):
    def __init__(self, config: TrainConfig, classes: tuple[str, ...]) -> None:
        super().__init__(config, classes)
        assert isinstance(config.model, NetworkRecipe | PretrainedRecipe)
        assert isinstance(config.decoding, Decoding)
        self.recipe, self.decoding = config.model, config.decoding
        self.network = self.fresh_network()
        self.teacher = deepcopy(self.network).requires_grad_(False) if config.teacher else None
        self.decoder = config.decoding.untuned(classes, self.network.hop / self.network.sample_rate)
        self.tagger_steps = config.pseudo_labels.tagger_steps if config.pseudo_labels else 0

    @property
    def final(self) -> Network:
        """The network that detects: the averaged one, where there is one."""
        return self.teacher or self.network

    def fresh_network(self) -> Network:
        config, classes = self.config, len(self.classes)
        shape = Architecture if isinstance(self.recipe, Architecture) else PretrainedArchitecture
        architecture = shape(**self.recipe.model_dump(include=set(shape.model_fields)))
        network: Network
        if isinstance(architecture, Architecture):
            fields = {
                "features": config.features,
                "architecture": architecture,
                "window": config.batch.seconds,
            }
            network = MelNetwork(NetworkSettings.model_validate({"kind": "network", **fields}), classes)
        else:
            network = PretrainedNetwork.downloaded(architecture, config.batch.seconds, classes)
            if isinstance(network.encoder, Wav2Vec2) and any(
                isinstance(a, Distortion) for a in config.augmentation.values()
            ):
                raise InputError(
                    "wav2vec2 has no spectrogram to distort. Use 'augmentation=[event_mix,background_mix]'."
                )
        torch.nn.init.constant_(network.head.bias, math.log(self.recipe.prior / (1 - self.recipe.prior)))
        if config.init_from:
            take_over(network, self.classes, config.init_from)
        return network

    def callbacks(self, folder: Path) -> list[Callback]:
        return [TaggingThenDetection(self.config.pseudo_labels, folder)] if self.config.pseudo_labels else []

    def epoch_ends(self) -> list[int]:
        stages = (0, self.tagger_steps), (self.tagger_steps, self.config.trainer.max_steps)
        epochs = self.config.trainer.epochs
        ends = {
            first + math.ceil(steps * (epoch + 1) / epochs)
            for first, steps in stages
            for epoch in range(epochs)
        }
        return sorted(ends - {0})

    def configure_optimizers(self) -> Any:
        recipe = self.recipe
        groups: dict[tuple[float, bool], list[Tensor]] = {}
        for name, weight in self.network.named_parameters():
            pretrained = isinstance(recipe, PretrainedRecipe) and name.startswith("encoder.")
            rate = getattr(recipe, "encoder_learning_rate" if pretrained else "learning_rate")
            hidden = (
                weight.ndim > 1
                and min(weight.shape[:2]) > 2
                and not pretrained
                and not name.startswith("head.")
            )
            groups.setdefault((rate, hidden and recipe.optimiser == "muon"), []).append(weight)
        optimizer = Optimiser(
            [{"params": weights, "lr": rate, "orthogonal": muon} for (rate, muon), weights in groups.items()],
            weight_decay=recipe.weight_decay,
            amsgrad=recipe.optimiser == "amsgrad",
            fused=True,
        )
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: self.rate_factor(step))
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def progress(self, step: int) -> tuple[int, int]:
        """The step within its stage, and the stage's steps. After a tagger, the detector starts over."""
        if step < self.tagger_steps:
            return step, self.tagger_steps
        return step - self.tagger_steps, self.config.trainer.max_steps

    def rate_factor(self, step: int) -> float:
        step, steps = self.progress(step)
        if self.recipe.schedule == "steps":
            return 0.9 ** (step // 200)
        falling = max(step / steps - WARM_UP, 0) / (1 - WARM_UP)
        return min((step + 1) / max(WARM_UP * steps, 1), 0.5 + 0.5 * math.cos(math.pi * falling))

    def prepare(self, data: SoundDataModule) -> None:
        network, rng, views = self.network, np.random.default_rng(self.config.seed), []
        if not isinstance(network, MelNetwork) or self.config.init_from:
            return
        for _ in range(
            min(math.ceil(STANDARDISING_CLIPS / self.config.batch.size), self.config.trainer.max_steps)
        ):
            batch = data.mixer(data.crops.draw(rng, augment=False))
            bands = network.front(network.whole_frames(batch.waveforms))
            heard = torch.arange(bands.shape[1]) * network.feature_hop < batch.filled[:, None]
            views.append(network.views(bands, heard[:, :: self.recipe.time_pooling])[heard])
        network.standardise_on(torch.cat(views))

    def on_train_start(self) -> None:
        choice = self.config.trainer.compile
        if choice is True or (
            choice == "auto" and self.device.type == "cuda" and self.trainer.max_steps >= COMPILING_PAYS
        ):
            for network in {self.network, self.final}:
                network.encoder.compile(dynamic=False)  # the recurrent layers are one cuDNN call already

    def on_train_epoch_start(self) -> None:
        # So that a resumed run draws what the unbroken one would have.
        torch.manual_seed(hash((self.config.seed, self.global_rank, self.global_step)))

    def loss(self, batch: Batch) -> Tensor:
        """Eq. 2 on the frames of strongly labelled clips and on the clip scores of tagged ones; then the teacher."""
        network, beta, pooling = self.network, self.recipe.beta, self.recipe.time_pooling
        bands, hop = network.front(network.whole_frames(batch.waveforms)), network.feature_hop
        view = View(bands, torch.arange(bands.shape[1], device=bands.device).expand(bands.shape[:2]))
        for augmentation in self.config.augmentation.values():
            view = augmentation.warp(view, batch.strong)
        events = (
            parted(batch.events, round(self.recipe.gap * network.hop)) if self.recipe.gap else batch.events
        )
        targets = frame_targets(events, bands.shape[1], len(self.classes), hop)
        targets = targets.take_along_dim(view.source[..., None], 1).unflatten(1, (-1, pooling)).mean(2)
        heard = view.source[:, ::pooling] * hop < batch.filled[:, None]

        bands = view.bands
        for augmentation in self.config.augmentation.values():
            bands = augmentation.corrupt(bands)
        frames, clips = network.predict(bands, heard)
        taught = None
        if (
            self.teacher
            and self.config.teacher
            and self.config.teacher.weight
            and self.data.crops.has_untimed
        ):
            step, steps = self.progress(self.global_step)
            weight = self.config.teacher.weight * min(1, 2 * step / steps) ** 2
            taught = teacher.labels(self.teacher.eval(), view.bands, heard, batch, targets)
        with torch.autocast(frames.device.type, enabled=False):
            frames, timed = frames.flatten(0, 1), batch.strong[:, None]
            loss = f1_bce(frames, targets.flatten(0, 1), (heard & timed).flatten(), beta)
            loss = loss + f1_bce(clips, batch.tags, batch.tagged, beta)
            if taught is not None:
                loss = loss + weight * f1_bce(frames, taught.flatten(0, 1), (heard & ~timed).flatten(), 0)
        return loss

    def on_train_batch_end(self, *_: Any) -> None:
        if self.teacher and self.config.teacher:
            step, steps = self.progress(self.global_step - 1)
            # Early on it forgets faster, or it would be an average of untrained networks.
            teacher.follow(
                self.teacher, self.network, 1 / max(1, min(self.config.teacher.memory * steps, step / 4))
            )

    def training_step(self, batch: Batch, index: int) -> Tensor:
        loss = self.loss(batch)
        self.log("train/loss", loss, batch_size=1)
        return loss

    def validation_step(self, numbers: Tensor, index: int) -> None:
        data, detector = self.data, Single(self.final, self.decoder, self.classes)
        tables = []
        if part := tuple(data.corpus.validation[number] for number in numbers):
            with torch.compiler.set_stance("force_eager"):  # lengths vary, and each would compile anew
                heard = outputs_of(self.final, (data.validation[number].numpy() for number in numbers))
                outputs = [{detector.model: recording} for recording in heard]
            tables.append(Findings.of(part, outputs, [detector] * len(part), HELD_OUT).events)
        tables = [table for share in self.gathered(tables) for table in share]
        durations = {recording.name: recording.duration for recording in data.corpus.validation}
        scores = score(
            reference(data.corpus.validation), pd.concat(tables)[COLUMNS], self.config.scoring, durations
        )
        curves = {f"validation/{name}": scores[name] for name in CURVES if scores[name] is not None}
        self.log_dict(curves, batch_size=1, rank_zero_only=True)

    def on_train_epoch_end(self) -> None:
        if not all(parameter.isfinite().all() for parameter in self.parameters()):
            raise InputError("Training has diverged. Lower model.learning_rate.")

    def conclude(self, data: SoundDataModule) -> Conclusion:
        network, part, decoding = self.final.eval(), data.corpus.validation, self.decoding
        detector = Single(network, self.decoder, self.classes)
        if not decoding.tuned or not any(recording.events for recording in part):
            return Conclusion(detector, held_out(detector, part))
        outputs = part_outputs([network], part)
        heard = trial(part, (o[network] for o in outputs), detector.hop, self.classes, self.config.scoring)
        decoders = decoding.tune(heard, subsets(len(part)))
        return Conclusion.cross_fitted(part, outputs, [Single(network, d, self.classes) for d in decoders])
