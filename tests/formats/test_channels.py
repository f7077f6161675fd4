import numpy as np
import pytest
import soundfile
from builders import RATE, bursts
from scipy.signal import lfilter

from earmark.errors import InputError
from earmark.formats.audio import open_channels, read_audio
from earmark.formats.channels import Downmix

SOUND, OTHER = bursts(12), bursts(12, seed=1)
TIME = np.arange(len(SOUND)) / RATE


def noise(level, seed=5, colour=0.0):
    made = lfilter([1], [1, -colour], np.random.default_rng(seed).standard_normal(len(SOUND)))
    return (level * made / made.std()).astype(np.float32)


def mixed(*channels, cuts=()):
    blocks = np.split(np.stack(channels, 1).astype(np.float32), cuts)
    return np.concatenate(list(Downmix(RATE).all(blocks)))


ORDINARY = {
    "the same": SOUND,
    "panned": 0.05 * SOUND,
    "with its own noise": SOUND + noise(0.01),
    "with other events": OTHER,
    "quieter, with other events": 0.1 * OTHER,
    "silent": 0 * SOUND,
    "without a microphone": noise(1e-4),
    "with crosstalk alone": noise(1e-4) + 1e-3 * SOUND,
    "dropping out": SOUND * (TIME % 4 < 2),
}


@pytest.mark.parametrize("second", ORDINARY.values(), ids=ORDINARY)
def test_ordinary_stereo_is_its_mean_to_the_bit(second):
    np.testing.assert_array_equal(mixed(SOUND, second), (SOUND + second.astype(np.float32)) / 2)


def test_wind_and_offsets_are_not_taken_for_a_reversed_polarity():
    left, right = noise(0.1, 1, colour=0.9999) + 0.2, noise(0.1, 2, colour=0.9999) - 0.2
    np.testing.assert_array_equal(mixed(left, right), (left + right) / 2)


@pytest.mark.parametrize("length", [50, 400, 4001, len(SOUND)])
@pytest.mark.parametrize(
    "gains",
    [(1, -1), (1, -0.5), (0.3, -1), (1, -1, 1, -1), (1, 1, 1, -1), (0, 1, 1, 1, -1, -1, -1, 0)],
    ids=str,
)
def test_channels_that_would_cancel_add_up(gains, length):
    found = mixed(*(gain * SOUND[:length] for gain in gains))
    np.testing.assert_allclose(found, np.abs(gains).mean() * SOUND[:length], atol=1e-6)


def test_separate_pairs_cancel_neither():
    np.testing.assert_allclose(
        np.std(mixed(SOUND, -SOUND, OTHER, -OTHER)), np.std(SOUND + OTHER) / 2, rtol=0.05
    )


def test_a_reversed_microphone_with_noise_of_its_own_keeps_the_events():
    tones = 0.03 * np.sin(2 * np.pi * 1000 * TIME) * (TIME % 4 > 3.3)
    found = mixed(tones + noise(0.01, 1), noise(0.01, 2) - tones)
    assert found @ tones / (tones @ tones) > 0.97


def test_a_polarity_that_changes_is_followed():
    found = mixed(SOUND, SOUND * np.where((TIME >= 4) & (TIME < 8), -1, 1))
    assert np.isclose(found, SOUND, atol=1e-6).mean() > 0.995


LATE = 0.01 * noise(1, 9) + 0.1 * np.sin(2 * np.pi * 700 * TIME).astype(np.float32) * (TIME > 11.5)
NOISES = {
    "hiss": noise(0.1),
    "loud hiss": noise(1.0),
    "rumble": noise(0.3, colour=0.9),
    "hum": 0.5 * np.sign(np.sin(2 * np.pi * 50 * TIME + 0.1)),
}


@pytest.mark.parametrize("added", NOISES.values(), ids=NOISES)
@pytest.mark.parametrize("clean", [SOUND, LATE], ids=["dense", "late"])
def test_a_much_noisier_channel_is_left_out(clean, added):
    start = round(1.1 * RATE) * (clean is SOUND)  # whose tones hide its quiet background at first
    np.testing.assert_array_equal(mixed(clean, clean + added)[start:], clean[start:])
    np.testing.assert_array_equal(mixed(added, clean, clean)[start:], clean[start:])


def test_a_noisier_channel_with_events_of_its_own_stays():
    np.testing.assert_allclose(
        mixed(SOUND, 10 * OTHER)[RATE * 2 :], (SOUND + 10 * OTHER)[RATE * 2 :] / 2, atol=1e-6
    )


@pytest.mark.parametrize("seed", range(5))
def test_the_blocks_do_not_matter(seed):
    rng = np.random.default_rng(seed)
    channels = LATE, np.sign(np.sin(TIME * rng.uniform(0.3, 2))) * LATE, LATE + noise(0.1, seed)
    cuts = np.sort(rng.integers(0, len(LATE), 10 ** (seed % 4)))
    np.testing.assert_array_equal(mixed(*channels, cuts=cuts), mixed(*channels))


def test_no_more_is_held_back_than_it_says():
    downmix, returned = Downmix(RATE), 0
    for count, block in enumerate(
        np.split(np.tile(np.stack([noise(1e-4), noise(0.1, 1)], 1), (3, 1)), 360), 1
    ):
        returned += len(downmix.push(block))
        assert count / 10 - returned / RATE <= downmix.lag
    assert returned == 36 * RATE


@pytest.mark.parametrize("name", ["a.wav", "a.mp3"])
def test_a_channel_is_chosen_from_one(tmp_path, name):
    soundfile.write(path := tmp_path / name, np.stack([SOUND, OTHER], 1), RATE)
    assert np.std(read_audio(path, RATE, channel=2) - OTHER) < 0.01
    with pytest.raises(InputError, match=f"{name} has 2 channels, so there is no channel 3"):
        read_audio(path, RATE, channel=3)
    with pytest.raises(InputError, match="counted from 1"):
        read_audio(path, RATE, channel=0)


def test_files_with_such_channels_can_be_named(tmp_path):
    def problem(channel):
        downmix, blocks = open_channels(path, channel)
        list(downmix.all(blocks))
        return downmix.problem

    soundfile.write(path := tmp_path / "a.wav", np.stack([SOUND, -SOUND, SOUND + noise(0.1)], 1), RATE)
    assert problem(None) == (
        "channel 2 cancels another, so it is inverted; channel 3 is much noisier than another, so it is left out"
    )
    assert problem(1) is None
    assert np.std((read_audio(path, RATE) - SOUND)[2 * RATE :]) < 1e-4


def test_without_waiting_every_sample_comes_at_once_and_a_step_counts_from_the_next():
    rate, sound = 8000, np.random.default_rng(0).normal(0, 0.1, 20_000).astype(np.float32)
    blocks, downmix = (
        np.split(np.stack([sound, -sound], 1), [7, 4000, 4050, 13_000]),
        Downmix(rate, waits=False),
    )
    mixed = [downmix.push(block) for block in blocks]
    assert list(map(len, mixed)) == list(map(len, blocks)) and not len(downmix.rest()) and not downmix.lag
    gain = np.concatenate([np.zeros(4000), np.linspace(0, 1, 125), np.ones(15_875)])
    np.testing.assert_allclose(np.concatenate(mixed), gain * sound, atol=1e-6)
