"""The LightningModule of the quick forest."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, ClassVar

import torch
from torch import Tensor
from tqdm import tqdm

from earmark.decoding.tuning import Decoding
from earmark.detector.predictions import FitResult, tuned_on_validation
from earmark.errors import InputError
from earmark.features.log_mel import LogMelSettings
from earmark.forest.frames import Frames, augmented_clips
from earmark.forest.growing import grow_all
from earmark.forest.quick import QuickForest, QuickForestSettings
from earmark.forest.recipe import QuickForestRecipe
from earmark.neural.head import Network
from earmark.neural.network import MelNetwork
from earmark.parts import Part
from earmark.training.forest_base import ForestModule, threaded, within_size
from earmark.training.hyperparameters import Hyperparameters
from earmark.training.run_data import RunData
from earmark.training.untrained import require_spectrogram

MOST_BYTES = 2**32  # of the training frames' features and targets; growing takes about twice that


class QuickForestModule(ForestModule):
    """`trained` is the network whose frames the trees grow on. Without one, they grow on cepstra and their context."""

    CLASSES_A_STEP: ClassVar = {"cpu": 24, "cuda": 96}
    learnt: Tensor  # (classes,), bool

    def __init__(self, config: Hyperparameters, classes: tuple[str, ...], trained: Network | None) -> None:
        super().__init__(config, classes)
        assert isinstance(config.model, QuickForestRecipe)
        self.recipe = recipe = config.model
        network = trained or self._context()
        require_spectrogram(network, config)
        settings = QuickForestSettings(
            kind="quick_forest",
            trees=recipe.trees,
            depth=recipe.depth,
            smoothing=recipe.smoothing,
            network=network.settings,
            network_classes=network.head.out_features if trained else 0,
        )
        with within_size():
            self.forest = QuickForest(settings, len(classes), network)
        self.register_buffer("learnt", torch.zeros(len(classes), dtype=torch.bool))

    @property
    def sample_rate(self) -> int:
        return self.forest.sample_rate

    def prepare(self, data: RunData) -> None:
        self.event_lengths(data.bank)
        a_clip = self.forest.window * (2 * len(self.forest.steps) + 3 * len(self.classes))
        if self.recipe.clips * a_clip > MOST_BYTES:
            raise InputError(
                f"With these features and classes, the forest learns from up to {MOST_BYTES // a_clip:,} clips. "
                "Lower model.clips or batch.seconds."
            )
        with self._as_in_detection():
            (batch,) = data.loader(range(1), rank=0)
            self.forest.scale_on(augmented_clips(batch, self.forest, data.augmentations).inputs)

    @cached_property
    def frames(self) -> Frames:
        """The same for every rank, and after an interruption."""
        data, shown = self.data, self.config.trainer.progress and self.global_rank == 0
        loader = data.loader(range(math.ceil(self.recipe.clips / data.batch.size)), rank=0)
        with self._as_in_detection():
            batches = tqdm(loader, "Features", unit="batch", disable=not shown)
            clips = (augmented_clips(batch, self.forest, data.augmentations) for batch in batches)
            return Frames.of(clips, self.forest)

    def waiting(self) -> list[int]:
        return torch.nonzero(~self.learnt)[:, 0].tolist()

    def learn(self, labels: Sequence[int]) -> list[tuple[int, Tensor, Tensor]]:
        frames, recipe = self.frames, self.recipe
        saplings = (
            s for label in labels for s in frames.saplings(label, recipe, self.generator(label, "cpu"))
        )
        tests = grow_all(frames.features, saplings, recipe, self.config.seed, self.device)
        return threaded(
            lambda label, own: (label, own, frames.votes(label, own, recipe.alpha)),
            labels,
            tests.split(recipe.trees),
        )

    def keep(self, label: int, *learnt: Any) -> None:
        self.forest.tests[label], self.forest.votes[label] = learnt
        self.learnt[label] = True

    def on_train_end(self) -> None:
        vars(self).pop("frames", None)

    def conclude(self, data: RunData) -> FitResult:
        decoding, beta = self.config.decoding, self.recipe.beta
        assert isinstance(decoding, Decoding)
        decoding = decoding if beta is None else decoding.model_copy(update={"threshold": beta})
        return tuned_on_validation(self.forest, decoding, data.corpus, self.config.scoring)

    def _context(self) -> Network:
        features = self.config.features
        if not isinstance(features, LogMelSettings | Part):
            raise InputError("features=own goes with model=pretrained, and only it does.")
        return MelNetwork.untrained(features, self.recipe.context, self.config.batch.seconds, 1)

    @contextmanager
    def _as_in_detection(self) -> Iterator[None]:
        """Features in float32, and augmentations that follow from the seed."""
        with torch.no_grad(), torch.autocast(self.device.type, enabled=False):
            torch.manual_seed(self.config.seed)
            yield
