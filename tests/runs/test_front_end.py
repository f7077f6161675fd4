"""The automatic front end, on corpora whose events are known."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from builders import recording

from earmark.corpus.corpus import Corpus
from earmark.features.log_mel import LogMel, LogMelSettings
from earmark.runs.choices import resolve
from earmark.runs.composing import compose, plain
from earmark.runs.front_end import class_bands


def tone(hz, seconds, rate):
    time = np.arange(round(seconds * rate)) / rate
    return 0.1 * np.sin(2 * np.pi * hz * time) * np.minimum(1, np.minimum(time, seconds - time) / 0.02)


def tones(folder, rate, pitches, length=1.0, part="strong", background=0.003):
    """Three recordings for each pitch, whose class is named after it."""
    rng, made = np.random.default_rng(0), []
    for number, hz in enumerate(pitches * 3):
        samples = background * rng.standard_normal(round((length + 2) * rate))
        samples[rate : rate + round(length * rate)] += tone(hz, length, rate)
        path = folder / f"{part}{number}.wav"
        if part == "isolated":
            made.append(recording(path, samples[rate:-rate], [(0, length, str(hz))], rate=rate))
        elif part == "weak":
            made.append(recording(path, samples, tags=[str(hz)], rate=rate))
        else:
            made.append(recording(path, samples, [(1, 1 + length, str(hz))], rate=rate))
    noise = recording(folder / "noise.wav", background * rng.standard_normal(3 * rate), rate=rate)
    return Corpus(tuple(map(str, pitches)), background=(noise,) * (part == "isolated"), **{part: tuple(made)})


def chosen(corpus, *overrides):
    return resolve(plain(compose("train", ["trainer.accelerator=cpu", *overrides]), {}), corpus)


def loudest_band(features, hz):
    settings = LogMelSettings(**features)
    assert settings.low < hz < settings.high
    sound = torch.from_numpy(tone(hz, 1, settings.sample_rate)).float()
    return int(LogMel(settings)(sound[None])[0].median(0).values.argmax())


@pytest.mark.parametrize(
    ("rate", "pitches", "part"),
    [
        (96_000, [25_000, 40_000], "strong"),
        (48_000, [16_000, 20_000], "strong"),
        (44_100, [15_000, 21_000], "weak"),
        (16_000, [15, 25], "strong"),
        (44_100, [50, 60], "strong"),
        (96_000, [15, 25, 1000, 40_000], "isolated"),
        (192_000, [500, 60_000], "strong"),
    ],
)
def test_tones_anywhere_get_bands_of_their_own_which_the_warp_keeps_apart(tmp_path, rate, pitches, part):
    config = chosen(tones(tmp_path, rate, pitches, part=part))
    places = [loudest_band(config["features"], hz) for hz in pitches]
    shift = config["augmentation"]["warp"]["pitch"] * 64
    assert min(np.diff(places)) > max(1, 2 * shift)
    assert -1 < places[0] - shift < places[-1] + shift < 64


def test_ordinary_events_keep_the_usual_front_end(tmp_path):
    config = chosen(tones(tmp_path, 96_000, [300, 9000]))
    usual = {"sample_rate": 32_000, "low": 50, "high": 14_000, "window": 0.064, "spacing": "mel"}
    assert config["features"].items() >= usual.items()
    assert config["augmentation"]["warp"]["pitch"] == 0.035


def test_loud_rumble_and_whine_in_the_background_do_not_move_the_band(tmp_path):
    rng, rate, made = np.random.default_rng(1), 48_000, []
    for number in range(6):
        samples = 1e-3 * rng.standard_normal(4 * rate).cumsum() + 3 * tone(19_000, 4, rate)
        samples[rate : 2 * rate] += 0.1 * tone(2000, 1, rate)
        made.append(recording(tmp_path / f"{number}.wav", samples, [(1, 2, "a")], rate=rate))
    features = chosen(Corpus(("a",), tuple(made)))["features"]
    assert (features["sample_rate"], features["low"], features["high"]) == (32_000, 50, 14_000)


def test_the_forest_follows_the_events_but_not_in_the_published_experiments(tmp_path):
    corpus = tones(tmp_path, 48_000, [15, 20_000])
    features = chosen(corpus, "model=car_forest")["features"]
    assert features["low"] < 15 < 20_000 < features["high"] <= features["sample_rate"] / 2
    for task in "2", "3":
        config = chosen(corpus, f"experiment=car_forest_task{task}", "data.root=.", "++data.scene=home")
        assert (config["features"]["high"], config["model"]["silence"]) == (8000, "kept")


def test_the_users_own_rate_bounds_the_band(tmp_path):
    assert (
        chosen(tones(tmp_path, 96_000, [40_000]), "features.sample_rate=48000")["features"]["high"] == 24_000
    )


def test_events_that_fill_a_window_get_absolute_levels_too(tmp_path):
    assert chosen(tones(tmp_path / "long", 4000, [500], length=30))["model"]["levels"] == "both"
    assert chosen(tones(tmp_path / "short", 4000, [500]))["model"]["levels"] == "relative"


def test_silence_is_kept_where_it_is_the_training_background(tmp_path):
    assert chosen(tones(tmp_path / "gated", 8000, [500], background=0))["model"]["silence"] == "kept"
    assert chosen(tones(tmp_path / "noisy", 8000, [500]))["model"]["silence"] == "removed"


def test_each_class_gets_its_band_and_one_that_never_stands_out_gets_all(tmp_path):
    corpus = tones(tmp_path, 16_000, [200, 5000])
    low, high, unknown = class_bands(replace(corpus, classes=(*corpus.classes, "other")), 16_000)
    assert low == pytest.approx((200, 200), rel=0.03)
    assert high == pytest.approx((5000, 5000), rel=0.03)
    assert unknown == (0, 8000)
