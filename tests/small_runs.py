"""Runs that take a fraction of a second, on a folder of ten short recordings."""

import numpy as np
import pytest
import soundfile

from earmark.cli.main import run

RATE = 4000
SMALL = [
    *("model.width=0.06", "model.recurrent_layers=1", "features.bands=16", "batch.size=2", "batch.seconds=1"),
    *("trainer.max_steps=2", "trainer.epochs=2", "trainer.progress=false", "trainer.accelerator=cpu"),
    *("augmentation=none", "teacher=none", "decoding=median", "logger=csv"),
]


def write_recording(path, seed, seconds=2):
    """Noise with a tone in the first half of every two seconds, and its label file."""
    time = np.arange(seconds * RATE) / RATE
    tone = 0.2 * np.sin(2 * np.pi * 700 * time) * (np.abs(time % 2 - 0.75) < 0.25)
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, tone + np.random.default_rng(seed).normal(0, 0.01, len(time)), RATE)
    path.with_suffix(".txt").write_text("".join(f"{s + 0.5}\t{s + 1}\ttone\n" for s in range(0, seconds, 2)))


def write_folder(root, recordings=10):
    for number in range(recordings):
        write_recording(root / f"r{number}.wav", number)
    return root


def small(*overrides):
    keys = {override.partition("=")[0].lstrip("+") for override in overrides}
    return [*overrides, *(override for override in SMALL if override.partition("=")[0] not in keys)]


def command(root, out, *overrides):
    """The exit status of `earmark train` on that folder."""
    place = f'hydra.{"sweep" if "-m" in overrides else "run"}.dir="{out}"'
    return run(["train", *small(*overrides), "data=folder", f'data.root="{root}"', place])


@pytest.fixture(scope="module")
def without_reports():
    """Drawing the report takes longer than such a run."""

    def write_report(run, path):
        path.write_text(run.predictions.method)
        return {}

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("earmark.runs.results.write_report", write_report)
        yield
