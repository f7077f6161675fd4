"""A reference and a system's output, with recordings and classes matched and numbered."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from earmark.errors import InputError
from earmark.events import FrameScores, Spans
from earmark.formats.names import KnownNames, match_names, split_suffix, unify_labels
from earmark.metrics.inputs import MAX_SECONDS, check_ends, check_frame_scores, checked_table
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
        check_frame_scores(frame_scores := frame_scores or {})
        reference = checked_table(reference, "the reference")
        if reference.empty:
            raise InputError("The reference lists no recording. Check that it is the right table.")
        tables = [
            checked_table(t, "the detections")
            for t in (operating_points if detections is None else [detections])
        ]
        aliases = _aliases(_distinct([reference], "filename"))
        names = list(dict.fromkeys(aliases.values()))
        given = list(dict.fromkeys([*_distinct(tables, "filename"), *frame_scores]))
        one_table = len(tables) == 1 and ("source" not in tables[0] or tables[0]["source"].nunique() == 1)
        recordings = _numbers(given, names, distinct=one_table)
        if given and not recordings:
            raise InputError(
                f"No file of the detections, such as {given[0]!r}, is in the reference, which has names such "
                f"as {names[0]!r}. Give both the same file names."
            )

        listed = _distinct([reference], "event_label")
        detected = _distinct(tables, "event_label")
        spelling = _spellings(listed, [*detected, *{c: 0 for s in frame_scores.values() for c in s.classes}])
        classes = sorted({spelling[label] for label in listed + detected})
        if len(names) * len(classes) > MAX_CELLS:
            raise InputError(
                f"{len(names):,} recordings × {len(classes):,} classes is over the limit of {MAX_CELLS:,}. "
                "Check which column holds the labels."
            )
        number = {label: c for c, label in enumerate(classes)}
        labels = {label: number[spelling[label]] for label in listed + detected}
        position = {name: r for r, name in enumerate(names)}
        listed_recordings = {alias: position[name] for alias, name in aliases.items()}
        actual = _spans(reference, listed_recordings, labels)
        spans = [_spans(table, recordings, labels) for table in tables]

        scores: list[FrameScores | None] = [None] * len(names) if frame_scores else []
        for name in recordings.keys() & frame_scores.keys():
            s = frame_scores[name]
            scores[recordings[name]] = FrameScores(
                s.values, s.hop, s.duration, tuple(map(spelling.__getitem__, s.classes))
            )

        covered = set(recordings.values())
        seconds = _durations(names, durations or {}, scores, covered)
        if seconds is not None:
            check_ends(reference, seconds[_numbered(reference["filename"], listed_recordings)])
            # Audio that was never scored lasts at least as long as its labels. Less time won't flatter.
            unscored = timed(actual.take(np.isnan(seconds)[actual.recording]))
            seconds = np.nan_to_num(seconds)
            np.maximum.at(seconds, unscored.recording, unscored.offset)
        return cls(
            names,
            classes,
            actual,
            None if detections is None else spans[0],
            detections is not None and "confidence" in detections and not np.isnan(spans[0].confidence).any(),
            [timed(point) for point in spans] if detections is None else [],
            scores,
            seconds,
            len(covered),
            [name for name in given if name not in recordings],
            {label: known for label, known in spelling.items() if label != known},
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
        found = {o: np.array([o.index(c) if c in o else -1 for c in self.classes], int) for o in set(orders)}
        return [found[order] for order in orders]


def timed(spans: Spans) -> Spans:
    return spans.take(~np.isnan(spans.onset))


def _distinct(tables: Iterable[pd.DataFrame], column: str) -> list[str]:
    return list({str(value): 0 for table in tables for value in table[column].dropna().unique().tolist()})


def _aliases(names: list[str]) -> dict[str, str]:
    """Each name's recording: a reference in several tables may have both `a` and `a.wav`."""
    bare = {name for name in names if not split_suffix(name)[1]}
    suffixed = KnownNames(name for name in names if bare and name not in bare)
    return {name: (name in bare and suffixed.at(name)) or name for name in names}


def _numbers(given: Iterable[str], names: list[str], *, distinct: bool) -> dict[str, int]:
    """The recording that each name stands for, where there is one."""
    number = {name: r for r, name in enumerate(names)}
    return {name: number[known] for name, known in match_names(given, names, distinct=distinct).items()}


def _spellings(listed: list[str], detected: list[str]) -> dict[str, str]:
    """Each label's class, spelled as in the reference."""
    unified = unify_labels(listed + detected)
    preferred = {unified[label]: known for label, known in unify_labels(listed).items()}
    return {label: preferred.get(known, known) for label, known in unified.items()}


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
    names: list[str], given: Mapping[str, float], scores: list[FrameScores | None], covered: set[int]
) -> np.ndarray | None:
    """Each recording's seconds. Only those that the system never saw may be unknown, which is NaN."""
    if not given and not scores:
        return None
    seconds = np.array([s.duration if s else np.nan for s in scores or [None] * len(names)], float)
    for name, recording in _numbers(given, names, distinct=True).items():
        seconds[recording] = given[name]
    excused = np.isnan(seconds) & ~np.isnan(seconds).all()
    excused[list(covered)] = False
    wrong = ~((seconds >= 0) & (seconds <= MAX_SECONDS) | excused)
    if wrong.any():
        raise InputError(f"The durations have no length in seconds for {names[wrong.argmax()]}. Add one.")
    return seconds
