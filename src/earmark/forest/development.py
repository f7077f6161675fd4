"""The recordings on which the forest's α and β are searched, and its predictions there."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from earmark.corpus.corpus import Corpus, Part
from earmark.corpus.split import subsets
from earmark.data.store import Store
from earmark.decoding.tuning_set import timed_reference
from earmark.forest.forest import Forest, Trees
from earmark.forest.peak_search import ALPHAS, BETAS, Grid, PeakDecoding
from earmark.forest.recipe import ForestRecipe
from earmark.forest.segments import FrontEnd
from earmark.metrics.scoring import Scoring

OFF = -1.0  # in place of β


class Plan(NamedTuple):
    """The validation part with the final forest, or else all official folds, each with a forest of its own."""

    part: Part
    unseen: tuple[frozenset[str], ...]  # what each forest must not train on. The final one comes first
    voter: np.ndarray  # (recordings,): the forest that votes on each
    subsets: np.ndarray  # (subsets, recordings): what to search on. Everything, then all but each fold

    @classmethod
    def of(cls, corpus: Corpus) -> "Plan":
        if part := corpus.validation:
            return cls(part, (frozenset(),), np.zeros(len(part), int), subsets(len(part)))
        fold = {name: number for number, names in enumerate(corpus.folds, 1) for name in names}
        part = tuple(recording for recording in corpus.strong if recording.name in fold)
        voter = np.array([fold[recording.name] for recording in part])
        unseen = frozenset(), *corpus.folds
        return cls(part, unseen, voter, voter != np.arange(len(unseen))[:, None])


class Development:
    """Holds the recordings' features, so that every class and setting reuses them."""

    def __init__(self, plan: Plan, forest: Forest, classes: Sequence[str]) -> None:
        self.plan, self.half_width, self.hop = plan, forest.half_width, forest.hop / forest.sample_rate
        self.durations = np.array([recording.duration for recording in plan.part])
        self.events, self.unknown = timed_reference(plan.part, classes)
        store = Store(plan.part, forest.sample_rate)
        self.features = [
            x.numpy() for x in FrontEnd(forest.cepstra).features([store[i] for i in range(len(store))])
        ]

    def votes(self, number: int, trees: Sequence[Trees], alphas: np.ndarray) -> np.ndarray:
        """(gates, 2, frames) on one recording, given one class's trees in each of the plan's forests."""
        return trees[self.plan.voter[number]].votes(self.features[number], alphas, self.half_width)

    def search(
        self,
        label: int,
        trees: Sequence[Trees],
        longest: float,
        recipe: ForestRecipe,
        scoring: Scoring,
        rules: PeakDecoding,
    ) -> np.ndarray:
        """A class's α, β and highest onset and offset votes, for each of the plan's subsets: (subsets, 4)."""
        alphas = ALPHAS if recipe.alpha is None else np.array([recipe.alpha])
        betas = BETAS if recipe.beta is None else np.array([recipe.beta])
        votes = [self.votes(number, trees, alphas) for number in range(len(self.features))]
        events, unknown = (spans.take(spans.label == label) for spans in (self.events, self.unknown))
        grid = Grid.of(votes, betas, events, self.durations, self.hop, longest, scoring, unknown)
        rules = rules.model_copy(update={"ignorance": rules.ignorance and recipe.beta is None})
        best = (grid.best(subset, scoring, rules) for subset in self.plan.subsets)
        # A given β over 1 is the paper's way to switch a class off.
        return np.array(
            [[alphas[a], OFF if b is None or betas[b] > 1 else betas[b], *grid.scale[a]] for a, b in best],
            np.float32,
        )
