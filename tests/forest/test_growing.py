"""The kernels and the level-wise growing, against a recursive transcription of section 2.1."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from earmark.forest import split_cpu
from earmark.forest.candidates import BLOCK, DRAW_BITS, THRESHOLDS, WIDTH, Candidates
from earmark.forest.forest import FARTHEST, LARGEST, NEVER
from earmark.forest.growing import Examples, Sapling, calibrate, grow, kernel_for

CPU = torch.device("cpu")


def problem(seed, segments, channels, spread=300, farthest=90):
    rng = np.random.default_rng(seed)
    x = rng.integers(-spread, spread + 1, (segments, channels))
    positive = x[:, 0] - x[:, -1] + rng.normal(0, spread / 3, segments) > spread / 4
    d = np.abs(x[positive][:, [1, 0]]) * farthest // spread
    rows = np.concatenate([np.flatnonzero(positive), np.flatnonzero(~positive)])
    return torch.tensor(x).short(), Examples(torch.tensor(rows).int(), torch.tensor(d).int())


def draw(examples, channels, tests, depth, trees=2):
    generator = torch.Generator().manual_seed(0)
    candidates = Candidates.draw(channels, tests, generator, CPU)
    return [Sapling.draw(examples, 0.5, depth, generator) for _ in range(trees)], candidates


def entropy(c):
    return -sum(p * np.log(p) for p in (c.mean(), 1 - c.mean()) if p > 0)


def gain(c, right):
    return entropy(c) - sum(side.mean() * entropy(c[side]) for side in (right, ~right))


def variation(d, right):
    return sum(((d[side] - d[side].mean(0)) ** 2).sum() for side in (right, ~right))


def offered(x, candidates, start):
    pairs, draws = candidates.pairs.numpy(), candidates.draws.numpy()
    for block, j in np.ndindex(candidates.blocks, WIDTH):
        r, q = (pairs[(start + block) % len(pairs)] + j) % x.shape[1]
        low, high = (x[:, r] - x[:, q]).min(), (x[:, r] - x[:, q]).max()
        for t in range(THRESHOLDS):
            fraction = int(draws[start + block * BLOCK + t * WIDTH + j]) / 2**DRAW_BITS
            yield r, q, int(np.floor(low + fraction * (high - low)))


def check_node(tests, node, x, c, d, sapling, candidates, gamma, min_segments):
    """Assert that the node has a best test among those offered, then its children. Counts the splits."""
    if node >= len(tests):
        return 0
    regress = node.bit_length() > gamma or c.all()
    merits = {}
    if c.any() and len(c) > min_segments:
        decoded = x[c] if regress else x
        for r, q, tau in set(offered(decoded, candidates, int(sapling.starts[node]))):
            right = decoded[:, r] - decoded[:, q] > tau
            if right.any() and not right.all():
                merits[r, q, tau] = -variation(d[c], right) if regress else gain(c, right)
    r, q, tau = tests[node]
    if not merits:
        assert tau == NEVER
        return 0
    assert merits[r, q, tau] == pytest.approx(max(merits.values()), rel=1e-9, abs=1e-9)
    right = x[:, r] - x[:, q] > tau
    sides = enumerate((~right, right))
    rules = sapling, candidates, gamma, min_segments
    return 1 + sum(check_node(tests, 2 * node + i, x[side], c[side], d[side], *rules) for i, side in sides)


@pytest.mark.parametrize(
    ("channels", "gamma", "spread", "farthest"),
    [(64, 2, 300, 90), (5, 0, 300, 4000), (40, 9, LARGEST, 90), (2, 1, 2, 90)],
)
def test_every_split_is_the_best_of_its_tests(channels, gamma, spread, farthest):
    features, examples = problem(channels, 900, channels, spread, farthest)
    saplings, candidates = draw(examples, channels, 1000, depth=3)
    tests = grow(features, saplings, candidates, gamma, 60, split_cpu.best_splits).numpy()
    rows, distances = (tensor.numpy() for tensor in saplings[1].examples)
    d = np.zeros((len(rows), 2))
    d[: len(distances)] = distances
    x, c = features.numpy().astype(int)[rows], np.arange(len(rows)) < len(distances)
    assert check_node(tests[1], 1, x, c, d, saplings[1], candidates, gamma, 60) >= 3


def test_pure_nodes_regress_or_stop():
    x = torch.tensor([[100 + i, 0] for i in range(50)] + [[-900 - i, 0] for i in range(50)]).short()
    examples = Examples(torch.arange(100).int(), torch.tensor([[i, 49 - i] for i in range(50)]).int())
    saplings, candidates = draw(examples, 2, 100, depth=2, trees=1)
    tests = grow(x, saplings, candidates, 9, 1, split_cpu.best_splits)[0]
    positive = 2 + int(x[0, tests[1, 0]] - x[0, tests[1, 1]] > tests[1, 2])
    assert 115 < abs(tests[positive, 2]) < 135
    assert tests[5 - positive, 2] == NEVER


@pytest.mark.parametrize(("segments", "positives"), [(0, 0), (90, 0), (90, 30)])
def test_nothing_to_tell_apart_gives_one_leaf(segments, positives):
    x = torch.ones(90, 4).short()
    examples = Examples(torch.arange(segments).int(), torch.ones(positives, 2).int())
    saplings, candidates = draw(examples, 4, 100, depth=3)
    trees = calibrate(x, examples, grow(x, saplings, candidates, 9, 20, split_cpu.best_splits))
    assert (trees.tests[..., 2] == NEVER).all()
    assert trees.share[0].tolist() == pytest.approx([positives / 90] + [0] * 7)


def test_a_tree_does_not_depend_on_the_others():
    features, examples = problem(0, 2000, 16)
    saplings, candidates = draw(examples, 16, 2000, depth=7, trees=3)
    together = grow(features, saplings, candidates, 4, 20, split_cpu.best_splits)
    assert torch.equal(together[2:], grow(features, saplings[2:], candidates, 4, 20, split_cpu.best_splits))
    assert not torch.equal(together[0], together[1])


def test_distances_too_long_for_the_sums_still_split_well():
    count = 600_000  # their sum passes 2^31
    ramp = torch.arange(count) * FARTHEST // count
    examples = Examples(torch.arange(count).int(), torch.stack([ramp, FARTHEST - ramp], 1).int())
    saplings, candidates = draw(examples, 2, 1, depth=1, trees=1)
    x = torch.stack([ramp, 0 * ramp], 1).short()
    tau = grow(x, saplings, candidates, 0, 20, split_cpu.best_splits)[0, 1, 2]
    assert abs(tau) == pytest.approx(FARTHEST / 2, rel=0.01)


def test_the_papers_tests_cover_every_pair():
    candidates = Candidates.draw(64, 20_000, torch.Generator().manual_seed(0), CPU)
    pairs = {frozenset((r, q)) for r, q, _ in offered(np.zeros((1, 64), int), candidates, start=12345)}
    assert len(pairs) == 2016


def test_a_subset_is_half_without_replacement():
    _, examples = problem(0, 1000, 4)
    rows, distances = examples.subset(0.5, torch.Generator().manual_seed(0))
    known = dict(zip(examples.rows.tolist(), examples.distances.tolist(), strict=False))
    assert len(set(rows.tolist())) == len(rows) == 500
    assert [known[row] for row in rows.tolist() if row in known] == distances.tolist()


def test_leaves_are_calibrated_on_all_segments():
    features, examples = problem(1, 1500, 8)
    saplings, candidates = draw(examples, 8, 500, depth=5)
    trees = calibrate(features, examples, grow(features, saplings, candidates, 3, 20, split_cpu.best_splits))
    distances = dict(zip(examples.rows.tolist(), examples.distances.tolist(), strict=False))
    for tests, share, mean, variance in zip(*(tensor.numpy() for tensor in trees), strict=True):
        arrived = [[] for _ in tests]
        for row, x in enumerate(features.tolist()):
            node = 1
            while node < len(tests):
                r, q, tau = tests[node]
                node = 2 * node + (x[r] - x[q] > tau)
            arrived[node - len(tests)].append(row)
        for leaf, rows in enumerate(arrived):
            d = np.array([distances[row] for row in rows if row in distances])
            assert share[leaf] == pytest.approx(len(d) / max(len(rows), 1))
            if len(d):
                assert mean[leaf] == pytest.approx(d.mean(0))
                assert variance[leaf] == pytest.approx(np.maximum(d.var(0), 1))


def compare_kernels(channels, tests, spread):
    from earmark.forest import split_gpu

    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    features, examples = problem(2, 70, channels, spread)
    saplings, candidates = draw(examples, channels, tests, depth=3, trees=1)
    kinds = set()

    def both(x, nodes, candidates, xlogx):
        expected = split_cpu.best_splits(x, nodes, candidates, xlogx)
        moved = candidates._replace(pairs=candidates.pairs.to(device), draws=candidates.draws.to(device))
        there = nodes._make(column.to(device) for column in nodes)
        found = split_gpu.best_splits(x.to(device), there, moved, xlogx.to(device))
        assert torch.equal(found.quality.cpu(), expected.quality)
        assert torch.equal(found.test.cpu(), expected.test)
        kinds.update(nodes.regress.tolist())
        return expected

    grow(features, saplings, candidates, 2, 2, both)
    assert kinds == {False, True}


def test_both_kernels_choose_the_same_tests():
    pytest.importorskip("triton")
    # Triton chooses its interpreter when it is first imported, so that takes a process of its own.
    environment = os.environ | {"TRITON_INTERPRET": "0" if torch.cuda.is_available() else "1"}
    subprocess.run([sys.executable, "-W", "ignore", __file__], env=environment, check=True)


def test_other_devices_use_the_cpu_kernel():
    assert kernel_for(torch.device("mps")) == (split_cpu.best_splits, CPU)


if __name__ == "__main__":
    compare_kernels(channels=64, tests=2000, spread=LARGEST)
    compare_kernels(channels=3, tests=100, spread=2)
