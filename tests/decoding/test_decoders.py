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


@given(st.integers(1, 30), st.integers(0, 99), st.sampled_from([1.2, 2, 3]))
def test_boxes_lie_between_the_step_filters_maxima_and_minima(frames, seed, ratio):
    scores, halves = wandering_scores(frames, 2, seed)[:, 0], np.array([4, 5])
    scores = np.round(scores * 4096) / 4096  # so that the sums below are exact too
    expected = np.zeros_like(scores)
    for label, half in enumerate(halves):
        own = scores[:, label]
        padded = np.pad(own, half)
        delta = [
            padded[t + half : t + 2 * half].sum() - padded[t : t + half].sum() for t in range(frames + 1)
        ]
        tentative = runs_of(np.diff(delta) <= 0)
        boxes = [list(box) for box in tentative[:1]]
        for (a, b), (c, d) in pairwise(tentative):
            shallow = max(own[a:b].max(), own[c:d].max()) < ratio * own[b:c].min()
            boxes.append([boxes.pop()[0] if shallow else c, d])
        for start, stop in boxes:
            expected[start:stop, label] = own[start:stop].mean()
    np.testing.assert_allclose(box_scores(scores, halves, np.full(2, ratio)), expected, atol=1e-6)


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
