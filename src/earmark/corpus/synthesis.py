"""Made-up sounds: noise backgrounds, and the demo corpus's classes. No two draws are alike."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

RATE = 16_000


def unit(samples: np.ndarray) -> np.ndarray:
    """Scaled to a root mean square of 1."""
    return samples / max(np.sqrt(np.mean(np.square(samples))), 1e-6)


def noise(rng: Generator, length: int, rate: int = RATE) -> np.ndarray:
    """A background at unit level: two colours of noise that swell and fade."""
    time = np.arange(length) / rate
    swell = 0.5 + 0.4 * np.sin(2 * np.pi * (time / rng.uniform(3, 12) + rng.random()))
    first, second = (_shaped(rng, length, rate, lambda hz: (hz + 60) ** -rng.uniform(0, 1)) for _ in range(2))
    return unit(swell * first + (1 - swell) * second)


def _shaped(rng: Generator, length: int, rate: int, gain: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    from scipy import fft  # slow to import, and most corpora need no made-up sound

    size = fft.next_fast_len(length, real=True)
    white = fft.rfft(rng.standard_normal(size, np.float32))
    spectrum = white * gain(fft.rfftfreq(size, 1 / rate)).astype(np.float32)
    return unit(fft.irfft(spectrum, size)[:length])


def _time(rng: Generator, shortest: float, longest: float) -> np.ndarray:
    return np.arange(round(rng.uniform(shortest, longest) * RATE)) / RATE


def _tone(hz: np.ndarray, harmonics: range, rolloff: float) -> np.ndarray:
    phase = 2 * np.pi * np.cumsum(hz) / RATE
    return np.sum(
        [np.sin((k * phase).astype(np.float32)) / k**rolloff * (k * hz < RATE / 2) for k in harmonics], 0
    )


def alarm(rng: Generator) -> np.ndarray:
    time = _time(rng, 0.6, 2.5)
    high = (time * rng.uniform(3, 7)) % 1 < 0.5
    return _tone(rng.uniform(700, 1800) * np.where(high, rng.uniform(1.15, 1.35), 1), range(1, 6, 2), 1)


def bell(rng: Generator) -> np.ndarray:
    time, hz = _time(rng, 0.5, 1.6), rng.uniform(400, 1300)
    partials = [np.sin(2 * np.pi * hz * ratio * time) * rng.uniform(0.4, 1) for ratio in (1, 2.32, 4.25, 5.4)]
    return np.sum(partials, 0) * np.exp(-1.5 * time / time[-1])


def bird(rng: Generator) -> np.ndarray:
    time = _time(rng, 0.3, 1.2)
    sweep = (time * rng.uniform(6, 14)) % 1
    return _tone(rng.uniform(2200, 4500) * (1 + rng.choice([-0.3, 0.3]) * sweep), range(1, 3), 2)


def engine(rng: Generator) -> np.ndarray:
    time = _time(rng, 1.2, 3.5)
    hz = rng.uniform(70, 150) * (1 + rng.uniform(-0.2, 0.4) * time / time[-1])
    return _tone(hz, range(1, 14), rng.uniform(0.4, 1))


def spray(rng: Generator) -> np.ndarray:
    centre, width = rng.uniform(3000, 6000), rng.uniform(500, 1400)
    return _shaped(rng, len(_time(rng, 0.4, 2)), RATE, lambda hz: np.exp(-0.5 * ((hz - centre) / width) ** 2))


def voice(rng: Generator) -> np.ndarray:
    time = _time(rng, 0.4, 1.5)
    contour = 0.25 * np.sin(np.pi * time / time[-1]) + 0.03 * np.sin(2 * np.pi * rng.uniform(4, 7) * time)
    return _tone(rng.uniform(220, 480) * (1 + contour), range(1, 9), rng.uniform(0.5, 1.2))


SOUNDS = {sound.__name__: sound for sound in (alarm, bell, bird, engine, spray, voice)}
