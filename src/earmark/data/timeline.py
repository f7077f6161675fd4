"""One recording's labels in samples, ready to be cut to any excerpt."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping
from itertools import accumulate
from typing import Generic

from earmark.corpus.corpus import Recording
from earmark.corpus.soft_labels import is_present
from earmark.corpus.stretches import AROUND_POINT, outside
from earmark.data.mixture import Labels, M, Mark, SoftMark, cut

# Seconds. A stretch this long that nobody labelled is unlabelled audio, and is not cropped.
LONG_UNKNOWN = 10.0

Stretch = tuple[int, int]


class Track(Generic[M]):
    """Marks in order of start."""

    def __init__(self, marks: Iterable[M]) -> None:
        self.marks: list[M] = sorted((m for m in marks if m.start < m.stop), key=lambda mark: mark.start)
        self._latest = list(accumulate((mark.stop for mark in self.marks), max))

    def within(self, start: int, stop: int) -> list[M]:
        """The marks in a stretch, cut to it and counted from its start."""
        first, end = bisect_right(self._latest, start), bisect_left(self.marks, stop, key=lambda m: m.start)
        return cut(self.marks[first:end], start, stop)


class Timeline:
    """`numbers` are the classes that training knows. An event of another is only kept out of the background."""

    def __init__(self, recording: Recording, length: int, rate: int, numbers: Mapping[str, int]) -> None:
        self.length, self.rate, self.everything = length, rate, len(numbers)

        def sample(seconds: float) -> int:
            return min(max(round(seconds * rate), 0), length)

        # A point label is one sample long, and any other event at least two.
        events = (
            Mark(
                numbers.get(name, -1),
                sample(onset),
                min(max(sample(offset), sample(onset) + 1 + (offset > onset)), length),
            )
            for onset, offset, name in recording.events
        )
        self.sounds = Track(_merged(events))
        self.soft = Track(
            SoftMark(numbers[name], sample(onset), sample(offset), target)
            for onset, offset, name, target in recording.soft
            if name in numbers
        )
        self.events = Track(m for m in self.sounds.marks if m.label >= 0 and not self._is_soft(m))
        self.unknown = Track(
            Mark(self.everything if name is None else numbers[name], sample(onset), sample(offset))
            for onset, offset, name in recording.unknown
            if name is None or name in numbers
        )
        whole = [mark for mark in self.unknown.marks if mark.stop - mark.start >= length - 1 - rate // 100]
        self.unlabelled_classes = frozenset(m.label for m in whole if m.label < self.everything)
        self._doubts = Track(m for m in self.unknown.marks if m.label not in self.unlabelled_classes)

    def labels(self, start: int, stop: int) -> Labels:
        return Labels(
            self.events.within(start, stop), self.soft.within(start, stop), self.unknown.within(start, stop)
        )

    def hard(self, start: int, stop: int) -> list[Mark]:
        """The events in a stretch, for a model that takes a soft label over 0.5 as an event."""
        return [mark for mark in self.sounds.within(start, stop) if mark.label >= 0]

    def labelled(self) -> list[Stretch]:
        """What is left without the long stretches, and those at either end, that nobody labelled."""
        unlabelled = [
            (start, stop)
            for label, start, stop in self.unknown.marks
            if label == self.everything
            and (start == 0 or stop >= self.length - 1 or stop - start >= LONG_UNKNOWN * self.rate)
        ]
        known = _outside(unlabelled, self.length) + [(mark.start, mark.stop) for mark in self.events.marks]
        return _outside(_outside(known, self.length), self.length)

    def unlabelled(self) -> list[Stretch]:
        return _outside(self.labelled(), self.length)

    def pastable(self) -> list[Mark]:
        """The events that can be cut out with all their sound, and with nothing beside it that is in doubt."""
        return [
            mark
            for mark in self.sounds.marks
            if mark.label >= 0
            and mark.stop - mark.start > 1
            and not self._doubts.within(mark.start, mark.stop)
        ]

    def gaps(self) -> list[Stretch]:
        """The stretches that are known to hold none of the classes that the recording was labelled for."""
        reach = round(AROUND_POINT * self.rate)
        busy = [
            (m.start - reach, m.stop + reach) if m.stop - m.start == 1 else m[1:] for m in self.sounds.marks
        ]
        busy += [mark[1:3] for mark in self.soft.marks if mark.target > 0]
        return _outside(busy + [mark[1:] for mark in self._doubts.marks], self.length)

    def _is_soft(self, event: Mark) -> bool:
        return any(
            m.label == event.label and is_present(m.target) for m in self.soft.within(event.start, event.stop)
        )


def _merged(events: Iterable[Mark]) -> list[Mark]:
    """Joined where one class overlaps itself."""
    marks: list[Mark] = []
    for event in sorted(events):
        if marks and marks[-1].label == event.label and event.start < marks[-1].stop:
            marks[-1] = marks[-1]._replace(stop=max(event.stop, marks[-1].stop))
        else:
            marks.append(event)
    return marks


def _outside(stretches: Iterable[Stretch], length: int) -> list[Stretch]:
    return [(int(start), int(stop)) for start, stop in outside(stretches, length)]
