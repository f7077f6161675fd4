"""The ways to fuse detectors. Each chooses on all validation recordings, and again without each fold."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field
from scipy.optimize import nnls

from earmark.corpus.corpus import Part
from earmark.decoding.decoder import Decoder
from earmark.decoding.tuning import BoxDecoding, ThresholdDecoding
from earmark.detector.findings import Conclusion, subsets
from earmark.detector.fused import Fused, as_outputs
from earmark.events import Spans
from earmark.fusion.members import Panel
from earmark.metrics.counts import class_merit
from earmark.metrics.scoring import Scoring
from earmark.settings import Settings

TABLE = "fusion.tsv"
SMALLEST_WEIGHT = 0.02  # less changes next to nothing, but costs a member's whole running time


class NoFusion(Settings):
    kind: Literal["none"]


class Fusion(Settings):
    def fuse(self, files: Sequence[Path], part: Part, scoring: Scoring) -> Conclusion:
        panel = Panel(files, part, scoring)
        weights, conclusion = self.search(panel, subsets(len(part)))
        table = pd.DataFrame(weights.T.round(3), columns=panel.names)
        table.insert(0, "class", panel.classes)
        table.insert(1, "winner", np.array(panel.names)[weights.argmax(0)])
        return replace(conclusion, tables={TABLE: table})

    @abstractmethod
    def search(self, panel: Panel, masks: np.ndarray) -> tuple[np.ndarray, Conclusion]:
        """The weights (members, classes), and the fused detector."""


class ClasswiseBest(Fusion):
    """Section 3.5 of the 2019 paper: each class keeps the events of the member that scores best on it."""

    kind: Literal["classwise_best"]

    def search(self, panel: Panel, masks: np.ndarray) -> tuple[np.ndarray, Conclusion]:
        names = [recording.name for recording in panel.part]
        events = [panel.events(number) for number in range(len(panel.members))]
        counts = np.einsum(
            "sr,mrck->smck", masks.astype(int), [panel.trial.counts(spans) for spans in events]
        )
        winners = np.where(panel.knows, class_merit(counts, panel.trial.scoring), -np.inf).argmax(1)
        weights = (winners[:, None] == np.arange(len(events))[:, None]).astype(float)
        conclusion = panel.conclude(weights, [None] * len(weights))
        # The detectors' own decoders may have been tuned on every recording; the panel's events were not.
        theirs = winners[np.argmin(masks, 0)]
        kept = Spans.join(s.take(theirs[s.recording, s.label] == member) for member, s in enumerate(events))
        validation = replace(conclusion.validation, events=kept.table(names, panel.classes))
        return weights[0], replace(conclusion, validation=validation)


class Blend(Fusion):
    """Decodes a weighted mean of the members' frame scores."""

    decoding: ThresholdDecoding | BoxDecoding = Field(discriminator="kind")

    @abstractmethod
    def weights(self, panel: Panel, stacks: list[np.ndarray], hop: float, masks: np.ndarray) -> np.ndarray:
        """(subsets, members, classes), adding up to 1 over the members."""

    def search(self, panel: Panel, masks: np.ndarray) -> tuple[np.ndarray, Conclusion]:
        scores = cache(panel.scores)
        finest = min(member.hop for member in panel.members)
        weights, decoders = self.weights(panel, scores(finest), finest, masks), list[Decoder]()
        for own, mask in zip(weights, masks, strict=True):
            hop = Fused(panel.members, own, None, panel.classes).hop
            blended = [as_outputs(np.einsum("mfc,mc->fc", s, own.astype(np.float32))) for s in scores(hop)]
            decoders += self.decoding.tune(replace(panel.trial, outputs=blended, hop=hop), mask[None])
        return weights[0], panel.conclude(weights, decoders)


class Mean(Blend):
    kind: Literal["mean"]

    def weights(self, panel: Panel, stacks: list[np.ndarray], hop: float, masks: np.ndarray) -> np.ndarray:
        return np.tile(panel.knows / panel.knows.sum(0), (len(masks), 1, 1))


class ClasswiseWeighted(Blend):
    """Each class's weights are the non-negative least-squares fit of the frame scores to the reference.

    Every frame has a say in that, so it overfits far less than a search for the best event score.
    """

    kind: Literal["classwise_weighted"]

    def weights(self, panel: Panel, stacks: list[np.ndarray], hop: float, masks: np.ndarray) -> np.ndarray:
        members, classes = panel.knows.shape
        targets = [np.zeros_like(stack[:1]) for stack in stacks]
        for recording, label, onset, offset, _ in zip(*panel.trial.reference, strict=True):
            targets[recording][0, round(onset / hop) : round(offset / hop), label] = 1
        grams = np.zeros((len(masks), classes, members + 1, members + 1))
        for stack, target, used in zip(stacks, targets, masks.T, strict=True):
            columns = np.ascontiguousarray(np.concatenate([stack, target]).transpose(2, 0, 1))
            grams[used] += columns @ columns.transpose(0, 2, 1)
        fitted = np.array([[_fit(gram) for gram in subset] for subset in grams]).transpose(0, 2, 1)
        fitted = np.where(
            fitted.any(1, keepdims=True), fitted, panel.knows
        )  # a class without events: the mean
        fitted *= fitted >= SMALLEST_WEIGHT * fitted.max(1, keepdims=True)
        return fitted / fitted.sum(1, keepdims=True)


def _fit(gram: np.ndarray) -> np.ndarray:
    """Non-negative least squares from the Gram matrix of the inputs and, last, the target."""
    root = np.linalg.cholesky(gram + (1e-5 * gram.trace() + 1e-9) * np.eye(len(gram))).T
    return nnls(root[:, :-1], root[:, -1])[0]


AnyFusion = Annotated[NoFusion | ClasswiseBest | ClasswiseWeighted | Mean, Field(discriminator="kind")]
