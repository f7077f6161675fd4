from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from earmark.corpus.corpus import Event, Recording, Unknown, reference, unknown_stretches
from earmark.detector.predictions import HELD_OUT, Predictions
from earmark.events import COLUMNS, FrameScores, Spans
from earmark.forest.peak_search import Grid
from earmark.metrics.comparison import Comparison
from earmark.metrics.scoring import Scoring
from earmark.metrics.summary import OVERALL_KEYS, summarise
from earmark.metrics.timeline import merged

SCORING = Scoring.of("dcase2024")
SECONDS, HOP = 1200, 0.25  # on this grid, nothing is so short that it merely spills out of a stretch
DOG = ("a", 1.0, 2.0, "dog")


def score(truth, detections, scoring, durations, frame_scores=None, unknown=None):
    return summarise(Comparison.of(truth, detections, (), frame_scores, durations, unknown), scoring)


@pytest.fixture
def system(random_tables, noisy_scores):
    def make(seed):
        truth, found = random_tables(seed, files=4, events=96, seconds=40, step=0.05, slower=25)
        found["confidence"] = np.random.default_rng(seed).random(len(found))
        # Detections of a class that overlap are merged for PSDS, which is not the subject here.
        spans = Spans.from_table(found, names := sorted(set(truth.filename)), list("abc"))
        return (
            truth,
            merged(spans, 3).table(names, list("abc")),
            noisy_scores(truth, seed, SECONDS, noise=0.09),
        )

    return make


def pieces(table, borders):
    """The table with each stretch as a recording of its own."""
    names, parts = table.filename.unique(), []
    for start, stop in borders:
        part = table.assign(
            onset=table.onset.clip(start, stop) - start, offset=table.offset.clip(start, stop) - start
        )
        part = pd.concat([part[part.onset < part.offset], pd.DataFrame({"filename": names})])
        parts.append(part.assign(filename=f"{start}_" + part.filename))
    return pd.concat(parts)


def flat(scores, keys=OVERALL_KEYS):
    return {key: scores[key] for key in keys}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["frames", "confidences", "points"])
@pytest.mark.parametrize("known", [[(0, 600)], [(151, 687)], [(0, 200), (213, 502), (801, 1200)]])
def test_scores_are_those_of_the_recordings_with_the_stretches_cut_out(system, seed, kind, known):
    truth, found, frames = system(seed)
    truth = truth[sum((truth.onset >= a) & (truth.offset <= b) for a, b in known) > 0]
    gaps = np.reshape([0, *np.ravel(known), SECONDS], (-1, 2))
    unknown = pd.DataFrame([(name, a, b, None) for name in frames for a, b in gaps if a < b], columns=COLUMNS)
    truth = pd.concat([truth, pd.DataFrame({"filename": list(frames)})])
    cut_frames = {
        f"{a}_{name}": FrameScores(s.values[int(a / HOP) : int(b / HOP)], HOP, classes=s.classes)
        for a, b in known
        for name, s in frames.items()
    }

    def scores(truth, found, frames, unknown):
        durations = {name: s.duration for name, s in frames.items()}
        outputs = (None, [found, found[~(found.confidence < 0.5)]]) if kind == "points" else (found, ())
        comparison = Comparison.of(truth, *outputs, frames if kind == "frames" else None, durations, unknown)
        return summarise(comparison, SCORING, intervals=len(known) == 1)

    ours = scores(truth, found, frames, unknown)
    expected = scores(pieces(truth, known), pieces(found, known), cut_frames, None)
    # Tags are of whole recordings, so those scores agree only where each recording stays one.
    keys = [key for key in OVERALL_KEYS if len(known) == 1 or not key.startswith(("tagging", "map"))]
    assert flat(ours, keys) == pytest.approx(flat(expected, keys))
    assert ours["psds2"] > 0
    assert flat(ours) != flat(scores(truth, found, frames, None))
    if len(known) == 1:
        for key in set(expected["intervals"]):
            assert ours["intervals"][key] == pytest.approx(expected["intervals"][key])


@pytest.mark.parametrize("seed", range(3))
def test_classes_of_two_corpora_score_as_in_their_own_corpus(system, seed):
    truth, found, frames = system(seed)
    corpora = {("0.wav", "1.wav"): ["a", "b"], ("2.wav", "3.wav"): ["c"]}
    rows = [
        (n, 0, SECONDS, c) for names, own in corpora.items() for n in names for c in "abc" if c not in own
    ]
    truths = [
        truth[truth.filename.isin(names) & truth.event_label.isin(own)] for names, own in corpora.items()
    ]
    unknown, durations = pd.DataFrame(rows, columns=COLUMNS), dict.fromkeys(frames, SECONDS)
    for given in frames, None:
        together = score(pd.concat(truths), found, SCORING, durations, given, unknown)["classes"]
        for own_truth, own in zip(truths, corpora.values(), strict=True):
            alone = score(own_truth, found, SCORING, durations, given)["classes"]
            for label in own:
                assert together[label].pop("counts") == alone[label].pop("counts")
                assert together[label] == pytest.approx(alone[label])


@pytest.mark.parametrize(("spill", "forgiven"), [(-0.2, True), (0, True), (0.15, True), (0.5, False)])
def test_a_detection_of_an_ignored_sound_may_spill_a_little(table, spill, forgiven):
    truth, unknown = table(DOG, ("b",)), table(("b", 4.02, 5.02))
    found = table((*DOG, 0.6), ("b", 4.02 - spill, 5.02 + spill, "dog", 0.9), extra=["confidence"])
    values = np.zeros((2, 1000, 1))
    values[0, 100:200], values[1, round(402 - 100 * spill) : round(502 + 100 * spill)] = 0.6, 0.9
    for frames in (
        None,
        {name: FrameScores(v, 0.01, classes=["dog"]) for name, v in zip("ab", values, strict=True)},
    ):
        scores = score(truth, found, SCORING, dict.fromkeys("ab", 10), frames, unknown)
        for key in (
            "event_f1_macro",
            "segment_f1_macro",
            "intersection_f1_macro",
            "tagging_f1_macro",
            "map",
            "psds1",
        ):
            assert (scores[key] == 1) == forgiven, key


@pytest.mark.parametrize("event", [DOG, ("a", 1.0, 1.0, "dog")])
def test_an_event_in_an_unknown_stretch_counts_for_its_own_class(table, event):
    truth, unknown = table(event, ("a", 8, 9, "cat")), table(("a", 0, 5))
    found = table(("a", 1.05, 2, "dog"), ("a", 3, 4, "dog"), ("a", 1, 2, "cat"), ("a", 8, 9, "cat"))
    assert score(truth, found, SCORING, {"a": 10}, None, unknown)["event_f1_macro"] == 1
    assert score(truth, found[1:], SCORING, {"a": 10}, None, unknown)["event_f1_macro"] == 0.5


def test_a_tag_beside_events_is_a_class_at_an_unknown_time(table):
    truth = table(DOG, ("a", None, None, "cat"), ("b", 1, 2, "cat"))
    found = table((*DOG, 1), ("a", 5, 6, "cat", 1), ("b", 1, 2, "cat", 1), extra=["confidence"])
    scores = score(truth, found, SCORING, dict.fromkeys("ab", 10))
    assert [scores[key] for key in ("event_f1_micro", "tagging_f1_micro", "map", "reference_events")] == [
        1,
        1,
        1,
        2,
    ]


def test_predictions_score_as_their_tables_do(system):
    truth, found, frames = system(0)
    part = [
        Recording(name, Path(name), SECONDS, 8000, tuple(Event(*row) for row in rows[COLUMNS[1:]].values))
        for name, rows in truth.groupby("filename")
    ]
    part[0] = replace(part[0], unknown=(Unknown(20.1, 90.3), Unknown(100, SECONDS, "b")))
    part[1] = replace(part[1], events=(), tags=("a",))
    predictions = Predictions(tuple(part), found, frames, HELD_OUT)
    expected = score(
        reference(part), found, SCORING, dict.fromkeys(frames, SECONDS), frames, unknown_stretches(part)
    )
    assert predictions.scores(SCORING) == expected | {"method": HELD_OUT}
    assert predictions.quick_scores(SCORING) == flat(expected)
    assert "Unknown stretches in 1 of" in " ".join(expected["notes"])


def test_the_forests_search_leaves_them_out():
    votes = np.zeros((2, 1, 2, 100), np.float32)
    votes[:, 0, 0, [10, 60]] = votes[:, 0, 1, [19, 69]] = 1
    both = np.arange(2)
    events = Spans(both, 0 * both, np.full(2, 1.0), np.full(2, 2.0), np.ones(2))
    unknown = events._replace(onset=np.full(2, 5.0), offset=np.full(2, np.inf))
    rules = votes, np.array([0.3, 0.6]), events, np.full(2, 10.0), 0.1, 3.0, Scoring.of("dcase2019")
    assert (Grid.of(*rules).counts == [1, 1, 0]).all()
    assert (Grid.of(*rules, unknown).counts == [1, 0, 0]).all()
