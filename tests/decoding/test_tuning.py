from itertools import product
from pathlib import Path

import numpy as np
import pytest
from builders import wandering_scores

from earmark.corpus.corpus import Event, Recording, Unknown
from earmark.decoding.choosing import choose
from earmark.decoding.tuning import BoxDecoding, ThresholdDecoding
from earmark.decoding.tuning_set import TuningSet
from earmark.detector.detector import within
from earmark.detector.predictions import tuning_set
from earmark.errors import InputError
from earmark.events import Spans
from earmark.metrics.counts import f1
from earmark.metrics.scoring import Scoring

SCORING, CLASSES = Scoring.of("dcase2019"), ("a", "b", "c")
THRESHOLDS = ThresholdDecoding(
    kind="threshold",
    median=[0, 0.5],
    clip_threshold=[0, 0.999],
    threshold=[0.3, 0.6, 0.9],
    peak=[0, 0.95],
    gap="auto",
    shortest=0.1,
    caution=0,
)
BOXES = BoxDecoding(kind="boxes", step="auto", merge=[1.2, 3], threshold=[0.3, 0.6, 0.9], caution=0)


def decoded(decoder, outputs):
    found = (within(decoder.decode(own, 0.1), len(own) * 0.1 - 0.03) for own in outputs)
    return Spans.join(spans._replace(recording=spans.recording + i) for i, spans in enumerate(found))


@pytest.mark.parametrize("decoding", [THRESHOLDS, BOXES])
def test_tuning_finds_what_trying_every_decoder_finds(decoding):
    clean = [wandering_scores(40 + 7 * seed, 3, seed) for seed in range(8)]
    noisy = [0.7 * own + 0.3 * wandering_scores(len(own), 3, 99) for own in clean]
    durations = np.array([len(own) * 0.1 - 0.03 for own in clean])
    recordings = TuningSet(
        noisy, 0.1, durations, decoded(BOXES.untuned(CLASSES, 0.1), clean), CLASSES, SCORING
    )
    options, masks = decoding.options(CLASSES, 0.1), np.array([[True] * 8, [True, False] * 4])
    every = [
        decoding.decoder(dict(zip(options, map(list, rows), strict=True)))
        for rows in product(*options.values())
    ]
    counts = np.array([recordings.counts(decoded(decoder, noisy)) for decoder in every])
    for mask, decoder in zip(masks, decoding.tune(recordings, masks), strict=True):
        reached = f1(recordings.counts(decoded(decoder, noisy))[mask].sum(0))
        assert reached == pytest.approx(f1(counts[:, mask].sum(1)).max(0))


@pytest.mark.parametrize("metric", ["event_f1_macro", "segment_er", "psds1", "mpauc"])
@pytest.mark.parametrize(
    "labels", [dict(unknown=(Unknown(0, 10),)), dict(unknown=(Unknown(1, 9, "a"),)), dict(tags=("a",))]
)
def test_tuning_leaves_unknown_stretches_out(labels, metric):
    """One event scores 0.6, and three that nobody labelled 0.8, which would make silence the best choice."""
    labelled, unlabelled = np.zeros((2, 100, 2, 1), np.float32)
    labelled[20:40], unlabelled[20:40] = 0.6, 0.8
    first = Recording("first", Path(), 10, 8000, (Event(2, 4, "a"),))
    part = first, *(Recording(name, Path(), 10, 8000, **labels) for name in "xyz")
    scoring = Scoring.of("dcase2019", metric=metric)
    recordings = tuning_set(part, [labelled, *[unlabelled] * 3], 0.1, ("a",), scoring)
    decoding = BOXES.model_copy(update={"threshold": [0.9, 0.5], "step": 0.4, "merge": 2})
    assert decoding.tune(recordings, np.ones((1, 4), bool))[0].threshold == (0.5,)
    found = decoded(decoding.untuned(("a",), 0.1), recordings.outputs)
    assert len(found.onset) == 4
    assert f1(recordings.counts(found).sum(0)) == 1


@pytest.mark.parametrize("metric", ["event_f1_macro", "segment_er", "psds1"])
def test_points_are_tuned_on_as_onsets(metric):
    outputs = np.zeros((100, 2, 1), np.float32)
    outputs[25:33], outputs[60:70] = 0.6, 0.3
    part = (Recording("drum", Path(), 10, 8000, (Event(2.5, 2.5, "a"),)),)
    recordings = tuning_set(part, [outputs], 0.1, ("a",), Scoring.of("dcase2019", metric=metric))
    decoding = BOXES.model_copy(update={"threshold": [0.9, 0.1, 0.5], "step": 0.4, "merge": 2})
    assert decoding.tune(recordings, np.ones((1, 1), bool))[0].threshold == (0.5,)


def test_a_rare_class_follows_the_others_and_a_common_one_its_own_evidence():
    counts = np.array(
        [
            [[90, 5, 10], [90, 5, 10], [1, 1, 1], [500, 500, 500]],
            [[40, 5, 60], [40, 5, 60], [2, 1, 0], [600, 400, 400]],
        ]
    )
    assert choose(counts, SCORING, caution=0).tolist() == [0, 0, 1, 1]
    assert choose(counts, SCORING, caution=50).tolist() == [0, 0, 0, 1]


def test_values_for_each_class_must_name_them_all():
    decoding = BOXES.model_copy(update={"threshold": {"c": 0.3, "a": 0.1, "b": 0.2}})
    assert decoding.untuned(CLASSES, 0.1).threshold == (0.1, 0.2, 0.3)
    with pytest.raises(InputError, match="threshold needs one value for each of: a, d"):
        decoding.untuned(("a", "d"), 0.1)


def test_of_equally_good_candidates_the_most_central_is_taken():
    counts = np.tile([5, 1, 1], (5, 4, 1, 1))
    counts[2:, 1:] = 6, 0, 0
    assert np.unravel_index(choose(counts.reshape(20, 1, 3), SCORING, shape=(5, 4))[0], (5, 4)) == (3, 2)
