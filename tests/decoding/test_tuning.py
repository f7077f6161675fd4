from itertools import product

import numpy as np
import pytest
from builders import wandering_scores

from earmark.decoding.tuning import BoxDecoding, ThresholdDecoding, TuningSet, choose
from earmark.detector.detector import within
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
    tuning_set = TuningSet(
        noisy, 0.1, durations, decoded(BOXES.untuned(CLASSES, 0.1), clean), CLASSES, SCORING
    )
    options, masks = decoding.options(CLASSES, 0.1), np.array([[True] * 8, [True, False] * 4])
    every = [
        decoding.decoder(dict(zip(options, map(list, rows), strict=True)))
        for rows in product(*options.values())
    ]
    counts = np.array([tuning_set.counts(decoded(decoder, noisy)) for decoder in every])
    for mask, decoder in zip(masks, decoding.tune(tuning_set, masks), strict=True):
        reached = f1(tuning_set.counts(decoded(decoder, noisy))[mask].sum(0))
        assert reached == pytest.approx(f1(counts[:, mask].sum(1)).max(0))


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
