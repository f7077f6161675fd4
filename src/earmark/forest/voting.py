"""From segments to leaves, and from leaves to votes (section 2.2).

These are compiled loops: as tensors, the walk is ten times slower and the votes' ragged windows don't fit.
"""

from typing import Any

import numpy as np

from earmark.compiled import compiled

TAILS = 4.0  # a vote is cut off this many standard deviations from its mean
kernel: Any = compiled(error_model="numpy")


@kernel
def find_leaves(x: np.ndarray, tests: np.ndarray) -> np.ndarray:
    """Follow eq. 1 down each tree: features (segments, channels), tests (trees, leaves, 3) -> (trees, segments)."""
    trees, width = tests.shape[:2]
    leaves = np.ones((trees, len(x)), np.uint32)
    for tree in range(trees):
        for start in range(0, len(x), 128):  # many segments a level at a time, so that none waits for memory
            some, nodes, own = x[start : start + 128], leaves[tree, start : start + 128], tests[tree]
            while nodes[0] < width:
                for i in range(len(nodes)):
                    n = nodes[i]
                    nodes[i] = 2 * n + (
                        some[i, np.uint32(own[n, 0])] - some[i, np.uint32(own[n, 1])] > own[n, 2]
                    )
    leaves -= np.uint32(width)
    return leaves


@kernel
def gaussian(mean: float, variance: float, weight: float) -> tuple[int, np.ndarray]:
    """Eq. 9-10 times a weight, at whole numbers: the first of those, and the values."""
    first = int(np.ceil(mean - TAILS * np.sqrt(variance)))
    values = np.empty(int(np.floor(mean + TAILS * np.sqrt(variance))) + 1 - first, np.float32)
    # The ratio of neighbouring values is itself geometric, which saves an exp for each.
    value = weight * np.exp(-((first - mean) ** 2) / (2 * variance)) / np.sqrt(2 * np.pi * variance)
    ratio, decay = np.exp((mean - first - 0.5) / variance), np.exp(-1 / variance)
    for n in range(len(values)):
        values[n] = value
        value, ratio = value * ratio, ratio * decay
    return first, values


@kernel
def vote(
    leaves: np.ndarray,
    audible: np.ndarray,
    share: np.ndarray,
    mean: np.ndarray,
    variance: np.ndarray,
    alphas: np.ndarray,
) -> np.ndarray:
    """f+ and f- of eq. 11-16 under each of the rising gates α, (gates, 2, segments).

    leaves (trees, segments); audible (segments,); share (trees, leaves); mean, variance (trees, leaves, 2).
    """
    trees, segments = leaves.shape
    votes = np.zeros((len(alphas), 2, segments), np.float32)
    for tree in range(trees):
        shares = share[tree][leaves[tree]]
        voters = np.flatnonzero(audible & (shares > 0) & (shares >= alphas[0]))
        for side in range(2):
            leaf, gate, first, values = -1, 0, 0, votes[0, 0, :0]
            for m in voters[np.argsort(leaves[tree][voters], kind="mergesort")]:
                if leaves[tree, m] != leaf:
                    leaf, gate = leaves[tree, m], np.searchsorted(alphas, shares[m], side="right") - 1
                    # Onsets lie behind, offsets ahead.
                    centre = (2 * side - 1) * float(mean[tree, leaf, side])
                    first, values = gaussian(centre, float(variance[tree, leaf, side]), shares[m] / trees)
                target = votes[gate, side, max(m + first, 0) : max(m + first + len(values), 0)]
                source = values[max(-m - first, 0) :]
                for n in range(len(target)):
                    target[n] += source[n]
    for gate in range(len(alphas) - 2, -1, -1):  # what passes a gate passes all lower ones
        votes[gate] += votes[gate + 1]
    return votes


@kernel
def smooth(votes: np.ndarray, half: int) -> np.ndarray:
    """The mean over 2 * half + 1 segments, along the last axis, with no votes beyond the ends."""
    smoothed = np.zeros_like(votes)
    segments = votes.shape[-1]
    rows, sums = votes.reshape(-1, segments), smoothed.reshape(-1, segments)
    for row in range(len(rows)):
        for shift in range(-half, half + 1):
            target, source = sums[row, max(shift, 0) :], rows[row, max(-shift, 0) :]
            for n in range(segments - abs(shift)):
                target[n] += source[n]
    smoothed /= np.float32(2 * half + 1)
    return smoothed
