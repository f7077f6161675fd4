"""Noise that only touches the last bit of 16-bit audio. Rounding turns it into crackle, which is no sound."""

import numpy as np

LAST_BIT = 2**-15
CELL = 0.02  # seconds that are examined together
# Deviations in last bits. They lie far apart, so that noise near one of them is not chopped into pieces.
CLOSES, OPENS = 0.6, 2.0


def cells_of(samples: np.ndarray, rate: int) -> np.ndarray:
    """The whole cells, (cells, samples), as a view."""
    size = round(CELL * rate)
    return samples[: len(samples) // size * size].reshape(-1, size)


class LastBitGate:
    """Turns such noise into zeros in consecutive blocks, with the same result as for all of them at once."""

    def __init__(self, rate: int) -> None:
        self.rate, self.held, self.closed = rate, np.empty(0, np.float32), False

    def push(self, block: np.ndarray, last: bool = False) -> np.ndarray:
        """Holds back less than a cell."""
        samples = np.concatenate([self.held, block]) if len(self.held) else block
        cells = cells_of(samples, self.rate)
        self.held = samples[cells.size :].copy()  # a caller may fill its block anew
        if self.closed or _quiet(cells).any():
            samples = self._gated(samples, cells)
        return samples if last else samples[: cells.size]

    def _gated(self, samples: np.ndarray, cells: np.ndarray) -> np.ndarray:
        levels = np.concatenate([[0 if self.closed else np.inf], _levels(cells)])
        decisive = (levels < CLOSES) | (levels > OPENS)
        closed = levels[np.maximum.accumulate(decisive * np.arange(len(levels)))] < CLOSES
        self.closed = bool(closed[-1])
        if not closed.any():
            return samples
        # The samples after the last whole cell go with it.
        muted = np.append(closed[1:], self.closed).repeat(cells.shape[1])
        return np.where(muted[: len(samples)], 0, samples)


def _quiet(cells: np.ndarray) -> np.ndarray:
    """The cells that may be such noise. A few samples of each rule out nearly all ordinary audio."""
    return np.abs(cells[:, :: cells.shape[1] // 8] - cells[:, :1]).max(1) <= 16 * LAST_BIT


def _levels(cells: np.ndarray) -> np.ndarray:
    """Each cell's deviation in last bits, or infinity where it is loud or has more than 16 bits."""
    levels, quiet = np.full(len(cells), np.inf), _quiet(cells)
    steps = cells[quiet] / LAST_BIT
    on_grid = (4 * steps == np.round(4 * steps)).all(1)  # the mean of two or four channels has a finer one
    levels[quiet] = np.where(on_grid, steps.std(1), np.inf)
    return levels
