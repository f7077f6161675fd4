"""Where to teach the tags of a recording that is longer than a clip. Most of its crops lack what the tags name."""

import numpy as np
import torch
from torch import Tensor

from earmark.data.mixture import Excerpt

SLACK = 1.1  # a recording up to this many clips long is taken to hold its tags in every crop
MOST_WINDOWS = 8  # for one tag of one recording
NEAR_BEST = 0.8  # a further window needs this share of the best one's score, and 0.5
FRAME, BANDS = 0.064, 32  # of the spectrogram in which sounds stand out
CHUNK_FRAMES = 2**12


def is_long(whole: Excerpt, length: int) -> bool:
    return whole.length > SLACK * length


def peaks(scores: np.ndarray, apart: int, count: int) -> list[int]:
    """The frames of the highest scores that lie `apart` frames from each other, the best first."""
    left, found = scores.astype(float), list[int]()
    while len(found) < count and np.isfinite(left).any():
        found.append(best := int(left.argmax()))
        left[max(best - apart, 0) : best + apart + 1] = -np.inf
    return found


def best_scoring(scores: np.ndarray, hop: int, length: int) -> list[int]:
    """The samples at which a network finds a class most surely, from its frame scores for a recording."""
    best, *others = peaks(scores, length // hop, MOST_WINDOWS)
    sure = [frame for frame in others if scores[frame] >= max(NEAR_BEST * scores[best], 0.5)]
    return [frame * hop + hop // 2 for frame in (best, *sure)]


def most_salient(samples: Tensor, rate: int, length: int, count: int) -> list[int]:
    """The samples at which some band rises highest over its usual level: a first guess, before any network."""
    frame = max(min(round(FRAME * rate), length), 16)
    frames = samples[: len(samples) // frame * frame].view(-1, frame)
    edges = np.unique(np.geomspace(1, frame // 2 + 1, BANDS).round().astype(int))[:-1]
    powers = (
        torch.fft.rfft(some * torch.hann_window(frame)).abs().square() for some in frames.split(CHUNK_FRAMES)
    )
    levels = np.log(np.concatenate([np.add.reduceat(power.numpy(), edges, 1) for power in powers]) + 1e-20)
    usual, high = np.percentile(levels, [50, 90], axis=0)
    rise = ((levels - usual) / (high - usual + 1e-3)).clip(0) ** 2
    return [number * frame + frame // 2 for number in peaks(rise.sum(1), length // frame, count)]
