"""What a detector finds in a labelled part of a corpus, and how that scores."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from earmark.corpus.corpus import Corpus, Part
from earmark.corpus.split import subsets
from earmark.decoding.tuning import Decoding
from earmark.decoding.tuning_set import TuningSet, numbered_labels, timed_reference
from earmark.detector.detector import Detector, Outputs, Single
from earmark.detector.outputs import part_outputs
from earmark.events import FrameScores, Spans
from earmark.metrics.comparison import Comparison
from earmark.metrics.scoring import Scoring
from earmark.metrics.summary import OVERALL_KEYS, summarise
from earmark.windows import Model

HELD_OUT = "held out"
CROSS_FITTED = "cross-fitted by recording"
TUNED = "tuned on these recordings"


@dataclass(frozen=True)
class Predictions:
    part: Part
    events: pd.DataFrame
    frame_scores: dict[str, FrameScores]
    method: str  # how these recordings were kept from what was chosen or tuned

    @classmethod
    def of(cls, part: Part, outputs: Sequence[Outputs], detectors: Sequence[Detector], method: str) -> Self:
        """Decode each recording's outputs with its own detector: the same for all, or that of its fold."""
        spans, frame_scores = [], {}
        for number, (recording, own, detector) in enumerate(zip(part, outputs, detectors, strict=True)):
            found, frame_scores[recording.name] = detector.decode(own, recording.duration)
            spans.append(found._replace(recording=found.recording + number))
        return cls(
            part, Spans.join(spans).table([r.name for r in part], detectors[0].classes), frame_scores, method
        )

    def comparison(self) -> Comparison:
        """The predictions beside the part's labels, without its unknown stretches. Names need no matching."""
        names = [recording.name for recording in self.part]
        labelled = {label for recording in self.part for label in recording.labels}
        classes = sorted(labelled.union(self.events["event_label"].dropna().unique()))
        labels, stretches = numbered_labels(self.part, classes)
        return Comparison(
            names=names,
            classes=classes,
            reference=labels,
            detections=Spans.from_table(self.events, names, classes),
            has_confidences="confidence" in self.events,
            operating_points=[],
            frame_scores=[self.frame_scores.get(name) for name in names] if self.frame_scores else [],
            durations=np.array([recording.duration for recording in self.part], float),
            covered=len(names),
            unlisted=[],
            respelled={},
        ).leaving_out(stretches)

    def scores(self, scoring: Scoring) -> dict[str, Any]:
        return summarise(self.comparison(), scoring) | {"method": self.method}

    def quick_scores(self, scoring: Scoring) -> dict[str, float]:
        """The overall scores that are defined, ready to be logged."""
        scores = self.scores(scoring)
        return {key: scores[key] for key in OVERALL_KEYS if scores[key] is not None}


@dataclass(frozen=True)
class FitResult:
    """A finished detector, with validation predictions that nothing was tuned on."""

    detector: Detector
    validation: Predictions
    tuned: Predictions | None = None  # the detector's own predictions, where it was tuned on those recordings
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # to be saved under these file names
    held_out: Detector | None = None  # the detector as it was before it learned from the validation part

    @classmethod
    def cross_fitted(cls, part: Part, outputs: Sequence[Outputs], detectors: Sequence[Detector]) -> Self:
        """From one detector for each row of `subsets(len(part))`."""
        final, *others = detectors
        tuned = Predictions.of(part, outputs, [final] * len(part), TUNED)
        if not others:
            return cls(final, tuned)
        theirs = [others[number % len(others)] for number in range(len(part))]
        return cls(final, Predictions.of(part, outputs, theirs, CROSS_FITTED), tuned)


def tuning_set(
    part: Part, outputs: Iterable[Any], hop: float, classes: tuple[str, ...], scoring: Scoring
) -> TuningSet:
    events, unknown = timed_reference(part, classes)
    return TuningSet(
        list(outputs), hop, np.array([r.duration for r in part]), events, classes, scoring, unknown
    )


def held_out(detector: Detector, part: Part) -> Predictions:
    return Predictions.of(part, part_outputs(detector.models, part), [detector] * len(part), HELD_OUT)


def tuned_on_validation(model: Model, decoding: Decoding, corpus: Corpus, scoring: Scoring) -> FitResult:
    """A trained model with its decoder, whose settings are chosen on the validation part where there is a choice."""
    part, classes, labelled = corpus.validation, corpus.classes, corpus.strong + corpus.isolated
    detector = Single(model, decoding.untuned(classes, model.hop / model.sample_rate, labelled), classes)
    if not decoding.tuned or not any(recording.events for recording in part):
        return FitResult(detector, held_out(detector, part))
    outputs = part_outputs([model], part)
    tuning = tuning_set(part, (each[model] for each in outputs), detector.hop, classes, scoring)
    decoders = decoding.tune(tuning, subsets(len(part)), labelled)
    return FitResult.cross_fitted(part, outputs, [Single(model, decoder, classes) for decoder in decoders])
