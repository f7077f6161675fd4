"""The split search on CUDA: the same tests, sums and scores as in split_cpu.py."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from earmark.forest.candidates import DRAW_BITS, GROUP, THRESHOLDS, WIDTH, Candidates, Nodes, Splits

# Left alone, the float64 scores at the end claim so many registers that few warps run at once.
OPTIONS = {"maxnreg": 128, "enable_fp_fusion": False}


@triton.jit
def differences(x, rows, i, r, q, stride):  # type: ignore[no-untyped-def]
    """The left side of eq. 1 for one segment and a group's pairs."""
    segment = x + tl.load(rows + i).to(tl.int64) * stride
    return tl.load(segment + r).to(tl.int32) - tl.load(segment + q).to(tl.int32)


@triton.jit
def exceeds(values, threshold):  # type: ignore[no-untyped-def]
    """Eq. 1 as 0 or 1. Adding the sign bit takes one instruction less than adding a comparison."""
    return ((threshold - values).to(tl.uint32) >> 31).to(tl.int32)


@triton.jit
def entropy_terms(xlogx, a, b):  # type: ignore[no-untyped-def]
    """-|S| H(S) of eq. 3, for a positives and b negatives."""
    return tl.load(xlogx + a) + tl.load(xlogx + b) - tl.load(xlogx + a + b)


# fmt: off
@triton.jit
def search(  # type: ignore[no-untyped-def]
    x, stride, rows, distances, bounds, regress, starts, pairs, pair_count, draws, xlogx, qualities, tests,
    WIDTH: tl.constexpr, GROUP: tl.constexpr, THRESHOLDS: tl.constexpr, PADDED: tl.constexpr,
    DRAW_BITS: tl.constexpr,
):
    # fmt: on
    """One node and one group of pairs. A thread keeps its pair's thresholds and sums in registers."""
    node, group = tl.program_id(0), tl.program_id(1)
    first, middle = tl.load(bounds + 3 * node), tl.load(bounds + 3 * node + 1)
    regression, start = tl.load(regress + node), tl.load(starts + node)
    end = tl.where(regression, middle, tl.load(bounds + 3 * node + 2))
    lane, t = tl.arange(0, GROUP * WIDTH)[None, :], tl.arange(0, PADDED)[:, None]
    block = group * GROUP + lane // WIDTH
    pair = pairs + 2 * ((start + block) % pair_count)
    r, q = tl.load(pair) + lane % WIDTH, tl.load(pair + 1) + lane % WIDTH

    low = differences(x, rows, first, r, q, stride)
    high = low
    for i in tl.range(first, end, loop_unroll_factor=8):
        values = differences(x, rows, i, r, q, stride)
        low, high = tl.minimum(low, values), tl.maximum(high, values)
    number = (block * THRESHOLDS + t) * WIDTH + lane % WIDTH
    fraction = tl.load(draws + start + number, t < THRESHOLDS, 0).to(tl.int32)
    threshold = low + ((fraction * (high - low)) >> DRAW_BITS)

    count, a, b = tl.zeros_like(threshold), tl.zeros_like(threshold), tl.zeros_like(threshold)
    positives = middle - first
    if regression:  # eq. 4-6
        onsets, offsets = 0, 0
        for i in tl.range(first, middle, loop_unroll_factor=8):
            right = exceeds(differences(x, rows, i, r, q, stride), threshold)
            onset, offset = tl.load(distances + 2 * i), tl.load(distances + 2 * i + 1)
            count, a, b = count + right, a + right * onset, b + right * offset
            onsets, offsets = onsets + onset, offsets + offset
        u, v = a.to(tl.float64), b.to(tl.float64)
        quality = (u * u + v * v) / tl.maximum(count, 1)
        quality += ((onsets - u) * (onsets - u) + (offsets - v) * (offsets - v)) / (positives - count)
    else:  # eq. 2
        for i in tl.range(first, middle, loop_unroll_factor=8):
            a += exceeds(differences(x, rows, i, r, q, stride), threshold)
        for i in tl.range(middle, end, loop_unroll_factor=8):
            b += exceeds(differences(x, rows, i, r, q, stride), threshold)
        count = a + b
        quality = entropy_terms(xlogx, a, b) + entropy_terms(xlogx, positives - a, end - middle - b)

    quality = tl.where((count > 0) & (t < THRESHOLDS), quality, float("-inf"))
    top = tl.max(quality)
    best = (number == tl.min(tl.where((quality == top) & (t < THRESHOLDS), number, 2**30))) & (t < THRESHOLDS)
    out = node * tl.num_programs(1) + group
    tl.store(qualities + out, top)
    tl.store(tests + 3 * out, tl.sum(tl.where(best, r, 0)))
    tl.store(tests + 3 * out + 1, tl.sum(tl.where(best, q, 0)))
    tl.store(tests + 3 * out + 2, tl.sum(tl.where(best, threshold, 0)))


def best_splits(x: Tensor, nodes: Nodes, candidates: Candidates, xlogx: Tensor) -> Splits:
    """The best test of each node, for wrapped features (segments, channels + WIDTH) in int16."""
    grid = len(nodes.start), candidates.blocks // GROUP
    qualities, tests = xlogx.new_empty(grid), nodes.rows.new_empty((*grid, 3))
    drawn = candidates.pairs, len(candidates.pairs), candidates.draws
    sizes = WIDTH, GROUP, THRESHOLDS, triton.next_power_of_2(THRESHOLDS), DRAW_BITS
    with torch.cuda.device_of(x):
        search[grid](x, x.shape[1], *nodes, *drawn, xlogx, qualities, tests, *sizes, **OPTIONS)
    quality, group = qualities.max(1)
    return Splits(quality, tests[torch.arange(len(group), device=x.device), group])
