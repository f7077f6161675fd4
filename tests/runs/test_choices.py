from pathlib import Path

from hydra import compose, initialize_config_module

from earmark.corpus.corpus import Corpus, Event, Recording
from earmark.runs.choices import resolve
from earmark.runs.composing import plain


def chosen(*overrides, length=1.0, rate=44100, recordings=50, weak=0, seconds=60):
    strong = (Recording("a", Path("a"), seconds, rate, (Event(0, length, "x"),)),) * recordings
    corpus = Corpus(("x",), strong, (Recording("t", Path("t"), weak, rate, tags=("x",)),) * bool(weak))
    with initialize_config_module("earmark.conf", version_base="1.3"):
        return resolve(plain(compose("train", ["trainer.accelerator=cpu", *overrides]), {}), corpus)


def frame(config):
    return config["features"]["hop"] * config["model"]["time_pooling"]


def test_frames_resolve_the_collar_and_the_short_events():
    assert frame(chosen()) == 0.064
    assert frame(chosen(length=0.05)) == 0.016
    assert frame(chosen("scoring.collar=0.02")) == 0.004


def test_a_few_short_events_do_not_decide_the_frames_but_a_class_of_them_does():
    def with_short(label):
        events = (*[Event(0, 1, "x")] * 90, *[Event(2, 2.01, label)] * 12)
        corpus = Corpus(tuple({"x", label}), (Recording("a", Path("a"), 60, 16000, events),))
        with initialize_config_module("earmark.conf", version_base="1.3"):
            return frame(resolve(plain(compose("train", ["trainer.accelerator=cpu"]), {}), corpus))

    assert (with_short("x"), with_short("y")) == (0.064, 0.008)
    assert frame(chosen(length=0.002, rate=256_000)) == 0.001


def test_the_window_follows_the_events_and_has_a_fast_length():
    assert chosen(length=0.1)["features"]["window"] == 0.032  # two hops
    assert chosen("scoring.collar=0.05", length=0.4)["features"]["window"] == 0.064
    window = chosen("features.sample_rate=44100", length=0.06)["features"]["window"]
    assert round(window * 44100) == 720  # 16 ms are 2 x 353 samples


def test_the_band_follows_the_audio():
    assert chosen(rate=8000)["features"]["high"] == 3500
    assert chosen()["features"]["sample_rate"] == 32000
    assert chosen(rate=256_000)["features"]["high"] == 112_000


def test_steps_grow_with_the_corpus_and_clips_hold_the_tagged_recordings():
    assert chosen(recordings=5)["trainer"]["max_steps"] < chosen()["trainer"]["max_steps"]
    assert chosen(weak=20)["batch"]["seconds"] == 20


def test_a_large_corpus_gets_the_deeper_encoder_at_the_same_frames():
    small, large = chosen(), chosen(recordings=200)
    assert (small["model"]["encoder"], large["model"]["encoder"]) == ("compact", "cnn9")
    assert frame(small) == frame(large)


def test_later_choices_follow_the_users_own():
    config = chosen("features.hop=0.008", "features.sample_rate=16000")
    assert (config["features"]["window"], config["features"]["high"], config["model"]["time_pooling"]) == (
        0.064,
        7000,
        8,
    )


def test_a_gpus_batch_follows_its_free_memory(monkeypatch):
    monkeypatch.setattr("earmark.runs.choices.device_type", lambda _: "cuda")
    sizes = []
    for gigabytes in 0.1, 3.5, 80:
        monkeypatch.setattr("earmark.runs.choices.free_memory", lambda _, free=gigabytes * 1e9: free)
        sizes.append(chosen()["batch"]["size"])
    assert sizes == [2, 16, 64]


def test_a_recording_just_over_the_usual_clip_is_one_clip():
    assert [chosen(seconds=seconds)["batch"]["seconds"] for seconds in (6, 10, 11)] == [6, 10, 9.984]


def test_tagged_recordings_do_not_lengthen_a_forests_clips():
    assert chosen("model=forest", weak=20)["batch"]["seconds"] == 9.984
