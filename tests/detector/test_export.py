import json
import os
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from builders import FEATURES, RATE, bursts, detector

import earmark
from earmark.cli.main import run
from earmark.detector.file import save
from earmark.features.log_mel import LogMel, LogMelSettings
from earmark.features.matrix_spectrum import MatrixBandPower, radices_of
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
    assert [given.name for given in session.get_inputs()] == ["waveforms"]
    audio = np.concatenate(sounds[:3]), RATE
    np.testing.assert_allclose(
        earmark.load(tmp_path / "model.onnx").scores(audio, raw=True).values,
        made.scores(audio, raw=True).values,
        atol=1e-3,
    )
    metadata = session.get_modelmeta().custom_metadata_map
    assert json.loads(metadata["classes"]) == ["a", "Mésange", "c"]
    assert json.loads(metadata["decoding"])["peak"] == [0.7] * 3
    assert b"earmark/neural" not in (tmp_path / "model.onnx").read_bytes()
    assert run(["export", str(tmp_path), "-o", str(tmp_path / "model.onnx")]) == 1


@pytest.mark.parametrize(
    ("window", "hop", "spacing"),
    [(0.032, 0.016, "mel"), (0.0505, 0.011, "log"), (0.002, 0.001, "mel"), (0.01175, 0.01175, "log")],
)
def test_the_matrices_give_the_band_power_of_numpys_fft(window, hop, spacing):
    made = LogMel(LogMelSettings(**FEATURES | dict(window=window, hop=hop, spacing=spacing)))
    length, sound = len(made.window), bursts(0.4)[:3001]
    padded = np.pad(sound.astype(float), ((length - made.hop) // 2, length))
    framed = np.lib.stride_tricks.sliding_window_view(padded, length)[: len(sound) : made.hop]
    expected = np.abs(np.fft.rfft(framed * made.window.numpy())) ** 2 @ made.bank.numpy()
    power = MatrixBandPower(made.window, made.hop, made.bank, radices_of(length))
    np.testing.assert_allclose(power(torch.from_numpy(sound)[None])[0], expected, rtol=2e-3)


def test_a_length_with_a_large_prime_factor_gets_no_matrices():
    assert radices_of(2 * 16_381) is None


def test_a_forest_is_refused_even_in_a_fusion(tmp_path, capsys):
    fusion = Path(__file__).parents[1] / "stored/format_2/fusion.safetensors"
    assert run(["export", str(fusion), "-o", str(tmp_path / "model.onnx")]) == 1
    assert "not a forest" in capsys.readouterr().err
