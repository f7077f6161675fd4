import json
import os
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from builders import RATE, bursts, detector

from earmark.cli.main import run
from earmark.detector.file import save
from earmark.detector.fused import Fused
from earmark.formats.audio import read_audio


@pytest.mark.parametrize(
    "shape",
    [
        dict(silence="removed", levels="both"),
        dict(encoder="cnn9", levels="absolute", time_pooling=8, recurrent="gru", clip_pooling="features"),
    ],
)
def test_onnx_runtime_gives_our_scores_at_any_length(tmp_path, shape):
    made = detector(("a", "Mésange", "c"), **shape)
    save(made, tmp_path / "detector.safetensors")
    assert run(["export", str(tmp_path), "-o", str(tmp_path / "model.onnx")]) == 0
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    sounds = [bursts(10), np.zeros(RATE, np.float32), bursts(3) * (np.arange(3 * RATE) % 7000 > 1500)]
    if corpora := os.environ.get("EARMARK_CORPORA"):
        sounds.append(read_audio(Path(corpora) / "finch/train/1.ogg", RATE))
    for sound in sounds:
        for samples in 100, 1024, 7777, len(sound):
            frames, clips = session.run(None, {"waveforms": sound[None, :samples]})
            ours = made.model(torch.from_numpy(sound[None, :samples])).detach().numpy()
            np.testing.assert_allclose(frames, ours[:, :, 0], atol=1e-3)
            np.testing.assert_allclose(clips, ours[:, :, 1].max(1), atol=1e-3)
    metadata = session.get_modelmeta().custom_metadata_map
    assert json.loads(metadata["classes"]) == ["a", "Mésange", "c"]
    assert json.loads(metadata["decoding"])["peak"] == [0.7] * 3
    assert b"earmark/neural" not in (tmp_path / "model.onnx").read_bytes()
    assert run(["export", str(tmp_path), "-o", str(tmp_path / "model.onnx")]) == 1


def test_a_fusion_is_refused(tmp_path, capsys):
    save(Fused([detector()], np.ones((1, 3)), None, "abc"), tmp_path / "detector.safetensors")
    assert run(["export", str(tmp_path), "-o", str(tmp_path / "model.onnx")]) == 1
    assert "Only a single network" in capsys.readouterr().err
