"""An excerpt's audio, as a browser plays it and people can hear it."""

from io import BytesIO

import numpy as np
import soundfile
import soxr

LONGEST, MOST_SAMPLES = 6.0, 192_000  # in seconds of playing time, and in samples: they bound a report's size
LOWEST_RATE = 8000  # that every browser plays
INFRASONIC, ULTRASONIC = 1000, 48_000  # sample rates, outside which an excerpt plays faster or slower


def speed(rate: int) -> float:
    """How many times faster than life audio of this sample rate plays."""
    return 0.1 if rate > ULTRASONIC else 10 if rate < INFRASONIC else 1


def longest(rate: int) -> float:
    """The most seconds of the recording in an excerpt."""
    return min(LONGEST * speed(rate), MOST_SAMPLES / rate)


def playable(samples: np.ndarray, rate: int) -> bytes:
    """WAV at full volume. FLAC would be smaller, but Chromium fails to seek near its end and then stays silent."""
    playing = max(round(rate * speed(rate)), LOWEST_RATE)
    samples = soxr.resample(samples, rate * speed(rate), playing)
    file = BytesIO()
    soundfile.write(file, 0.9 * samples / np.abs(samples).max(initial=1e-9), playing, "PCM_16", format="WAV")
    return file.getvalue()
