"""What only a GPU runs: replayed steps, the resident mixer, and detectors on the device."""

import numpy as np
import pandas as pd
import pytest
import torch
from builders import bursts, interrupted_at, train

import earmark
from earmark.cli.main import run
from earmark.data import datamodule
from earmark.neural import cuda_graphs

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
CUDA = "trainer.accelerator=cuda", "trainer.max_steps=12"
EXACT = "trainer.precision=32-true", "model.learning_rate=0.0003"


def losses(folder):
    return pd.read_csv(folder / "curves.tsv", sep="\t")["train/loss"].to_numpy()


@pytest.mark.parametrize("recipe", [["teacher=averaged"], ["model=crnn", "pseudo_labels=tagging"]])
def test_replayed_steps_learn_what_ordinary_ones_do(tmp_path, monkeypatch, recipe):
    train(tmp_path / "replayed", *recipe, *CUDA, *EXACT)
    monkeypatch.setattr(cuda_graphs, "REHEARSALS", 1000)
    train(tmp_path / "ordinary", *recipe, *CUDA, *EXACT)
    np.testing.assert_allclose(losses(tmp_path / "replayed"), losses(tmp_path / "ordinary"), rtol=0.01)


def test_a_corpus_that_streams_from_the_host_trains_alike(tmp_path, monkeypatch):
    train(tmp_path / "resident", *CUDA, *EXACT)
    monkeypatch.setattr(datamodule, "RESIDENT_SHARE", 0)
    train(tmp_path / "streamed", *CUDA, *EXACT)
    np.testing.assert_allclose(losses(tmp_path / "streamed"), losses(tmp_path / "resident"), rtol=0.01)


def test_an_interrupted_run_resumes(tmp_path):
    train(tmp_path / "whole", *CUDA, *EXACT)
    with interrupted_at(8):
        train(tmp_path / "broken", *CUDA, *EXACT, status=130)
    assert run(["train", f'resume="{tmp_path / "broken"}"']) == 0
    np.testing.assert_allclose(losses(tmp_path / "broken"), losses(tmp_path / "whole"), rtol=0.01)


@pytest.mark.parametrize("model", ["default", "cnn9", "rnn", "forest", "car_forest"])
def test_a_detector_from_the_gpu_scores_alike_on_the_cpu(tmp_path, model):
    sizes = [f"model={model}", "model.tests=500", "model.trees=3", "data.size=0.1", "logger=csv", CUDA[0]]
    if "forest" in model:
        assert run(["train", *sizes, f'hydra.run.dir="{tmp_path}"']) == 0
    else:
        train(tmp_path, f"model={model}", *CUDA)
    audio = bursts(25, rate=16_000), 16_000
    on_cpu, on_gpu = (earmark.load(tmp_path, device).scores(audio).values for device in ("cpu", "cuda"))
    assert on_cpu.max() > 0
    assert np.abs(on_cpu - on_gpu).mean() < 0.002
