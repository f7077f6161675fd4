"""What a system found, in any of the forms that can be scored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from earmark.corpus.class_names import ClassNames
from earmark.corpus.label_settings import LabelSettings
from earmark.errors import InputError
from earmark.evaluation.labels import Labels, is_event_list
from earmark.events import FrameScores, Spans, as_floats
from earmark.formats.label_options import LabelOptions
from earmark.formats.names import match_names
from earmark.formats.scores import is_score_folder, read_scores
from earmark.metrics.numbering import distinct_values

ROLE = "the detections"
THRESHOLD = 0.5


@dataclass(frozen=True)
class SystemOutput:
    tables: list[pd.DataFrame] = field(default_factory=list)  # its events, or those of each operating point
    operating_points: bool = False
    frame_scores: Mapping[str, FrameScores] = field(default_factory=dict)
    threshold: float | None = None  # the one that made or chose the events, if one did
    nameless: bool = False  # see `Labels`
    notes: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        given: Any,
        options: LabelOptions,
        classes: Sequence[str] | None,
        hop: float | None,
        durations: Mapping[str, float],
    ) -> Self:
        """The last three arguments say what plain arrays of frame scores hold."""
        is_path = isinstance(given, str | PathLike)
        if is_path and is_score_folder(Path(given).expanduser()):
            return cls(frame_scores=read_scores(Path(given).expanduser()))
        if isinstance(given, Mapping) and not all(map(is_event_list, given.values())):
            seconds = {own: durations[name] for name, own in match_names(durations, given).items()}
            return cls(
                frame_scores={n: _frames(n, own, classes, hop, seconds.get(n)) for n, own in given.items()}
            )
        if (
            isinstance(given, FrameScores | np.ndarray)
            or hasattr(given, "requires_grad")
            or _has_frames(given)
        ):
            length = next(iter(durations.values())) if len(durations) == 1 else None
            return cls(frame_scores={"scores": _frames("scores", given, classes, hop, length)}, nameless=True)
        if isinstance(given, list | tuple):
            return cls([Labels.of(point, ROLE, options).events for point in given], operating_points=True)
        labels = Labels.of(given, ROLE, options)
        if is_path and _are_operating_points(labels.events):
            points = [point for _, point in labels.events.groupby("source")]
            return cls(points, operating_points=True, notes=labels.notes)
        return cls([labels.events], nameless=labels.nameless, notes=labels.notes)

    @property
    def labels(self) -> list[str]:
        found = distinct_values(self.tables, "event_label")
        orders = dict.fromkeys(scores.classes for scores in self.frame_scores.values())
        return list(dict.fromkeys([*found, *(label for order in orders for label in order)]))

    def at_threshold(self, threshold: float | None) -> Self:
        """With events: its own, unless there are none or a threshold is given."""
        if threshold is not None and not np.isfinite(threshold):
            raise InputError(f"The threshold is {threshold}. Give a number, such as 0.5.")
        if self.tables and threshold is None:
            return self
        threshold = THRESHOLD if threshold is None else float(threshold)
        if self.frame_scores:
            events = _events_over(self.frame_scores, threshold)
            note = (
                f"F1 and error rates are those of the runs of frames over the threshold {threshold:g}. A "
                "detector's own decoding is scored by giving the detector and --audio, without --threshold."
            )
        elif not self.operating_points and "confidence" in (events := self.tables[0]):
            events = _without(events, events["confidence"] <= threshold)
            note = f"Only the detections whose confidence is over the threshold {threshold:g} are scored."
        else:
            note = "The threshold is not used: it applies to frame scores, or to one table with confidences."
            return replace(self, notes=(*self.notes, note))
        return replace(self, tables=[events], threshold=threshold, notes=(*self.notes, note))

    def named_as(self, reference: Labels) -> Self:
        """A label file without names is about whichever single recording the other side holds."""
        if self.operating_points or not (self.nameless or reference.nameless):
            return self
        listed = reference.names
        named = list(self.frame_scores) or self.tables[0]["filename"].unique().tolist()
        if len(listed) == len(named) == 1:
            return replace(
                self,
                tables=[table.assign(filename=listed[0]) for table in self.tables],
                frame_scores=dict(zip(listed, self.frame_scores.values(), strict=False)),
            )
        if self.nameless and self.frame_scores:
            raise InputError(
                "The reference has several recordings. Give frame scores as {file name: scores}."
            )
        if self.nameless and not self.labels:  # an empty file says that nothing was detected anywhere
            return replace(self, tables=[self.tables[0][:0]])
        return self

    def of_classes(self, settings: LabelSettings) -> Self:
        """Without the events whose labels the settings take out of the reference."""
        if not (settings.ignore or settings.classes or settings.marker):
            return self
        kept = ClassNames(self.labels, settings.model_copy(update={"rename": None})).classes
        return replace(self, tables=[_without(t, ~t["event_label"].map(str).isin(kept)) for t in self.tables])


def _without(table: pd.DataFrame, rows: pd.Series) -> pd.DataFrame:
    """The table without these events. Their rows stay, to say that the system saw their recordings."""
    return table.assign(**{column: table[column].mask(rows) for column in ("onset", "offset", "event_label")})


def _has_frames(given: Any) -> bool:
    """Whether this is sed_scores_eval's table of one recording, and not an event table."""
    return (
        isinstance(given, pd.DataFrame)
        and list(given.columns[:2]) == ["onset", "offset"]
        and not {"filename", "event_label"} & set(given)
    )


def _are_operating_points(table: pd.DataFrame) -> bool:
    """Tables that report the same class in the same recording can't be parts of one result."""
    reported = table.dropna(subset="onset").drop_duplicates(["source", "filename", "event_label"])
    return bool(reported.duplicated(["filename", "event_label"]).any())


def _frames(
    name: str, given: Any, classes: Sequence[str] | None, hop: float | None, duration: float | None
) -> FrameScores:
    if isinstance(given, FrameScores):
        return given
    try:
        if isinstance(given, pd.DataFrame):
            return FrameScores.from_table(given)
        values = as_floats(given)
        if hop is None and duration and values.ndim and len(values):
            hop = duration / len(values)
        if classes is None or hop is None:
            raise InputError(
                "An array of frame scores needs `classes`, the names of its columns, and either `hop`, "
                "the seconds in a frame, or its recording among the `durations`."
            )
        return FrameScores(values, hop, duration, classes)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _events_over(frame_scores: Mapping[str, FrameScores], threshold: float) -> pd.DataFrame:
    """The event table of the runs of frames over a threshold."""
    classes: dict[str, int] = {}
    parts = []
    for recording, scores in enumerate(frame_scores.values()):
        over = np.zeros((scores.values.shape[-1], len(scores.values) + 2), bool)
        over[:, 1:-1] = (scores.values > threshold).T
        column, frame = np.divmod(np.flatnonzero(over[:, 1:] != over[:, :-1]), len(scores.values) + 1)
        numbers = np.array([classes.setdefault(name, len(classes)) for name in scores.classes], int)
        label, times = numbers[column[::2]], scores.edges[frame]
        spans = Spans(np.full(len(label), recording), label, times[::2], times[1::2], np.ones(len(label)))
        parts.append(spans.take(spans.onset < spans.offset))  # frames of padding have no length
    return Spans.join(parts).table(list(frame_scores), list(classes))
