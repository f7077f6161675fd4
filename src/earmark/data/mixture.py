"""A training example before it is mixed: pieces of stored audio, and the labels that they bring."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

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


class Piece(NamedTuple):
    excerpt: Excerpt
    at: int
    gain: float


class Mark(NamedTuple):
    """An event in samples, with its class as a number."""

    label: int
    start: int
    stop: int


@dataclass
class Mixture:
    """`length` samples, of which the first `filled` hold audio.

    `strong` says that `events` lists every event. `weak` says that `tags` adds every class whose times are
    unknown. A mixture that is neither is unlabelled.
    """

    length: int
    strong: bool = True
    weak: bool = False
    tags: set[int] = field(default_factory=set)
    pieces: list[Piece] = field(default_factory=list)
    events: list[Mark] = field(default_factory=list)
    filled: int = 0

    def add(self, excerpt: Excerpt, at: int, gain: float, events: list[Mark]) -> None:
        """Add an excerpt with its events, which count from its start. What passes the mixture's end is cut."""
        length = min(excerpt.length, self.length - at)
        self.pieces.append(Piece(Excerpt(excerpt.source, excerpt.start, excerpt.start + length), at, gain))
        self.events += [
            Mark(e.label, at + e.start, at + min(e.stop, length)) for e in events if e.start < length
        ]
        self.filled = max(self.filled, at + length)

    def scale(self, gain: float) -> None:
        self.pieces = [Piece(piece.excerpt, piece.at, piece.gain * gain) for piece in self.pieces]
