"""The polyphonic sound detection score (Bilen et al. 2020), from how counts change between operating points."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from earmark.events import Spans
from earmark.metrics.counts import intersect, shares, tally
from earmark.metrics.scoring import Scenario
from earmark.metrics.timeline import merged, overlaps
from earmark.metrics.unknown import known_seconds

HOUR = 3600.0


class Changes(NamedTuple):
    """What one class gains and loses as the threshold falls to `level`: arrays (changes,), in any order."""

    level: np.ndarray
    recording: np.ndarray
    found: np.ndarray  # events
    alarms: np.ndarray  # false alarms, each with the cost of its cross-triggers

    def front(self) -> Self:
        """The changes in order, with `level` renumbered to the operating points that no other one beats.

        Sums over the levels 0 to k give the counts at the k-th of those points.
        """
        order = np.argsort(self.level)[::-1]
        level, recording, found, alarms = (column[order] for column in self)
        ends = np.flatnonzero(np.append(level[1:] != level[:-1], len(level) > 0))
        best = np.sort(ends[_unbeaten(alarms.cumsum()[ends], found.cumsum()[ends])])
        point = np.repeat(np.arange(len(best)), np.diff(best, prepend=-1))
        return type(self)(point, *(column[: len(point)] for column in (recording, found, alarms)))


class PsdRoc(NamedTuple):
    """A step curve: each value holds from its rate to the next. The last rate is the scenario's limit."""

    labels: np.ndarray  # the classes that it covers, (classes,)
    rate: np.ndarray  # effective false alarms an hour, (points,)
    recall: np.ndarray  # each class's true positive ratio, (classes, points)
    effective: np.ndarray  # their mean less α_ST standard deviations, (points,)

    @classmethod
    def through(cls, points: Mapping[int, tuple[np.ndarray, np.ndarray]], scenario: Scenario) -> Self:
        """The curve from each class's operating points, given as (rates, recalls)."""
        rate = np.unique(
            np.concatenate([[0, np.inf], *(x for x, _ in points.values())]).clip(0, scenario.max_rate)
        )
        recall = np.zeros((len(points), len(rate) + 1))
        for row, (x, y) in zip(recall, points.values(), strict=True):
            np.maximum.at(row, np.searchsorted(rate, x), y)
        recall = np.maximum.accumulate(recall[:, :-1], axis=1)
        effective = np.maximum(recall.mean(0) - scenario.alpha_st * recall.std(0), 0)
        return cls(np.array(list(points)), rate, recall, effective)

    def area(self, curve: np.ndarray) -> np.ndarray:
        """The normalised area under `effective`, which is the PSDS, or under each class's `recall`."""
        return curve[..., :-1] @ np.diff(self.rate) / self.rate[-1]


@dataclass(frozen=True)
class Truth:
    """What detections are held against: merged events, the recordings' durations, and the time left out."""

    events: Spans
    durations: np.ndarray  # (recordings,)
    classes: int
    unknown: Spans

    @cached_property
    def seconds(self) -> np.ndarray:
        """The time in which each class can have false alarms, (recordings, classes)."""
        return known_seconds(self.unknown, self.durations, self.classes)

    @cached_property
    def occurring(self) -> np.ndarray:
        """The classes that have events. The score covers only these."""
        return np.unique(self.events.label)

    def of_class(self, label: int) -> Spans:
        return self.events.take(self.events.label == label)

    def cross_trigger_costs(self, scenario: Scenario) -> np.ndarray:
        """How many false alarms of one class its cross-trigger on another is worth, (classes, other classes).

        eFPR = FP / hours + α_CT · mean over the other classes of (CT / that class's hours). All hours are those
        in which the first class is known.
        """
        events, unknown = self.events, self.unknown
        seconds = np.bincount(events.label, events.offset - events.onset, self.classes)[None].astype(float)
        total = self.durations.sum()
        if len(unknown.onset) and scenario.alpha_ct:
            seconds, total = seconds.repeat(self.classes, 0), self.seconds.sum(0)[:, None]
            for label in self.occurring:
                own = unknown.take(unknown.label == label)
                _, event, shared = overlaps(own, own.recording, events, events.recording)
                seconds[label] -= np.bincount(events.label[event], shared, self.classes)
        occurs = seconds > 1e-7
        others = np.maximum(occurs.sum(1, keepdims=True) - 1, 1)
        costs = scenario.alpha_ct / others * total / np.where(occurs, seconds, np.inf)
        return np.broadcast_to(costs, (self.classes, self.classes))

    def curves(
        self, changes: Iterable[Changes], scenario: Scenario, weights: np.ndarray
    ) -> Iterator[PsdRoc | None]:
        """A PSD-ROC for each row of `weights` (samples, recordings), from each occurring class's changes."""
        from scipy.sparse import csr_array  # imported here, as scores without PSDS start sooner without it

        hours = np.maximum(weights @ self.seconds / HOUR, 1e-12)
        events = weights @ tally(self.events, (len(self.durations), self.classes))
        points = {}
        for label, (point, recording, *gains) in zip(
            self.occurring, map(Changes.front, changes), strict=True
        ):
            rows = np.searchsorted(point, np.arange(point.max(initial=0) + 2))
            shape = (len(rows) - 1, len(self.durations))
            found, alarms = (
                (csr_array((gain, recording, rows), shape) @ weights.T).cumsum(0) for gain in gains
            )
            points[label] = alarms / hours[:, label], found / np.maximum(events[:, label], 1)
        for sample, actual in enumerate(events):
            drawn = {c: (x[:, sample], y[:, sample]) for c, (x, y) in points.items() if actual[c]}
            yield PsdRoc.through(drawn, scenario) if drawn else None


def point_changes(truth: Truth, points: Sequence[Spans], scenario: Scenario) -> Iterable[Changes]:
    """Each occurring class's changes from one operating point to the next."""
    costs = truth.cross_trigger_costs(scenario)
    rivals = [(label, truth.of_class(label)) for label in truth.occurring if scenario.alpha_ct]
    hits: list[Spans] = []
    false_alarms: list[Spans] = []
    for level, detections in enumerate(points):
        detections = merged(detections, truth.classes)
        found, false = intersect(truth.events, detections, truth.classes, scenario)
        # psds_eval counts no false alarm that starts after the recording's end.
        false &= detections.onset < truth.durations[detections.recording]
        for kept, spans in (hits, truth.events.take(found)), (false_alarms, detections.take(false)):
            kept.append(spans._replace(confidence=np.full(len(spans.onset), level)))
    hit, alarm = Spans.join(hits), Spans.join(false_alarms)
    cost = np.ones(len(alarm.onset))
    for label, events in rivals:
        _, index, shared = overlaps(events, events.recording, alarm, alarm.recording)
        cost += costs[alarm.label, label] * (
            (shares(alarm, index, shared) >= scenario.cttc) & (alarm.label != label)
        )
    both = Spans.join([hit, alarm])
    gains = np.append(np.ones(len(hit.onset)), np.zeros(len(cost))), np.append(np.zeros(len(hit.onset)), cost)
    for label in truth.occurring:
        own = both.label == label
        level, recording = both.confidence[own], both.recording[own]
        # What an operating point holds is gained at its level and lost at the next.
        yield Changes(
            np.append(level, level - 1), np.tile(recording, 2), *(np.append(g[own], -g[own]) for g in gains)
        )


def _unbeaten(alarms: np.ndarray, found: np.ndarray) -> np.ndarray:
    """The indices of the points that find more than any point with fewer false alarms."""
    # Fresh dtypes: ufunc.at is ten times slower on those of arrays that numba's cache returns.
    alarms, found = alarms.astype(float), found.astype(np.intp)
    fewest = np.full(found.max(initial=0) + 1, np.inf)
    np.minimum.at(fewest, found, alarms)
    fewest[:-1][fewest[:-1] >= np.minimum.accumulate(fewest[::-1])[::-1][1:]] = np.nan
    best = np.flatnonzero(alarms == fewest[found])
    return best[np.unique(found[best], return_index=True)[1]]
