"""The LightningModule of every network."""

import math
from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from pytorch_lightning import Callback
from torch import Tensor
from torch.optim.lr_scheduler import LambdaLR

from earmark.corpus.corpus import reference
from earmark.corpus.split import subsets
from earmark.data.datamodule import SoundDataModule
from earmark.data.distortions import Distortion
from earmark.data.mixer import Batch
from earmark.decoding.tuning import Decoding
from earmark.detector.detector import Single
from earmark.detector.outputs import part_outputs
from earmark.detector.predictions import HELD_OUT, FitResult, Predictions, held_out, tuning_set
from earmark.errors import InputError
from earmark.events import COLUMNS
from earmark.metrics.evaluate import score
from earmark.neural import teacher
from earmark.neural.cuda_graphs import Replayed
from earmark.neural.head import Network
from earmark.neural.network import Architecture, MelNetwork, NetworkSettings
from earmark.neural.objective import Objective, TrainingBatch
from earmark.neural.optimiser import optimiser_for, rate_factor
from earmark.neural.pretrained import PretrainedArchitecture, PretrainedNetwork
from earmark.neural.pretrained_families import Wav2Vec2
from earmark.runs.config import NetworkRecipe, PretrainedRecipe, TrainConfig
from earmark.runs.fine_tuning import take_over
from earmark.training.base import DetectorModule
from earmark.training.pseudo_labels import TaggingThenDetection
from earmark.windows import outputs_of

STANDARDISING_CLIPS = 256
COMPILING_PAYS = 1500  # steps
CURVES = ("event_f1_macro", "segment_f1_macro", "segment_er", "tagging_f1_macro")


class NetworkModule(DetectorModule):
    def __init__(self, config: TrainConfig, classes: tuple[str, ...]) -> None:
        super().__init__(config, classes)
        assert isinstance(config.model, NetworkRecipe | PretrainedRecipe)
        assert isinstance(config.decoding, Decoding)
        self.recipe, self.decoding = config.model, config.decoding
        self.automatic_optimization = False  # so that both passes can be replayed as one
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
        optimiser = optimiser_for(self.network, self.recipe)
        return [optimiser], [LambdaLR(optimiser, lambda step: rate_factor(self.recipe, *self.progress(step)))]

    def progress(self, step: int) -> tuple[int, int]:
        """The step within its stage, and the stage's steps. After a tagger, the detector starts over."""
        if step < self.tagger_steps:
            return step, self.tagger_steps
        return step - self.tagger_steps, self.config.trainer.max_steps

    def prepare(self, data: SoundDataModule) -> None:
        network, rng, views = self.network, np.random.default_rng(self.config.seed), []
        if not isinstance(network, MelNetwork) or self.config.init_from:
            return
        batches = math.ceil(STANDARDISING_CLIPS / self.config.batch.size)
        for _ in range(min(batches, self.config.trainer.max_steps)):
            batch = data.mixer(data.crops.draw(rng, augment=False))
            bands = network.frontend(network.whole_frames(batch.waveforms))
            heard = torch.arange(bands.shape[1]) * network.feature_hop < batch.filled[:, None]
            views.append(network.views(bands, heard[:, :: self.recipe.time_pooling])[heard])
        network.standardise_on(torch.cat(views))

    def on_train_start(self) -> None:
        self.objective = Objective(
            self.network,
            self.teacher if self.config.taught and self.data.crops.has_untimed else None,
            self.data.augmentations,
            self.recipe.beta,
            self.recipe.gap,
        )
        choice = self.config.trainer.compile
        # Between ranks, Python passes the gradients on. Replaying a pretrained encoder is untested.
        recordable = choice and self.trainer.world_size == 1 and isinstance(self.network, MelNetwork)
        self.gradients: Callable[..., Tensor] = (
            Replayed(self.backpropagate) if recordable else self.backpropagate
        )
        if choice is True or (
            choice == "auto" and self.device.type == "cuda" and self.trainer.max_steps >= COMPILING_PAYS
        ):
            for network in {self.network, self.final}:
                network.encoder.compile(dynamic=False)  # the recurrent layers are one cuDNN call already

    def on_train_end(self) -> None:
        del self.gradients  # a recording holds a step's memory

    def on_train_epoch_start(self) -> None:
        # So that a resumed run draws what the unbroken one would have.
        torch.manual_seed(hash((self.config.seed, self.global_rank, self.global_step)))

    def training_step(self, batch: Batch, index: int) -> Tensor:
        teaching, progress = self.config.teacher, self.progress(self.global_step)
        exercise = self.objective.exercise(batch, teaching.trust(*progress) if teaching else 0)
        loss = self.gradients(*exercise).clone()
        with torch.autocast(self.device.type, enabled=False):
            self.optimizers().step()  # type: ignore[union-attr]
        self.lr_schedulers().step()  # type: ignore[union-attr]
        if teaching:
            teacher.follow(self.final, self.network, teaching.pace(*progress))
        self.log("train/loss", loss, batch_size=1)
        return loss

    def backpropagate(self, *exercise: Tensor) -> Tensor:
        self.network.zero_grad()
        loss = self.objective.loss(TrainingBatch(*exercise))
        with torch.autocast(self.device.type, enabled=False):
            self.manual_backward(loss)
        return loss.detach()

    def on_validation_model_zero_grad(self) -> None:
        """The gradients stay, since a replayed step writes to these very tensors."""

    def validation_step(self, numbers: Tensor, index: int) -> None:
        data, detector = self.data, Single(self.final, self.decoder, self.classes)
        tables = []
        if part := tuple(data.corpus.validation[number] for number in numbers):
            with torch.compiler.set_stance("force_eager"):  # lengths vary, and each would compile anew
                heard = outputs_of(self.final, (data.validation[number].numpy() for number in numbers))
                outputs = [{detector.model: recording} for recording in heard]
            tables.append(Predictions.of(part, outputs, [detector] * len(part), HELD_OUT).events)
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

    def conclude(self, data: SoundDataModule) -> FitResult:
        network, part, decoding = self.final.eval(), data.corpus.validation, self.decoding
        detector = Single(network, self.decoder, self.classes)
        if not decoding.tuned or not any(recording.events for recording in part):
            return FitResult(detector, held_out(detector, part))
        outputs = part_outputs([network], part)
        heard = tuning_set(
            part, (o[network] for o in outputs), detector.hop, self.classes, self.config.scoring
        )
        decoders = decoding.tune(heard, subsets(len(part)))
        return FitResult.cross_fitted(part, outputs, [Single(network, d, self.classes) for d in decoders])
