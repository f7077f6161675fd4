"""The two types that cross every border: the event table and frame scores.

An event table is a DataFrame with the columns `filename`, `onset`, `offset` (seconds), `event_label` (text)
and, for detections, `confidence`. A row with a name alone stands for a recording without events.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from earmark.errors import InputError

if TYPE_CHECKING:  # it takes as long to import as all else that `earmark detect model.onnx` does to start
    import pandas as pd

COLUMNS = ["filename", "onset", "offset", "event_label"]
FRAME_RULE = "scores must be finite, and each frame must start where the one before it ends."


class Spans(NamedTuple):
    """An event table as arrays (events,), with recordings and classes numbered. Counting works on these."""

    recording: np.ndarray
    label: np.ndarray
    onset: np.ndarray
    offset: np.ndarray
    confidence: np.ndarray

    @classmethod
    def from_table(cls, events: pd.DataFrame, names: Sequence[str], classes: Sequence[str]) -> Self:
        """The events of the given recordings and classes, numbered in that order."""
        import pandas as pd

        spans = cls(
            pd.Index(names).get_indexer(events["filename"]),
            pd.Index(classes).get_indexer(events["event_label"]),
            events["onset"].to_numpy(float),
            events["offset"].to_numpy(float),
            events["confidence"].to_numpy(float) if "confidence" in events else np.ones(len(events)),
        )
        return spans.take((spans.recording >= 0) & (spans.label >= 0) & ~np.isnan(spans.onset))

    @classmethod
    def join(cls, parts: Iterable[Self]) -> Self:
        empty = (np.empty(0, int), np.empty(0, int), np.empty(0), np.empty(0), np.empty(0))
        return cls(*map(np.concatenate, zip(empty, *parts, strict=True)))

    def take(self, which: np.ndarray) -> Self:
        return type(self)(*(column[which] for column in self))

    def table(self, names: Sequence[str], classes: Sequence[str]) -> pd.DataFrame:
        """The event table, in order of recording and onset."""
        import pandas as pd

        order = np.lexsort((self.label, self.onset, self.recording))
        recording, label, onset, offset, confidence = self.take(order)
        return pd.DataFrame(
            {
                "filename": np.array(names, object)[recording],
                "onset": onset,
                "offset": offset,
                "event_label": np.array(classes, object)[label],
                "confidence": confidence,
            }
        )


NO_SPANS = Spans.join([])


@dataclass(frozen=True, init=False, repr=False, eq=False)
class FrameScores:
    """One recording's scores (frames, classes), from an array or a tensor.

    Frame i lasts from i * hop to (i + 1) * hop seconds, and the last one ends at `duration`, which by default is
    the frames' length. Frames of several lengths have their `onsets` too, and `hop` is then their mean length.
    """

    values: np.ndarray
    hop: float
    duration: float
    classes: tuple[str, ...]
    onsets: np.ndarray | None

    def __init__(
        self,
        values: Any,
        hop: float,
        duration: float | None = None,
        classes: Iterable[str] = (),
        onsets: np.ndarray | None = None,
    ) -> None:
        values, classes = as_floats(values), tuple(map(str, classes))
        if values.shape[1:] != (len(classes),):
            raise InputError(
                f"Frame scores must be (frames, classes), but these are {values.shape} with {len(classes)} "
                "classes named. Name each column in `classes`, and transpose scores that are (classes, frames)."
            )
        if not np.isfinite(values).all():
            raise InputError(
                "Frame scores must be finite. A model that gives others has diverged in training."
            )
        if not 0 < hop < np.inf:
            raise InputError(f"hop is {hop}. Give a frame's length in seconds.")
        length = round(len(values) * float(hop), 6)
        duration = length if duration is None else duration
        if not 0 <= duration < (2 * length + 2 if len(values) and onsets is None else np.inf):
            raise InputError(
                f"{len(values)} frames of {hop:g} s cannot cover {duration:g} s. Give hop and duration in seconds."
            )
        vars(self).update(
            values=values, hop=float(hop), duration=float(duration), classes=classes, onsets=onsets
        )

    @classmethod
    def from_table(cls, table: pd.DataFrame) -> Self:
        """From sed_scores_eval's table: `onset`, `offset` and a column for each class, with a row for each frame."""
        if list(table.columns[:2]) != ["onset", "offset"] or table.shape[1] < 3 or table.empty:
            raise InputError("A table of frame scores has the columns onset, offset and one for each class.")
        rows = as_floats(table)
        if (row := first_bad_frame(rows)) is not None:
            raise InputError(f"Row {table.index[row]} of the frame scores: {FRAME_RULE}")
        onsets, duration = rows[:, 0].astype(float).round(6), float(rows[-1, 1])
        hop = (onsets[-1] - onsets[0]) / (len(rows) - 1) if len(rows) > 1 else duration - onsets[0]
        return cls(rows[:, 2:], hop, duration, table.columns[2:], onsets)

    def to_table(self) -> pd.DataFrame:
        """The table that sed_scores_eval takes."""
        import pandas as pd

        edges = self.edges
        rows = np.column_stack([edges[:-1], edges[1:], self.values])
        return pd.DataFrame(rows[edges[:-1] < edges[1:]], columns=["onset", "offset", *self.classes])

    @property
    def edges(self) -> np.ndarray:
        """The frames' borders in seconds, (frames + 1,). Frames of padding after the end have no length."""
        onsets = np.round(np.arange(len(self.values)) * self.hop, 6) if self.onsets is None else self.onsets
        return np.append(np.minimum(onsets, self.duration), self.duration)

    def __repr__(self) -> str:
        return (
            f"<FrameScores of {self.duration:g} s: {len(self.values):,} frames × {len(self.classes)} classes>"
        )


def as_floats(values: Any) -> np.ndarray:
    """An array from an array, a table, nested lists, or a tensor of any precision on any device."""
    if hasattr(values, "requires_grad"):
        values = values.detach().cpu()
        values = (values if values.element_size() == 8 else values.float()).numpy()
    try:
        values = np.asarray(values)
        return values if values.dtype in (np.float32, np.float64) else values.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"Frame scores must be an array of numbers: {error}.") from None


def first_bad_frame(rows: np.ndarray) -> int | None:
    """The first row of a score table (frames, 2 + classes) that breaks `FRAME_RULE`."""
    onset, offset = rows[:, 0], rows[:, 1]
    good = np.isfinite(rows).all(1) & (onset >= 0) & (offset >= onset)
    # Other programs round times to the millisecond.
    good[1:] &= (np.abs(onset[1:] - offset[:-1]) < 1.01e-3) & (onset[1:] >= onset[:-1])
    return None if good.all() else int(good.argmin())
