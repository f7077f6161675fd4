"""From several channels to one: their mean, but never of channels that cancel or that drown the others.

The audio is examined in steps that start at fixed samples, each with what came before it. So files, arrays and
streams give the same samples, however they are split into blocks.
"""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from earmark.errors import InputError

STEP_SECONDS = 0.5
PATIENCE_STEPS = 60  # how long the start may wait for a sound that tells a noisy channel from a dead one
MEMORY_STEPS = 40
DECAY = 0.98  # of the evidence, in each step
POINTS = 1000  # samples of a step from which its covariance is taken
NOISIER = 8  # times the power of another channel's background
PROMINENT_DB = 8  # over a band's background, which steady noise does not reach by chance
ENOUGH_DB = 6  # summed over frames, to count as evidence
_NOTHING = np.empty(0, np.float32)


def checked_channel(channel: int | None) -> int | None:
    if channel is not None and (not isinstance(channel, int | np.integer) or channel < 1):
        raise InputError(f"There is no channel {channel!r}. Channels are counted from 1.")
    return channel and int(channel)


class Downmix:
    """Takes consecutive blocks, (samples,) or (samples, channels), and returns mono float32.

    `channel` counts from 1 and chooses one channel. `source` names the audio in errors. Without `waits`, no sample
    is held back, and what a step shows counts only from the next one.
    """

    def __init__(
        self, rate: int, channel: int | None = None, source: object = "The audio", waits: bool = True
    ) -> None:
        self.rate, self.channel, self.source = rate, checked_channel(channel), source
        self.waits = waits
        self.step = max(round(STEP_SECONDS * rate), POINTS)
        self.channels: int | None = None
        self.inverted: set[int] = set()  # the channels, from 1, that were ever inverted
        self.noisy: set[int] = set()  # or left out
        self._rest: list[np.ndarray] = []  # less than a step
        self._waiting: list[np.ndarray] = []  # steps that are examined but not mixed
        self._weights: list[float] = []
        self._count = 0
        self._before: list[float] = []  # without waiting: the weights of the step before

    @property
    def lag(self) -> float:
        """The most seconds that it holds back from now on."""
        if self.channel or self.channels == 1 or not self.waits:
            return 0
        return self.step / self.rate * (PATIENCE_STEPS if self._waiting else 1)

    @property
    def problem(self) -> str | None:
        """Why the channels so far were not simply averaged, if they were not."""
        problems = [f"channel {n} cancels another, so it is inverted" for n in sorted(self.inverted)]
        problems += [
            f"channel {n} is much noisier than another, so it is left out" for n in sorted(self.noisy)
        ]
        return "; ".join(problems) or None

    def expect(self, channels: int) -> None:
        if self.channel and self.channel > channels:
            has = "only one channel" if channels == 1 else f"{channels} channels"
            raise InputError(f"{self.source} has {has}, so there is no channel {self.channel} to choose.")
        if self.channels is None:
            self.channels = channels
            if channels > 1:
                self._polarity, self._noise = _Polarity(channels), _Noise(channels)
        elif channels != self.channels:
            raise InputError(f"{self.source} changes from {self.channels} to {channels} channels.")

    def push(self, block: np.ndarray) -> np.ndarray:
        """Integers are scaled to [-1, 1). The result shares no memory with the block."""
        return np.concatenate([_NOTHING, *self._pieces(block)])

    def _pieces(self, block: np.ndarray) -> list[np.ndarray]:
        if not len(block):
            return []
        block = block.reshape(len(block), -1)
        self.expect(block.shape[1])
        if self.channel or self.channels == 1:
            return [_floats(block[:, (self.channel or 1) - 1])]
        if not self.waits:
            return self._at_once(block)
        return [piece for step in self._whole_steps(block) for piece in self._take(step, last=False)]

    def _at_once(self, block: np.ndarray) -> list[np.ndarray]:
        mixed = []
        for piece in np.split(block, range(self.step - self._count, len(block), self.step)):
            self._weights = self._weights or [1.0] * block.shape[1]
            mixed.append(self._faded(piece, self._before or self._weights, self._count))
            for step in self._whole_steps(piece):
                self._examine(step)
                self._before, self._weights = self._weights, self._chosen()
        return mixed

    def rest(self) -> np.ndarray:
        """What is still held back at the end of the audio."""
        rest, self._rest = self._rest if self.waits else [], []
        mixed = self._take(_joined(rest), last=True) if rest else self._release() if self._waiting else []
        return np.concatenate([_NOTHING, *mixed])

    def all(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """The whole of a recording, in blocks that are not empty."""
        for block in blocks:
            yield from self._pieces(block)
        yield from filter(len, [self.rest()])

    def _whole_steps(self, block: np.ndarray) -> Iterator[np.ndarray]:
        while self._count + len(block) >= self.step:
            head, block = block[: self.step - self._count], block[self.step - self._count :]
            step = _joined([*self._rest, head]) if self._rest else head
            self._rest, self._count = [], 0
            yield step
        if len(block):
            self._rest.append(block.copy())
            self._count += len(block)

    def _examine(self, step: np.ndarray) -> None:
        # Skipping samples keeps correlations. Differences lose offsets and drift, which correlate by chance.
        points = _floats(step[:: len(step) // POINTS | 1].T)
        changes = points[:, 1:] - points[:, :-1]
        if (count := changes.shape[1]) >= 32:
            covariance = (changes @ changes.T).astype(float)
            self._polarity.update(covariance, count)
            if len(step) == self.step:
                self._noise.update(step, covariance.diagonal())

    def _take(self, step: np.ndarray, last: bool) -> list[np.ndarray]:
        self._examine(step)
        # Only the start can wait, so that a stream's delay never grows once it has given samples.
        if (
            self._noise.undecided
            and not self._weights
            and len(self._waiting) < PATIENCE_STEPS - 1
            and not last
        ):
            self._waiting.append(step.copy())
            return []
        self._waiting.append(step)
        return self._release()

    def _release(self) -> list[np.ndarray]:
        before, self._weights = self._weights, self._chosen()
        (first, *others), self._waiting = self._waiting, []
        return [
            self._faded(first, before or self._weights, 0),
            *(_mean(step, self._weights) for step in others),
        ]

    def _chosen(self) -> list[float]:
        weights: list[float] = (self._polarity.signs * self._noise.usable).tolist()
        self.inverted.update(n for n, weight in enumerate(weights, 1) if weight < 0)
        self.noisy.update(n for n, weight in enumerate(weights, 1) if weight == 0)
        return weights

    def _faded(self, piece: np.ndarray, before: list[float], start: int) -> np.ndarray:
        """Mix a step from its sample `start` on. A sudden change from the weights before it would be a click."""
        mixed = _mean(piece, self._weights)
        if before != self._weights:
            fade = np.linspace(1, 0, self.step // 32)[start : start + len(piece)]
            mixed[: len(fade)] += (_mean(piece[: len(fade)], before) - mixed[: len(fade)]) * fade
        return mixed


class _Polarity:
    """Which channels to invert, so that they add up where they would cancel."""

    def __init__(self, channels: int) -> None:
        self.signs = np.ones(channels)
        self.total = np.zeros((channels, channels))  # each pair's covariances that were no accident
        self.size = np.zeros((channels, channels))  # the same without their signs

    def update(self, covariance: np.ndarray, points: int) -> None:
        deviation, size = np.sqrt(covariance.diagonal()), np.abs(covariance)
        full = deviation[:, None] * deviation
        beyond_chance = size > min(0.98, 9 / points**0.5) * full
        # Where two channels are each other's copy, their past does not matter.
        kept = DECAY * (size <= 0.98 * full)
        self.total = kept * self.total + covariance * beyond_chance
        self.size = kept * self.size + size * beyond_chance
        if self.total.min() >= 0 and self.signs.min() > 0:
            return
        for channel in range(1, len(self.signs)):
            partner = np.abs(self.total[channel, :channel]).argmax()
            total, size = self.total[channel, partner], self.size[channel, partner]
            # Spaced microphones are in phase for some sounds and not for others. Those are left alone.
            if total > 0 or total < -0.7 * size:
                self.signs[channel] = self.signs[partner] * np.sign(total)


class _Noise:
    """Which channels to leave out: those with a much louder background that hides what another one shows.

    A quiet background is not enough to prefer a channel, since one without a microphone is the quietest of all.
    """

    def __init__(self, channels: int) -> None:
        self.usable = np.ones(channels, bool)
        self.undecided = False
        self.powers = np.full((MEMORY_STEPS, channels), np.inf)
        self.levels: deque[np.ndarray] = deque(maxlen=MEMORY_STEPS)
        # [i, j]: dB by which sounds stood out more in i than in j
        self.shown = np.zeros((channels, channels))
        self.prominence = 0.0
        self.steps = 0

    def update(self, step: np.ndarray, power: np.ndarray) -> None:
        self.powers[self.steps % MEMORY_STEPS] = np.where(power > 0, power, np.inf)
        self.steps += 1
        background = self.powers.min(0)
        noisier = (background > NOISIER * background[:, None]) & (power > 0)  # [i, j]: j than i
        if not noisier.any():
            self.usable[:], self.undecided = True, False
            return
        if power.min() > 0 or np.isinf(background[power == 0]).all():  # sound after a dropout is no event
            self._gather(_band_levels(step))
        hides = noisier & (self.shown > 10 * self.shown.T) & (power > 0)[:, None]
        self.usable = ~(hides & ((self.shown > ENOUGH_DB) | ~self.usable)).any(0)
        self.undecided = self.usable.all() and self.prominence < 4 * ENOUGH_DB

    def _gather(self, levels: np.ndarray) -> None:
        self.levels.append(levels)
        past = np.concatenate(self.levels, 1)
        background = np.partition(past, rank := past.shape[1] // 3, 1)[:, rank, None]
        prominence = ((levels - background).max(2) - PROMINENT_DB).clip(0)  # (channels, frames)
        self.shown = DECAY * self.shown + (prominence[:, None] - prominence - 3).clip(0).sum(2)
        self.prominence += prominence.sum(1).max()


def _band_levels(step: np.ndarray) -> np.ndarray:
    """Decibels, (channels, 8 frames, bands). Each band has at least 16 bins, so that its level is steady."""
    size = (len(step) - 1) // 8
    frames = np.diff(_floats(step[: 8 * size + 1]).T).reshape(-1, 8, size)
    power = (
        np.abs(np.fft.rfft(frames * np.hanning(size).astype(np.float32), 2 ** (size - 1).bit_length())) ** 2
    )
    starts = 32 * (np.unique(np.geomspace(1, power.shape[2] // 32, 16).astype(int)) - 1)
    return 10 * np.log10(np.add.reduceat(power, starts, 2) + 1e-20)


def _full_scale(samples: np.ndarray) -> int:
    return 2 ** (8 * samples.itemsize - 1) if samples.dtype.kind == "i" else 1


def _floats(samples: np.ndarray) -> np.ndarray:
    floats = samples.astype(np.float32, order="C")
    if samples.dtype.kind == "i":
        floats *= np.float32(1 / _full_scale(samples))
    return floats


def _joined(blocks: list[np.ndarray]) -> np.ndarray:
    alike = all(block.dtype == blocks[0].dtype for block in blocks)
    return np.concatenate(blocks if alike else list(map(_floats, blocks)))


def _mean(block: np.ndarray, weights: list[float]) -> np.ndarray:
    """The mean of the channels whose weight is 1 or -1."""
    floats = block.astype(np.float32)  # all at once, which is twice as fast as channel by channel
    (mono, sign), *others = [(floats[:, i], weight) for i, weight in enumerate(weights) if weight]
    for channel, weight in others:
        mono = mono + channel if weight == sign else mono - channel
    mono *= np.float32(sign / (1 + len(others)) / _full_scale(block))
    return mono
