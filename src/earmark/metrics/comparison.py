"""A reference and a system's output, with recordings and classes matched and numbered."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from earmark.errors import InputError
from earmark.events import NO_SPANS, FrameScores, Spans
from earmark.formats.limits import RECORDING_SECONDS
from earmark.metrics.inputs import check_ends, checked_stretches, checked_table
from earmark.metrics.numbering import Classes, Recordings, recording_numbers
from earmark.metrics.psds import Truth
from earmark.metrics.timeline import merged
from earmark.metrics.unknown import EVERY_CLASS, known_parts, unknown_time

MAX_CELLS = 50_000_000  # recordings × classes


@dataclass(frozen=True)
class Comparison:
    """Everything is numbered by the reference's `names`. Tags, rows without times, have NaN times."""

    names: list[str]
    classes: list[str]
    reference: Spans
    detections: Spans | None  # their parts outside `unknown`
    has_confidences: bool
    operating_points: list[Spans]
    frame_scores: list[FrameScores | None]  # empty, or one for each recording, with classes as spelled here
    durations: np.ndarray | None
    covered: int  # the recordings that the system's output names
    unlisted: list[str]  # the files of the system's output that the reference lacks
    respelled: dict[str, str]
    unknown: Spans = NO_SPANS  # for each class, the time left out. An offset is inf at the recording's end
    uncut: Spans = NO_SPANS  # the detections before that time was left out, if any was
    remarks: tuple[str, ...] = ()  # notes on how the inputs were read
    # The `source` file and `line` of each reference event and of each uncut detection, where they are known.
    origins: tuple[pd.DataFrame | None, pd.DataFrame | None] = (None, None)

    @classmethod
    def of(
        cls,
        reference: pd.DataFrame,
        detections: pd.DataFrame | None = None,
        operating_points: Sequence[pd.DataFrame] = (),
        frame_scores: Mapping[str, FrameScores] | None = None,
        durations: Mapping[str, float] | None = None,
        unknown: pd.DataFrame | None = None,
        keep_case: bool = False,
    ) -> Self:
        """`operating_points` count only without `detections`. An `unknown` row without a label holds for all."""
        frame_scores = frame_scores or {}
        unknown = checked_stretches(pd.DataFrame() if unknown is None else unknown)
        reference = checked_table(reference, "the reference")
        if reference.empty:
            raise InputError("The reference lists no recording. Check that it is the right table.")
        outputs = operating_points if detections is None else [detections]
        tables = [checked_table(table, "the detections") for table in outputs]
        recordings = Recordings.of(reference, tables, frame_scores)
        classes = Classes.of(reference, tables, frame_scores, unknown, keep_case)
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
                scores[recordings.given[name]] = (
                    own if spelled == own.classes else replace(own, classes=spelled)
                )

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
            origins=(
                _origins(reference, recordings.listed),
                None if detections is None else _origins(tables[0], recordings.given),
            ),
        ).leaving_out(_stretches(unknown, recordings.names, classes.numbers))

    def leaving_out(self, stretches: Spans) -> Self:
        """The comparison without these unknown stretches."""
        classes = len(self.classes)
        unknown = unknown_time(stretches, self.reference, classes, self.durations)
        if len(unknown.onset) == 0:
            return self

        def known(spans: Spans) -> Spans:
            return known_parts(spans, unknown, self.reference, classes)

        return replace(
            self,
            unknown=unknown,
            uncut=NO_SPANS if self.detections is None else self.detections,
            detections=None if self.detections is None else known(self.detections),
            operating_points=[known(point) for point in self.operating_points],
        )

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.names), len(self.classes)

    @cached_property
    def strong(self) -> np.ndarray:
        """Which recordings enter the scores that need times: all but those that have only tags."""
        is_tag, recording = np.isnan(self.reference.onset), self.reference.recording
        tags, events = (np.bincount(recording[own], minlength=len(self.names)) for own in (is_tag, ~is_tag))
        return (tags == 0) | (events > 0)

    @cached_property
    def tags(self) -> Spans:
        """The reference's labels without times."""
        return self.reference.take(np.isnan(self.reference.onset))

    def in_time(self, spans: Spans) -> Spans:
        """The events that the scores with times count."""
        return spans.take(self.strong[spans.recording] & ~np.isnan(spans.onset))

    @cached_property
    def truth(self) -> Truth | None:
        """None where PSDS is undefined."""
        events = merged(self.in_time(self.reference), len(self.classes))
        if self.durations is None or len(events.onset) == 0:
            return None
        return Truth(events, self.durations * self.strong, len(self.classes), self.unknown)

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
    codes, values = pd.factorize(np.asarray(column))  # as a column of strings, it would be copied first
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


def _origins(table: pd.DataFrame, recordings: dict[str, int]) -> pd.DataFrame | None:
    """For the rows that `_spans` keeps."""
    if not {"source", "line"} <= set(table):
        return None
    kept = (_numbered(table["filename"], recordings) >= 0) & table["event_label"].notna().to_numpy()
    return table.loc[kept, ["source", "line"]]


def _stretches(table: pd.DataFrame, names: list[str], labels: dict[str, int]) -> Spans:
    if table.empty:
        return NO_SPANS
    recordings = recording_numbers(map(str, table["filename"].unique()), names, distinct=False)
    every = table["event_label"].isna()
    common = _spans(table[every].assign(event_label=""), recordings, {"": 0})
    common = common._replace(label=np.full(len(common.label), EVERY_CLASS))
    return Spans.join([common, _spans(table[~every], recordings, labels)])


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
    wrong = ~((seconds >= 0) & (seconds <= RECORDING_SECONDS) | excused)
    if wrong.any():
        raise InputError(f"The durations have no length in seconds for {names[wrong.argmax()]}. Add one.")
    return seconds
