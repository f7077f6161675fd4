import pandas as pd
import pytest

from earmark.cli.main import run
from earmark.training.network_module import NetworkModule

SMALL = ["data.size=0.1", "logger=csv", "trainer.max_steps=6", "trainer.epochs=3", "batch.size=2"]


def train(folder):
    return run(["train", *SMALL, "trainer.accelerator=cpu", "decoding=median", f"hydra.run.dir={folder}"])


def test_a_resumed_run_has_the_curves_of_an_unbroken_one(tmp_path, monkeypatch):
    step, losses = NetworkModule.training_step, []

    def interrupted(self, *batch):
        if self.global_step == 5:
            raise OSError("the disk is gone")
        losses.append(step(self, *batch))
        return losses[-1]

    with monkeypatch.context() as patch:
        patch.setattr(NetworkModule, "training_step", interrupted)
        assert train(tmp_path / "resumed") == 1
    assert train(tmp_path / "resumed") == train(tmp_path / "whole") == 0
    resumed, whole = (pd.read_csv(tmp_path / name / "curves.tsv", sep="\t") for name in ("resumed", "whole"))
    pd.testing.assert_frame_equal(resumed, whole, atol=1e-4)
    assert whole["step"].tolist() == [1, 2, 3, 4, 5, 6]
    assert whole.dropna()["step"].tolist() == [2, 4, 6] and "validation/event_f1_macro" in whole
    assert whole["train/loss"][:5].tolist() == pytest.approx([loss.item() for loss in losses], abs=1e-5)
