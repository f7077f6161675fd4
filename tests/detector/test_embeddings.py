from pathlib import Path

import numpy as np
import pytest
import torch
from builders import RATE, bursts, detector, recording, threshold_decoder

import earmark
from earmark.detector.fused import Fused
from earmark.errors import InputError


@pytest.mark.parametrize(("seconds", "rate"), [(1.5, RATE), (70, 11025)])
def test_the_last_layer_makes_the_raw_scores_from_the_embeddings(tmp_path, seconds, rate):
    made, path = detector(), recording(tmp_path / "a.wav", bursts(seconds, rate=rate), rate=rate).path
    embeddings, scores, network = made.embeddings(path), made.scores(path, raw=True), made.model
    assert (embeddings.hop, embeddings.duration) == (scores.hop, scores.duration)
    assert embeddings.values.shape == (len(scores.values), network.head.in_features)
    with torch.no_grad():
        found = network.head(torch.from_numpy(embeddings.values)).sigmoid().numpy()
    # Where two windows fade into each other, a mean of features is no mean of scores.
    place = np.arange(len(found)) % (network.window - network.overlap)
    alone = (place < network.margin) | (place >= network.overlap - network.margin)
    np.testing.assert_allclose(found[alone], scores.values[alone], atol=1e-5)


def test_a_fusion_and_a_forest_say_why_they_have_none():
    fused = Fused([detector(), detector(seed=1)], np.full((2, 3), 0.5), threshold_decoder(), "abc")
    forest = earmark.load(Path(__file__).parents[1] / "stored/format_1/forest.safetensors")
    for made, reason in (fused, "members"), (forest, "forest"):
        with pytest.raises(InputError, match=reason):
            made.embeddings((bursts(1), RATE))
