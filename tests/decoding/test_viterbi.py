from itertools import product
from pathlib import Path

import numpy as np
import pytest
from builders import viterbi_decoder, wandering_scores
from hypothesis import given
from hypothesis import strategies as st

from earmark.corpus.corpus import Event, Recording
from earmark.decoding.choosing import choose_on_evidence
from earmark.decoding.priors import label_priors
from earmark.decoding.stream import DecoderStream
from earmark.decoding.viterbi import _lead
from earmark.decoding.viterbi_tuning import ViterbiDecoding
from earmark.detector.predictions import tuning_set
from earmark.events import Spans
from earmark.metrics.scoring import Scoring

HOP = 0.01
DECODING = ViterbiDecoding(
    kind="viterbi", weight=0.25, floor=0.15, ease=1.5, threshold=[0.1, 0.3, 0.7], gap="auto", shortest="auto",
    evidence=0.3,
)  # fmt: skip


def outputs(frames, onsets=(), offsets=()):
    """One class's, from its frame scores and the frames that start or end an event."""
    own = np.full((len(frames), 4, 1), 0.001, np.float32)
    own[:, 0, 0] = frames
    own[list(onsets), 2], own[list(offsets), 3] = 0.8, 0.8
    return own


def events(own, **settings):
    spans = viterbi_decoder(1, **settings).decode(own, HOP)
    return (np.stack([spans.onset, spans.offset], 1) / HOP).round().tolist()


def labelled(*events, name="r", duration=10):
    return Recording(name, Path(), duration, 8000, tuple(Event(*event) for event in events))


@given(st.integers(0, 999), st.integers(1, 8))
def test_a_frames_lead_is_that_of_the_best_of_all_paths(seed, frames):
    earned, on, off = np.random.default_rng(seed).normal(0, 2, (3, frames, 1)).astype(np.float32)
    paths = np.array(list(product((0, 1), repeat=frames)))
    switches = np.diff(paths)
    totals = paths @ earned[:, 0] + (switches > 0) @ on[1:, 0] + (switches < 0) @ off[:-1, 0]
    expected = [totals[paths[:, t] == 1].max() - totals[paths[:, t] == 0].max() for t in range(frames)]
    lead = _lead(earned, on, off) + _lead(earned[::-1], off[::-1], on[::-1])[::-1] - earned
    np.testing.assert_allclose(lead[:, 0], expected, atol=1e-4)


def test_a_dip_parts_an_event_only_where_boundaries_are_marked():
    frames = np.r_[np.zeros(10), np.full(20, 0.9), 0.2, 0.2, np.full(20, 0.9), np.zeros(10)] + 0.001
    assert events(outputs(frames, [10], [51])) == [[10, 52]]
    assert events(outputs(frames, [10, 32], [29, 51])) == [[10, 30], [32, 52]]


def test_an_event_ends_at_its_marked_offset_though_its_scores_fade_slowly():
    frames = np.r_[np.zeros(10), np.linspace(0.9, 0.01, 40), np.zeros(10)] + 0.001
    assert events(outputs(frames, [10], [32])) == [[10, 33]]


def test_without_boundary_outputs_the_frames_own_steps_serve():
    frames = np.r_[np.zeros(10), np.full(20, 0.9), np.zeros(10)]
    assert events(outputs(frames)[:, :2]) == [[10, 30]]


def test_an_event_longer_than_the_reach_is_one_event():
    assert events(outputs(np.pad(np.full(3000, 0.8), 50), [50], [3049])) == [[50, 3050]]


@given(st.integers(0, 999))
def test_any_chunks_give_the_events_and_scores_of_the_whole(seed):
    whole = np.concatenate([wandering_scores(700, 3, seed + i)[:, :1] ** (1 + i) for i in range(4)], 1)
    whole[200:500, :, 0] *= 0.1  # a class that is silent for a whole chunk
    decoder = viterbi_decoder(gap=0.03, shortest=0.02)
    chunks = np.split(whole, np.sort(np.random.default_rng(seed).integers(0, 700, 6)))
    stream, scores, found = DecoderStream(decoder, HOP, 3, scores=True), [], []
    for chunk in chunks:
        scores.append(stream.push(chunk, last=chunk is chunks[-1]))
        found.append(stream.spans(last=chunk is chunks[-1]))
    streamed, expected = (
        sorted(zip(*s, strict=True)) for s in (Spans.join(found), decoder.decode(whole, HOP))
    )
    assert expected
    assert streamed == expected
    np.testing.assert_array_equal(np.concatenate(scores), decoder.scores(whole, HOP))


def test_priors_stay_under_the_labels_and_the_more_so_the_fewer_there_are():
    many = [(0.15 * i, 0.15 * i + 0.1, "many") for i in range(60)]
    part = [labelled(*many, (1, 1.1, "few"), (1.15, 1.25, "few"), (2, 2, "point"))]
    priors = label_priors(part, ("many", "few", "point", "none"), HOP)
    assert 0.1 > priors["shortest"][-1, 0] > 0.07 > 0.02 > priors["shortest"][-1, 1] > 0
    assert 0.05 > priors["gap"][-1, 0] > 0.03 > 0.01 > priors["gap"][-1, 1] > 0
    assert not priors["shortest"][:, 2:].any()


def test_untuned_it_drops_what_is_far_shorter_than_any_label():
    own = outputs(
        np.r_[np.zeros(9), 0.9, 0.9, np.zeros(20), np.full(10, 0.9), np.zeros(9)], [9, 31], [10, 40]
    )
    part = (labelled(*((0.2 * i, 0.2 * i + 0.1, "a") for i in range(40))),)
    assert [len(DECODING.untuned(["a"], HOP, known).decode(own, HOP).onset) for known in ((), part)] == [2, 1]


@pytest.mark.parametrize(("recordings", "expected"), [(1, [1, 1]), (400, [2, 2]), (40_000, [2, 1])])
def test_classes_move_together_and_then_apart_as_the_evidence_grows(recordings, expected):
    merit = np.array([[0.5, 0.5], [0.6, 0.605], [0.63, 0.6]])
    assert choose_on_evidence(merit, np.ones((recordings, 2)), 0.3, [3]).tolist() == expected


def test_many_events_of_one_recording_are_less_evidence_than_as_many_recordings():
    merit = np.array([[0.5], [0.6], [0.61]])
    assert choose_on_evidence(merit, np.full((1, 1), 200), 0.3, [3]).tolist() == [1]
    assert choose_on_evidence(merit, np.ones((200, 1)), 0.3, [3]).tolist() == [2]


@pytest.mark.parametrize("protocol", ["dcase2019", "dcase2016"])
def test_tuning_removes_false_events_that_segments_cannot_see(protocol):
    own = outputs(
        np.r_[np.zeros(5), np.full(20, 0.9), np.zeros(30), np.full(20, 0.5), np.zeros(9)], [5, 55], [24, 74]
    )
    part = tuple(labelled((0.05, 0.25, "a"), name=str(i), duration=0.84) for i in range(10))
    scoring = Scoring.of(protocol, metric="segment_er" if protocol == "dcase2016" else None)
    (decoder,) = DECODING.tune(tuning_set(part, [own] * 10, HOP, ("a",), scoring), np.ones((1, 10), bool))
    assert decoder.threshold == (0.7,)


def test_frame_scores_are_the_same_whether_the_floors_pass_at_once_or_in_turn(monkeypatch):
    decoder, outputs = viterbi_decoder(), wandering_scores(200, 3, seed=0)
    at_once = decoder.scores(outputs, 0.05)
    monkeypatch.setattr("earmark.decoding.viterbi.FEW_SCORES", 0)
    np.testing.assert_array_equal(decoder.scores(outputs, 0.05), at_once)
