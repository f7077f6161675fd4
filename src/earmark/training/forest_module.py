"""The forest's LightningModule. A step grows, calibrates and tunes a few classes, shared out among the ranks."""

import logging
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from earmark.detector.detector import Outputs, Single
from earmark.detector.predictions import CROSS_FITTED, TUNED, FitResult, Predictions, held_out
from earmark.errors import InputError
from earmark.features.gammatone import GammatoneSettings
from earmark.forest.candidates import Candidates
from earmark.forest.development import OFF, Development, Plan
from earmark.forest.forest import Forest, Trees
from earmark.forest.growing import Examples, Sapling, calibrate, grow, kernel_for
from earmark.forest.overlap_mix import OverlapMix
from earmark.forest.peak_search import PeakDecoding
from earmark.forest.peaks import LONGEST, PeakDecoder
from earmark.forest.recipe import ForestRecipe
from earmark.forest.segments import ALONE, Segments
from earmark.machine import device_type
from earmark.training.base import DetectorModule
from earmark.training.hyperparameters import Hyperparameters
from earmark.training.run_data import RunData

CLASSES_A_STEP = {"cpu": 4, "cuda": 16}  # for each device
SEGMENTS_AT_ONCE = {"cpu": 2**21, "cuda": 2**25}  # summed over the trees that grow together
FLOOR_SECONDS = 2
TABLE = "thresholds.tsv"
T = TypeVar("T")
log = logging.getLogger(__name__)


class ForestModule(DetectorModule):
    choices: Tensor  # (classes, subsets, 4): see Development.search

    def __init__(self, config: Hyperparameters, classes: tuple[str, ...], scene: str | None) -> None:
        super().__init__(config, classes)
        assert isinstance(config.model, ForestRecipe) and isinstance(config.decoding, PeakDecoding)
        assert isinstance(config.features, GammatoneSettings)
        self.recipe, self.decoding = config.model, config.decoding
        settings = self.recipe.stored(config.features, scene)
        try:
            self.forest, self.fold_forests = Forest(settings, len(classes)), nn.ModuleList()
        except ValueError as error:
            raise InputError(f"The forest is too large: {error}. Lower model.trees or model.depth.") from None
        # Lightning counts an optimiser's steps, and DDP wants a parameter.
        self.automatic_optimization, self.clock = False, nn.Parameter(torch.zeros(()))

    def prepare(self, data: RunData) -> None:
        bank = data.bank
        lengths: list[list[int]] = [[] for _ in self.classes]
        for whole in bank.strong + [event for own in bank.isolated for event in own]:
            for label, start, stop in bank.timelines[whole.source].hard(whole.start, whole.stop):
                lengths[label].append(stop - start)
        if not any(lengths):
            raise InputError(
                "The forest learns from onsets and offsets, and this corpus has only tags to train on. "
                "Add strong labels or isolated events, or choose a network: model=crnn."
            )
        if untimed := [name for name, own in zip(self.classes, lengths, strict=True) if not own]:
            log.warning(f"The forest cannot learn classes that occur only as tags: {', '.join(untimed)}.")
        rng, longest = np.random.default_rng(self.config.seed), bank.sample_rate * FLOOR_SECONDS
        quiet = [bank.background.draw(rng).crop(longest, rng) for _ in range(64 * bool(bank.background))]
        self.forest.cepstra.floor_under([bank.store[source][start:stop] for source, start, stop in quiet])
        self.plan = Plan.of(data.corpus)
        self.fold_forests.extend(deepcopy(self.forest) for _ in self.plan.unseen[1:])
        self.register_buffer("choices", torch.zeros(len(self.classes), len(self.plan.subsets), 4))
        # At least a frame, since votes know no finer time.
        samples = [max([self.forest.hop, *own]) for own in lengths]
        self.longest = tuple(
            min(self.decoding.duration_limit * n / bank.sample_rate, LONGEST) for n in samples
        )

    @property
    def sample_rate(self) -> int:
        return self.forest.sample_rate

    @property
    def forests(self) -> list[Forest]:
        return [self.forest, *self.fold_forests]

    @cached_property
    def segments(self) -> Segments:
        mix = next((a for a in self.data.augmentations if isinstance(a, OverlapMix)), ALONE)
        return Segments(
            self.data.bank,
            self.data.mixer,
            self.forest.cepstra,
            mix,
            self.config.seed,
            self.config.trainer.progress and self.global_rank == 0,
        )

    @cached_property
    def development(self) -> Development:
        return Development(self.plan, self.forest, self.classes)

    def epoch_ends(self) -> list[int]:
        trainer = self.config.trainer
        devices = len(trainer.devices) if isinstance(trainer.devices, list) else trainer.devices
        ranks = trainer.num_nodes * (devices if devices > 0 else max(torch.cuda.device_count(), 1))
        size = CLASSES_A_STEP.get(device_type(trainer.accelerator), CLASSES_A_STEP["cpu"]) * ranks
        return list(range(1, math.ceil(len(self.classes) / size) + 1))

    def configure_optimizers(self) -> Any:
        return torch.optim.SGD([self.clock])

    def training_step(self, crops: Any, index: int) -> None:
        """Learn this step's classes. The forest has no use for the crops: it makes its own finite pass."""
        waiting = torch.nonzero(self.choices[:, 0, 2] == 0)[:, 0].tolist()  # a learnt class has a maximum
        steps_left = self.trainer.max_steps - self.global_step
        labels = waiting[: math.ceil(len(waiting) / steps_left)]
        for learnt in self.gathered(self.learn(labels[self.global_rank :: self.trainer.world_size])):
            for label, trees, choices in learnt:
                self.choices[label] = torch.from_numpy(choices)
                for forest, own in zip(self.forests, trees, strict=True):
                    for stored, tensor in zip(forest.trees(label), own, strict=True):
                        stored.copy_(tensor)
        self.log("train/classes", float(len(self.classes) - len(waiting) + len(labels)), batch_size=1)
        self.optimizers().step()  # type: ignore[union-attr]

    def learn(self, labels: Sequence[int]) -> list[tuple[int, list[Trees], np.ndarray]]:
        """For each class, its trees in every forest of the plan, and what the search chose for them."""
        if not labels:
            return []
        segments, development, recipe = self.segments, self.development, self.recipe
        grown = []
        for unseen in self.plan.unseen:
            examples = [segments.examples(label, unseen) for label in labels]
            tests = torch.cat(list(self.grow(labels, examples))).split(recipe.trees)
            grown.append(_threaded(lambda *own: calibrate(segments.features, *own), examples, tests))

        def search(label: int, trees: list[Trees]) -> tuple[int, list[Trees], np.ndarray]:
            rules = recipe, self.config.scoring, self.decoding
            return label, trees, development.search(label, trees, self.longest[label], *rules)

        return _threaded(search, labels, map(list, zip(*grown, strict=True)))

    def grow(self, labels: Sequence[int], examples: Sequence[Examples]) -> Iterator[Tensor]:
        """The tests of these classes' trees. A tree depends on the seed and its class, not on its company."""
        recipe, (best_splits, device) = self.recipe, kernel_for(self.device)
        features, seed = self.segments.features.to(device), self.config.seed
        candidates = Candidates.draw(
            features.shape[1], recipe.tests, torch.Generator().manual_seed(seed), device
        )
        saplings = []
        for label, own in zip(labels, examples, strict=True):
            generator = torch.Generator(device).manual_seed(hash((seed, label)) % 2**32)
            own = Examples(*(tensor.to(device) for tensor in own))
            for tree in range(recipe.trees):
                saplings.append(Sapling.draw(own, recipe.subset, recipe.depth, generator))
                full = (
                    sum(len(sapling.examples.rows) for sapling in saplings) >= SEGMENTS_AT_ONCE[device.type]
                )
                if full or (label, tree) == (labels[-1], recipe.trees - 1):
                    yield grow(
                        features, saplings, candidates, recipe.gamma, recipe.min_segments, best_splits
                    ).cpu()
                    saplings = []

    def on_train_end(self) -> None:
        vars(self).pop("segments", None)

    def conclude(self, data: RunData) -> FitResult:
        forest, plan, choices = self.forest, self.plan, self.choices.cpu().numpy()
        forest.alpha.copy_(self.choices[:, 0, 0])
        forest.scale.copy_(self.choices[:, 0, 2:].T)
        forest.ready()
        detectors = [Single(forest, self._decoder(betas), self.classes) for betas in choices[:, :, 1].T]
        trees = [
            [Trees(*(t.cpu() for t in f.trees(label))) for f in self.forests] for label in range(len(choices))
        ]
        development = self.development

        def outputs(number: int, subset: int) -> Outputs:
            own = zip(trees, choices[:, subset], strict=True)
            return {forest: np.stack([development.votes(number, t, c[:1])[0].T / c[2:] for t, c in own], -1)}

        def predictions(subsets: np.ndarray, method: str) -> Predictions:
            voted = _threaded(outputs, range(len(subsets)), subsets)
            return Predictions.of(plan.part, voted, [detectors[subset] for subset in subsets], method)

        columns = {"alpha": choices[:, 0, 0].astype(float).round(6), "longest": np.round(self.longest, 3)}
        betas = ["off" if beta is None else beta for beta in self._decoder(choices[:, 0, 1]).beta]
        tables = {TABLE: pd.DataFrame({"event_label": self.classes, "beta": betas, **columns})}
        if self.fold_forests:
            tuned = predictions(np.zeros(len(plan.part), int), TUNED)
        else:
            tuned = replace(held_out(detectors[0], plan.part), method=TUNED)
        if len(plan.subsets) == 1:
            return FitResult(detectors[0], tuned, tables=tables)
        return FitResult(detectors[0], predictions(plan.subsets.argmin(0), CROSS_FITTED), tuned, tables)

    def _decoder(self, betas: np.ndarray) -> PeakDecoder:
        beta = tuple(None if beta == OFF else round(float(beta), 6) for beta in betas)
        return PeakDecoder(kind="peaks", beta=beta, longest=self.longest)


def _threaded(function: Callable[..., T], *arguments: Iterable[Any]) -> list[T]:
    """`map`, for functions that spend their time in compiled loops."""
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return list(pool.map(function, *arguments))
