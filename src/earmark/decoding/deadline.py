"""From provisional events, which change as audio comes in, to events that are each given once and in time."""

import numpy as np

from earmark.events import NO_SPANS, Spans


class Deadline:
    """Gives an event at the first push that comes `wait` seconds or more after its offset, or once it is final."""

    def __init__(self, classes: int, wait: float) -> None:
        self.wait, self.sounding = wait, NO_SPANS
        self.ended = np.zeros(classes)  # the offset of each class's last event that was given
        self.horizon = -wait  # an offset before this was due at the last push

    def push(self, final: Spans, provisional: Spans, now: float) -> tuple[Spans, Spans]:
        """The events that are due, and those that were not known before, in order of onset.

        `final` are those that have become final since the last push, and `provisional` all that follow them.
        """
        events = Spans.join([final, provisional])  # a copy, whose times are revised in place
        due, sounding, new = np.zeros((3, len(events.onset)), bool)
        order = events.onset.argsort(kind="stable")
        for row in order[(events.offset > self.ended[events.label])[order]]:
            label, onset, offset = events.label[row], events.onset[row], events.offset[row]
            known = self._known_onset(label, onset, offset)
            if onset < self.ended[label]:  # it has grown from one that was given, so only its rest is left
                if known is None and offset - self.ended[label] <= self.wait:
                    continue
                onset = max(self.ended[label], known or 0)
            if offset < self.horizon:  # seen too late. One that was known to sound has to end somewhere.
                if known is None:
                    continue
                offset = np.round(self.horizon, 6)
            if onset >= offset:
                continue
            events.onset[row], events.offset[row], new[row] = onset, offset, known is None
            if row < len(final.onset) or offset <= now - self.wait:
                due[row], self.ended[label] = True, offset
            else:
                sounding[row] = True
        self.sounding, self.horizon = events.take(sounding), now - self.wait
        return events.take(order[due[order]]), events.take(order[new[order]])

    def _known_onset(self, label: int, onset: float, offset: float) -> float | None:
        """That of the first event that overlapped this one at the last push, and was not given then."""
        before = self.sounding
        same = (before.label == label) & (before.onset < offset) & (before.offset > onset)
        return float(before.onset[same].min()) if same.any() else None
