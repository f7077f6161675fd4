import json
import signal
import subprocess
import sys
import time
from importlib.resources import files

import pandas as pd
import pytest
import torch
import yaml
from builders import QUIET, TINY, train
from hydra import compose, initialize_config_module
from safetensors.torch import load_file

import earmark
from earmark.cli.main import run
from earmark.corpus.corpus import reference
from earmark.corpus.demo import demo
from earmark.runs.choices import resolve
from earmark.runs.composing import plain
from earmark.runs.config import TrainConfig, checked
from earmark.training.network_module import NetworkModule

GROUPS = [
    group
    for group in files("earmark.conf").iterdir()
    if group.is_dir() and group.name not in ("hydra", "__pycache__")
]
OPTIONS = [f"{group.name}={file.name.removesuffix('.yaml')}" for group in GROUPS for file in group.iterdir()]
OPTIONS.remove("features=detector")  # which stands for another run's, and has tests of its own
NEEDS = {
    "gammatone": "model=car_forest",
    "peaks": "model=car_forest",
    "overlap_mix": "model=car_forest",
    "own": "model=pretrained",
}


def same_weights(first, second):
    first, second = (load_file(folder / "detector.safetensors") for folder in (first, second))
    return all(torch.equal(first[key], second[key]) for key in first)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    train(folder)
    return folder


@pytest.mark.parametrize("option", OPTIONS)
def test_every_config_composes_and_passes_the_check(option):
    needs = [value for key, value in NEEDS.items() if key in option]
    with initialize_config_module("earmark.conf", version_base="1.3"):
        config = compose("train", [option, *needs])
    if config.data.layout == "several":
        config.data.corpora = ["somewhere", "elsewhere"]
    elif config.data.layout != "demo":
        config.data.root = "somewhere"
    given = plain(config, {})
    del given["resume"], given["rerun"]
    assert checked(TrainConfig, resolve(given, demo(0, 0.1))).model.kind == config.model.kind


def test_a_short_run_learns_and_detect_with_evaluate_gives_its_figures(tmp_path, capsys):
    sizes = ["data.size=0.3", "model.width=0.5", "batch.size=12", "trainer.max_steps=250", "teacher=none"]
    metrics, test = train(tmp_path / "run", *sizes), demo(0, 0.3).test
    assert metrics["test"]["segment_f1_macro"] > 0.6
    assert [metrics[part]["method"] for part in metrics] == [
        "cross-fitted by recording",
        "tuned on these recordings",
        "held out",
    ]
    earmark.write_events(reference(test), tmp_path / "truth.tsv")
    assert (
        run(["detect", str(tmp_path / "run"), str(test[0].path.parent), "-o", str(tmp_path / "found.tsv")])
        == 0
    )
    capsys.readouterr()
    assert run(["evaluate", str(tmp_path / "truth.tsv"), str(tmp_path / "found.tsv"), "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)
    for key in "event_f1_macro", "event_er", "segment_f1_micro", "detected_events":
        assert scores[key] == pytest.approx(metrics["test"][key])


@pytest.mark.parametrize("model", ["cnn9", "crnn", "rnn"])
@pytest.mark.parametrize(("labels", "pooling"), [("tags", "features"), ("strong", "max")])
def test_the_papers_networks_train_on_either_kind_of_label(tmp_path, model, labels, pooling):
    assert (
        train(tmp_path, f"model={model}", f"batch.labels={labels}", "trainer.epochs=1")["validation"][
            "method"
        ]
        == "held out"
    )
    assert earmark.load(tmp_path).model.architecture.clip_pooling == pooling


def test_a_seed_repeats_a_run(finished, tmp_path):
    train(tmp_path / "same")
    train(tmp_path / "other", "seed=1")
    assert same_weights(finished, tmp_path / "same")
    assert not same_weights(finished, tmp_path / "other")


@pytest.mark.parametrize("stop", [3, 4, 7])
def test_a_run_resumes_exactly_in_either_stage(tmp_path, monkeypatch, stop):
    settings = ["pseudo_labels=tagging", "pseudo_labels.threshold=0.05", "teacher=averaged"]
    train(tmp_path / "whole", *settings)
    step, steps = NetworkModule.training_step, []

    def counted(module, *batch):
        steps.append(module.global_step)
        if len(steps) == stop + 1:
            raise OSError("No space left")
        return step(module, *batch)

    monkeypatch.setattr(NetworkModule, "training_step", counted)
    assert train(tmp_path / "broken", *settings, status=1) is None
    assert run(["train", f"resume={tmp_path / 'broken'}"]) == 0
    assert steps[stop + 1 :] == list(range(stop // 2 * 2, 8))
    assert same_weights(tmp_path / "whole", tmp_path / "broken")


def test_a_killed_run_resumes_and_csv_logging_never_imports_wandb(tmp_path):
    script = "import sys; sys.modules['wandb'] = None; from earmark.cli.main import main; main()"
    settings = [*TINY, *QUIET, "trainer.max_steps=20", "logger=csv", f"hydra.run.dir={tmp_path}"]
    with subprocess.Popen([sys.executable, "-c", script, "train", *settings]) as process:
        while not (tmp_path / "checkpoints/last.ckpt").exists() and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert not (tmp_path / "metrics.json").exists()
    subprocess.run([sys.executable, "-c", script, "train", *settings], check=True)
    assert "final/test/classes/bell/event_f1" in pd.concat(
        map(pd.read_csv, tmp_path.glob("logs/*/metrics.csv"))
    )


def test_an_earlier_run_is_never_overwritten_unasked(tmp_path, capsys):
    metrics, before = train(tmp_path), (tmp_path / "detector.safetensors").read_bytes()
    assert train(tmp_path) == metrics
    train(tmp_path, "model.beta=0.5", status=1)
    assert "holds another run (model differed)" in capsys.readouterr().err
    assert (tmp_path / "detector.safetensors").read_bytes() == before
    train(tmp_path, "model.beta=0.5", "overwrite=true")
    assert (tmp_path / "detector.safetensors").read_bytes() != before


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["+model.typo=3"], "Nothing reads model.typo"),
        (["+typo=3"], "Nothing reads typo"),
        (["model.beta=2"], "model.beta=2: Input should be less than or equal to 1"),
        (["features.hop=soon"], "features.hop=soon"),
        (["features.high=20000"], "half the sample rate"),
        (["data=folder"], "data.root is not set"),
        (["data=folder", "data.root=nowhere"], "nowhere"),
        (["data=folder", "data.root=a (b)/é"], """'data.root="a (b)/é"'"""),
        (["members=[x]"], "fusion is none"),
        (["fusion=mean"], "nothing to be fused with"),
        (["fusion=mean", "members=[x]"], "x is no detector file"),
        (["init_from=README.md"], "README.md"),
    ],
)
def test_mistakes_are_named_before_training(tmp_path, capsys, overrides, message):
    small = [] if "data=folder" in overrides else ["data.size=0.1"]
    assert run(["train", *overrides, *small, "logger=csv", f"hydra.run.dir={tmp_path}"]) == 1
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert not list(tmp_path.iterdir())


def test_fine_tuning_keeps_the_network_and_the_shared_classes(finished, tmp_path):
    for recording in demo(0, 0.1).isolated:
        if name := {"bell": "Bell", "voice": "Cat"}.get(recording.events[0].label):
            (tmp_path / "data/events" / name).mkdir(parents=True)
            for copy in "ab":
                (tmp_path / "data/events" / name / f"{copy}.wav").write_bytes(recording.path.read_bytes())
    common = [
        "data=folder",
        f"data.root={tmp_path / 'data'}",
        f"init_from={finished}",
        "logger=csv",
        "batch.size=2",
    ]
    still = ["trainer.max_steps=1", "model.learning_rate=1e-9", "decoding=median"]
    assert run(["train", *common, *still, f"hydra.run.dir={tmp_path / 'run'}"]) == 0
    source, tuned = earmark.load(finished), earmark.load(tmp_path / "run")
    assert tuned.classes == ("Bell", "Cat")
    torch.testing.assert_close(
        tuned.model.head.weight[0], source.model.head.weight[source.classes.index("bell")]
    )
    assert not torch.isclose(tuned.model.head.weight[1], source.model.head.weight).all(1).any()
    torch.testing.assert_close(tuned.model.encoder.layers[0].weight, source.model.encoder.layers[0].weight)
    assert yaml.safe_load((tmp_path / "run/config.yaml").read_text())["model"]["width"] == 0.125
    assert run(["train", *common, "model.width=1", f"hydra.run.dir={tmp_path / 'wider'}"]) == 1


def test_a_forest_names_the_typed_settings_that_it_does_not_read(tmp_path, capsys):
    small = [
        "model=car_forest",
        "model.trees=1",
        "model.depth=2",
        "model.tests=100",
        "data.size=0.1",
        "logger=csv",
    ]
    assert (
        run(["train", *small, "batch.size=4", "trainer.progress=false", f'hydra.run.dir="{tmp_path}"']) == 0
    )
    assert "\nbatch.size: only networks read this." in "\n" + capsys.readouterr().err
