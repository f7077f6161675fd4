import json
import re
import shutil
from base64 import b64decode
from io import BytesIO
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import soundfile
from playwright.sync_api import sync_playwright

import earmark
from earmark.cli.main import run
from earmark.corpus.corpus import Event, Recording, Unknown, reference
from earmark.detector.detector import Single
from earmark.detector.predictions import HELD_OUT, Predictions
from earmark.events import COLUMNS, FrameScores
from earmark.metrics.scoring import Scoring
from earmark.report import charts, examples, page, picture
from earmark.report.style import style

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
    missed = tab.locator(".matrix tbody td:last-child").all_text_contents()[: len(odd_labels)]
    assert [int(n.strip() or 0) for n in missed] == [
        scores["classes"][c]["counts"]["event"]["fn"] for c in odd_labels
    ]
    explained = dict(zip(*(tab.locator(tag).all_text_contents() for tag in ("dt", "dd")), strict=True))
    assert list(explained) == ["beta", "alpha", "longest"] * (kind == "forest")
    assert kind != "forest" or "in seconds" in explained["longest"]
    tab.close()


# Clicks each picture from its start to its very end, and names the places from which nothing played.
SEEK = """async () => {
  const failed = [];
  for (const [number, figure] of [...document.querySelectorAll("figure")].entries()) {
    const audio = figure.querySelector("audio"), track = figure.querySelector(".track");
    const next = name => new Promise(done => { audio[`on${name}`] = audio.onerror = done; });
    if (!audio.readyState) await next("loadedmetadata");
    for (const share of [0.01, 0.2, 0.4, 0.6, 0.8, 0.9, 0.93, 0.95, 0.97, 0.99, 0.999, 0.5]) {
      const box = track.getBoundingClientRect(), sought = next("seeked");
      track.dispatchEvent(new MouseEvent("click", { clientX: box.left + share * box.width }));
      const wanted = audio.currentTime;
      if (!audio.error) await sought;
      if (audio.error || Math.abs(wanted / audio.duration - share) > 0.01) failed.push([number, share]);
    }
    const from = audio.currentTime;
    while (!audio.error && !audio.paused && audio.currentTime <= from) await new Promise(requestAnimationFrame);
    if (audio.currentTime <= from) failed.push([number, "silent"]);
  }
  return failed;
}"""


def test_every_excerpt_plays_from_anywhere_in_its_picture(runs, browser):
    tab = browser.new_page()
    tab.goto((runs["forest"] / "report.html").as_uri())
    assert tab.locator("figure").count() >= 6 and tab.evaluate(SEEK) == []
    tab.close()


def test_on_a_phone_the_names_stay_beside_their_numbers_and_the_charts_are_legible(runs, browser):
    tab = browser.new_page(viewport={"width": 390, "height": 800})
    tab.goto((runs["network"] / "report.html").as_uri())
    assert tab.evaluate("document.documentElement.scrollWidth") == 390
    assert (
        tab.eval_on_selector_all(".scroll", "all => all.map(box => box.scrollLeft = box.scrollWidth)")[0]
        > 390
    )
    for table in ".sortable", ".matrix":
        name, last = (
            tab.locator(f"{table} tbody tr").first.locator(c).last.bounding_box() for c in ("th", "td")
        )
        assert 0 <= name["x"] < name["x"] + name["width"] <= last["x"] < last["x"] + last["width"] <= 390
    # The pictures' text is 8 points high, at the width in inches at which they were drawn.
    for images, inches in (".charts img", charts.WIDTH), ("figure img", examples.WIDTH):
        widths = tab.eval_on_selector_all(images, "all => all.map(image => image.width)")
        assert min(widths) / inches * 8 / 72 > 8.5
    tab.close()


def test_the_keyboard_sorts_and_classes_without_a_score_come_last(browser, tmp_path):
    events = [Event(n, n + 0.5, name) for n, name in enumerate(["all", "half", "none", "wrong", "half"])]
    found = [(0, 0.5, "all"), (1, 1.5, "half"), (7, 8, "half"), (7, 8, "wrong")]
    report_on_noise(tmp_path, 8000, 9, events, found=found, others=[])
    tab = browser.new_page()
    tab.goto((tmp_path / "r.html").as_uri())
    tab.get_by_role("button", name="Precision").focus()
    for key, way, arrow, order in [
        ("Enter", "ascending", "▲", ["wrong", "half", "all", "none"]),
        ("Space", "descending", "▼", ["all", "half", "wrong", "none"]),
    ]:
        tab.keyboard.press(key)
        assert tab.locator(".sortable tbody th").all_text_contents() == order
        assert tab.locator(f"[aria-sort={way}]").text_content().strip() == "Precision"
        sign = tab.eval_on_selector("[aria-sort] button", "b => ({ ...getComputedStyle(b, '::after') })")
        assert sign["visibility"] == "visible" and arrow in sign["content"]
    tab.close()


def test_wandb_gets_each_picture_and_no_audio(runs):
    media = [
        file for file in (runs["network"] / "wandb").glob("offline-*/files/media/**/*") if file.is_file()
    ]
    assert {file.suffix for file in media} == {".jpg", ".json"}  # the latter is the classes' table
    assert sum(file.suffix == ".jpg" for file in media) == (runs["network"] / "report.html").read_text(
        "utf-8"
    ).count("data:image/jpeg")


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


def report_on_noise(
    folder, rate, seconds, events, shift=None, found=(), unknown=(), method=HELD_OUT, others=None
):
    """The page of a detector that finds each event `shift` seconds late, or else `found` in every recording.

    There are two recordings with these events, or one and a further one for each list of events in `others`.
    """
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, round(rate * seconds))
    soundfile.write(folder / "noise.wav", noise, rate)
    part = tuple(
        Recording(f"r{number}", folder / "noise.wav", seconds, rate, tuple(own), unknown=tuple(unknown))
        for number, own in enumerate([events, *([events] if others is None else others)])
    )
    classes = tuple(sorted({event.label for event in events})) or ("dog",)
    if shift is None:
        rows = [(recording.name, *row) for recording in part for row in found]
        table = pd.DataFrame(rows, columns=COLUMNS).astype({"onset": float, "offset": float})
    else:
        table = reference(part).dropna()
        table[["onset", "offset"]] += shift
    values = np.zeros((round(seconds * 10), len(classes)), np.float32)
    for onset, offset, label in found:
        values[round(10 * onset) : round(10 * offset), classes.index(label)] = 0.9
    scores = {recording.name: FrameScores(values, 0.1, seconds, classes) for recording in part}
    predictions = Predictions(part, table.assign(confidence=0.5), scores, method)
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
    text, sounds, noise = report_on_noise(tmp_path, 8000, 600, [Event(500, 501, "dog")])
    assert len(sounds) == 2 and text.count("There are none.") == 1
    assert np.corrcoef(sounds[0][0], noise[round(498.5 * 8000) : round(502.5 * 8000)])[0, 1] > 0.99


@pytest.mark.parametrize("events", [[], [Event(0.5, 1, "dog")]])
def test_a_part_without_mistakes_has_a_report(events, tmp_path):
    assert report_on_noise(tmp_path, 8000, 2, events, shift=0)[0].count("There are none.") == 2


def test_ultrasound_is_slowed(tmp_path):
    text, sounds, _ = report_on_noise(tmp_path, 250_000, 2, [Event(1, 1.01, "bat")])
    assert "slowed 10 times" in text and (len(sounds[0][0]), sounds[0][1]) == (150_000, 25_000)


def test_real_runs_and_their_fusion_are_compared_with_a_bootstrap(runs):
    table = earmark.compare(runs.values(), metric="segment_f1_macro,psds2").table
    assert table["group"].tolist() == ["model=network", "model=forest", "fusion=mean"] * 2
    assert table["p"].notna().tolist() == [False, True, True] * 2


def test_a_class_in_one_or_two_recordings_has_no_interval(tmp_path):
    rare, common, late = Event(1, 2, "rare"), Event(3, 4, "common"), Event(5, 6, "common")
    others = [[rare._replace(onset=0), common], [late], [common]]
    text, *_ = report_on_noise(tmp_path, 8000, 7, [rare, common], found=[rare, common], others=others)
    ranges = {
        name: re.findall(
            r"<small>([^<]+)</small>", re.search(f"<tr><th>{name}</th>.*?</tr>", text, re.DOTALL)[0]
        )
        for name in ("rare", "common")
    }
    assert not ranges["rare"] and ranges["common"][0] == "0.25–1.00"


@pytest.mark.parametrize(
    ("events", "found", "why"),
    [
        ([(1, 1, "kick")], [(1, 1.1, "kick")], "which a point cannot have"),
        ([(1, 2, "a"), (3, 4, "b"), (5, 6, "c")], [(1, 2, "a")], "2 of the 3 classes score 0"),
        ([(1, 1.3, "a")], [(4, 5, "a")], "allows each class none in these 7 s"),
        ([], [], "no events with times"),
    ],
)
def test_a_psds_that_is_zero_or_absent_has_its_reason(events, found, why, tmp_path):
    text, *_ = report_on_noise(tmp_path, 8000, 7, [Event(*e) for e in events], found=found, others=[])
    assert why in text


def test_a_dense_run_of_false_alarms_is_shown_once(tmp_path):
    found = [(onset, onset + 0.125, "dog") for onset in (1, 1.25, 1.5, 1.75, 2, 2.25, 10, 20)]
    text, *_ = report_on_noise(tmp_path, 8000, 30, [Event(25, 26, "dog")], found=found, others=[])
    assert re.findall(r"([\d.]+)–[\d.]+ s\s+· confidence", text) == ["1.00", "10.00", "20.00"]


def test_an_unknown_stretch_is_drawn_and_holds_no_false_alarm(tmp_path, monkeypatch):
    figures, draw = [], picture.draw
    monkeypatch.setattr(picture, "draw", lambda *given: figures.append(draw(*given)) or figures[-1])
    settings = dict(found=[(2.2, 2.8, "dog")], unknown=[Unknown(2, 3)], others=[])
    text, *_ = report_on_noise(tmp_path, 8000, 4, [Event(0.5, 1, "dog")], **settings)
    assert "Detections: 0." in text and "count neither for nor against" in text
    assert text.count("There are none.") == 1 and text.count('class="wrong"') == 1
    (figure,) = figures
    hatched = [shape for shape in figure.axes[0].collections if shape.get_hatch()]
    assert [shape.get_paths()[0].get_extents().intervalx.tolist() for shape in hatched] == [[2, 3]] * 2
    assert {"unknown: not scored", "the miss"} <= {words.get_text() for words in figure.texts}


@pytest.mark.parametrize(
    ("method", "meaning"),
    [("memory of the training events", "measure its memory"), ("chosen on these recordings", "not held out")],
)
def test_scores_that_are_not_held_out_say_so(method, meaning, tmp_path):
    text, *_ = report_on_noise(tmp_path, 8000, 2, [], method=method)
    assert f"Validation part, {method}." in text and meaning in text and "Nothing was trained" not in text


def test_losses_scores_and_the_learning_rate_each_have_their_own_axis():
    rows = [
        {"step": 1, "train/loss": 0.7, "train/learning_rate": 1e-3},
        {"step": 2, "validation/loss": 3.0, "validation/psds1": 0.2, "validation/psds2": 0.4},
    ]
    with style():
        figures = charts.training(pd.DataFrame(rows))
    drawn = [[line.get_ydata().tolist() for line in figure.axes[0].lines] for figure in figures.values()]
    assert drawn == [[[0.7], [3.0]], [[0.2], [0.4]], [[1e-3]]]
    assert [words.get_text() for words in figures[charts.SCORES].legends[0].texts] == ["PSDS1", "PSDS2"]
