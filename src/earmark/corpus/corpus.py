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


class SoftLabel(NamedTuple):
    onset: float
    offset: float
    label: str
    target: float  # in [0, 1]


class Unknown(NamedTuple):
    """A stretch in which nothing is known of one class, or of any. It counts neither for nor against."""

    onset: float
    offset: float
    label: str | None = None


@dataclass(frozen=True)
class Recording:
    """An audio file. `events` are as labelled: they may overlap, and end a little after the audio."""

    name: str  # unique in its part
    path: Path
    duration: float
    sample_rate: int
    events: tuple[Event, ...] = ()
    tags: tuple[str, ...] = ()  # classes that occur at unknown times
    soft: tuple[
        SoftLabel, ...
    ] = ()  # training's targets where they lie; those from 0.5 are among `events` too
    unknown: tuple[Unknown, ...] = ()  # an event that lies in one still counts for its own class
    channel: int | None = None  # from 1; None takes all

    @property
    def labels(self) -> list[str]:
        """Each event's class, then the tags."""
        return [*(event.label for event in self.events), *self.tags]


Part = tuple[Recording, ...]


@dataclass(frozen=True)
class Corpus:
    classes: tuple[str, ...]  # those of the training parts, sorted
    strong: Part = ()
    weak: Part = ()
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


def unknown_stretches(part: Iterable[Recording]) -> pd.DataFrame:
    """As an event table. A row without a label holds for every class."""
    rows = [(r.name, *stretch) for r in part for stretch in r.unknown]
    return pd.DataFrame(rows, columns=COLUMNS).astype({"onset": float, "offset": float})
