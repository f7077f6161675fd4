import shutil

import numpy as np
import own_parts
import pandas as pd
import pytest
import soundfile
from dcase2016_folders import write_task2
from small_runs import RATE, small, without_reports, write_folder, write_recording  # noqa: F401

import earmark
from earmark.corpus.corpus import reference
from earmark.errors import InputError
from earmark.runs import refitting
from earmark.training.quick_forest_module import QuickForestModule

SMALL = ["model=forest", "model.trees=4", "model.depth=6", "model.gamma=4", "model.clips=48"]
QUIET = ["logger=csv", "trainer.progress=false", "trainer.accelerator=cpu"]
pytestmark = pytest.mark.usefixtures("without_reports")


def train(corpus, folder, *overrides, **parts):
    return earmark.train(corpus, folder, [*SMALL, *QUIET, *overrides], **parts)


def stored(run, name="detector"):
    return (run.folder / f"{name}.safetensors").read_bytes()


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("tones"))


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    return write_task2(tmp_path_factory.mktemp("task2"))


@pytest.fixture(scope="module")
def finished(office, tmp_path_factory, without_reports):  # noqa: F811
    return train(office, tmp_path_factory.mktemp("run"))


def test_it_learns_and_reports_what_its_file_detects(office, finished):
    part = earmark.read_corpus(office).test
    found = pd.concat(earmark.load(finished.folder).detect(recording.path) for recording in part)
    scores = earmark.evaluate(reference(part), found, protocol="dcase2016")
    assert scores["event_f1_micro"] == finished.metrics["test"]["event_f1_micro"] > 0.8


def test_repeats_that_nearly_touch_are_each_found(tmp_path):
    time, rng = np.arange(4 * RATE) / RATE, np.random.default_rng(0)
    for number in range(6):
        onsets = 0.5 + 0.1 * number + 0.3 * np.arange(6)
        sounding = ((time >= onsets[:, None]) & (time < onsets[:, None] + 0.22)).any(0)
        sound = 0.2 * np.sin(2 * np.pi * 700 * time) * sounding + rng.normal(0, 0.01, len(time))
        soundfile.write(tmp_path / f"{number}.wav", sound, RATE)
        (tmp_path / f"{number}.txt").write_text("".join(f"{t}\t{t + 0.22}\tbark\n" for t in onsets))
    assert (
        train(tmp_path, tmp_path / "run", "scoring.collar=0.05").metrics["validation"]["event_f1_micro"] > 0.9
    )


def test_decoding_is_tuned_on_events_that_the_trees_never_saw(office, tmp_path, monkeypatch):
    corpora, conclude = [], QuickForestModule.conclude
    monkeypatch.setattr(
        QuickForestModule, "conclude", lambda m, d: corpora.append(d.corpus) or conclude(m, d)
    )
    run, whole = train(office, tmp_path), earmark.read_corpus(office)
    (tuning,) = corpora
    trained, tuned = (
        {r.path for r in tuning.isolated},
        {path for r in tuning.validation for path in r.made_from},
    )
    assert trained.isdisjoint(tuned) and trained | tuned >= {r.path for r in whole.isolated}
    assert run.metrics["validation"]["method"].startswith("memory")


def test_the_refit_adds_the_held_back_recordings_and_changes_no_score(root, tmp_path, monkeypatch):
    corpora, data_for = [], refitting.data_for
    monkeypatch.setattr(refitting, "data_for", lambda *given: corpora.append(given[1]) or data_for(*given))
    refitted, plain = (train(root, tmp_path / own, f"model.refit={own}") for own in ("true", "false"))
    assert [len(corpus.strong) for corpus in corpora] == [10]
    assert stored(refitted, "held_out") == stored(plain) != stored(refitted)
    assert refitted.metrics == plain.metrics


def test_an_interrupted_run_and_two_processes_give_the_same_trees(office, finished, tmp_path, monkeypatch):
    assert stored(train(office, tmp_path / "two", "trainer.devices=2")) == stored(finished)
    learnt, learn = [], QuickForestModule.learn

    def failing_once(module, labels):
        learnt.extend(labels)
        if len(learnt) == 2:
            raise RuntimeError("interrupted")
        return learn(module, labels)

    monkeypatch.setitem(QuickForestModule.CLASSES_A_STEP, "cpu", 1)
    monkeypatch.setattr(QuickForestModule, "learn", failing_once)
    with pytest.raises(RuntimeError, match="interrupted"):
        train(office, tmp_path / "broken")
    assert stored(train(office, tmp_path / "broken")) == stored(finished)
    assert learnt[:4] == [0, 1, 1, 2]


def test_a_given_beta_is_every_classes_threshold(root, tmp_path):
    assert train(root, tmp_path, "model.beta=0.21", "model.refit=false").detector.decoder.threshold == (0.21,)


def test_it_grows_on_a_network_of_other_classes_and_then_needs_it_no_more(root, office, tmp_path):
    source = earmark.train(office, tmp_path / "network", small("model.width=0.25", "trainer.max_steps=40"))
    run = train(
        root, tmp_path / "run", "features=detector", f"init_from={source.folder}", "augmentation=none"
    )
    theirs = source.detector.model.state_dict()
    shutil.rmtree(source.folder)
    loaded = earmark.load(run.folder)
    assert all(value.equal(theirs[key]) for key, value in loaded.model.network.state_dict().items())
    scores = loaded.scores(root / "r0.wav", raw=True).values[:, 0]
    time = (np.arange(len(scores)) + 0.5) * loaded.hop
    assert scores[abs(time - 0.75) < 0.2].mean() > 0.7 > 0.3 > scores[abs(time - 0.75) > 0.4].mean()


def test_a_networks_training_audio_is_kept_out_of_its_scores(tmp_path):
    source = earmark.train(write_folder(tmp_path / "first"), tmp_path / "network", small())
    shutil.copytree(tmp_path / "first", tmp_path / "second/train")
    for name, seed in ("new", 70), ("newer", 71):
        write_recording(tmp_path / f"second/validation/{name}.wav", seed)
    trained = earmark.read_corpus(tmp_path / "first").strong[0].name
    for file in (tmp_path / "second/train").glob(trained.replace("wav", "*")):
        shutil.move(file, tmp_path / "second/validation")
    run = train(tmp_path / "second", tmp_path / "run", "features=detector", f"init_from={source.folder}")
    assert run.metrics["validation"]["reference_events"] == 2


def test_an_embedding_joins_the_features(root, tmp_path):
    plain = train(root, tmp_path / "plain", "model.refit=false").detector.model
    embedding = "model.embedding={_target_:own_parts.Embedding}"
    run = train(root, tmp_path / "run", "features=detector", embedding, "model.refit=false")
    with pytest.raises(InputError, match="allow"):
        earmark.load(run.folder)
    forest = earmark.load(run.folder, allow=[own_parts.Embedding]).model
    assert len(forest.steps) == len(plain.steps) + forest.network.embedding.size
    assert run.metrics["validation"]["event_f1_micro"] == 1


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["features=detector"], "init_from=RUN or model.embedding"),
        (["features=gammatone"], "model=car_forest"),
        (["decoding=peaks"], "model=car_forest"),
        (["teacher=averaged"], "no pseudo_labels or teacher"),
        (["batch.labels=tags"], "timed labels"),
        (["model.trees=1000", "model.depth=16"], "Lower model.trees"),
        (["model.clips=100000000"], "Lower model.clips"),
    ],
)
def test_settings_that_cannot_work_are_named(root, tmp_path, overrides, message):
    with pytest.raises(InputError, match=message):
        train(root, tmp_path, *overrides)


def test_the_sources_front_end_cannot_be_changed(root, tmp_path):
    source = earmark.train(root, tmp_path / "network", small())
    with pytest.raises(InputError, match=r"features\.hop: the network of init_from decides"):
        train(root, tmp_path / "run", "features=detector", f"init_from={source.folder}", "features.hop=0.01")
    with pytest.raises(InputError, match="Use features=detector"):
        train(root, tmp_path / "run", "features=cqt", f"init_from={source.folder}")
