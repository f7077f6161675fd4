"""The split search on the CPU. Tests are scored where they are counted: their sums would fill gigabytes."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from torch import Tensor

from earmark.compiled import compiled
from earmark.forest import simd
from earmark.forest.candidates import BLOCK, DRAW_BITS, THRESHOLDS, WIDTH, Candidates, Nodes, Splits

TILE = 192  # segments that stay in the first-level cache while all blocks pass over them
kernel: Any = compiled(error_model="numpy")


@kernel
def differences(x: np.ndarray, row: int, r: int, q: int) -> tuple[simd.Vector]:
    """The left side of eq. 1 for one block of pairs, (WIDTH,)."""
    at = row * x.shape[1]
    return simd.subtract(simd.load(x, at + r, 1), simd.load(x, at + q, 1))


@kernel
def draw_thresholds(x: np.ndarray, rows: np.ndarray, pairs: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """τ of eq. 1 for each test, (tests,): uniform in the range that its difference has in these rows."""
    lows = np.full((len(pairs), WIDTH), 32767, np.int16)
    highs = -lows
    for tile in range(0, len(rows), TILE):
        some = rows[tile : tile + TILE]
        for b in range(len(pairs)):
            r, q = pairs[b, 0], pairs[b, 1]
            low, high = simd.load(lows, b * WIDTH, 1), simd.load(highs, b * WIDTH, 1)
            for i in range(len(some)):
                values = differences(x, some[i], r, q)
                low, high = simd.minimum(low, values), simd.maximum(high, values)
            simd.store(lows, b * WIDTH, low)
            simd.store(highs, b * WIDTH, high)
    thresholds = np.empty((len(pairs), THRESHOLDS, WIDTH), np.int16)
    fractions = draws[: thresholds.size].reshape(thresholds.shape)
    for b in range(len(pairs)):
        for t in range(THRESHOLDS):
            for j in range(WIDTH):
                step = np.int32(fractions[b, t, j] * (highs[b, j] - lows[b, j])) >> DRAW_BITS
                thresholds[b, t, j] = lows[b, j] + step
    return thresholds.ravel()


@kernel
def sums_right(
    x: np.ndarray, rows: np.ndarray, weights: np.ndarray, pairs: np.ndarray, thresholds: np.ndarray
) -> np.ndarray:
    """For each test, the sum of the weights (rows,) of the rows that it sends right, (tests,)."""
    totals = np.zeros((len(pairs), BLOCK), np.int32)
    zeros, partial = np.zeros(BLOCK, np.uint16), np.empty(BLOCK, np.uint16)
    stride = min(TILE, 65535 // max(1, weights.max()))  # no more rows than 16 bits can sum
    for tile in range(0, len(rows), stride):
        some, their_weights = rows[tile : tile + stride], weights[tile : tile + stride]
        for b in range(len(pairs)):
            r, q = pairs[b, 0], pairs[b, 1]
            sums, bars = simd.load(zeros, 0, THRESHOLDS), simd.load(thresholds, b * BLOCK, THRESHOLDS)
            for i in range(len(some)):
                sums = simd.add_where_over(sums, their_weights[i], differences(x, some[i], r, q), bars)
            simd.store(partial, 0, sums)
            for k in range(BLOCK):
                totals[b, k] += partial[k]
    return totals.ravel()


@kernel
def information_gain(
    positive: np.ndarray, negative: np.ndarray, positives: int, negatives: int, xlogx: np.ndarray
) -> np.ndarray:
    """|S| I(t) of eq. 2-3, less a constant of the node, from the counts that go right, (tests,)."""
    quality = np.empty(len(positive))
    for k in range(len(quality)):
        a, b = np.uint32(positive[k]), np.uint32(negative[k])  # unsigned indices need no check for wrapping
        c, d = np.uint32(positives - a), np.uint32(negatives - b)
        gain = (xlogx[a] + xlogx[b] - xlogx[a + b]) + (xlogx[c] + xlogx[d] - xlogx[c + d])
        quality[k] = gain if a + b > 0 else -np.inf
    return quality


@kernel
def variation_removed(count: np.ndarray, onset: np.ndarray, offset: np.ndarray, d: np.ndarray) -> np.ndarray:
    """A constant of the node less V(t) of eq. 4-6, from the sums that go right and the distances (rows, 2)."""
    onsets, offsets = float(d[:, 0].sum()), float(d[:, 1].sum())
    quality = np.empty(len(count))
    for k in range(len(quality)):
        a, b = float(onset[k]), float(offset[k])
        kept = (a * a + b * b) / count[k] + ((onsets - a) ** 2 + (offsets - b) ** 2) / (len(d) - count[k])
        quality[k] = kept if count[k] > 0 else -np.inf
    return quality


@kernel
def search(
    x: np.ndarray, nodes: Any, candidates: Any, xlogx: np.ndarray, splits: Any, share: np.ndarray
) -> None:
    """Fill in the splits of the nodes numbered in `share`."""
    for node in share:
        first, middle, end = nodes.bounds[node]
        start, positives, negatives = nodes.start[node], nodes.rows[first:middle], nodes.rows[middle:end]
        pairs = candidates.pairs[(start + np.arange(candidates.blocks)) % len(candidates.pairs)]
        rows = positives if nodes.regress[node] else nodes.rows[first:end]
        thresholds = draw_thresholds(x, rows, pairs, candidates.draws[start:])
        count = sums_right(x, positives, np.ones(len(positives), np.int16), pairs, thresholds)
        if nodes.regress[node]:
            d = nodes.distances[first:middle]
            onset = sums_right(x, positives, d[:, 0].copy(), pairs, thresholds)
            offset = sums_right(x, positives, d[:, 1].copy(), pairs, thresholds)
            quality = variation_removed(count, onset, offset, d)
        else:
            others = sums_right(x, negatives, np.ones(len(negatives), np.int16), pairs, thresholds)
            quality = information_gain(count, others, len(positives), len(negatives), xlogx)
        best, top = 0, -np.inf
        for k in range(len(quality)):
            if quality[k] > top:
                best, top = k, quality[k]
        splits.quality[node] = top
        splits.test[node, 0] = pairs[best // BLOCK, 0] + best % WIDTH
        splits.test[node, 1] = pairs[best // BLOCK, 1] + best % WIDTH
        splits.test[node, 2] = thresholds[best]


def best_splits(x: Tensor, nodes: Nodes, candidates: Candidates, xlogx: Tensor) -> Splits:
    """The best test of each node, for wrapped features (segments, channels + WIDTH) in int16."""
    count, threads = len(nodes.start), torch.get_num_threads()
    splits = Splits(torch.empty(count, dtype=torch.float64), torch.empty(count, 3, dtype=torch.int32))
    arguments = x.numpy(), _arrays(nodes), _arrays(candidates), xlogx.numpy(), _arrays(splits)
    largest_first = (nodes.bounds[:, 0] - nodes.bounds[:, 2]).argsort().numpy()
    shares = [largest_first[i :: 16 * threads].copy() for i in range(min(count, 16 * threads))]
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda share: search(*arguments, share), shares))
    return splits


def _arrays(record: Any) -> Any:
    """The same named tuple with numpy views of its tensors, which numba takes."""
    return record._make(field.numpy() if isinstance(field, Tensor) else field for field in record)
