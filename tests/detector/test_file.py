import json

import numpy as np
import pandas as pd
import pytest
import torch
from builders import RATE, box_decoder, bursts, detector
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import earmark
from earmark.detector.file import save
from earmark.detector.fused import Fused


@pytest.fixture
def file(tmp_path):
    save(detector(), tmp_path / "detector.safetensors")
    return tmp_path / "detector.safetensors"


def test_a_fusion_of_fusions_comes_back_whole_without_unused_members(tmp_path):
    classes = ("007", "=1+1", "Mésange")
    members = [
        detector(classes, seed=seed, encoder=encoder) for seed, encoder in enumerate(["slim", "cnn9", "none"])
    ]
    inner = Fused(members, np.array([[0.5] * 3, [0] * 3, [0.5] * 3]), box_decoder(), classes)
    fused = Fused([inner, members[1]], np.array([[1, 1, 0], [0, 0, 1.0]]), None, classes)
    save(fused, tmp_path / "moved")
    loaded, audio = earmark.load(tmp_path / "moved", "cpu"), (bursts(6), RATE)
    assert len(loaded.models) == 3
    assert set(loaded.detect(audio)["event_label"]) == set(classes)
    pd.testing.assert_frame_equal(loaded.detect(audio), fused.detect(audio))


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: b"onset\toffset\n" * 9,
        lambda data: data[:-9],
        lambda data: data[:-90] + b"\1" * 90,
        lambda data: b"\xff" * 8 + data,
    ],
)
def test_damaged_files_are_refused(file, damage):
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(earmark.InputError, match="no Earmark detector, or is damaged"):
        earmark.load(file)


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("format", 99, "later Earmark"),
        ("detector.model.architecture.width", 1e6, "width"),
        ("detector.model.architecture.width", 0.5, "damaged"),
        ("detector.model.kind", "os.system", "os.system"),
        ("detector.model.window", 1e12, "window"),
        ("detector.decoder.gap", [0], "one value for each class"),
    ],
)
def test_absurd_settings_are_refused(file, path, value, message):
    with safe_open(file, "pt") as stored:
        header = place = json.loads(stored.metadata()["earmark"])
    *parents, key = path.split(".")
    for parent in parents:
        place = place[parent]
    place[key] = value
    save_file(load_file(file), file.with_name("edited"), {"earmark": json.dumps(header)})
    with pytest.raises(earmark.InputError, match=message):
        earmark.load(file.with_name("edited"))


def test_other_models_files_and_missing_ones_are_named(tmp_path):
    save_file({"weight": torch.zeros(1)}, tmp_path / "other.safetensors")
    with pytest.raises(earmark.InputError, match=r"other\.safetensors is no Earmark detector"):
        earmark.load(tmp_path / "other.safetensors")
    with pytest.raises(earmark.InputError, match="does not exist"):
        earmark.load(tmp_path)
