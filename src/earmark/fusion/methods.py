"""The ways to fuse detectors. Each chooses on all validation recordings, and again without each fold."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from scipy.optimize import nnls

from earmark.corpus.corpus import Part
from earmark.corpus.split import subsets
from earmark.decoding.decoder import Decoder
from earmark.decoding.tuning import BoxDecoding, ThresholdDecoding
from earmark.detector.detector import Detector
from earmark.detector.fused import as_outputs
from earmark.detector.predictions import FitResult, tuning_set
from earmark.events import Spans
from earmark.fusion.ensemble import Ensemble
from earmark.metrics.counts import class_merit
from earmark.metrics.scoring import Scoring
from earmark.settings import Settings

SMALLEST_WEIGHT = 0.02  # less changes next to nothing, but costs a member's whole running time


class NoFusion(Settings):
    kind: Literal["none"]


class Fusion(Settings):
    def fuse(
        self,
        members: Mapping[Path, Detector],
        part: Part,
        scoring: Scoring,
        held_out: Mapping[Path, Detector] | None = None,
    ) -> FitResult:
        """Fuse detectors, each given under its file, as suits these recordings. See `Ensemble` for `held_out`."""
        return self.search(Ensemble(members, held_out or {}, part, scoring), subsets(len(part)))

    @abstractmethod
    def search(self, ensemble: Ensemble, masks: np.ndarray) -> FitResult:
        """Choose on each subset of the recordings, given as masks (subsets, recordings)."""


class ClasswiseBest(Fusion):
    """Section 3.5 of the 2019 paper: each class keeps the events of the member that scores best on it."""

    kind: Literal["classwise_best"]

    def search(self, ensemble: Ensemble, masks: np.ndarray) -> FitResult:
        events = [ensemble.events(number) for number in range(len(ensemble.members))]
        counts = np.einsum("sr,mrck->smck", masks.astype(int), [ensemble.counts(spans) for spans in events])
        merit = np.where(ensemble.knows, class_merit(counts, ensemble.scoring), -np.inf)
        winners = merit.argmax(1)  # (subsets, classes)
        weights = (winners[:, None] == np.arange(len(events))[:, None]).astype(float)
        result = ensemble.fit_result(weights, [None] * len(weights))
        # The members' own decoders may have been tuned on every recording; the ensemble's events were not.
        chosen = winners[masks.argmin(0)]  # for each recording, by the subset that lacks it
        kept = Spans.join(s.take(chosen[s.recording, s.label] == member) for member, s in enumerate(events))
        table = kept.table([recording.name for recording in ensemble.part], ensemble.classes)
        return replace(result, validation=replace(result.validation, events=table))


class Blend(Fusion):
    """Decodes a weighted mean of the members' frame scores."""

    decoding: ThresholdDecoding | BoxDecoding = Field(discriminator="kind")

    @abstractmethod
    def weights(self, ensemble: Ensemble, masks: np.ndarray) -> np.ndarray:
        """(subsets, members, classes), adding up to 1 over the members."""

    def search(self, ensemble: Ensemble, masks: np.ndarray) -> FitResult:
        weights, decoders = self.weights(ensemble, masks), list[Decoder]()
        for own, mask in zip(weights, masks, strict=True):
            hop = ensemble.hops[own.any(1)].min().item()  # that of the finest member in use
            shares = own.astype(np.float32)
            blended = (as_outputs(np.einsum("mfc,mc->fc", stack, shares)) for stack in ensemble.scores(hop))
            recordings = tuning_set(ensemble.part, blended, hop, ensemble.classes, ensemble.scoring)
            decoders += self.decoding.tune(recordings, mask[None])
        return ensemble.fit_result(weights, decoders)


class Mean(Blend):
    kind: Literal["mean"]

    def weights(self, ensemble: Ensemble, masks: np.ndarray) -> np.ndarray:
        return np.tile(ensemble.knows / ensemble.knows.sum(0), (len(masks), 1, 1))


class ClasswiseWeighted(Blend):
    """Each class's weights are the non-negative least-squares fit of the frame scores to the reference.

    Every frame has a say in that, so it overfits far less than a search for the best event score.
    """

    kind: Literal["classwise_weighted"]

    def weights(self, ensemble: Ensemble, masks: np.ndarray) -> np.ndarray:
        members, classes = ensemble.knows.shape
        hop = ensemble.hops.min().item()
        stacks = ensemble.scores(hop)
        targets, unknown = (_frames(spans, stacks, hop) for spans in (ensemble.reference, ensemble.unknown))
        grams = np.zeros((len(masks), classes, members + 1, members + 1))
        for stack, target, left_out, used in zip(stacks, targets, unknown, masks.T, strict=True):
            known = np.concatenate([stack, target[None]]) * (target | ~left_out)
            columns = np.ascontiguousarray(known.transpose(2, 0, 1))
            grams[used] += columns @ columns.transpose(0, 2, 1)
        fitted = np.array([[_fit(gram) for gram in subset] for subset in grams]).transpose(0, 2, 1)
        # A class without events gets the mean.
        fitted = np.where(fitted.any(1, keepdims=True), fitted, ensemble.knows)
        fitted *= fitted >= SMALLEST_WEIGHT * fitted.max(1, keepdims=True)
        return fitted / fitted.sum(1, keepdims=True)


def _frames(spans: Spans, stacks: list[np.ndarray], hop: float) -> list[np.ndarray]:
    """For each recording, the frames that the spans cover, (frames, classes). A point covers the one it lies in."""
    covered = [np.zeros(stack.shape[1:], bool) for stack in stacks]
    for recording, label, onset, offset, _ in zip(*spans, strict=True):
        first, stop = round(onset / hop), round(min(offset / hop, len(covered[recording])))
        if offset == onset:
            first, stop = int(onset / hop), int(onset / hop) + 1
        covered[recording][first:stop, label] = True
    return covered


def _fit(gram: np.ndarray) -> np.ndarray:
    """Non-negative least squares from the Gram matrix of the inputs and, last, the target."""
    root = np.linalg.cholesky(gram + (1e-5 * gram.trace() + 1e-9) * np.eye(len(gram))).T
    return nnls(root[:, :-1], root[:, -1])[0]


AnyFusion = Annotated[NoFusion | ClasswiseBest | ClasswiseWeighted | Mean, Field(discriminator="kind")]
