import json
from types import SimpleNamespace

import pandas as pd
import pytest
from builders import interrupted_at
from small_runs import command, without_reports, write_folder  # noqa: F401

from earmark.training import network_module, pace
from earmark.training.network_module import NetworkModule

pytestmark = pytest.mark.usefixtures("without_reports")
LONG = "trainer.max_steps=60", "trainer.epochs=10", "trainer.refit_steps=0"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("tones"))


def curves(folder):
    return pd.read_csv(folder / "curves.tsv", sep="\t", index_col="step")


@pytest.fixture
def no_progress(monkeypatch):
    monkeypatch.setattr(pace, "FEWEST_STEPS", 0)
    monkeypatch.setattr(
        network_module, "curves", lambda *_: {"validation/loss": 1.0, "validation/event_f1_macro": 0.5}
    )


@pytest.mark.usefixtures("no_progress")
def test_a_run_that_has_stopped_learning_cools_down_and_ends(root, tmp_path):
    for early in "true", "false":
        assert command(root, tmp_path / early, *LONG, f"trainer.end_early={early}") == 0
    early, whole = (curves(tmp_path / name)["train/learning_rate"] for name in ("true", "false"))
    assert (early.index[-1], whole.index[-1]) == (
        24,
        60,
    )  # one epoch to compare with, two idle, one to cool down
    assert early.loc[:18].equals(whole.loc[:18])
    assert early.loc[18:].is_monotonic_decreasing
    assert early.iloc[-1] == 0


@pytest.mark.usefixtures("no_progress")
def test_it_ends_alike_after_an_interruption_and_stays_ended(root, tmp_path):
    settings = *LONG, "trainer.end_early=true"
    assert command(root, tmp_path / "whole", *settings) == 0
    with interrupted_at(20):
        assert command(root, tmp_path / "broken", *settings) == 130
    for _ in range(2):
        assert command(root, tmp_path / "broken", *settings) == 0
        assert (
            len({(tmp_path / run / "detector.safetensors").read_bytes() for run in ("whole", "broken")}) == 1
        )
        (tmp_path / "broken/metrics.json").unlink()


def slow_clock(monkeypatch, seconds_in_the_refit):
    """On which a step takes a second, and nothing else takes any time."""
    clock, step = SimpleNamespace(now=0.0), NetworkModule.training_step

    def timed_step(self, *args):
        clock.now += 1 if self.data.corpus.validation else seconds_in_the_refit
        return step(self, *args)

    monkeypatch.setattr(NetworkModule, "training_step", timed_step)
    for module in "earmark.training.pace.time", "earmark.runs.run.time":
        monkeypatch.setattr(module, SimpleNamespace(time=lambda: clock.now))
    return clock


def test_minutes_leave_room_for_the_refit_and_the_rest(root, tmp_path, monkeypatch):
    clock = slow_clock(monkeypatch, 1)
    assert (
        command(root, tmp_path, "trainer.max_steps=900", "trainer.refit_steps=300", "trainer.minutes=1") == 0
    )
    steps = curves(tmp_path)
    assert 35 < clock.now < 60 - pace.FINISHING
    assert clock.now == pytest.approx(steps.index[-1] * 4 / 3, abs=1)
    assert steps["train/learning_rate"].iloc[-1] == 0
    assert steps["validation/loss"].iloc[-1] > 0
    assert json.loads((tmp_path / "metrics.json").read_text())["validation"]


def test_the_refit_hurries_too_if_the_machine_has_slowed(root, tmp_path, monkeypatch):
    clock, steps = slow_clock(monkeypatch, 3), ("trainer.max_steps=900", "trainer.refit_steps=900")
    assert command(root, tmp_path, *steps, "trainer.minutes=2") == 0
    assert 90 < clock.now < 120
