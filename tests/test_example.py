"""examples/attention as its README uses it, each step in a process of its own."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import soundfile
from builders import QUIET, RATE, TINY, bursts

EXAMPLE = Path(__file__).parents[1] / "examples/attention"


def test_the_example_is_short():
    files = [file for pattern in ("*.py", "*.yaml") for file in EXAMPLE.rglob(pattern)]
    assert sum(len(file.read_text().splitlines()) for file in files) < 100


def test_the_example_trains_sweeps_and_detects(tmp_path):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    soundfile.write(tmp_path / "night.flac", bursts(5), RATE)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])

    def shell(words):
        return subprocess.run(
            words, cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True, text=True
        )

    *trainings, detection = map(
        shlex.split, (EXAMPLE / "README.md").read_text().split("```")[1].splitlines()[1:]
    )
    for words in trainings:
        done = shell([*words, *TINY, *QUIET, "logger=csv"])
        assert done.returncode == 0, done.stderr
    one, other = (tmp_path / "outputs" / name / "detector.safetensors" for name in ("python", "hydra"))
    assert one.read_bytes() == other.read_bytes()
    sweep = pd.read_csv(next(tmp_path.glob("multirun/**/sweep.tsv")), sep="\t")
    assert sweep["model.loss.gamma"].tolist() == [0, 2] and (sweep["status"] == "done").all()
    assert shell(detection).stdout.startswith("filename\tonset")
    refused = shell(detection[:-2])
    assert refused.returncode == 1 and "--allow mine" in refused.stderr
