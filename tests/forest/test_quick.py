import numpy as np
import pytest
import torch
from builders import bursts, network

from earmark.forest.frames import HORIZON, NEGATIVES, Frames
from earmark.forest.quick import QuickForest, QuickForestSettings
from earmark.forest.recipe import QuickForestRecipe
from earmark.neural.boundaries import BLUR

RECIPE = QuickForestRecipe.model_construct(trees=3, depth=2, positives=50)


def random_forest(trained, smoothing=0):
    source = network(boundaries=True) if trained else network(encoder="context", recurrent_layers=0)
    settings = QuickForestSettings(
        kind="quick_forest",
        trees=3,
        depth=3,
        smoothing=smoothing,
        network=source.settings,
        network_classes=3 * trained,
    )
    forest, sound = QuickForest(settings, 2, source), torch.from_numpy(bursts(2))[None]
    forest.scale_on(source.inputs(sound)[0])
    forest.tests.random_(len(forest.steps))[..., 2].random_(-100, 100)
    forest.votes.uniform_()
    return forest, sound


@pytest.mark.parametrize("trained", [False, True])
def test_scores_are_the_mean_votes_of_the_leaves_that_a_frame_reaches(trained):
    forest, sound = random_forest(trained)
    features, outputs = forest.features(forest.network.inputs(sound)[0])[0].tolist(), forest(sound)[0]
    slow = torch.zeros(len(features), 3, 2)
    for frame, label, tree in np.ndindex(len(features), 2, 3):
        node = 1
        while node < 8:
            r, q, threshold = forest.tests[label, tree, node].tolist()
            node = 2 * node + (features[frame][r] - features[frame][q] > threshold)
        slow[frame, :, label] += forest.votes[label, tree, node - 8] / 3
    assert slow.std(0).min() > 0
    torch.testing.assert_close(outputs[:, [0, 2, 3]], slow)
    torch.testing.assert_close(outputs[:, 1], slow[:, 0].amax(0).expand(len(slow), 2))


def test_smoothing_averages_over_its_seconds():
    (plain, sound), (smooth, _) = random_forest(False), random_forest(False, 0.1)  # three frames
    torch.testing.assert_close(smooth(sound)[0, 1:-1, 0], plain(sound)[0, :, 0].unfold(0, 3, 1).mean(2))


@pytest.mark.parametrize(("name", "value"), [("tests", -1), ("tests", 30_000), ("votes", 2)])
def test_tensors_that_would_lead_outside_the_features_are_refused(name, value):
    forest, _ = random_forest(False)
    state = forest.state_dict()
    state[name][0, 0, 1, 0] = value
    with pytest.raises(ValueError, match="its forest"):
        forest.load_state_dict(state)


@pytest.fixture
def frames():
    """Two clips of ten frames. One event is whole, one is cut by its clip's start, and four frames are unknown."""
    targets, known = torch.zeros(2, 2, 10).half(), torch.ones(2, 2, 10, dtype=torch.bool)
    targets[0, 0, 3:6] = targets[0, 1, :2] = 1
    known[0, 1, 6:] = False
    places = torch.arange(20).short()
    return Frames(torch.stack([places, 0 * places], 1), targets, known, targets.amax(0) > 0)


def test_a_tree_grows_on_known_frames_with_their_distances(frames):
    distances = {3: [0, 2], 4: [1, 1], 5: [2, 0], 10: [HORIZON, 1], 11: [HORIZON, 0]}
    seen = set()
    for seed in range(10):
        for (rows, own), _ in frames.saplings(0, RECIPE, torch.Generator().manual_seed(seed)):
            assert own.tolist() == [distances[row] for row in rows[:5].tolist()]
            assert len(rows) == 5 * (1 + NEGATIVES)
            seen |= set(rows[5:].tolist())
    assert seen == set(range(16)) - set(distances)
    assert all(len(s.examples.rows) == 0 for s in frames.saplings(1, RECIPE, torch.Generator()))


def test_a_leaf_votes_with_the_mean_of_its_known_frames(frames):
    tests = torch.tensor([[[0, 0, 0], [0, 1, 9]]]).short()  # parts the two clips
    boundary = 1 + 2 * BLUR
    expected = torch.tensor([[[3 / 10, boundary / 10, boundary / 10], [2 / 6, 0, boundary / 6]]])
    torch.testing.assert_close(frames.votes(0, tests, 0), expected)
    torch.testing.assert_close(frames.votes(0, tests, 0.32), expected * torch.tensor([[0], [1]]))


def test_a_sample_of_the_silent_frames_stands_for_them_all(monkeypatch):
    targets = torch.zeros(1, 50, 100).half()
    targets[:, :, 40:50] = 1
    features = torch.randint(100, (5000, 2), generator=torch.Generator().manual_seed(0)).short()
    frames, tests = (
        Frames(features, targets, targets >= 0, targets[0] > 0),
        torch.tensor([[[0, 1, 0]] * 2]).int(),
    )
    exact = frames.votes(0, tests, 0)
    monkeypatch.setattr("earmark.forest.frames.MOST_COUNTED", 1000)
    sampled = frames.votes(0, tests, 0)
    assert not exact.equal(sampled)
    torch.testing.assert_close(sampled, exact, rtol=0.1, atol=0)
