"""The stretches of a recording in which its labels hold."""

from collections.abc import Iterable

from earmark.corpus.corpus import Event, Recording

Stretch = tuple[float, float]
AROUND_POINT = 0.2  # seconds each way, as in the scores
ROUNDING = 1e-3  # seconds


def extent(event: Event) -> Stretch:
    """Where an event's sound is. That of a point label lies around it."""
    reach = AROUND_POINT * (event.onset == event.offset)
    return max(event.onset - reach, 0), event.offset + reach


def outside(stretches: Iterable[Stretch], duration: float) -> list[Stretch]:
    """What these stretches, which may overlap, leave of a recording. Slivers under a millisecond are rounding."""
    gaps, reached = [], 0.0
    for onset, offset in [*sorted(stretches), (duration, duration)]:
        if min(onset, duration) > reached + ROUNDING:
            gaps.append((reached, min(onset, duration)))
        reached = max(reached, offset)
    return gaps


def seconds(stretches: Iterable[Stretch]) -> float:
    return sum(offset - onset for onset, offset in stretches)


def labelled_stretches(recording: Recording) -> list[Stretch]:
    """Where some class, at least, is known."""
    unknown = [(onset, offset) for onset, offset, label in recording.unknown if label is None]
    return outside(unknown, recording.duration) if unknown else [(0.0, recording.duration)]
