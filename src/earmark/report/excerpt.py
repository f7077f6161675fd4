"""An excerpt: a stretch of one recording, with all that its picture shows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from earmark.report.traces import Spectrogram, Trace
from earmark.report.votes import Votes


class Highlight(NamedTuple):
    """The event that a picture points out."""

    name: str  # of its class
    onset: float
    offset: float
    title: str  # in the key


@dataclass
class Excerpt:
    name: str  # of the recording
    start: float
    end: float
    spectrogram: Spectrogram
    scores: Trace  # (columns, classes)
    classes: Sequence[str]
    detections: pd.DataFrame  # this and the next two are event tables of this one recording
    reference: pd.DataFrame | None
    unknown: pd.DataFrame | None = None  # the stretches that each class's scores leave out
    all_unknown: Sequence[tuple[float, float]] = ()  # those in which nothing is known of any class
    votes: dict[str, Votes] = field(default_factory=dict)
    highlight: Highlight | None = None

    def in_view(self, events: pd.DataFrame | None) -> dict[str, np.ndarray]:
        """Each class's onsets and offsets, (events, 2)."""
        if events is None:
            return {}
        times = events[["onset", "offset"]].to_numpy(float)
        shown = (times[:, 0] <= self.end) & (times[:, 1] >= self.start)
        times, labels = times[shown], events["event_label"].to_numpy()[shown]
        return {name: times[labels == name] for name in dict.fromkeys(labels)}

    def ranked(self) -> list[str]:
        """The classes worth a lane, the most deserving first: highlighted, labelled, detected. Else the likeliest."""
        peaks = dict(zip(self.classes, self.scores.values.max(0), strict=True))
        names = [self.highlight.name] if self.highlight else []
        for events in self.reference, self.detections:
            names += sorted(self.in_view(events), key=lambda name: -peaks.get(name, 0))
        return list(dict.fromkeys(names)) or sorted(peaks, key=lambda name: -peaks[name])[:3]
