"""A corpus as plain data. Nothing that reads one knows which layout it came from."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from earmark.events import COLUMNS


class Event(NamedTuple):
    onset: float
    offset: float
    label: str


@dataclass(frozen=True)
class Recording:
    """An audio file. `events` are as labelled: they may overlap, and end a little after the audio."""

    name: str  # unique in its part
    path: Path
    duration: float
    sample_rate: int
    events: tuple[Event, ...] = ()
    tags: tuple[str, ...] = ()  # classes that occur at unknown times

    @property
    def labels(self) -> list[str]:
        """Each event's class, then the tags."""
        return [*(event.label for event in self.events), *self.tags]


Part = tuple[Recording, ...]


@dataclass(frozen=True)
class Corpus:
    classes: tuple[str, ...]  # those of the training parts, sorted
    strong: Part = ()
    tagged: Part = ()
    unlabelled: Part = ()
    isolated: Part = ()  # each holds one event that fills it
    background: Part = ()  # background is whatever lies outside these recordings' events
    validation: Part = ()
    test: Part = ()
    folds: tuple[frozenset[str], ...] = ()  # official cross-validation: the names in `strong` each fold tests
    notes: tuple[str, ...] = ()  # what the user should hear before training


def reference(part: Iterable[Recording]) -> pd.DataFrame:
    """The event table of labelled recordings. Tags are rows without times."""
    rows = [
        (r.name, *event)
        for r in part
        for event in r.events or [(None, None, tag) for tag in r.tags or [None]]
    ]
    return pd.DataFrame(rows, columns=COLUMNS).astype({"onset": float, "offset": float})
