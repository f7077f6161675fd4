"""A reference and a system's output, with recordings and classes matched and numbered."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from earmark.errors import InputError
from earmark.events import FrameScores, Spans
from earmark.metrics.inputs import MAX_SECONDS, check_ends, check_frame_scores, checked_table
from earmark.metrics.numbering import Classes, Recordings, recording_numbers
from earmark.metrics.psds import Truth
from earmark.metrics.timeline import merged

MAX_CELLS = 50_000_000  # recordings × classes


@dataclass(frozen=True)
class Comparison:
    """Everything is numbered by the reference's `names`. Tags, rows without times, have NaN times."""

    names: list[str]
    classes: list[str]
    reference: Spans
    detections: Spans | None
    has_confidences: bool
    operating_points: list[Spans]
    frame_scores: list[FrameScores | None]  # empty, or one for each recording, with classes as spelled here
    durations: np.ndarray | None
    covered: int  # the recordings that the system's output names
    unlisted: list[str]  # the files of the system's output that the reference lacks
    respelled: dict[str, str]

    @classmethod
    def of(
        cls,
        reference: pd.DataFrame,
        detections: pd.DataFrame | None = None,
        operating_points: Sequence[pd.DataFrame] = (),
        frame_scores: Mapping[str, FrameScores] | None = None,
        durations: Mapping[str, float] | None = None,
    ) -> Self:
        """`operating_points` count only without `detections`."""
        frame_scores = frame_scores or {}
        check_frame_scores(frame_scores)
        reference = checked_table(reference, "the reference")
        if reference.empty:
            raise InputError("The reference lists no recording. Check that it is the right table.")
        outputs = operating_points if detections is None else [detections]
        tables = [checked_table(table, "the detections") for table in outputs]
        recordings = Recordings.of(reference, tables, frame_scores)
        classes = Classes.of(reference, tables, frame_scores)
        if len(recordings.names) * len(classes.names) > MAX_CELLS:
            raise InputError(
                f"{len(recordings.names):,} recordings × {len(classes.names):,} classes is over the limit of "
                f"{MAX_CELLS:,}. Check which column holds the labels."
            )
        actual = _spans(reference, recordings.listed, classes.numbers)
        found = [_spans(table, recordings.given, classes.numbers) for table in tables]

        scores: list[FrameScores | None] = [None] * len(recordings.names) if frame_scores else []
        for name, own in frame_scores.items():
            if name in recordings.given:
                spelled = tuple(map(classes.spelling.__getitem__, own.classes))
                scores[recordings.given[name]] = FrameScores(own.values, own.hop, own.duration, spelled)

        seconds = _durations(recordings, durations or {}, scores)
        if seconds is not None:
            check_ends(reference, seconds[_numbered(reference["filename"], recordings.listed)])
            # Audio that was never scored lasts at least as long as its labels. Less time won't flatter.
            unscored = _timed(actual.take(np.isnan(seconds)[actual.recording]))
            seconds = np.nan_to_num(seconds)
            np.maximum.at(seconds, unscored.recording, unscored.offset)
        has_column = detections is not None and "confidence" in detections
        return cls(
            names=recordings.names,
            classes=classes.names,
            reference=actual,
            detections=None if detections is None else found[0],
            has_confidences=has_column and not np.isnan(found[0].confidence).any(),
            operating_points=[_timed(point) for point in found] if detections is None else [],
            frame_scores=scores,
            durations=seconds,
            covered=len(set(recordings.given.values())),
            unlisted=recordings.unlisted,
            respelled={label: known for label, known in classes.spelling.items() if label != known},
        )

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.names), len(self.classes)

    @cached_property
    def strong(self) -> np.ndarray:
        """Which recordings have times for all of their labels. Only those enter the scores that need times."""
        return np.bincount(self.reference.recording, np.isnan(self.reference.onset), len(self.names)) == 0

    def in_time(self, spans: Spans) -> Spans:
        """The events that the scores with times count."""
        return spans.take(self.strong[spans.recording] & ~np.isnan(spans.onset))

    @cached_property
    def truth(self) -> Truth | None:
        """None where PSDS is undefined."""
        events = merged(self.in_time(self.reference), len(self.classes))
        if self.durations is None or len(events.onset) == 0:
            return None
        return Truth(events, self.durations * self.strong, len(self.classes))

    @cached_property
    def columns(self) -> list[np.ndarray]:
        """For each recording's frame scores, the column of each class or -1, (classes,)."""
        orders = [s.classes if s else () for s in self.frame_scores]
        found = {}
        for order in set(orders):
            first = {name: column for column, name in reversed(list(enumerate(order)))}
            found[order] = np.array([first.get(name, -1) for name in self.classes], int)
        return [found[order] for order in orders]


def _timed(spans: Spans) -> Spans:
    return spans.take(~np.isnan(spans.onset))


def _numbered(column: pd.Series, numbers: dict[str, int]) -> np.ndarray:
    """Each row's number, or -1."""
    codes, values = pd.factorize(column)
    return np.array([*(numbers.get(str(value), -1) for value in values.tolist()), -1])[codes]


def _spans(table: pd.DataFrame, recordings: dict[str, int], labels: dict[str, int]) -> Spans:
    spans = Spans(
        _numbered(table["filename"], recordings),
        _numbered(table["event_label"], labels),
        table["onset"].to_numpy(),
        table["offset"].to_numpy(),
        table["confidence"].to_numpy() if "confidence" in table else np.ones(len(table)),
    )
    return spans.take((spans.recording >= 0) & (spans.label >= 0))


def _durations(
    recordings: Recordings, given: Mapping[str, float], scores: list[FrameScores | None]
) -> np.ndarray | None:
    """Each recording's seconds. Only those that the system never saw may be unknown, which is NaN."""
    if not given and not scores:
        return None
    names = recordings.names
    seconds = np.array([s.duration if s else np.nan for s in scores or [None] * len(names)], float)
    for name, recording in recording_numbers(given, names, distinct=True).items():
        seconds[recording] = given[name]
    excused = np.isnan(seconds) & ~np.isnan(seconds).all()
    excused[list(recordings.given.values())] = False
    wrong = ~((seconds >= 0) & (seconds <= MAX_SECONDS) | excused)
    if wrong.any():
        raise InputError(f"The durations have no length in seconds for {names[wrong.argmax()]}. Add one.")
    return seconds
