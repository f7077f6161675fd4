import numpy as np
import pytest

from earmark.formats.last_bit import LastBitGate

RATE = 8000


def rounded(level, seconds=1.0, bits=16):
    """Noise of this deviation, in the last bits of 16-bit audio."""
    noise = level * np.random.default_rng(0).standard_normal(round(seconds * RATE))
    return (np.round(noise * 2 ** (bits - 16)) / 2 ** (bits - 1)).astype(np.float32)


@pytest.mark.parametrize("level", [0.2, 0.3, 0.45])
@pytest.mark.parametrize("offset", [0, 37 / 32768])
def test_noise_under_one_bit_is_muted(level, offset):
    assert not LastBitGate(RATE).push(rounded(level, 1.005) + offset, last=True).any()


@pytest.mark.parametrize("samples", [rounded(2), rounded(0.3, bits=24), rounded(0.3, 0.001)])
def test_louder_finer_and_very_short_audio_stays(samples):
    assert np.array_equal(LastBitGate(RATE).push(samples, last=True), samples)


@pytest.mark.parametrize("level", [0.5, 0.55, 0.6, 0.7, 1])
def test_noise_near_the_limit_is_not_chopped(level):
    cells = LastBitGate(RATE).push(rounded(level, 20)).reshape(-1, 160)
    assert np.count_nonzero(np.diff(cells.any(1))) <= 1


def test_the_blocks_make_no_difference():
    samples = np.concatenate([rounded(level, 0.113) for level in (5, 0.3, 0.9, 50, 0.4)])
    *blocks, final = np.split(
        samples, [0, *np.sort(np.random.default_rng(1).integers(len(samples), size=60))]
    )
    gate = LastBitGate(RATE)
    joined = np.concatenate([*map(gate.push, blocks), gate.push(final, last=True)])
    assert np.array_equal(joined, LastBitGate(RATE).push(samples, last=True))
    assert 0 < np.count_nonzero(joined) < np.count_nonzero(samples)
