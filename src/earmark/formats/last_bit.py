"""Noise that only touches the last bit of 16-bit audio. Rounding turns it into crackle, which is no sound."""

import numpy as np

LAST_BIT = 2**-15
CELL = 0.02  # seconds that are judged together
LOUDEST = 0.9  # the highest deviation of such noise, in last bits. Random steps of -1, 0 and 1 have 0.82.


def cells_of(samples: np.ndarray, rate: int) -> np.ndarray:
    """The whole cells, (cells, samples), as a view."""
    size = round(CELL * rate)
    return samples[: len(samples) // size * size].reshape(-1, size)


def only_last_bit(cells: np.ndarray) -> np.ndarray:
    """Which cells hold no more than such noise, (cells,). Quiet audio of more bits lies off the grid, and is sound."""
    # A few samples of each rule out nearly all ordinary audio.
    found: np.ndarray = np.abs(cells[:, :: cells.shape[1] // 8] - cells[:, :1]).max(1) <= 8 * LAST_BIT
    steps = cells[found] / LAST_BIT
    on_grid = (4 * steps == np.round(4 * steps)).all(1)  # the mean of two or four channels has a finer one
    found[found] = on_grid & (steps.std(1) < LOUDEST)
    return found


class LastBitGate:
    """Turns such noise into zeros in consecutive blocks, with the same result as for all of them at once."""

    def __init__(self, rate: int) -> None:
        self.rate, self.held = rate, np.empty(0, np.float32)
        self.muting = False  # whether the latest cell was muted

    def push(self, block: np.ndarray, last: bool = False) -> np.ndarray:
        """Holds back less than a cell."""
        samples = np.concatenate([self.held, block]) if len(self.held) else block
        cells = cells_of(samples, self.rate)
        rest = samples[cells.size :]
        muted = only_last_bit(cells)
        self.muting = bool(muted[-1]) if len(muted) else self.muting
        if self.muting or muted.any():
            rest_too = np.full(len(rest), self.muting)  # at the end, too few samples are left to judge
            samples = np.where(np.concatenate([muted.repeat(cells.shape[1]), rest_too]), 0, samples)
        self.held = rest.copy()  # a caller may fill its block anew
        return samples if last else samples[: cells.size]
