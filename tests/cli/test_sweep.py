import json
import subprocess
import sys

import pandas as pd
import pytest
import yaml
from builders import QUIET, TINY, train
from wandb_files import wandb_records

import earmark
from earmark.cli.main import run
from earmark.corpus.corpus import reference
from earmark.corpus.demo import demo


def test_a_failed_job_costs_the_others_nothing_and_each_has_its_wandb_run(tmp_path, capsys):
    train(tmp_path, "-m", "model.beta=0.5,7,0.9", "fusion=classwise_best", logger="wandb", status=1)
    assert "Job 1 failed: model.beta=7" in capsys.readouterr().err
    table = pd.read_csv(tmp_path / "sweep.tsv", sep="\t")
    assert table["status"].tolist() == ["done", "failed", "done", "done"]
    assert table["model.beta"][:3].tolist() == [0.5, 7, 0.9]
    assert (tmp_path / "sweep.png").stat().st_size > 5000
    assert earmark.load(tmp_path / "fusion").members
    runs = [wandb_records(tmp_path / job) for job in "012"]
    assert [records["exit"][0].exit_code for records in runs] == [0, 1, 0]
    assert len({records["run"][0].run_id for records in runs}) == 3
    assert len({records["run"][0].run_group for records in runs}) == 1
    for records in runs[0], runs[2]:
        logged = {item.key or item.nested_key[0] for row in records["history"] for item in row.item}
        assert {"train/loss", "validation/event_f1_macro", "final/test/event_f1_macro"} <= logged
        assert records["history"][0].step.num == 0
        assert "model" in {item.key for item in records["run"][0].config.update}


def test_jobs_return_their_validation_score_to_the_sweeper(tmp_path, monkeypatch):
    from hydra._internal.core_plugins.basic_launcher import BasicLauncher

    launch, returned = BasicLauncher.launch, []
    monkeypatch.setattr(BasicLauncher, "launch", lambda *a, **k: returned.extend(launch(*a, **k)) or returned)
    train(tmp_path, "-m", "model.beta=0.5,7", "scoring.metric=segment_er", status=1)
    expected = json.loads((tmp_path / "0/metrics.json").read_text())["validation"]["segment_er"]
    assert [job.return_value for job in returned] == [expected, float("inf")]


def test_a_swept_group_takes_keys_that_its_default_lacks_but_no_typos(tmp_path, capsys):
    train(tmp_path, "-m", "model=cnn9,rnn", "decoding.peak=0.8")
    assert earmark.load(tmp_path / "1").decoder.peak[0] == 0.8
    train(tmp_path / "typo", "-m", "decoding.peek=0.8", status=1)
    assert "Nothing reads decoding.peek" in capsys.readouterr().err


def sweep(folder, *overrides):
    command = [
        sys.executable,
        "-m",
        "earmark",
        "train",
        "-m",
        *TINY,
        *QUIET,
        *overrides,
        f"hydra.sweep.dir={folder}",
    ]
    subprocess.run(command, check=True)
    assert set(pd.read_csv(folder / "sweep.tsv", sep="\t")["status"]) == {"done"}


def test_two_processes_train_with_pseudo_labels_inside_a_joblib_sweep(tmp_path):
    launcher = ["hydra/launcher=joblib", "hydra.launcher.n_jobs=2", "trainer.devices=1,2", "data.size=0.12"]
    sweep(tmp_path, *launcher, "pseudo_labels=tagging", "pseudo_labels.threshold=0.01", "decoding=median")
    part = demo(0, 0.12).validation
    assert len(part) % 2 == 1
    assert pd.read_csv(tmp_path / "1/pseudo_labels.tsv", sep="\t")["filename"].nunique() == 7
    assert len(wandb_records(tmp_path / "1")["run"]) == 1
    detector = earmark.load(tmp_path / "1")
    alone = earmark.evaluate(
        reference(part), pd.concat(detector.detect(recording.path) for recording in part)
    )
    logged = pd.read_csv(tmp_path / "1/curves.tsv", sep="\t")["validation/segment_er"].dropna().iloc[-1]
    assert logged == pytest.approx(alone["segment_er"], abs=1e-4)
    assert (
        json.loads((tmp_path / "1/metrics.json").read_text())["validation"]["segment_er"]
        == alone["segment_er"]
    )


def test_a_sweep_runs_through_submitit_and_fuses(tmp_path):
    sweep(tmp_path, "hydra/launcher=submitit_local", "seed=0,1", "fusion=mean", "logger=csv")
    assert len(earmark.load(tmp_path / "fusion").members) == 2


def test_finished_runs_and_a_forest_fuse_into_one_file(tmp_path):
    train(tmp_path / "sweep", "-m", "features.hop=0.02,0.032")
    small = ["data.size=0.1", "logger=csv"]
    forest = ["model=car_forest", "model.trees=1", "model.depth=4", "model.tests=50", "augmentation=none"]
    assert run(["train", *forest, *small, f"hydra.run.dir={tmp_path / 'forest'}"]) == 0
    members = f"members=[{tmp_path / 'sweep'},{tmp_path / 'forest'}]"
    assert run(["fuse", "fusion=mean", members, *small, f"hydra.run.dir={tmp_path / 'fused'}"]) == 0
    fused, test = earmark.load(tmp_path / "fused"), demo(0, 0.1).test
    assert [model.settings.kind for model in fused.models] == ["network", "network", "forest"]
    scores = earmark.evaluate(reference(test), pd.concat(fused.detect(recording.path) for recording in test))
    assert (
        scores["segment_er"]
        == json.loads((tmp_path / "fused/metrics.json").read_text())["test"]["segment_er"]
    )

    train(tmp_path / "one", "fusion=classwise_best", f"members=[{tmp_path / 'forest'}]")
    assert len(yaml.safe_load((tmp_path / "one/fusion/config.yaml").read_text())["members"]) == 2
