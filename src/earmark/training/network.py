"""The LightningModule of the CNN, the CRNN and the RNN."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from pytorch_lightning import Callback
from torch import Tensor

from earmark.corpus.corpus import reference
from earmark.data.mixer import Batch
from earmark.data.module import SoundDataModule
from earmark.decoding.tuning import ThresholdDecoding
from earmark.detector.detector import Single
from earmark.detector.findings import HELD_OUT, Conclusion, Findings, held_out, part_outputs, subsets, trial
from earmark.detector.windows import outputs_of
from earmark.errors import InputError
from earmark.metrics.evaluate import score
from earmark.neural.loss import f1_bce, frame_targets
from earmark.neural.network import Architecture, Network, NetworkSettings
from earmark.training.config import NetworkRecipe, TrainConfig
from earmark.training.module import DetectorModule
from earmark.training.pseudo_labels import TaggingThenDetection

STANDARDISING_CLIPS = 256
COMPILING_PAYS = 1500  # steps
CURVES = ("event_f1_macro", "segment_f1_macro", "segment_er")


class NetworkModule(DetectorModule):
    def __init__(self, config: TrainConfig, classes: tuple[str, ...]) -> None:
        super().__init__(config, classes)
        assert isinstance(config.model, NetworkRecipe)
        assert isinstance(config.decoding, ThresholdDecoding)
        self.recipe, self.decoding = config.model, config.decoding
        self.network = self.fresh_network()
        self.decoder = config.decoding.untuned(classes)
        self.tagger_steps = config.pseudo_labels.tagger_steps if config.pseudo_labels else 0

    def fresh_network(self) -> Network:
        shape = Architecture(**self.recipe.model_dump(include=set(Architecture.model_fields)))
        settings = {
            "features": self.config.features,
            "architecture": shape,
            "window": self.config.batch.seconds,
        }
        return Network(NetworkSettings.model_validate({"kind": "network", **settings}), len(self.classes))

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
        optimizer = torch.optim.AdamW(
            self.network.parameters(),
            recipe.learning_rate,
            weight_decay=recipe.weight_decay,
            amsgrad=recipe.amsgrad,
            fused=True,
        )
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: self.rate_factor(step))
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def rate_factor(self, step: int) -> float:
        """The learning rate's multiplier. It starts over with the detector, after a tagger."""
        step, steps = (
            (step, self.tagger_steps)
            if step < self.tagger_steps
            else (step - self.tagger_steps, self.config.trainer.max_steps)
        )
        if self.recipe.schedule == "steps":
            return 0.9 ** (step // 200)
        return min(
            (step + 1) / (0.1 * steps), 0.5 + 0.5 * math.cos(math.pi * max(step / steps - 0.1, 0) / 0.9)
        )

    def setup(self, stage: str) -> None:
        # Every rank draws the same clips, and a checkpoint, loaded after this, brings its own figures.
        rng, bands = np.random.default_rng(self.config.seed), []
        network = self.network.to(self.trainer.strategy.root_device)
        for _ in range(
            math.ceil(min(STANDARDISING_CLIPS / self.config.batch.size, self.config.trainer.max_steps))
        ):
            batch = self.data.mixer(self.data.crops.draw(rng, augment=False)).to(network.mean.device)
            spectrogram = network.spectrogram(batch.waveforms)
            bands.append(spectrogram[_heard(batch, spectrogram.shape[1], network.log_mel.hop)])
        network.standardise_on(torch.cat(bands))

    def on_train_start(self) -> None:
        choice = self.config.trainer.compile
        if choice is True or (
            choice == "auto" and self.device.type == "cuda" and self.trainer.max_steps >= COMPILING_PAYS
        ):
            self.network.encoder.compile(dynamic=False)  # recurrent layers are one cuDNN call already

    def on_train_epoch_start(self) -> None:
        # So that a resumed run draws what the unbroken one would have.
        torch.manual_seed(hash((self.config.seed, self.global_rank, self.global_step)))

    def loss(self, batch: Batch) -> Tensor:
        """Eq. 2 on the frames of strongly labelled clips, plus eq. 2 on the clip scores of tagged ones."""
        network, beta = self.network, self.recipe.beta
        length = -(-batch.waveforms.shape[1] // network.hop)
        heard = _heard(batch, length, network.hop)
        frames, clips = network.predict(network.spectrogram(batch.waveforms), heard)
        with torch.autocast(frames.device.type, enabled=False):
            targets = frame_targets(batch.events, length, len(self.classes), network.hop)
            timed = (heard & batch.strong[:, None]).flatten()
            frame_loss = f1_bce(frames.flatten(0, 1), targets.flatten(0, 1), timed, beta)
            return frame_loss + f1_bce(clips, batch.tags, ~batch.strong, beta)

    def training_step(self, batch: Batch, index: int) -> Tensor:
        loss = self.loss(batch)
        self.log("train/loss", loss, batch_size=1)
        return loss

    def validation_step(self, numbers: Tensor, index: int) -> None:
        data, detector = self.data, Single(self.network, self.decoder, self.classes)
        tables = []
        if part := tuple(data.corpus.validation[number] for number in numbers):
            with torch.compiler.set_stance("force_eager"):  # lengths vary, and each would compile anew
                heard = outputs_of(self.network, (data.validation[number].numpy() for number in numbers))
                outputs = [{detector.model: recording} for recording in heard]
            tables.append(Findings.of(part, outputs, [detector] * len(part), HELD_OUT).events)
        tables = [table for share in self.gathered(tables) for table in share]
        durations = {recording.name: recording.duration for recording in data.corpus.validation}
        scores = score(reference(data.corpus.validation), pd.concat(tables), self.config.scoring, durations)
        curves = {f"validation/{name}": scores[name] for name in CURVES if scores[name] is not None}
        self.log_dict(curves, batch_size=1, rank_zero_only=True)

    def on_train_epoch_end(self) -> None:
        if not all(parameter.isfinite().all() for parameter in self.parameters()):
            raise InputError("Training has diverged. Lower model.learning_rate.")

    def conclude(self, data: SoundDataModule) -> Conclusion:
        network, part, decoding = self.network.eval(), data.corpus.validation, self.decoding
        detector = Single(network, self.decoder, self.classes)
        if not decoding.tuned:
            return Conclusion(detector, held_out(detector, part))
        outputs = part_outputs([network], part)
        heard = trial(part, (o[network] for o in outputs), detector.hop, self.classes, self.config.scoring)
        decoders: Sequence[Any] = decoding.tune(heard, subsets(len(part)))
        return Conclusion.cross_fitted(part, outputs, [Single(network, d, self.classes) for d in decoders])


def _heard(batch: Batch, frames: int, hop: int) -> Tensor:
    """(batch, frames): False on padding."""
    return torch.arange(frames, device=batch.filled.device) * hop < batch.filled[:, None]
