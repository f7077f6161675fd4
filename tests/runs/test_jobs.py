"""A sweep's job is known by its settings."""

import json
import math
import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch
import yaml
from small_runs import command, without_reports, write_folder  # noqa: F401

from earmark.cli.main import run

pytestmark = pytest.mark.usefixtures("without_reports")


@pytest.fixture(autouse=True)
def without_plots(monkeypatch):
    monkeypatch.setattr("earmark.runs.sweep_table._plot", lambda *_: None)


def table(sweep):
    return pd.read_csv(sweep / "sweep.tsv", sep="\t", dtype=str, index_col="run")


def written(sweep):
    return {file.parent.name: file.stat().st_mtime_ns for file in sweep.glob("[0-9]*/detector.safetensors")}


def test_one_more_seed_runs_only_the_new_job(tmp_path, capsys):
    data, sweep = write_folder(tmp_path / "data"), tmp_path / "sweep"
    assert command(data, sweep, "-m", "sede=1,2") == 1
    assert command(data, sweep, "-m", "seed=1,2") == 0
    before = written(sweep)
    assert command(data, sweep, "-m", "seed=0,2", "fusion=classwise_best", "trainer.compile=false") == 0
    assert written(sweep).items() > before.items()
    assert table(sweep)["seed"].dropna().to_dict() == {"0": "1", "1": "2", "2": "0"}
    assert "trainer.compile" not in table(sweep)
    members = yaml.safe_load((sweep / "fusion/config.yaml").read_text())["members"]
    assert members == [str(sweep / name) for name in "012"]

    (data / "r0.txt").write_text("0.4\t1\ttone\n")
    assert command(data, sweep, "-m", "seed=2,3") == 1
    assert "Job 1 failed: The data has changed" in capsys.readouterr().err
    assert table(sweep)["status"].to_dict() == {"1": "failed", "3": "done"}


def test_the_jobs_of_a_released_sweep_are_found(tmp_path):
    """The stored run, which stopped halfway, stands as job 1 of a sweep that only Hydra's own file describes."""
    shutil.copytree(Path(__file__).parents[1] / "stored/format_1/run", tmp_path / "1")
    task = ["++data.size=0.1", "logger=csv", "seed=7,0", "model=default"]
    (tmp_path / "multirun.yaml").write_text(
        yaml.safe_dump({"hydra": {"sweeper": {"params": None}, "overrides": {"task": task}}})
    )
    assert run(["train", "-m", "data.size=0.1", "logger=csv", "seed=0", f"hydra.sweep.dir={tmp_path}"]) == 0
    assert torch.load(tmp_path / "1/checkpoints/last.ckpt")["global_step"] == 4
    assert list(table(tmp_path).index) == ["1"]
    assert not (tmp_path / "0").exists()


@pytest.mark.parametrize(("metric", "best"), [("event_f1_macro", 0.75), ("segment_er", 0.25)])
def test_optuna_finds_the_best_job_and_never_a_failed_one(tmp_path, monkeypatch, metric, best):
    """Training is replaced: a job's score is its beta, and a beta over 1 fails."""
    from earmark.runs.request import Run
    from earmark.runs.sweep_table import SHOWN

    def train(request, folder, _):
        beta = request.given["model"]["beta"]
        scores = dict.fromkeys(SHOWN, beta + 0 * math.sqrt(1 - beta))
        (folder / "metrics.json").write_text(json.dumps({"validation": scores}))
        return Run(folder)

    monkeypatch.setattr("earmark.runs.sweep.train", train)
    optuna = ["hydra/sweeper=optuna", "hydra/sweeper/sampler=grid", "hydra.sweeper.n_jobs=1"]
    words = [
        *optuna,
        "model.beta=choice(7,0.25,0.75)",
        f"scoring.metric={metric}",
        f"hydra.sweep.dir={tmp_path}",
    ]
    assert run(["train", "-m", *words]) == 1
    result = yaml.safe_load((tmp_path / "optimization_results.yaml").read_text())
    assert (list(result["best_params"].values()), result["best_value"]) == ([best], best)


def test_parts_can_be_swept(tmp_path, monkeypatch):
    seen = []
    monkeypatch.setattr("earmark.runs.sweep.train", lambda request, *_: seen.append(request.given))
    parts = ["features={_target_:mine.A},{_target_:mine.B,n:2}", "+callbacks.stop={_target_:mine.C}"]
    run(["train", "-m", *parts, "model.encoder={_target_:mine.D}", f"hydra.sweep.dir={tmp_path}"])
    assert [given["features"] for given in seen] == [{"_target_": "mine.A"}, {"_target_": "mine.B", "n": 2}]
    assert seen[1]["model"]["encoder"] == {"_target_": "mine.D"}
