import json
import re
import shutil
from base64 import b64decode
from io import BytesIO
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from playwright.sync_api import sync_playwright

import earmark
from earmark.cli.main import run
from earmark.corpus.corpus import Event, Recording, reference
from earmark.detector.detector import Single
from earmark.detector.predictions import HELD_OUT, Predictions
from earmark.events import FrameScores
from earmark.metrics.scoring import Scoring
from earmark.report import page, picture

SCORING = Scoring.of("dcase2019")


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.mark.parametrize("kind", ["network", "forest", "fusion"])
def test_in_a_browser_audio_plays_and_odd_labels_stay_text(kind, runs, browser, odd_labels):
    tab, requests, errors = browser.new_page(), [], []
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("pageerror", lambda error: errors.append(error))
    tab.on("console", lambda message: errors.append(message.text))
    tab.goto(address := (runs[kind] / "report.html").as_uri())
    tab.wait_for_function("() => [...document.querySelectorAll('audio')].every(a => a.readyState || a.error)")
    seconds = tab.eval_on_selector_all("audio", "all => all.map(audio => audio.duration)")
    assert len(seconds) >= 6 and all(4 <= length <= 6 for length in seconds)
    tab.locator(".track").first.click()
    tab.wait_for_function("() => document.querySelector('audio').played.length")
    assert tab.evaluate("[...document.images].every(image => image.naturalWidth > 500)")

    assert sorted(tab.locator(".sortable tbody th").all_text_contents()) == odd_labels
    assert tab.locator(".matrix tbody th").all_text_contents() == [*odd_labels, "mistimed", "no event"]
    assert set(tab.locator("figcaption b").all_text_contents()) <= set(odd_labels)
    assert tab.evaluate("[typeof hacked, document.scripts.length]") == ["undefined", 1]
    assert not errors and {url for url in requests if not url.startswith("data:")} == {address}

    scores = json.loads((runs[kind] / "metrics.json").read_text("utf-8"))["test"]
    assert tab.locator(".tiles b").first.text_content() == f"{scores['event_f1_macro']:.3f}"
    assert "Test part, held out" in tab.locator("#part").text_content()
    assert tab.locator("#training").count() == (kind == "network")
    tab.locator(".sortable thead th", has_text="Events").click()
    counts = tab.locator(".sortable tbody td:nth-child(2)").all_text_contents()
    assert list(map(int, counts)) == sorted(own["reference_events"] for own in scores["classes"].values())
    tab.close()


def test_wandb_gets_each_picture_and_no_audio(runs):
    media = [
        file for file in (runs["network"] / "wandb").glob("offline-*/files/media/**/*") if file.is_file()
    ]
    assert {file.suffix for file in media} == {".jpg"}
    assert len(media) == (runs["network"] / "report.html").read_text("utf-8").count("data:image/jpeg")


def test_without_a_test_part_validation_is_described(runs, folder, tmp_path, capsys):
    shutil.copytree(folder, tmp_path / "data", ignore=shutil.ignore_patterns("test"))
    data = ["data=folder", f"data.root={tmp_path / 'data'}", "logger=csv"]
    assert run(["fuse", *data, f"members=[{runs['network']}]", f"hydra.run.dir={tmp_path}/out"]) == 0
    assert f"Report: {tmp_path}/out/report.html" in capsys.readouterr().out
    assert "Validation part, cross-fitted by recording" in (tmp_path / "out/report.html").read_text("utf-8")


def test_a_failure_in_drawing_costs_only_the_report(runs, folder, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(picture, "draw", lambda *_: 1 / 0)
    data = ["data=folder", f"data.root={folder}", "logger=csv"]
    assert run(["fuse", *data, f"members=[{runs['network']}]", f"hydra.run.dir={tmp_path}"]) == 0
    said = "".join(capsys.readouterr())
    assert "report could not be finished" in said and "Report:" not in said
    assert earmark.load(tmp_path).classes and "test" in json.loads(
        (tmp_path / "metrics.json").read_text("utf-8")
    )
    assert not (tmp_path / "report.html").exists()


def report_on_noise(folder, rate, seconds, events, shift):
    """The page of a detector that finds each event `shift` seconds late, or nothing if that is None."""
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, round(rate * seconds))
    soundfile.write(folder / "noise.wav", noise, rate)
    part = tuple(Recording(name, folder / "noise.wav", seconds, rate, tuple(events)) for name in "ab")
    classes = tuple(sorted({event.label for event in events})) or ("dog",)
    found = reference(part).dropna().assign(confidence=0.5)[: 0 if shift is None else None]
    found[["onset", "offset"]] += shift or 0
    scores = FrameScores(np.zeros((round(seconds * 10), len(classes)), np.float32), 0.1, seconds, classes)
    predictions = Predictions(part, found, dict.fromkeys("ab", scores), HELD_OUT)
    detector = Single(SimpleNamespace(hop=rate // 10, sample_rate=rate), None, classes)
    metrics = {"validation": predictions.scores(SCORING)}
    page.write_report(
        page.Run("noise", detector, "validation", predictions, metrics, SCORING, None, {}, ""),
        folder / "r.html",
    )
    text = (folder / "r.html").read_text("utf-8")
    sounds = [soundfile.read(BytesIO(b64decode(s))) for s in re.findall('audio/wav;base64,([^"]*)', text)]
    return text, sounds, noise


def test_500_classes_and_audio_that_does_not_compress_stay_under_10_mb(tmp_path):
    events = [Event(i / 10, i / 10 + 3, f"class {i}") for i in range(500)]
    text, sounds, _ = report_on_noise(tmp_path, 32000, 60, events, shift=4)
    assert len(text.encode()) < 10_000_000 and "480 less confused classes" in text
    assert [len(samples) / rate for samples, rate in sounds] == [6] * 12


def test_without_detections_each_miss_plays_its_own_seconds(tmp_path):
    text, sounds, noise = report_on_noise(tmp_path, 8000, 600, [Event(500, 501, "dog")], shift=None)
    assert len(sounds) == 2 and text.count("There are none.") == 1
    assert np.corrcoef(sounds[0][0], noise[round(498.5 * 8000) : round(502.5 * 8000)])[0, 1] > 0.99


@pytest.mark.parametrize("events", [[], [Event(0.5, 1, "dog")]])
def test_a_part_without_mistakes_has_a_report(events, tmp_path):
    assert report_on_noise(tmp_path, 8000, 2, events, shift=0)[0].count("There are none.") == 2


def test_ultrasound_is_slowed(tmp_path):
    text, sounds, _ = report_on_noise(tmp_path, 250_000, 2, [Event(1, 1.01, "bat")], shift=None)
    assert "slowed 10 times" in text and (len(sounds[0][0]), sounds[0][1]) == (150_000, 25_000)
