"""What earlier releases stored still opens. A format's folder is never written again; a new format gets a new one.

Each holds small untrained detectors, the events that they found in a synthetic sound, and a run stopped halfway.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch

import earmark
from earmark.cli.main import run
from earmark.detector.description import FORMAT

FOLDERS = [Path(__file__).with_name(f"format_{number}") for number in range(1, FORMAT + 1)]
DETECTORS = [file for folder in FOLDERS for file in sorted(folder.glob("*.safetensors"))]


@pytest.mark.parametrize("file", DETECTORS, ids=lambda file: f"{file.parent.name}-{file.stem}")
def test_a_detector_finds_what_it_found(file):
    expected = pd.read_csv(file.with_suffix(".tsv"), sep="\t").dropna()
    found = earmark.load(file, "cpu").detect(file.with_name("sound.flac"))
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_stopped_run_goes_on(folder, tmp_path):
    shutil.copytree(folder / "run", tmp_path, dirs_exist_ok=True)
    moved = [f'data.root="{corpus}"' for corpus in folder.glob("corpus")]
    assert run(["train", f"resume={tmp_path}", *moved]) == 0
    assert torch.load(tmp_path / "checkpoints/last.ckpt")["global_step"] == 4
    before = torch.load(folder / "run/checkpoints/last.ckpt")["callbacks"]["Curves"]["rows"]
    curves = pd.read_csv(tmp_path / "curves.tsv", sep="\t", index_col="step")
    assert curves.loc[2, "train/loss"] == pytest.approx(before[2]["train/loss"], abs=1e-6)
    assert pd.read_csv(tmp_path / "logs/version_0/metrics.csv")["step"].iloc[0] >= 2
