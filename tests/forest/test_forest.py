"""Voting against a transcription of eq. 11-16, and the forest as a stored detector."""

import json
import tracemalloc

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from scipy.stats import norm

from earmark.detector.detector import Single
from earmark.detector.file import load, save
from earmark.errors import InputError
from earmark.forest.forest import Forest, ForestSettings
from earmark.forest.peaks import PeakDecoder
from earmark.forest.voting import TAILS
from earmark.windows import outputs_of

RATE = 2000
FEATURES = {"kind": "gammatone", "sample_rate": RATE, "window": 0.02, "hop": 0.01, "bands": 8, "low": 20}


def random_forest(noise=None):
    features = FEATURES | {"high": 1000, "noise": noise}
    forest = Forest(ForestSettings(kind="forest", trees=3, depth=3, smoothing=0.05, features=features), 2)
    torch.manual_seed(0)
    forest.tests[..., :2].random_(1, 8)
    forest.tests[..., 2].random_(-40, 40)
    forest.share.uniform_().mul_(10).round_().div_(10)
    forest.mean.uniform_(0, 40)
    forest.variance.uniform_(1, 60)
    forest.alpha.fill_(0.5)
    forest.ready()
    return forest


def detector(forest, beta=0.5):
    return Single(forest, PeakDecoder(kind="peaks", beta=(beta, beta), longest=(2, 2)), ["a", "b"])


def slow_votes(trees, x, alpha, tails):
    n, f = np.arange(len(x)), np.zeros((2, len(x)))
    for tests, share, mean, variance in zip(*(tensor.numpy() for tensor in trees), strict=True):
        for m in n:
            node = 1
            while node < len(tests):
                r, q, tau = tests[node]
                node = 2 * node + int(x[m, r] - x[m, q] > tau)
            leaf = node - len(tests)
            if share[leaf] >= np.float32(alpha):
                centre, sigma = (m + mean[leaf] * [-1, 1])[:, None], np.sqrt(variance[leaf])[:, None]
                f += (
                    share[leaf]
                    * norm.pdf(n, centre, sigma)
                    * (abs(n - centre) <= tails * sigma)
                    / len(trees.tests)
                )
    return f


@pytest.mark.parametrize("segments", [1, 7, 150])
def test_votes_follow_the_equations(segments):
    trees, alphas = random_forest().trees(0), np.array([0, 0.3, 0.7, 1])
    x = np.random.default_rng(0).integers(-99, 99, (segments, 8), np.int16)
    for alpha, votes, smoothed in zip(
        alphas, trees.votes(x, alphas, 0), trees.votes(x, alphas, 5), strict=True
    ):
        np.testing.assert_allclose(votes, slow_votes(trees, x, alpha, TAILS), atol=1e-6)
        averaged = [np.convolve(side, np.ones(11) / 11)[5:-5] for side in votes]
        np.testing.assert_allclose(smoothed, averaged, atol=1e-6)
    np.testing.assert_allclose(trees.votes(x, alphas, 0)[0], slow_votes(trees, x, 0, np.inf), atol=1e-3)


@pytest.mark.parametrize("noise", [None, {"factor": 1, "floor": 1}])
def test_digital_silence_casts_no_vote(noise):
    forest = random_forest(noise)
    assert not forest(torch.zeros(2, RATE)).any()
    assert forest(torch.randn(2, RATE)).any()
    assert forest(torch.randn(1, 1)).shape == (1, 1, 2, 2)


def test_windows_give_the_votes_of_the_whole():
    forest, audio = random_forest(), torch.randn(10 * RATE + 1)
    forest.window = 4 * forest.margin
    assert len(audio) > 2 * forest.window * forest.hop
    np.testing.assert_allclose(next(outputs_of(forest, [audio.numpy()])), forest(audio[None])[0], atol=1e-5)


def test_memory_does_not_grow_with_the_recording():
    quiet = detector(random_forest(), beta=9)
    audio, peaks = np.random.default_rng(0).standard_normal(3000 * RATE, np.float32), []
    quiet.detect((audio[:RATE], RATE))
    for samples in (audio[: len(audio) // 2], audio):
        tracemalloc.start()
        quiet.detect((samples, RATE))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_a_stored_forest_finds_the_same_events(tmp_path):
    before, audio = detector(random_forest({"factor": 1, "floor": 1})), (torch.randn(20 * RATE), RATE)
    before.model.cepstra.floor_under([audio[0] / 10])
    before.model.scale = 2 * before.model(audio[0][None]).mean((0, 1))
    save(before, tmp_path / "d")
    after = load(tmp_path / "d", "cpu")
    assert len(before.detect(audio)) > 3
    assert after.detect(audio).equals(before.detect(audio))
    assert after.model.margin == before.model.margin


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("tests", 8),
        ("tests", -1),
        ("share", 2),
        ("mean", 1e9),
        ("variance", 0),
        ("variance", np.inf),
        ("scale", 0),
        ("cepstra.floor", 0),
        ("cepstra.bank", np.inf),
    ],
)
def test_absurd_tensors_are_refused(tmp_path, name, value):
    forest = random_forest()
    forest.get_buffer(name).view(-1)[0] = value
    save(detector(forest), tmp_path / "d")
    with pytest.raises(InputError, match="damaged"):
        load(tmp_path / "d")


@pytest.mark.parametrize(
    "change", [{"depth": 40}, {"depth": 16, "trees": 1000}, {"trees": 4}, {"smoothing": 1e9}]
)
def test_absurd_settings_are_refused(tmp_path, change):
    save(detector(random_forest()), tmp_path / "d")
    with safe_open(tmp_path / "d", "pt") as stored:
        header = json.loads(stored.metadata()["earmark"])
    header["detector"]["model"] |= change
    save_file(load_file(tmp_path / "d"), tmp_path / "absurd", {"earmark": json.dumps(header)})
    with pytest.raises(InputError, match=r"absurd .*damaged"):
        load(tmp_path / "absurd")


def test_the_edges_of_a_dropout_cast_no_votes():
    """Every segment of a steady sound is alike, so a gap can only take votes away."""
    kept = random_forest()
    removed = Forest(kept.settings.model_copy(update={"silence": "removed"}), 2)
    removed.load_state_dict(kept.state_dict())
    steady = torch.randn(kept.hop).repeat(400)[None]
    broken = steady.clone()
    broken[:, 4000:4200] = 0
    assert (kept(broken) > kept(steady) + 1e-5).any()
    assert (removed(broken) <= removed(steady) + 1e-5).all()
