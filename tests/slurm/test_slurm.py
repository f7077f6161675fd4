"""On a real Slurm, which `make slurm` sets up."""

import json
import os
import shlex
import subprocess
import sys
import time

import pandas as pd
import pytest
import torch
from builders import bursts, detector, recording
from small_runs import small, write_folder

import earmark
from earmark.detector.file import save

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


def test_an_array_of_shards_covers_an_archive_and_goes_on_after_it_is_cancelled(tmp_path):
    made = detector()
    save(made, tmp_path / "detector.safetensors")
    long = recording(tmp_path / "archive/long0.wav", bursts(300)).path
    for number in range(1, 12):
        long.with_name(f"long{number}.wav").hardlink_to(long)
        recording(long.with_name(f"short{number}.wav"), bursts(number, seed=number))
    task = "$SLURM_ARRAY_TASK_ID"
    line = f"{sys.executable} -m earmark detect . archive --shard {task}/2 -o parts/{task}.tsv"

    def submit(*flags):
        words = [
            "sbatch",
            "--parsable",
            "--array=1-2%1",
            "--time=10",
            "--output=printed%a",
            *flags,
            "--wrap",
            line,
        ]
        return subprocess.run(words, cwd=tmp_path, check=True, capture_output=True, text=True).stdout.strip()

    job, journal = submit(), tmp_path / "parts/.1.tsv.earmark/journal.jsonl"
    while not (journal.exists() and "long0.wav" in journal.read_text()):
        assert subprocess.check_output(["squeue", "--noheader", "--jobs", job]), "the array has ended"
        time.sleep(0.05)
    subprocess.run(["scancel", job], check=True)
    submit("--wait", f"--dependency=afterany:{job}")
    assert "files were done already" in (tmp_path / "printed1").read_text()
    order = ["filename", "onset", "event_label"]
    found, expected = earmark.read_events(tmp_path / "parts"), made.detect(tmp_path / "archive")
    pd.testing.assert_frame_equal(
        *(table.sort_values(order, ignore_index=True) for table in (found, expected)),
        atol=1e-4,
        check_dtype=False,
    )
