import json

import numpy as np
import pandas as pd
import pytest

from earmark import InputError, evaluate
from earmark.events import FrameScores
from earmark.metrics.comparison import Comparison
from earmark.metrics.printing import format_scores
from earmark.metrics.ranking import average_precision
from earmark.metrics.scoring import Scoring
from earmark.metrics.summary import summarise

DOG, CAT = ("a.wav", 1.0, 2.0, "dog"), ("a.wav", 4.0, 6.0, "cat")


def test_a_class_that_is_never_predicted_scores_zero(table):
    scores = evaluate(table(DOG, CAT), table(DOG))
    assert scores["event_f1_macro"] == scores["segment_f1_macro"] == scores["tagging_f1_macro"] == 0.5
    assert scores["classes"]["cat"]["event_f1"] == 0
    assert scores["psds1"] is scores["map"] is None


@pytest.mark.parametrize("rows", [[], [("a.wav",)], None])
def test_no_detections(table, rows):
    scores = evaluate(table(DOG, CAT), pd.DataFrame() if rows is None else table(*rows), durations={"a": 10})
    assert [scores[f"{k}_f1_{m}"] for k in ("event", "segment") for m in ("macro", "micro")] == [0] * 4
    assert (scores["event_er"], scores["segment_er"], scores["psds1"], scores["detected_events"]) == (
        1,
        1,
        0,
        0,
    )


def test_no_detections_with_a_confidence_column(table):
    scores = evaluate(
        table(DOG), table(("a.wav",), extra=["confidence"]), durations={"a": 10}, intervals=True
    )
    assert scores["psds1"] == scores["psds2"] == 0


def test_one_perfect_class_has_psds_one(table):
    frames = FrameScores(np.array([[0.0], [1], [0]]), 1.0, 3.0, ("dog",))
    for detections in table(DOG), [table(DOG)], table((*DOG, 0.7), extra=["confidence"]), {"a": frames}:
        scores = evaluate(table(DOG), detections, durations={"a.wav": 3})
        assert scores["psds1"] == scores["psds2"] == 1


def test_false_alarms_count_in_a_recording_without_events(table):
    scores = evaluate(table(DOG, ("b.wav",)), table(DOG, ("b.wav", 1, 2, "dog")))
    assert (scores["event_f1_macro"], scores["event_er"], scores["files"]) == (2 / 3, 1, 2)


def test_a_reference_without_any_event(table):
    scores = evaluate(table(("a.wav",)), table(DOG), durations={"a": 10}, intervals=True)
    assert (scores["event_f1_macro"], scores["event_f1_micro"], scores["event_er"]) == (None, 0, None)
    assert "Files: 1" in format_scores(evaluate(table(("a.wav",)), table()))


def test_one_class_twice_at_once(table):
    long = ("a.wav", 0, 10, "dog")
    scores = evaluate(table(long, ("a.wav", 2, 3, "dog")), table(long), durations={"a.wav": 10})
    assert (scores["event_f1_macro"], scores["psds1"], scores["reference_events"]) == (2 / 3, 1, 2)
    assert "merged" in format_scores(scores)


def test_spellings_of_names_and_labels_are_matched(table):
    scores = evaluate(table(DOG), table(("audio\\a", 1, 2, "Dog ")))
    assert (scores["event_f1_macro"], list(scores["classes"])) == (1, ["dog"])
    assert "'Dog ' is read as 'dog'" in format_scores(scores)


def test_a_reference_may_spell_one_recording_in_two_ways(table):
    scores = evaluate(table(DOG, ("a", *CAT[1:])), table(DOG, CAT))
    assert (scores["event_f1_macro"], scores["files"]) == (1, 1)


def test_the_same_base_name_in_two_folders_is_two_recordings(table):
    scores = evaluate(table(("x/a.wav", 1, 2, "dog"), ("y/a.wav",)), table(("y/a.wav", 1, 2, "dog")))
    assert (scores["event_f1_macro"], scores["files"]) == (0, 2)


def test_labels_stay_text(table):
    labels = ["0", "007", "NA", "None", "\x1b[2J"]
    events = table(*(("a.wav", 1, 2, label) for label in labels))
    scores = evaluate(events, events)
    assert list(scores["classes"]) == sorted(labels)
    assert "\x1b" not in format_scores(scores)
    assert evaluate(table(("a.wav", 1, 2, "7")), table(("a.wav", 1, 2, 7)))["event_f1_macro"] == 1


def test_files_on_one_side_only_are_reported(table):
    scores = evaluate(
        table(DOG, ("b.wav", 1, 2, "dog")), table(DOG, ("c.wav", 1, 2, "dog")), durations={"a": 9}
    )
    assert (scores["unlisted_files"], scores["files"], scores["files_in_detections"]) == (["c.wav"], 2, 1)
    assert (scores["event_f1_macro"], scores["psds1"]) == (2 / 3, 0.5)
    assert "c.wav" in format_scores(scores)


def test_a_class_outside_the_reference_counts_only_in_pooled_scores(table):
    scores = evaluate(table(DOG), table(DOG, CAT))
    assert (scores["event_f1_macro"], scores["event_f1_micro"]) == (1, 2 / 3)
    assert "'cat'" in " ".join(scores["notes"])


def test_tags_count_only_for_tagging(table):
    scores = evaluate(table(DOG, ("b.wav", None, None, "cat")), table(DOG, ("b.wav", 1, 2, "cat")))
    assert (scores["event_f1_micro"], scores["tagging_f1_macro"], scores["classes"]["cat"]["event_f1"]) == (
        1,
        1,
        None,
    )


def test_protocol_and_collar(table):
    late = table(("a.wav", 1.1, 5.0, "dog"))
    assert evaluate(table(DOG), late)["event_f1_macro"] == 0
    assert evaluate(table(DOG), late, protocol="dcase2016")["event_f1_macro"] == 1
    assert evaluate(table(DOG), late, protocol="dcase2016", collar=0.02)["event_f1_macro"] == 0


def test_frame_scores_give_events_and_map(table):
    def frames(*values):
        return FrameScores(np.c_[np.zeros(3), values], 1.0, 3.0, ("unused", "Dog"))

    reference = table(DOG, ("b.wav",), ("c.wav", 0, 1, "dog"))
    scores = {"a": frames(0, 0.9, 0), "b": frames(0.4, 0, 0), "c": frames(0.3, 0, 0)}
    assert evaluate(reference, scores)["event_f1_macro"] == 2 / 3
    assert evaluate(reference, scores, threshold=0.2)["event_f1_macro"] == 4 / 5
    comparison = Comparison.of(reference, table(), (), scores, dict.fromkeys("abc", 3.0))
    trained = summarise(comparison, Scoring.of("dcase2019"))
    assert (trained["event_f1_macro"], trained["map"]) == (0, pytest.approx((1 + 2 / 3) / 2))


@pytest.mark.parametrize("seed", range(5))
def test_average_precision_with_ties_and_repeats(seed):
    rng = np.random.default_rng(seed)
    scores, actual, weights = rng.integers(6, size=30), rng.random(30) < 0.4, rng.integers(3, size=30)
    s, a = np.repeat(scores, weights), np.repeat(actual, weights)
    expected = np.mean([a[s >= level].mean() for level in s[a]])
    assert average_precision(scores, actual, weights[None]) == pytest.approx([expected])


def test_intervals_are_those_of_a_binomial(table):
    reference = table(*((f"{i}.wav", 1, 2, "dog") for i in range(400)))
    scores = evaluate(
        reference, reference[:200], durations=dict.fromkeys(reference.filename, 5), intervals=True
    )
    expected = pytest.approx([0.5 - 1.96 * 0.025, 0.5 + 1.96 * 0.025], abs=0.008)
    assert scores["intervals"]["event_er"] == expected
    assert scores["intervals"]["psds2"] == expected
    assert scores["classes"]["dog"]["intervals"]["event_recall"] == expected
    assert json.loads(json.dumps(scores, allow_nan=False)) == scores
    assert "95 %" in format_scores(scores)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([("a.wav", 3, 2, "dog")], {}, "Row 0 of the detections"),
        ([("a.wav", 1, np.inf, "dog")], {}, "no event"),
        ([("a.wav", 1, 2)], {}, "no event"),
        ([("a.wav", "soon", 2, "dog")], {}, "not a number"),
        ([("other.wav", 1, 2, "dog")], {}, "other.wav"),
        ([DOG], {"protocol": "dcase"}, "dcase2016"),
        ([DOG], {"durations": {"b.wav": 3}}, "a.wav"),
    ],
)
def test_mistakes_are_named(table, rows, options, message):
    with pytest.raises(InputError, match=message):
        evaluate(table(DOG), table(*rows), **options)
