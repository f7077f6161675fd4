import numpy as np
import pytest

from earmark.events import Spans
from earmark.metrics.counts import event_counts
from earmark.metrics.scoring import Scoring
from earmark.report.confusions import Confusions
from earmark.report.examples import cause, stretch, times
from earmark.report.mistakes import Cause, Mistake, Mistakes, worst_first

SCORING = Scoring.of("dcase2019")
ONSETS = Scoring.of("dcase2016", collar=0.05)
CLASSES = ["kick", "snare", "hat"]


def spans(*rows):
    """Each row is a label, an onset and an offset, and perhaps a confidence and a recording."""
    label, onset, offset, confidence, recording = np.array(
        [(*row, *(1, 0)[len(row) - 3 :]) for row in rows], float
    ).T
    return Spans(recording.astype(int), label.astype(int), onset, offset, confidence)


def random_spans(rng):
    count = rng.integers(25)
    onset = rng.integers(60, size=count) / 8  # on a grid, so that events often start together or abut
    lengths = rng.integers(12, size=count) / 8 * (rng.random(count) < 0.7)
    return Spans(*rng.integers(3, size=(2, count)), onset, onset + lengths, rng.random(count))


@pytest.mark.parametrize("scoring", [SCORING, ONSETS])
@pytest.mark.parametrize("seed", range(20))
def test_the_confusions_have_the_counts_of_the_event_score(seed, scoring):
    rng = np.random.default_rng(seed)
    reference, detections = random_spans(rng), random_spans(rng)
    mistakes = Mistakes.of(reference, detections, 3, scoring)
    counts = mistakes.confusions()
    tp, fp, fn = event_counts(reference, detections, (3, 3), scoring).sum(0).T
    np.testing.assert_array_equal(
        [counts.diagonal()[:3], counts[:, :3].sum(0), counts[:3, 3]], [tp, tp + fp, fn]
    )

    events = list(zip(*reference, strict=True))
    for alarm in worst_first(mistakes.false_alarms):
        around = [(label, a, b) for recording, label, a, b, _ in events if recording == alarm.recording]
        if alarm.cause == Cause.NOTHING:
            assert all(abs(onset - alarm.onset) > scoring.collar for _, onset, _ in around)
        else:
            assert (alarm.other_label, alarm.other_onset, alarm.other_offset) in around
            assert (alarm.other_label == alarm.label) == alarm.mistimed


def test_points_are_found_within_the_collar_and_can_be_confused():
    reference = spans((0, 1, 1), (1, 2, 2), (1, 3, 3), (2, 4, 4))
    detections = spans((0, 1.02, 1.1), (2, 2.01, 2.1), (1, 3.07, 3.2), (0, 9, 9.1))
    assert Mistakes.of(reference, detections, 3, ONSETS).confusions().tolist() == [
        [1, 0, 0, 0],
        [0, 0, 1, 2],
        [0, 0, 0, 1],
        [0, 1, 0, 0],  # mistimed
        [1, 0, 0, 0],  # no event
    ]


def test_a_stray_detection_counts_for_the_event_that_covers_most_of_it():
    counts = Mistakes.of(spans((0, 0, 1.4), (1, 1.3, 2)), spans((2, 1, 2)), 3, SCORING).confusions()
    assert counts[:, 2].tolist() == [0, 1, 0, 0, 0]


def test_a_matrix_of_many_classes_keeps_the_most_confused_and_all_their_detections():
    counts = np.pad(np.eye(30, dtype=int), ((0, 2), (0, 1)))
    counts[29, 28], counts[27, 28], counts[-1, 28] = 5, 2, 3
    matrix = Confusions.of(counts, [f"c{n}" for n in range(30)])
    assert matrix.hidden == 10 and matrix.names[-3:] == ["c27", "c28", "c29"]
    assert matrix.pairs == [("c29", "c28", 5), ("c27", "c28", 2)]
    assert sum(row[matrix.names.index("c28")] for row in matrix.counts) == 11


@pytest.mark.parametrize(
    ("found", "of_the_miss", "of_the_alarm"),
    [
        ((0, 5, 5.1), "not detected", "not in the reference"),
        ((1, 1, 1.004), "taken for snare", "the reference has kick"),
        ((0, 1.015, 1.019), "onset detected 15 ms late", "onset detected 15 ms late"),
        ((0, 0.988, 0.992), "onset detected 12 ms early", "onset detected 12 ms early"),
        ((0, 1, 1.044), "offset detected 40 ms late", "offset detected 40 ms late"),
    ],
)
def test_a_near_miss_is_called_one(found, of_the_miss, of_the_alarm):
    mistakes = Mistakes.of(spans((0, 1, 1.004)), spans(found), 3, Scoring.of("dcase2019", collar=0.01))
    (miss,), (alarm,) = worst_first(mistakes.misses), worst_first(mistakes.false_alarms)
    assert (cause(miss, True, CLASSES, 0.01), cause(alarm, False, CLASSES, 0.01)) == (
        of_the_miss,
        of_the_alarm,
    )


def test_outright_errors_come_first_and_classes_take_turns():
    reference = spans((0, 0, 3), (0, 10, 15), (1, 20, 21), (2, 30, 39), (2, 50, 51))
    detections = spans((2, 30, 32, 0.99), (2, 50, 51, 1), (0, 60, 61, 0.6), (0, 70, 71, 0.9))
    mistakes = Mistakes.of(reference, detections, 3, SCORING)
    assert [m.onset for m in worst_first(mistakes.misses)] == [10, 20, 0, 30]
    assert [m.onset for m in worst_first(mistakes.false_alarms)] == [70, 60, 30]


def test_recordings_take_turns():
    detections = spans((0, 1, 2, 0.9, 0), (0, 3, 4, 0.8, 0), (0, 5, 6, 0.1, 1))
    alarms = Mistakes.of(spans((1, 50, 51)), detections, 3, SCORING).false_alarms
    assert [m.onset for m in worst_first(alarms)] == [1, 5, 3]


def mistake(onset, offset, cause=Cause.NOTHING, other=(np.nan, np.nan)):
    return Mistake(0, 0, onset, offset, 1, cause, 0, *other)


@pytest.mark.parametrize(
    ("onset", "offset", "collar", "text"),
    [
        (1.0612, 1.0637, 0.01, "1.0612–1.0637 s"),
        (3, 4.5, 0.2, "3.00–4.50 s"),
        (2.1234, 2.1234, 0.05, "at 2.123 s"),
    ],
)
def test_times_have_digits_that_suit_the_event(onset, offset, collar, text):
    assert times(mistake(onset, offset), collar) == text


@pytest.mark.parametrize(("detected", "moment"), [((130, 700), 100), ((100, 300), 700)])
def test_the_excerpt_of_a_long_event_shows_its_wrong_end(detected, moment):
    start, end = stretch(mistake(100, 700, Cause.MISTIMED, detected), 3600, 0.2, 16000)
    assert start < moment < end == start + 6
