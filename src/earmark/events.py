"""The two types that cross every border: the event table and frame scores.

An event table is a DataFrame with the columns `filename`, `onset`, `offset` (seconds), `event_label` (text)
and, for detections, `confidence`. A row with a name alone stands for a recording without events.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

COLUMNS = ["filename", "onset", "offset", "event_label"]
Row = tuple[float, float, str, float | None]  # onset, offset, label and confidence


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
        recording, label, onset, offset, confidence = self._in_order()
        return pd.DataFrame(
            {
                "filename": np.array(names, object)[recording],
                "onset": onset,
                "offset": offset,
                "event_label": np.array(classes, object)[label],
                "confidence": confidence,
            }
        )

    def rows(self, classes: Sequence[str]) -> list[Row]:
        """What `table` holds of one recording, without the cost of a DataFrame."""
        _, label, onset, offset, confidence = (column.tolist() for column in self._in_order())
        return list(zip(onset, offset, [classes[number] for number in label], confidence, strict=True))

    def _in_order(self) -> Self:
        return self.take(np.lexsort((self.label, self.onset, self.recording)))


@dataclass(frozen=True)
class FrameScores:
    """One recording's scores in [0, 1], (frames, classes).

    Frame i lasts from i * hop to (i + 1) * hop seconds; the last one ends at `duration`.
    """

    values: np.ndarray
    hop: float
    duration: float
    classes: tuple[str, ...]

    @property
    def edges(self) -> np.ndarray:
        """The frames' borders in seconds, (frames + 1,)."""
        return np.append(np.round(np.arange(len(self.values)) * self.hop, 6), self.duration)
