"""A training example before it is mixed: pieces of stored audio, and the labels that they bring."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self, TypeVar

import numpy as np


class Excerpt(NamedTuple):
    """Samples start to stop of a stored recording."""

    source: int
    start: int
    stop: int

    @property
    def length(self) -> int:
        return self.stop - self.start

    def crop(self, length: int, rng: np.random.Generator) -> Self:
        """A random stretch of that length, or all of a shorter excerpt."""
        if self.length <= length:
            return self
        start = self.start + int(rng.random() * (self.length - length + 1))
        return type(self)(self.source, start, start + length)

    def split(self, length: int) -> list[Self]:
        starts = range(self.start, self.stop, length)
        return [type(self)(self.source, start, min(start + length, self.stop)) for start in starts]

    def window(self, start: int, length: int) -> Self:
        """The stretch of that length from `start`, counted from the excerpt's own, and moved to lie inside it."""
        start = self.start + max(0, min(start, self.length - length))
        return type(self)(self.source, start, min(start + length, self.stop))


class Piece(NamedTuple):
    excerpt: Excerpt
    at: int
    gain: float


class Mark(NamedTuple):
    """An event in samples, with its class as a number."""

    label: int
    start: int
    stop: int


class SoftMark(NamedTuple):
    label: int
    start: int
    stop: int
    target: float


M = TypeVar("M", Mark, SoftMark)


class Labels(NamedTuple):
    """All that is known of some audio. In `unknown`, the class after the last stands for all."""

    events: Sequence[Mark] = ()
    soft: Sequence[SoftMark] = ()
    unknown: Sequence[Mark] = ()


@dataclass
class Mixture:
    """`length` samples, of which the first `filled` hold audio.

    `strong` says that `events` and `soft` list every event, outside the `unknown` stretches. `tags` are classes
    that sound at unknown times, and `weak` says that they are all. A mixture that is neither is unlabelled.
    """

    length: int
    strong: bool = True
    weak: bool = False
    tags: set[int] = field(default_factory=set)
    pieces: list[Piece] = field(default_factory=list)
    events: list[Mark] = field(default_factory=list)
    soft: list[SoftMark] = field(default_factory=list)
    unknown: list[Mark] = field(default_factory=list)
    filled: int = 0

    def add(self, excerpt: Excerpt, at: int, gain: float, labels: Labels) -> None:
        """Add an excerpt with its labels, which count from its start. What passes the mixture's end is cut."""
        length = min(excerpt.length, self.length - at)
        self.pieces.append(Piece(Excerpt(excerpt.source, excerpt.start, excerpt.start + length), at, gain))
        self.events += cut(labels.events, 0, length, at)
        self.soft += cut(labels.soft, 0, length, at)
        self.unknown += cut(labels.unknown, 0, length, at)
        self.filled = max(self.filled, at + length)

    def scale(self, gain: float) -> None:
        self.pieces = [Piece(piece.excerpt, piece.at, piece.gain * gain) for piece in self.pieces]


def cut(marks: Sequence[M], start: int, stop: int, at: int = 0) -> list[M]:
    """What lies of these marks between start and stop, moved so that start comes to lie `at`."""
    moved = []
    for mark in marks:
        first, end = max(mark.start, start), min(mark.stop, stop)
        # One sample would pass for a point label.
        if end - first > 1 or (end - first == 1 and mark.stop - mark.start == 1):
            moved.append(type(mark)(mark.label, first - start + at, end - start + at, *mark[3:]))
    return moved
