"""What a detector finds in a labelled part of a corpus, and how that scores."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from earmark.corpus.corpus import Part, reference
from earmark.data.store import Store
from earmark.decoding.tuning import Trial
from earmark.detector.detector import Detector, Outputs
from earmark.detector.file import checksum
from earmark.detector.windows import Model, outputs_of
from earmark.events import FrameScores, Spans
from earmark.formats.atomic import atomic
from earmark.formats.cache import cache_path, stamp
from earmark.metrics.evaluate import score
from earmark.metrics.scoring import Scoring

FOLDS = 4
HELD_OUT = "held out"
CROSS_FITTED = "cross-fitted by recording"
TUNED = "tuned on these recordings"


@dataclass(frozen=True)
class Findings:
    part: Part
    events: pd.DataFrame
    frame_scores: dict[str, FrameScores]
    method: str  # how these recordings were kept from what was chosen or tuned

    @classmethod
    def of(cls, part: Part, outputs: Sequence[Outputs], detectors: Sequence[Detector], method: str) -> Self:
        """Judge each recording's outputs with its own detector: the same for all, or that of its fold."""
        spans, frame_scores = [], {}
        for number, (recording, heard, detector) in enumerate(zip(part, outputs, detectors, strict=True)):
            found, frame_scores[recording.name] = detector.judge(heard, recording.duration)
            spans.append(found._replace(recording=found.recording + number))
        return cls(
            part, Spans.join(spans).table([r.name for r in part], detectors[0].classes), frame_scores, method
        )

    def scores(self, scoring: Scoring) -> dict[str, Any]:
        durations = {recording.name: recording.duration for recording in self.part}
        scores = score(reference(self.part), self.events, scoring, durations, self.frame_scores)
        return scores | {"method": self.method}


@dataclass(frozen=True)
class Conclusion:
    """A finished detector, with validation findings that nothing was tuned on."""

    detector: Detector
    validation: Findings
    tuned: Findings | None = None  # the detector's own findings, where it was tuned on those recordings
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # to be saved under these file names

    @classmethod
    def cross_fitted(cls, part: Part, outputs: Sequence[Outputs], detectors: Sequence[Detector]) -> Self:
        """From one detector for each row of `subsets(len(part))`."""
        final, *others = detectors
        tuned = Findings.of(part, outputs, [final] * len(part), TUNED)
        if not others:
            return cls(final, tuned)
        theirs = [others[number % len(others)] for number in range(len(part))]
        return cls(final, Findings.of(part, outputs, theirs, CROSS_FITTED), tuned)


def subsets(recordings: int) -> np.ndarray:
    """Masks (subsets, recordings) of what to tune on: everything, then all but each fold."""
    folds = min(FOLDS, recordings) if recordings > 1 else 0
    return np.arange(recordings) % max(folds, 1) != np.arange(-1, folds)[:, None]


def trial(
    part: Part, outputs: Iterable[Any], hop: float, classes: tuple[str, ...], scoring: Scoring
) -> Trial:
    events = Spans.from_table(reference(part), [r.name for r in part], classes)
    return Trial(list(outputs), hop, np.array([r.duration for r in part]), events, classes, scoring)


def part_outputs(models: Iterable[Model], part: Part) -> list[Outputs]:
    """Every model's outputs for each recording. They are cached, so fusing finished runs needs no audio."""
    stamps = [stamp(recording.path) for recording in part]
    heard = {}
    for model in models:
        file = cache_path("outputs", _code(), model.settings, checksum(model.state_dict()), stamps)
        if not file.exists():
            store = Store(part, model.sample_rate)
            outputs = list(outputs_of(model, (store[source].numpy() for source in range(len(store)))))
            with atomic(file) as partial, partial.open("wb") as out:
                np.savez(out, outputs=np.concatenate(outputs), ends=np.cumsum([len(o) for o in outputs]))
        with np.load(file) as stored:
            heard[model] = np.split(stored["outputs"], stored["ends"][:-1])
    return [{model: outputs[number] for model, outputs in heard.items()} for number in range(len(part))]


@cache
def _code() -> list[int]:
    """Changes with any edit to what lies between audio and a model's outputs."""
    package = Path(__file__).parents[1]
    folders = "detector", "features", "forest", "neural"
    return [
        zlib.crc32(file.read_bytes()) for name in folders for file in sorted(package.glob(f"{name}/*.py"))
    ]


def held_out(detector: Detector, part: Part) -> Findings:
    return Findings.of(part, part_outputs(detector.models, part), [detector] * len(part), HELD_OUT)
