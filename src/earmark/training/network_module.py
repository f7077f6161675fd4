"""The LightningModule of every network."""

import logging
import math
from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pytorch_lightning import Callback
from torch import Tensor
from torch.optim.lr_scheduler import LambdaLR

from earmark.data.batch import Batch
from earmark.decoding.tuning import Decoding
from earmark.detector.detector import Single
from earmark.detector.migrations import migrated_weights
from earmark.detector.predictions import FitResult, tuned_on_validation
from earmark.errors import InputError
from earmark.machine import can_compile
from earmark.neural import teacher
from earmark.neural.cuda_graphs import Replayed
from earmark.neural.head import Network
from earmark.neural.network import MelNetwork
from earmark.neural.objective import Criterion, Objective, TrainingBatch, training_batch
from earmark.neural.optimiser import optimiser_for, rate_factor
from earmark.neural.recipe import NetworkRecipe, PretrainedRecipe
from earmark.training.base import DetectorModule
from earmark.training.curves import learning_rate
from earmark.training.hyperparameters import Hyperparameters
from earmark.training.pace import Schedule
from earmark.training.pseudo_labels import TaggingThenDetection
from earmark.training.run_data import RunData
from earmark.training.tag_windows import TagWindows
from earmark.training.untrained import untrained
from earmark.training.validation import DIVERGED, Validation, curves

STANDARDISING_CLIPS = 256
COMPILING_PAYS = 1500  # steps
# The Trainer's arguments that leave the passes and their gradients alone, so that these can still be replayed.
BYSTANDERS = {"max_time", "log_every_n_steps", "check_val_every_n_epoch", "limit_val_batches"}
log = logging.getLogger(__name__)


class NetworkModule(DetectorModule):
    """`start` gives a new network its first weights, in fine-tuning."""

    def __init__(
        self,
        config: Hyperparameters,
        classes: tuple[str, ...],
        start: Callable[[Network], None] | None = None,
    ) -> None:
        super().__init__(config, classes)
        assert isinstance(config.model, NetworkRecipe | PretrainedRecipe)
        assert isinstance(config.decoding, Decoding)
        self.recipe, self.decoding, self.start = config.model, config.decoding, start
        self.network = self.fresh_network()
        self.teacher = deepcopy(self.network).requires_grad_(False) if config.teacher else None
        self.criterion = Criterion(self.recipe.loss_part, len(classes))
        self.decoder = config.decoding.untuned(classes, self.network.hop / self.network.sample_rate)
        self.tagger_steps = config.pseudo_labels.steps if config.pseudo_labels else 0
        self.schedule = Schedule(config.trainer.max_steps)
        self.replayed: Replayed[Tensor] | None = None
        self.validation: Validation | None = None

    @property
    def sample_rate(self) -> int:
        return self.network.sample_rate

    @property
    def final(self) -> Network:
        """The network that detects: the averaged one, where there is one."""
        return self.teacher or self.network

    def fresh_network(self) -> Network:
        network = untrained(self.config, len(self.classes))
        if self.start:
            self.start(network)
        return network

    def callbacks(self, data: RunData, folder: Path) -> list[Callback]:
        windows, pseudo_labels = data.crops.tag_windows, self.config.pseudo_labels
        return [
            *([TagWindows(windows)] if windows else []),
            *([TaggingThenDetection(pseudo_labels, folder)] if pseudo_labels else []),
        ]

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
        optimiser = optimiser_for(self.network, self.criterion, self.recipe)
        schedule = LambdaLR(optimiser, lambda step: rate_factor(self.recipe, *self.progress(step)))
        return [optimiser], [{"scheduler": schedule, "interval": "step"}]

    def progress(self, step: int) -> tuple[float, int]:
        """The place within its stage, and the stage's planned steps. After a tagger, the detector starts over."""
        if step < self.tagger_steps:
            return step, self.tagger_steps
        return self.schedule.position(step - self.tagger_steps), self.schedule.planned

    @torch.no_grad()
    def prepare(self, data: RunData) -> None:
        network, rng, views = self.network, np.random.default_rng(self.config.seed), []
        if not isinstance(network, MelNetwork) or self.start:
            return
        batches = math.ceil(STANDARDISING_CLIPS / self.config.batch.size)
        for _ in range(min(batches, self.config.trainer.max_steps)):
            batch = data.mixer(data.crops.draw(rng, augment=False))
            bands = network.frontend(network.whole_frames(batch.waveforms))
            valid = torch.arange(bands.shape[1]) * network.feature_hop < batch.filled[:, None]
            views.append(network.views(bands, valid[:, :: self.recipe.time_pooling])[valid])
        network.standardise_on(torch.cat(views))

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        checkpoint["state_dict"] = migrated_weights(checkpoint["state_dict"])
        # Format 1 counted its steps under manual optimisation.
        progress = checkpoint["loops"]["fit_loop"]["epoch_loop.automatic_optimization.optim_progress"]
        progress["optimizer"]["step"]["total"] = dict.fromkeys(
            ("ready", "completed"), checkpoint["global_step"]
        )

    def on_train_start(self) -> None:
        config, data = self.config, self.data
        teaching = self.teacher if config.taught and data.crops.has_untimed else None
        self.objective = Objective(self.network, teaching, self.criterion, data.augmentations)
        # Between ranks, Python passes the gradients on. Other people's code may branch, or wait for the device.
        ours = (
            isinstance(self.network, MelNetwork) and not self.network.embedding and not config.runs_own_code
        )
        choice, plain = config.trainer.compile, config.trainer.arguments.keys() <= BYSTANDERS
        if (
            choice
            and ours
            and plain
            and self.trainer.world_size == 1
            and config.trainer.precision != "16-mixed"
        ):
            self.replayed = Replayed(self.backpropagate)
        pays = (
            self.device.type == "cuda"
            and self.trainer.max_steps >= COMPILING_PAYS
            and not config.runs_own_code
        )
        if choice is True or (choice == "auto" and pays):
            if can_compile(self.device):
                for network in {self.network, self.final}:
                    network.encoder.compile(dynamic=False)  # the recurrent layers are one cuDNN call already
            else:
                log.info("Training without torch.compile, which needs a compiler and, on a GPU, Triton.")

    def on_train_end(self) -> None:
        self.replayed = None  # a recording holds a step's memory
        for network in (self.network, self.final):
            # Detection takes many lengths, and each would compile anew.
            network.encoder._compiled_call_impl = None

    def on_train_epoch_start(self) -> None:
        # So that a resumed run draws what the unbroken one would have.
        torch.manual_seed(hash((self.config.seed, self.global_rank, self.global_step)))

    def training_step(self, batch: Batch, index: int) -> Tensor:
        teaching = self.config.teacher
        weight = teaching.consistency_weight(*self.progress(self.global_step)) if teaching else 0
        given = training_batch(batch, self.network, self.recipe.gap, weight)
        loss = self.replayed(*given).clone() if self.replayed else self.objective.loss(given)
        self.log("train/loss", loss, batch_size=1)
        if (self.global_step + 1) % self.trainer.log_every_n_steps == 0:  # type: ignore[attr-defined]
            # Only when it is written out, since sending a number stalls a GPU.
            self.log("train/learning_rate", learning_rate(self.trainer), batch_size=1)
        return loss

    def backpropagate(self, *given: Tensor) -> Tensor:
        """Both passes, so that they can be replayed as one. Lightning is then left with the optimiser's step."""
        self.network.zero_grad()
        loss = self.objective.loss(TrainingBatch(*given))
        with torch.autocast(self.device.type, enabled=False):
            loss.backward()
        return loss.detach()

    def backward(self, loss: Tensor, *args: Any, **kwargs: Any) -> None:
        if not self.replayed:
            super().backward(loss, *args, **kwargs)

    def optimizer_zero_grad(self, *args: Any, **kwargs: Any) -> None:
        if not self.replayed:
            super().optimizer_zero_grad(*args, **kwargs)

    def optimizer_step(self, *args: Any, **kwargs: Any) -> None:
        step, steps = self.progress(self.global_step)
        if not self.tagger_steps:  # the average looks back over steps that are really taken
            step, steps = self.global_step, self.schedule.end
        super().optimizer_step(*args, **kwargs)
        if self.config.teacher:
            teacher.follow(self.final, self.network, self.config.teacher.ema_rate(step, steps))

    def on_validation_model_zero_grad(self) -> None:
        """The gradients stay, since a replayed step writes to these very tensors."""

    def validation_step(self, numbers: Tensor, index: int) -> None:
        mine = None
        if len(numbers):
            self.validation = self.validation or Validation(
                self.data.validation, numbers.tolist(), self.final
            )
            mine = self.validation.share(
                Single(self.final, self.decoder, self.classes), self.criterion, self.device
            )
        shares = [share for share in self.gathered(mine) if share]
        self.log_dict(curves(shares, self.config.scoring), batch_size=1)

    def on_train_epoch_end(self) -> None:
        if not all(parameter.isfinite().all() for parameter in self.parameters()):
            raise InputError(DIVERGED)

    def conclude(self, data: RunData) -> FitResult:
        return tuned_on_validation(self.final.eval(), self.decoding, data.corpus, self.config.scoring)
