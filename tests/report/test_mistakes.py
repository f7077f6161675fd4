import numpy as np
import pytest

from earmark.events import Spans
from earmark.metrics.counts import event_counts
from earmark.metrics.scoring import Scoring
from earmark.report.excerpts import stretch
from earmark.report.mistakes import Mistake, confusions, worst

SCORING = Scoring.of("dcase2019")


def spans(*rows):
    label, onset, offset, confidence = map(np.array, zip(*rows, strict=True))
    return Spans(np.zeros(len(rows), int), label, onset * 1.0, offset * 1.0, confidence * 1.0)


def random_spans(rng):
    count = rng.integers(25)
    onset = rng.integers(20, size=count) / 2  # on a grid, so that events often start together or abut
    return Spans(
        *rng.integers(3, size=(2, count)),
        onset,
        onset + rng.uniform(0.1, 3, count).round(1),
        rng.random(count),
    )


@pytest.mark.parametrize("seed", range(30))
def test_confusions_and_mistakes_equal_a_count_one_by_one(seed):
    rng = np.random.default_rng(seed)
    reference, detections = random_spans(rng), random_spans(rng)
    events, found = list(zip(*reference, strict=True)), list(zip(*detections, strict=True))

    def shared(a, b):
        return (a[0] == b[0]) * max(0, min(a[3], b[3]) - max(a[2], b[2]))

    counts = confusions(reference, detections, 3)
    missed = [e[1] for e in events if not any(shared(e, d) and e[1] == d[1] for d in found)]
    right = [d[1] for d in found if any(shared(e, d) and e[1] == d[1] for e in events)]
    alone = [
        d[1]
        for d in found
        if all(shared(e, d) / (d[3] - d[2]) < 0.3 and not (shared(e, d) and e[1] == d[1]) for e in events)
    ]
    for label in range(3):
        assert (counts[label, 3], counts[label, label], counts[3, label]) == tuple(
            labels.count(label) for labels in (missed, right, alone)
        )
    assert counts[:, :3].sum() == len(found)
    _, fp, fn = event_counts(reference, detections, (3, 3), SCORING).sum((0, 1))
    assert [len(some) for some in worst(reference, detections, 3, SCORING, 100)] == [fn, fp]


def test_a_stray_detection_counts_for_the_event_that_covers_most_of_it():
    counts = confusions(spans((0, 0, 1.4, 1), (1, 1.2, 2, 1)), spans((2, 1, 2, 1)), 3)
    assert counts.tolist() == [[0, 0, 0, 1], [0, 0, 1, 1], [0] * 4, [0] * 4]


def test_outright_errors_come_first_and_classes_take_turns():
    reference = spans((0, 0, 3, 1), (0, 10, 15, 1), (1, 20, 21, 1), (2, 30, 39, 1), (2, 50, 51, 1))
    detections = spans((2, 30, 32, 0.99), (2, 50, 51, 1), (0, 60, 61, 0.6), (0, 70, 71, 0.9))
    misses, alarms = worst(reference, detections, 3, SCORING, 4)
    assert [m.onset for m in misses] == [10, 20, 0, 30]
    assert [m.onset for m in alarms] == [70, 60, 30]
    assert [m.ends_wrong for m in misses] == [False, False, False, True]


@pytest.mark.parametrize(("ends_wrong", "moment"), [(False, 100), (True, 700)])
def test_the_excerpt_of_a_long_event_shows_its_wrong_end(ends_wrong, moment):
    start, end = stretch(Mistake(0, 0, 100, 700, 1, 0.5, ends_wrong), 3600, 0.2, 8)
    assert start < moment < end == start + 8
