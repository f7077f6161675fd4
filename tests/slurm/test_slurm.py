"""On a real Slurm, which `make slurm` sets up."""

import json
import os
import shlex
import subprocess
import sys

import pandas as pd
import pytest
import torch
from small_runs import small, write_folder

import earmark

pytestmark = pytest.mark.skipif(not os.environ.get("EARMARK_SLURM"), reason="run by `make slurm`")


def train(place, *overrides):
    data = write_folder(place / "data")
    return [sys.executable, "-m", "earmark", "train", *small(*overrides), "data=folder", f"data.root={data}"]


def sbatch(place, options, words):
    """Wait for the job. Returns its exit status and what it printed."""
    line = shlex.join([*words, f"hydra.run.dir={place / 'run'}"])
    flags = [*options.split(), "--wait", "--time=10", f"--output={place / 'printed'}"]
    status = subprocess.run(["sbatch", *flags, "--wrap", line], cwd=place, check=False).returncode
    return status, (place / "printed").read_text()


@pytest.mark.parametrize(
    ("options", "launcher", "devices"),
    [
        ("--ntasks=4", [], 1),
        ("--ntasks=4", [], 2),
        ("--ntasks=1", ["srun"], 1),
        ("--ntasks-per-node=2", ["srun"], 2),
        ("--ntasks=2", ["srun"], 2),
    ],
)
def test_a_batch_script_trains_one_run(tmp_path, options, launcher, devices):
    status, printed = sbatch(tmp_path, options, [*launcher, *train(tmp_path, f"trainer.devices={devices}")])
    assert status == 0, printed
    assert printed.count("Detector: ") == 1
    assert torch.load(tmp_path / "run/checkpoints/last.ckpt")["global_step"] == 2
    assert json.loads((tmp_path / "run/metrics.json").read_text())["validation"]["reference_events"] == 2


def test_tasks_that_do_not_match_the_devices_are_named(tmp_path):
    status, printed = sbatch(tmp_path, "--ntasks=2", ["srun", *train(tmp_path)])
    assert status != 0
    assert "trainer.devices=2" in printed
    assert "Traceback" not in printed


def test_a_sweep_runs_through_submitit_and_takes_one_more_seed(tmp_path):
    def sweep(seeds):
        words = train(tmp_path, "-m", "hydra/launcher=submitit_slurm", f"seed={seeds}", "fusion=mean")
        subprocess.run([*words, f"hydra.sweep.dir={tmp_path / 'sweep'}"], check=True)
        return (tmp_path / "sweep/0/detector.safetensors").stat().st_mtime_ns

    assert sweep("1") == sweep("0,1")
    table = pd.read_csv(tmp_path / "sweep/sweep.tsv", sep="\t")
    assert (table["seed"].dropna().tolist(), set(table["status"])) == ([1, 0], {"done"})
    assert len(earmark.load(tmp_path / "sweep/fusion").members) == 2
