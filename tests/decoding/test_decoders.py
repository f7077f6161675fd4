from itertools import groupby, pairwise

import numpy as np
import pytest
from builders import box_decoder, threshold_decoder, wandering_scores
from hypothesis import given
from hypothesis import strategies as st

from earmark.decoding.boxes import box_scores
from earmark.decoding.stream import DecoderStream
from earmark.events import Spans
from earmark.forest.peaks import PeakDecoder

HOP = 0.125


def listed(spans):
    return sorted(
        zip(
            spans.label.tolist(),
            spans.onset.tolist(),
            spans.offset.tolist(),
            spans.confidence.tolist(),
            strict=True,
        )
    )


def runs_of(flags):
    edges = np.cumsum([0, *(len(list(run)) for _, run in groupby(flags))])
    return [[start, stop] for start, stop in pairwise(edges) if flags[start]]


@given(st.integers(1, 80), st.integers(0, 99), st.sampled_from([0, 1, 3]))
def test_thresholds_decode_as_the_paper_says(frames, seed, half):
    outputs = wandering_scores(frames, 3, seed)
    decoder = threshold_decoder(median=2 * half * HOP, clip_threshold=0.95, peak=0.9, gap=0.25, shortest=0.25)
    expected = []
    for label in np.flatnonzero(outputs[0, 1] > 0.95):
        padded = np.pad(outputs[:, 0, label], half, "edge")
        scores, events = np.array([np.median(padded[i : i + 2 * half + 1]) for i in range(frames)]), []
        for start, stop in (run for run in runs_of(scores > 0.5) if scores[run[0] : run[1]].max() > 0.9):
            events.append([events.pop()[0] if events and start - events[-1][1] <= 2 else start, stop])
        expected += [(label, a * HOP, b * HOP, scores[a:b].max()) for a, b in events if b - a > 2]
    assert listed(decoder.decode(outputs, HOP)) == sorted(expected)


def slow_scores(frames, classes, seed):
    """Arcs of 20 to 300 frames between random levels, so that gaps and boxes pass every limit."""
    rng, curves = np.random.default_rng(seed), np.zeros((frames, classes), np.float32)
    for curve in curves.T:
        at = 0
        while at < frames:
            length, level, depth = rng.integers(20, 300), rng.uniform(0.02, 0.9), rng.uniform(-0.1, 0.9)
            arc = level * (1 - depth * (1 - np.linspace(-1, 1, length) ** 2))
            curve[at : at + length], at = arc[: frames - at], at + length
    return curves


def tentative_boxes(scores, half):
    padded = np.pad(scores.astype(float), half)
    delta = [
        padded[t + half : t + 2 * half].sum() - padded[t : t + half].sum() for t in range(len(scores) + 1)
    ]
    return runs_of(np.diff(delta) <= 0)


@given(st.integers(1, 30), st.integers(0, 99), st.sampled_from([1.2, 2, 3]))
def test_boxes_lie_between_the_step_filters_maxima_and_minima(frames, seed, ratio):
    scores, halves = wandering_scores(frames, 2, seed)[:, 0], np.array([4, 5])
    scores = np.round(scores * 4096) / 4096  # so that the sums below are exact too
    expected = np.zeros_like(scores)
    for label, half in enumerate(halves):
        own = scores[:, label]
        tentative = tentative_boxes(own, half)
        boxes = [list(box) for box in tentative[:1]]
        for (a, b), (c, d) in pairwise(tentative):
            shallow = max(own[a:b].max(), own[c:d].max()) < ratio * own[b:c].min()
            boxes.append([boxes.pop()[0] if shallow else c, d])
        for start, stop in boxes:
            expected[start:stop, label] = own[start:stop].mean()
    np.testing.assert_allclose(box_scores(scores, halves, np.full(2, ratio)), expected, atol=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_past_the_limits_each_frame_follows_the_same_rules_on_what_is_near(seed):
    scores, halves, ratios = np.round(slow_scores(900, 2, seed) * 2**20) / 2**20, [4, 8], [1.3, 2.5]
    expected, longest = np.zeros_like(scores), 0
    for own, means, half, ratio in zip(scores.T, expected.T, halves, ratios, strict=True):
        tentative, inside = tentative_boxes(own, half), np.zeros(len(own), bool)
        for start, stop in tentative:
            inside[start:stop] = True
        for (a, b), (c, d) in pairwise(tentative):
            a, d, longest = max(a, b - 40), min(d, c + 40), max(longest, c - b)
            for t in range(b, c):
                near = own[max(a, t - 80) : min(d, t + 81)] if c - b > 40 else np.r_[own[a:b], own[c:d]]
                inside[t] = near.max() < ratio * own[max(b, t - 80) : min(c, t + 81)].min()
        for start, stop in runs_of(inside):
            for t in range(start, stop):
                means[t] = own[max(start, t - 96) : min(stop, t + 97)].mean()
    assert longest > 160
    np.testing.assert_allclose(box_scores(scores, np.array(halves), np.array(ratios)), expected, atol=1e-6)


@pytest.mark.parametrize("seconds", [2, 8, 30, 600])
@pytest.mark.parametrize("step", [2, 8, 32])
def test_an_event_whose_scores_sag_is_one_event(seconds, step):
    hop = 1 / 32
    sag = 0.95 + 0.04 * np.linspace(-1, 1, seconds * 32) ** 2
    scores = np.pad(sag, 64, constant_values=0.01).astype(np.float32)
    spans = box_decoder(1, step * hop).decode(np.stack([scores, scores], 1)[..., None], hop)
    assert (spans.onset.tolist(), spans.offset.tolist()) == ([2], [2 + seconds])


def test_a_long_deep_gap_keeps_two_events_apart():
    gap = 0.01 + 0.3 * np.linspace(-1, 1, 300) ** 2
    scores = np.r_[np.zeros(20), np.full(30, 0.9), gap, np.full(30, 0.9), np.zeros(20)][:, None]
    assert runs_of(box_scores(scores, np.array([4]), np.array([2]))[:, 0] > 0.3) == [[20, 50], [350, 380]]


@pytest.mark.parametrize("seed", range(12))
def test_long_gaps_and_boxes_stream(seed):
    outputs, decoder = np.stack([slow_scores(1500, 3, seed)] * 2, 1), box_decoder(step=1.0)
    chunks = np.split(outputs, np.sort(np.random.default_rng(seed).integers(0, 1500, 60)))
    stream = DecoderStream(decoder, HOP, 3, scores=True)
    scores = [stream.push(chunk, last=chunk is chunks[-1]) for chunk in chunks]
    np.testing.assert_array_equal(np.concatenate(scores), decoder.scores(outputs, HOP))


def test_a_box_keeps_its_extent_at_any_height():
    for height in 0.2, 0.9:
        scores = np.interp(np.arange(60), [18, 21, 38, 41], [0.01, height, height, 0.01])[:, None]
        assert runs_of(box_scores(scores, np.array([4]), np.array([2]))[:, 0] > height / 2) == [[20, 40]]


@pytest.mark.parametrize(
    "decoder",
    [
        threshold_decoder(median=0.6, peak=0.9, gap=0.4, shortest=0.2),
        threshold_decoder(median=0, gap=0),
        box_decoder(step=0.25),
        PeakDecoder(kind="peaks", beta=(0.5, 0.8, None), longest=(2, 3, 2)),
    ],
)
@given(seed=st.integers(0, 999))
def test_any_chunks_give_the_events_of_the_whole(decoder, seed):
    outputs = wandering_scores(400, 3, seed)
    if decoder.kind == "peaks":
        outputs[:, 1] = wandering_scores(400, 3, seed + 1)[:, 0]
    chunks = np.split(outputs, np.sort(np.random.default_rng(seed).integers(0, 400, 25)))
    stream, scores, found = DecoderStream(decoder, HOP, 3, scores=True), [], []
    for chunk in chunks:
        scores.append(stream.push(chunk, last=chunk is chunks[-1]))
        found.append(stream.spans(last=chunk is chunks[-1]))
    assert sum(len(spans.label) for spans in found[:-1]) > 0
    assert listed(Spans.join(found)) == listed(decoder.decode(outputs, HOP))
    if decoder.kind != "peaks":  # whose scores can depend on runs longer than its reach
        np.testing.assert_array_equal(np.concatenate(scores), decoder.scores(outputs, HOP))
