"""The LightningModule of CaR-Forest as published: it grows, calibrates and tunes each class."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from earmark.detector.detector import Outputs, Single
from earmark.detector.predictions import CROSS_FITTED, TUNED, FitResult, Predictions, held_out
from earmark.features.gammatone import GammatoneSettings
from earmark.forest.development import OFF, Development, Plan
from earmark.forest.forest import Forest, Trees
from earmark.forest.growing import Examples, Sapling, calibrate, grow_all, kernel_for
from earmark.forest.overlap_mix import OverlapMix
from earmark.forest.peak_search import PeakDecoding
from earmark.forest.peaks import LONGEST, PeakDecoder
from earmark.forest.recipe import ForestRecipe
from earmark.forest.segments import ALONE, Segments
from earmark.training.forest_base import ForestModule, threaded, within_size
from earmark.training.hyperparameters import Hyperparameters
from earmark.training.run_data import RunData

FLOOR_SECONDS = 2
TABLE = "thresholds.tsv"


class CarForestModule(ForestModule):
    CLASSES_A_STEP: ClassVar = {"cpu": 4, "cuda": 16}
    choices: Tensor  # (classes, subsets, 4): see Development.search

    def __init__(self, config: Hyperparameters, classes: tuple[str, ...], scene: str | None) -> None:
        super().__init__(config, classes)
        assert isinstance(config.model, ForestRecipe) and isinstance(config.decoding, PeakDecoding)
        assert isinstance(config.features, GammatoneSettings)
        self.recipe, self.decoding = config.model, config.decoding
        settings = self.recipe.stored(config.features, scene)
        with within_size():
            self.forest, self.fold_forests = Forest(settings, len(classes)), nn.ModuleList()

    def prepare(self, data: RunData) -> None:
        bank, lengths = data.bank, self.event_lengths(data.bank)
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

    def waiting(self) -> list[int]:
        return torch.nonzero(self.choices[:, 0, 2] == 0)[:, 0].tolist()  # a learnt class has a maximum

    def keep(self, label: int, *learnt: Any) -> None:
        trees, choices = learnt
        self.choices[label] = torch.from_numpy(choices)
        for forest, own in zip(self.forests, trees, strict=True):
            for stored, tensor in zip(forest.trees(label), own, strict=True):
                stored.copy_(tensor)

    def learn(self, labels: Sequence[int]) -> list[tuple[int, list[Trees], np.ndarray]]:
        """For each class, its trees in every forest of the plan, and what the search chose for them."""
        segments, development, recipe = self.segments, self.development, self.recipe
        grown = []
        for unseen in self.plan.unseen:
            examples = [segments.examples(label, unseen) for label in labels]
            saplings = self._saplings(labels, examples)
            tests = grow_all(segments.features, saplings, recipe, self.config.seed, self.device)
            grown.append(threaded(partial(calibrate, segments.features), examples, tests.split(recipe.trees)))

        def search(label: int, trees: list[Trees]) -> tuple[int, list[Trees], np.ndarray]:
            rules = recipe, self.config.scoring, self.decoding
            return label, trees, development.search(label, trees, self.longest[label], *rules)

        return threaded(search, labels, map(list, zip(*grown, strict=True)))

    def _saplings(self, labels: Sequence[int], examples: Sequence[Examples]) -> Iterator[Sapling]:
        recipe, (_, device) = self.recipe, kernel_for(self.device)
        for label, own in zip(labels, examples, strict=True):
            generator, own = self.generator(label, device), Examples(*(tensor.to(device) for tensor in own))
            for _ in range(recipe.trees):
                yield Sapling.draw(own, recipe.subset, recipe.depth, generator)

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
            voted = threaded(outputs, range(len(subsets)), subsets)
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
