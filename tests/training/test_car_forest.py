import json
from dataclasses import replace

import pandas as pd
import pytest
import torch
from dcase2016_folders import write_task2, write_tut
from safetensors.torch import load_file

import earmark
from earmark.cli import main
from earmark.corpus.corpus import reference
from earmark.corpus.layouts import read_layout
from earmark.errors import InputError
from earmark.forest import segments as forest_segments
from earmark.formats.audio import read_audio
from earmark.runs import run
from earmark.training import car_forest_module as forest

SMALL = [
    "logger=csv",
    "trainer.progress=false",
    "trainer.accelerator=cpu",
    "features.sample_rate=8000",
    "features.high=4000",
    "features.bands=16",
]
TREES = ["model.trees=2", "model.depth=6", "model.gamma=4", "model.tests=1000"]
pytestmark = pytest.mark.filterwarnings("ignore:::pytorch_lightning")


def train(folder, *overrides, trees=TREES):
    return earmark.train(out=folder, overrides=[*SMALL, *trees, *overrides]).metrics


def same_detector(*folders):
    a, b = (load_file(folder / "detector.safetensors") for folder in folders)
    return a.keys() == b.keys() and all(torch.equal(a[name], b[name]) for name in a)


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    return write_task2(tmp_path_factory.mktemp("task2"))


@pytest.fixture(scope="module")
def task2(office):
    return "experiment=car_forest_task2", f"data.root={office}"


@pytest.fixture(scope="module")
def finished(task2, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    train(folder, *task2)
    return folder


def test_task2_learns_and_reports_what_its_file_detects(office, finished):
    metrics = json.loads((finished / "metrics.json").read_text())
    assert metrics["test"]["event_f1_micro"] > 0.8
    assert "cross-fitted" in metrics["validation"]["method"]
    detector, corpus = earmark.load(finished), read_layout("dcase2016_task2", office)
    for name, part in ("validation_tuned", corpus.validation), ("test", corpus.test):
        found = pd.concat(detector.detect(recording.path) for recording in part)
        scores = earmark.evaluate(reference(part), found, protocol="dcase2016")
        assert all(scores[key] == metrics[name][key] for key in ("segment_er", "event_f1_micro"))
    sounds = [torch.from_numpy(read_audio(recording.path, 8000)) for recording in corpus.validation]
    highest = [detector.model(sound[None]).amax((0, 1)) for sound in sounds]
    assert torch.stack(highest).amax(0) == pytest.approx(torch.ones(2, 3), rel=1e-4)


def test_isolated_events_without_noise_subtraction(office, tmp_path):
    metrics = train(tmp_path, "model=car_forest", "data=dcase2016_task2", f"data.root={office}")
    assert metrics["test"]["event_f1_micro"] > 0.8


def test_given_thresholds_are_used(task2, tmp_path):
    train(tmp_path, *task2, "model.alpha=0.33", "model.beta=0.21")
    detector = earmark.load(tmp_path)
    assert detector.decoder.beta == (0.21,) * 3
    assert detector.model.alpha.tolist() == pytest.approx([0.33] * 3)


def test_an_interrupted_run_resumes_with_the_classes_left(task2, finished, tmp_path, monkeypatch):
    learnt, learn = [], forest.CarForestModule.learn

    def failing_once(module, labels):
        learnt.extend(labels)
        if len(learnt) == 2:
            raise RuntimeError("interrupted")
        return learn(module, labels)

    monkeypatch.setitem(forest.CarForestModule.CLASSES_A_STEP, "cpu", 1)
    monkeypatch.setattr(forest.CarForestModule, "learn", failing_once)
    with pytest.raises(RuntimeError, match="interrupted"):
        train(tmp_path, *task2)
    train(tmp_path, *task2)
    assert learnt == [0, 1, 1, 2]
    assert same_detector(tmp_path, finished)


def test_a_run_out_of_time_resumes_on_a_device_that_needs_fewer_steps(task2, finished, tmp_path, monkeypatch):
    monkeypatch.setitem(forest.CarForestModule.CLASSES_A_STEP, "cpu", 1)
    with pytest.raises(InputError, match="still to learn"):
        train(tmp_path, *task2, "+trainer.max_time={microseconds:1}")
    monkeypatch.setitem(forest.CarForestModule.CLASSES_A_STEP, "cpu", 16)
    train(tmp_path, *task2)
    assert same_detector(tmp_path, finished)


def test_two_processes_give_the_forest_of_one_inside_a_sweep(task2, finished, tmp_path):
    assert (
        main.run(["train", "-m", *SMALL, *TREES, *task2, "trainer.devices=2", f"hydra.sweep.dir={tmp_path}"])
        == 0
    )
    assert same_detector(tmp_path / "0", finished)
    assert (tmp_path / "0/metrics.json").read_text() == (finished / "metrics.json").read_text()


def test_a_network_trains_on_isolated_events_and_background(office, tmp_path):
    small = [
        "data=dcase2016_task2",
        f"data.root={office}",
        "batch.size=8",
        "batch.seconds=3",
        "trainer.epochs=1",
    ]
    metrics = train(
        tmp_path, *small, trees=["model.width=0.5", "trainer.max_steps=100", "augmentation=overlap_mix"]
    )
    assert metrics["test"]["segment_f1_micro"] > 0.8


def test_task3_pools_folds_that_their_forests_never_saw(tmp_path, monkeypatch):
    used, examples = {}, forest_segments.Segments.examples

    def noting(segments, label, without):
        rows = set((found := examples(segments, label, without)).rows.tolist())
        used[without] = {s.recording for s in segments.stretches if rows & set(s.rows)}
        return found

    monkeypatch.setattr(forest_segments.Segments, "examples", noting)
    root = write_tut(tmp_path / "tut")
    metrics = train(tmp_path / "run", "experiment=car_forest_task3", f"data.root={root}")
    corpus = read_layout("tut2016", root)
    everything, plan = {recording.name for recording in corpus.strong}, forest.Plan.of(corpus)
    assert used[frozenset()] == everything
    for number, recording in enumerate(plan.part):
        voter = plan.voter[number]
        assert used[plan.unseen[voter]] == everything - corpus.folds[voter - 1]
        assert recording.name in corpus.folds[voter - 1] and not plan.subsets[voter, number]
    assert metrics["validation"]["reference_events"] == 30
    assert metrics["validation"]["event_f1_micro"] > 0.8
    assert earmark.load(tmp_path / "run").model.half_width == 5


def test_distances_lead_to_the_first_and_last_segment(tmp_path, monkeypatch):
    seen, calibrate = [], forest.calibrate
    monkeypatch.setattr(forest, "calibrate", lambda *given: seen.append(given[1]) or calibrate(*given))
    root, settings = write_tut(tmp_path / "tut"), ["data.scene=residential_area", "data.fold=1"]
    train(tmp_path / "run", "experiment=car_forest_task3", f"data.root={root}", *settings)
    assert earmark.load(tmp_path / "run").model.half_width == 0
    corpus = read_layout("tut2016", root, scene="residential_area", fold=1)
    events = [(8 * i + on, 8 * i + off) for i, r in enumerate(corpus.strong) for on, off, _ in r.events]
    ends = set()
    for rows, d in seen:
        assert sorted(rows.tolist()) == list(range(3 * 800))
        ends |= {(m - on, m + off + 1) for m, (on, off) in zip(rows.tolist(), d.tolist(), strict=False)}
    assert (torch.tensor(sorted(ends)) / 100 - torch.tensor(events)).abs().max() < 0.0051


def test_a_class_with_only_tags_is_never_detected(task2, tmp_path, monkeypatch):
    def without_coughs(*given, read=run.read_corpus):
        corpus = read(*given)
        tagged = (replace(corpus.isolated[0], events=(), tags=("cough",)),)
        return replace(corpus, isolated=corpus.isolated[3:], weak=tagged)

    monkeypatch.setattr(run, "read_corpus", without_coughs)
    classes = train(tmp_path, *task2)["test"]["classes"]
    assert classes["cough"]["detected_events"] == 0 < classes["phone"]["detected_events"]


def test_tags_alone_are_refused(task2, tmp_path, monkeypatch):
    def only_tags(*given, read=run.read_corpus):
        corpus = read(*given)
        tagged = tuple(replace(r, events=(), tags=(r.events[0].label,)) for r in corpus.isolated)
        return replace(corpus, isolated=(), weak=tagged)

    monkeypatch.setattr(run, "read_corpus", only_tags)
    with pytest.raises(InputError, match="only tags"):
        train(tmp_path, *task2)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("augmentation=event_original", "overlap_mix or none"),
        ("model.gamma=-1", "model.gamma=-1"),
        ("features.hop=0.5", "hop"),
    ],
)
def test_settings_that_cannot_work_are_named(task2, tmp_path, override, message):
    with pytest.raises(InputError, match=message):
        train(tmp_path, *task2, override)


def test_sizes_past_the_limits_are_refused(task2, tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"Lower model\.trees"):
        train(tmp_path / "a", *task2, "model.trees=1000", "model.depth=16")
    monkeypatch.setattr(forest_segments, "MOST_SEGMENTS", 1000)
    with pytest.raises(InputError, match="up to 1,000 segments"):
        train(tmp_path / "b", *task2)


def test_a_network_needs_one_fold(tmp_path):
    with pytest.raises(InputError, match=r"data\.fold=1"):
        train(tmp_path / "run", "model=crnn", "data=tut2016", f"data.root={write_tut(tmp_path)}", trees=[])
