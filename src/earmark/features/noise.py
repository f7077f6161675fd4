"""Noise subtraction by minimum statistics.

R. Martin, "Noise power spectral density estimation based on optimal smoothing and minimum statistics", 2001.
Each frame depends on the one before, hence a compiled loop rather than tensors.
"""

from typing import Any, NamedTuple

import numpy as np

from earmark.compiled import compiled

SUBWINDOWS = 8  # U: the minimum is sought over this many subwindows
SUBWINDOW_SECONDS = 0.192
PAPER_HOP = 0.016  # the frame rate for which Martin gives his smoothing constants
TINY = 1e-12  # keeps digital silence finite
# Martin's M(D), for the mean of the minimum of D correlated values.
D = 1, 2, 5, 8, 10, 15, 20, 30, 40, 60, 80, 120, 140, 160
M = 0, 0.26, 0.48, 0.58, 0.61, 0.668, 0.705, 0.762, 0.8, 0.841, 0.865, 0.89, 0.9, 0.91
kernel: Any = compiled(error_model="numpy", fastmath={"reassoc", "nnan", "nsz", "arcp"})


class State(NamedTuple):
    """What carries over from frame to frame. Arrays are (bins,) unless stated."""

    smoothed: np.ndarray  # P
    mean: np.ndarray  # of P
    variance: np.ndarray  # of P
    noise: np.ndarray  # σ²
    lowest: np.ndarray  # of the present subwindow, with the whole window's bias
    lowest_sub: np.ndarray  # the same, with a subwindow's bias
    local: np.ndarray  # whether that is a local minimum: in neither the subwindow's first frame nor its last
    earlier: np.ndarray  # (SUBWINDOWS, bins), `lowest` of the subwindows before
    correction: np.ndarray  # (1,), α_c


class NoiseTracker:
    """Follows the noise in consecutive stretches of one recording's power spectrogram."""

    def __init__(self, first: np.ndarray, hop: float) -> None:
        """`first` (bins,) is a first guess, and `hop` is in seconds."""
        self.hop, self.frames, self.subwindow = hop, 0, subwindow(hop)
        self.shapes = tuple(np.interp([SUBWINDOWS * self.subwindow, self.subwindow], D, M))
        first = first.astype(float) + TINY
        unset = np.full((2 + SUBWINDOWS, len(first)), np.finfo(np.float32).max, float)
        averages = first.copy(), first.copy(), np.zeros_like(first), first.copy()
        self.state = State(*averages, unset[0], unset[1], np.zeros(len(first), bool), unset[2:], np.ones(1))

    def __call__(self, power: np.ndarray) -> np.ndarray:
        """The noise power in each of the next frames, (frames, bins)."""
        noise = _track(power, self.state, self.frames, self.hop, self.subwindow, self.shapes)
        self.frames += len(power)
        return noise


def subwindow(hop: float) -> int:
    """V, in frames."""
    return max(round(SUBWINDOW_SECONDS / hop), 3)


@kernel
def _smooth(power: np.ndarray, state: State, hop: float) -> np.ndarray:
    """Update P with the optimal smoothing factor. Gives 1 / Q_eq, its inverse degrees of freedom, (bins,)."""
    smoothed, mean, variance, noise = state[:4]
    frames, total = hop / PAPER_HOP, smoothed.sum()
    keep = 0.7**frames
    tracking = 1 / (1 + (total / (power.sum() + TINY * len(power)) - 1) ** 2)
    state.correction[0] = keep * state.correction[0] + (1 - keep) * max(tracking, keep)
    highest, slowest = 0.96**frames * state.correction[0], 0.8**frames
    least = min(0.3**frames, (total / noise.sum()) ** (-hop / 0.064))
    inverse = np.empty(len(power))
    for k in range(len(power)):
        alpha = max(highest / (1 + (smoothed[k] / noise[k] - 1) ** 2), least)
        p = alpha * smoothed[k] + (1 - alpha) * (power[k] + TINY)
        beta, step = min(alpha * alpha, slowest), p - mean[k]
        spread = beta * (variance[k] + (1 - beta) * step * step)
        smoothed[k], mean[k], variance[k] = p, p - beta * step, spread
        inverse[k] = min(spread / (2 * noise[k] * noise[k]), 0.5)
    return inverse


@kernel
def _bias(inverse: float, frames: int, shape: float) -> float:
    """B_min: how far the minimum of so many frames lies under their mean."""
    return 1 + 2 * (frames - 1) * (1 - shape) * inverse / (1 - 2 * shape * inverse)


@kernel
def _track(
    power: np.ndarray, state: State, first: int, hop: float, frames: int, shapes: tuple[float, float]
) -> np.ndarray:
    smoothed, _, _, noise, lowest, lowest_sub, local, earlier, _ = state
    tracked = np.empty_like(power)
    for frame in range(len(power)):
        inverse = _smooth(power[frame], state, hop)
        spread = inverse.mean()
        caution = 1 + 2.12 * np.sqrt(spread)  # B_c
        number, place = divmod(first + frame, frames)
        for k in range(len(noise)):
            unbiased = smoothed[k] * caution * _bias(inverse[k], SUBWINDOWS * frames, shapes[0])
            if unbiased < lowest[k]:
                lowest[k], local[k] = unbiased, 0 < place < frames - 1
                lowest_sub[k] = smoothed[k] * caution * _bias(inverse[k], frames, shapes[1])
        if place == frames - 1:
            rise = 8.0 if spread < 0.03 else 4.0 if spread < 0.05 else 2.0 if spread < 0.06 else 1.2
            for k in range(len(noise)):
                earlier[number % SUBWINDOWS, k] = lowest[k]
                noise[k] = earlier[:, k].min()
                if local[k] and noise[k] < lowest_sub[k] < rise * noise[k]:  # the noise has risen
                    earlier[:, k] = noise[k] = lowest_sub[k]
                lowest[k], local[k] = np.finfo(np.float32).max, False
        elif place > 0:
            np.minimum(noise, lowest_sub, noise)
        for k in range(len(noise)):
            tracked[frame, k] = noise[k]
    return tracked
