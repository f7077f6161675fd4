"""What a detector finds in a labelled part of a corpus, and how that scores."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from earmark.corpus.corpus import Part, reference
from earmark.decoding.tuning import TuningSet
from earmark.detector.detector import Detector, Outputs
from earmark.detector.outputs import part_outputs
from earmark.events import FrameScores, Spans
from earmark.metrics.evaluate import score
from earmark.metrics.scoring import Scoring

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
        """Judge each recording's outputs with its own detector: the same for all, or that of its fold."""
        spans, frame_scores = [], {}
        for number, (recording, heard, detector) in enumerate(zip(part, outputs, detectors, strict=True)):
            found, frame_scores[recording.name] = detector.decode(heard, recording.duration)
            spans.append(found._replace(recording=found.recording + number))
        return cls(
            part, Spans.join(spans).table([r.name for r in part], detectors[0].classes), frame_scores, method
        )

    def scores(self, scoring: Scoring) -> dict[str, Any]:
        durations = {recording.name: recording.duration for recording in self.part}
        scores = score(reference(self.part), self.events, scoring, durations, self.frame_scores)
        return scores | {"method": self.method}


@dataclass(frozen=True)
class FitResult:
    """A finished detector, with validation predictions that nothing was tuned on."""

    detector: Detector
    validation: Predictions
    tuned: Predictions | None = None  # the detector's own predictions, where it was tuned on those recordings
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # to be saved under these file names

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
    events = Spans.from_table(reference(part), [r.name for r in part], classes)
    return TuningSet(list(outputs), hop, np.array([r.duration for r in part]), events, classes, scoring)


def held_out(detector: Detector, part: Part) -> Predictions:
    return Predictions.of(part, part_outputs(detector.models, part), [detector] * len(part), HELD_OUT)
