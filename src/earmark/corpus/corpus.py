"""A corpus as plain data. Nothing that reads one knows which layout it came from."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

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
    # Training's targets where they lie. Those over 0.5 are among `events` too.
    soft: tuple[SoftLabel, ...] = ()
    unknown: tuple[Unknown, ...] = ()  # an event that lies in one still counts for its own class
    channel: int | None = None  # from 1; None takes all
    group: str | None = None  # a site, day or animal, which the automatic split keeps on one side
    # The files that Earmark cut or composed it from.
    made_from: tuple[Path, ...] = field(default=(), compare=False)

    @property
    def labels(self) -> list[str]:
        """Each event's class, then the tags."""
        return [*(event.label for event in self.events), *self.tags]

    @property
    def has_only_tags(self) -> bool:
        return bool(self.tags) and not self.events


Part = tuple[Recording, ...]
PARTS = ("strong", "weak", "unlabelled", "isolated", "background", "validation", "test")
TRAINING_PARTS = ("strong", "weak", "isolated")  # those that teach classes

Folder = str | PathLike[str]
Tables: TypeAlias = pd.DataFrame | Folder | Sequence[pd.DataFrame | Folder]


@dataclass(frozen=True, repr=False)
class Corpus:
    """Recordings in parts. `earmark.read_corpus` reads one from a folder, and `from_tables` builds one."""

    classes: tuple[str, ...] = ()  # those of the training parts, sorted
    strong: Part = ()
    weak: Part = ()
    unlabelled: Part = ()
    isolated: Part = ()  # each holds one event that fills it
    background: Part = ()  # background is whatever lies outside these recordings' events
    validation: Part = ()
    test: Part = ()
    folds: tuple[frozenset[str], ...] = ()  # official cross-validation: the names in `strong` each fold tests
    notes: tuple[str, ...] = ()  # what the user should know before training
    validation_repeats_training: bool = False  # validation holds the training events, so it measures memory
    validation_is_held_back: bool = False  # Earmark took it from the recordings with times
    formats: tuple[tuple[str, str], ...] = field(default=(), compare=False)  # each label file, and its format
    # The `data` settings that read it again. A changed copy has none, since `replace` leaves this field out.
    source: dict[str, Any] | None = field(default=None, init=False, compare=False)

    @classmethod
    def from_tables(
        cls,
        audio: Folder | Mapping[str, Folder],
        *,
        strong: Tables | None = None,
        weak: Tables | None = None,
        unlabelled: Tables | None = None,
        validation: Tables | None = None,
        test: Tables | None = None,
        **settings: Any,
    ) -> "Corpus":
        """A corpus that is ready to train on, from event tables and the audio that they name.

        `audio` is one folder for all parts, or a folder for each part's name. A part is a DataFrame, a label
        file, a folder of label files or a list of these; `unlabelled` is a folder of audio or a table of
        names. `settings` are those of `data=folder`, such as `labelled`, `rename` or `validation_share`.
        """
        from earmark.corpus.tables import corpus_from_tables  # which imports this module

        parts = {
            "strong": strong,
            "weak": weak,
            "unlabelled": unlabelled,
            "validation": validation,
            "test": test,
        }
        return corpus_from_tables(audio, {k: v for k, v in parts.items() if v is not None}, settings)

    def summary(self, *, full: bool = False) -> str:
        """Hours and events by part and class, then the notes; if `full`, with all their cases."""
        from earmark.corpus.overview import summary  # which imports this module

        return summary(self, full=full)

    def mapped(self, change: Callable[[Recording], Recording]) -> "Corpus":
        """The corpus with this change made to every recording."""
        parts: dict[str, Any] = {part: tuple(map(change, getattr(self, part))) for part in PARTS}
        return replace(self, **parts)

    def __repr__(self) -> str:
        more = f", and {len(self.classes) - 5} more" if len(self.classes) > 5 else ""
        classes = ", ".join(self.classes[:5]) + more
        sizes = [f"{len(getattr(self, part)):,} {part}" for part in PARTS if getattr(self, part)]
        return f"<Corpus of {classes or 'no classes'}: {', '.join(sizes) or 'no'} recordings>"


def taught_classes(corpus: Corpus) -> tuple[str, ...]:
    """The classes that the training parts show, sorted."""
    recordings = [recording for part in TRAINING_PARTS for recording in getattr(corpus, part)]
    soft = (soft.label for recording in recordings for soft in recording.soft if soft.target > 0)
    return tuple(sorted({*soft, *(label for recording in recordings for label in recording.labels)}))


def reference(part: Iterable[Recording]) -> pd.DataFrame:
    """The event table of labelled recordings. The tags of a weak recording are rows without times."""
    rows: list[tuple[Any, ...]] = []
    for r in part:
        tags: list[str | None] = [tag for tag in r.tags if all(stretch.label != tag for stretch in r.unknown)]
        rows += [(r.name, *event) for event in r.events or [(None, None, tag) for tag in tags or [None]]]
    return pd.DataFrame(rows, columns=COLUMNS).astype({"onset": float, "offset": float})


def unknown_stretches(part: Iterable[Recording]) -> pd.DataFrame:
    """As an event table. A row without a label holds for every class."""
    rows = [(r.name, *stretch) for r in part for stretch in r.unknown]
    return pd.DataFrame(rows, columns=COLUMNS).astype({"onset": float, "offset": float})
