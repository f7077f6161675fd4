from itertools import groupby

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

from earmark.decoding.stream import DecoderStream
from earmark.events import Spans
from earmark.forest.peak_search import Grid, PeakDecoding
from earmark.forest.peaks import PeakDecoder
from earmark.metrics.counts import class_counts
from earmark.metrics.scoring import Scoring

HOP = 0.1
ERROR_RATE = Scoring.of("dcase2016", metric="segment_er")


def decoder(*betas, longest=3.05):
    return PeakDecoder(kind="peaks", beta=betas, longest=[longest] * len(betas))


def rules(ignorance=True, neighbours=1):
    return PeakDecoding(kind="peaks", duration_limit=3, ignorance=ignorance, neighbours=neighbours)


def spikes(onsets, offsets, frames=100):
    outputs = np.zeros((frames, 2, 1), np.float32)
    for side, peaks in enumerate((onsets, offsets)):
        outputs[list(peaks), side, 0] = list(peaks.values())
    return outputs


def random_votes(seed, frames, classes):
    noise = np.random.default_rng(seed).standard_normal((frames, 2, classes))
    return (2 * gaussian_filter1d(noise, 2, axis=0)).clip(0).round(2).astype(np.float32)


def listed(spans):
    frames = np.round(np.array([spans.onset, spans.offset]) / HOP).astype(int).tolist()
    return sorted(
        zip(spans.label.tolist(), *frames, spans.confidence.astype(float).round(4).tolist(), strict=True)
    )


def slow_events(outputs, betas, longest):
    for label, beta in enumerate(betas):
        peaks = []
        for side, curve in enumerate(outputs[:, :, label].T.astype(float)):
            runs = [list(run) for over, run in groupby(range(len(curve)), (curve > beta).__getitem__) if over]
            peaks += [(n, side, curve[n]) for n in (max(run, key=curve.__getitem__) for run in runs)]
        waiting = []
        for n, side, height in sorted(peaks):
            if side == 0:
                waiting.append((height, -n))
                continue
            if near := [(h, m) for h, m in waiting if (n + 1 + m) * HOP <= longest]:
                yield label, -max(near)[1], n + 1, round(min(max(near)[0], height, 1), 4)
            waiting = []


@pytest.mark.parametrize(
    ("onsets", "offsets", "events"),
    [
        ({10: 0.9}, {19: 0.6}, [(10, 20, 0.6)]),
        ({5: 0.6, 10: 0.9, 14: 0.7}, {19: 1.0}, [(10, 20, 0.9)]),
        ({10: 0.9}, {3: 0.9, 19: 0.6, 25: 0.9}, [(10, 20, 0.6)]),
        ({0: 1.0, 50: 0.6}, {59: 0.9}, [(50, 60, 0.6)]),
        (
            {0: 3.0, 20: 0.8, 99: 0.7},
            {19: 2.0, 29: 0.8, 99: 0.9},
            [(0, 20, 1), (20, 30, 0.8), (99, 100, 0.7)],
        ),
        ({10: 0.9}, {19: 0.5}, []),
    ],
    ids=["pair", "repeated onsets", "orphan offsets", "too long", "abutting and at the ends", "under beta"],
)
def test_pairing(onsets, offsets, events):
    assert listed(decoder(0.5).decode(spikes(onsets, offsets), HOP)) == [(0, *event) for event in events]


def test_a_class_that_is_off_stays_off():
    assert listed(decoder(None).decode(spikes({10: 50}, {19: 50}), HOP)) == []


@pytest.mark.parametrize("seed", range(10))
def test_random_votes_whole_and_streamed(seed):
    outputs, betas = random_votes(seed, 900, 3), (0, 0.4, 0.8)
    expected = sorted(slow_events(outputs, betas, 3.05))
    assert listed(decoder(*betas).decode(outputs, HOP)) == expected != []
    stream = DecoderStream(decoder(*betas), HOP, 3, scores=True)
    chunks = np.split(outputs, np.sort(np.random.default_rng(seed).integers(900, size=12)))
    scores, found = [], []
    for chunk in chunks:
        scores.append(stream.push(chunk, last=chunk is chunks[-1]))
        found.append(stream.spans(last=chunk is chunks[-1]))
    assert listed(Spans.join(found)) == expected
    np.testing.assert_array_equal(np.concatenate(scores), decoder(*betas).scores(outputs, HOP))


def test_frame_scores_are_the_confidence_of_candidates_however_weak():
    scores = decoder(0.5).scores(spikes({10: 0.93, 40: 0.04}, {19: 2.0, 44: 0.3}), HOP)[:, 0]
    np.testing.assert_allclose(scores, np.repeat([0, 0.93, 0, 0.04, 0], [10, 10, 20, 5, 55]))


@pytest.mark.parametrize("scoring", [ERROR_RATE, Scoring.of("dcase2019")])
def test_the_grid_counts_what_the_decoder_finds(scoring):
    votes = [random_votes(seed, frames, 2).T for seed, frames in enumerate([300, 1, 170])]
    durations, betas = np.array([29.95, 0.1, 17]), np.array([0, 0.25, 0.5, 1])
    reference = Spans(
        np.array([0, 0, 2]), np.full(3, 7), np.array([1.0, 12, 5]), np.array([3.0, 14, 9]), np.ones(3)
    )
    grid = Grid.of(votes, betas, reference, durations, HOP, 3.05, scoring)
    for a, b in np.ndindex(2, 4):
        scale, found = np.max([own[a].max(1) for own in votes], 0), []
        for number, own in enumerate(votes):
            spans = decoder(betas[b]).decode((own[a].T / scale)[..., None], HOP)
            times = {
                "onset": spans.onset.round(6),
                "offset": spans.offset.clip(max=durations[number]).round(6),
            }
            found.append(spans._replace(recording=spans.recording + number, **times))
        counts = class_counts(reference._replace(label=np.zeros(3, int)), Spans.join(found), (3, 1), scoring)
        np.testing.assert_array_equal(grid.counts[a, b], counts[:, 0])
        np.testing.assert_array_equal(grid.scale[a], scale)


def test_the_search_takes_the_middle_of_the_best_and_sees_only_its_recordings():
    counts = np.tile([0, 3, 5], (5, 9, 2, 1))
    counts[1:4, 5:8, 0], counts[0, 0, 1] = [4, 0, 1], [5, 0, 0]
    grid = Grid(counts, np.ones((5, 2)))
    assert grid.best(np.array([True, False]), ERROR_RATE, rules()) == (2, 6)
    assert grid.best(np.array([False, True]), ERROR_RATE, rules()) == (0, 0)


def test_a_broad_optimum_beats_a_lucky_point():
    counts = np.tile([0, 3, 5], (5, 9, 1, 1))
    counts[1:4, 5:8], counts[2, 2] = [4, 0, 1], [5, 0, 0]
    grid = Grid(counts, np.ones((5, 2)))
    assert grid.best(np.array([True]), ERROR_RATE, rules()) == (2, 6)
    assert grid.best(np.array([True]), ERROR_RATE, rules(neighbours=0)) == (2, 2)


def test_ignorance_switches_off_a_class_that_does_harm():
    grid = Grid(np.tile([1, 3, 4], (3, 3, 1, 1)), np.ones((3, 2)))
    assert grid.best(np.array([True]), ERROR_RATE, rules())[1] is None
    assert grid.best(np.array([True]), ERROR_RATE, rules(ignorance=False))[1] == 1
