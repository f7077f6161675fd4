"""An export as a whole detector, against the same detector in torch."""

import re
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions, requires
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
import soundfile
from builders import (
    RATE,
    box_decoder,
    bursts,
    network,
    recording,
    threshold_decoder,
    viterbi_decoder,
)
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import earmark
from earmark.cli.main import run
from earmark.detector.detector import Single
from earmark.detector.export import export
from earmark.detector.fused import Fused
from earmark.windows import outputs_of

ROOT = Path(__file__).parents[2]
REQUIREMENTS = re.findall(r"^\w.*", (ROOT / "requirements-onnx.txt").read_text(), re.MULTILINE)
# Runs a command as if only the packages that are named before it were installed.
NARROWED = """
import sys

absent = sys.argv.pop(1).split(",")
sys.modules.update({name: None for name in absent if name not in sys.modules})
from earmark.cli.main import main
main()
"""


@pytest.fixture(scope="module")
def made():
    """A fusion within a fusion, of networks with other classes, rates and windows."""
    bands = (50, 300), (2500, 3500)
    first = Single(network(2, silence="removed"), box_decoder(2), "ab", bands)
    second = Single(
        network(2, seed=1, window=1.3, silence="removed", features={"sample_rate": 11025, "hop": 0.011}),
        threshold_decoder(2),
        "bc",
        bands,
    )
    third = Single(
        network(2, seed=2, silence="removed", encoder="compact", upsampling=4, boundaries=True),
        viterbi_decoder(2),
        "cd",
        bands,
    )
    inner = Fused([first, second], np.array([[1, 0.4, 0], [0, 0.6, 1]]), threshold_decoder(), "abc")
    return Fused([inner, third], np.array([[1, 1, 1, 0], [0, 0, 0, 1.0]]), None, "abcd")


@pytest.fixture(scope="module")
def file(made, tmp_path_factory):
    export(made, path := tmp_path_factory.mktemp("export") / "model.onnx")
    return path


def assert_same(found, expected):
    assert len(expected) > 5
    order = ["filename", "onset", "event_label"]
    found, expected = (table.sort_values(order, ignore_index=True) for table in (found, expected))
    pd.testing.assert_frame_equal(found, expected, atol=1e-3, check_dtype=False)


def test_files_folders_and_streams_give_torchs_events(made, file, tmp_path):
    loaded, sound = earmark.load(file), bursts(9, rate=22050)
    sound[50_000:90_000] = np.random.default_rng(0).normal(0, 0.3, 40_000).round() / 2**15  # to be muted
    soundfile.write(tmp_path / "a.wav", sound, 22050)
    recording(tmp_path / "b.wav", bursts(1))
    assert_same(loaded.detect(tmp_path), made.detect(tmp_path))
    stream = loaded.stream(22050, "audio")
    streamed = pd.concat([*map(stream.push, np.array_split(sound, 30)), stream.finish()])
    assert_same(streamed, made.detect((sound, 22050)))
    assert not loaded.scores(tmp_path / "a.wav", raw=True).values[110:175].any()
    with pytest.warns(UserWarning, match=r"cannot be found: c \(2,500 to 3,500 Hz\), d "):
        loaded.stream(4000)


def test_onset_and_offset_scores_are_carried(made, file):
    for seconds in 0.01, 1.024, 1.03, 5:  # the second fills whole steps of the encoder
        (expected,), (found,) = (
            outputs_of(d.models[2], [bursts(seconds)]) for d in (made, earmark.load(file))
        )
        assert expected.shape[1] == 4
        np.testing.assert_allclose(found, expected, atol=1e-3)


def installed_with(requirements):
    names = set()
    for requirement in map(Requirement, requirements):
        if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
            names |= {canonicalize_name(requirement.name)} | installed_with(requires(requirement.name) or [])
    return names


def narrowed(*words, **options):
    kept = installed_with(REQUIREMENTS) | {"earmark"}
    absent = [
        module
        for module, owners in packages_distributions().items()
        if kept.isdisjoint(map(canonicalize_name, owners))
    ]
    assert {"torch", "pytorch_lightning", "hydra", "numba", "onnx"} <= set(absent)
    command = [sys.executable, "-c", NARROWED, ",".join(absent), *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def test_the_small_install_detects_and_names_what_it_cannot_do(made, file, tmp_path):
    wav = recording(tmp_path / "audio/a.wav", bursts(6)).path
    soundfile.write(tmp_path / "audio/b.mp3", bursts(3), RATE)
    job = narrowed("detect", file, wav.parent, "-o", tmp_path / "events.tsv", "--scores", tmp_path / "scores")
    assert job.returncode == 0, job.stderr
    assert_same(earmark.read_events(tmp_path / "events.tsv"), made.detect(wav.parent))
    with wav.open("rb") as pipe:
        assert narrowed("detect", file, "-", stdin=pipe).stdout.count("stdin") == len(made.detect(wav))
    for words in ("detect", ROOT / "tests/stored/format_2/slim.safetensors", wav), ("train",):
        refused = narrowed(*words)
        assert refused.returncode == 1 and "torch" in refused.stderr and "Traceback" not in refused.stderr


def test_the_small_install_has_the_full_ones_versions():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert set(REQUIREMENTS) < {*project["dependencies"], *project["optional-dependencies"]["onnx"]}


def test_a_job_is_reused_only_for_the_same_export_which_it_never_replaces(file, tmp_path, capsys):
    recording(tmp_path / "audio/a.wav", bursts(2))
    model = onnx.load(file)
    model.doc_string = "another"
    onnx.save(model, other := tmp_path / "other.onnx")
    shutil.copy(file, moved := tmp_path / "moved.onnx")
    jobs = [
        earmark.detect_files(
            earmark.load(path), tmp_path / "audio", tmp_path / "events.tsv", overwrite=path == other
        )
        for path in (file, moved, other)
    ]
    assert [job.reused for job in jobs] == [[], ["a.wav"], []]
    assert run(["detect", str(moved), str(tmp_path / "audio"), "-o", str(moved), "--overwrite"]) == 1
    assert "is a detector" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[9:], "is damaged"),
        (lambda data: b"", "is damaged"),
        (lambda data: data.replace(b"\x07earmark", b"\x07unknown"), "describes no detector"),
        (lambda data: data.replace(b'"hop":256', b'"hop":999'), "does not give the scores"),
        (lambda data: data.replace(b'"overlap":15', b'"overlap":99'), "overlap"),
        (lambda data: re.sub(rb'"format":\d', b'"format":9', data), "later Earmark"),
    ],
)
def test_damaged_and_foreign_files_are_refused(file, tmp_path, damage, message):
    (tmp_path / "model.onnx").write_bytes(damage(file.read_bytes()))
    with pytest.raises(earmark.InputError, match=message):
        earmark.load(tmp_path / "model.onnx")


def test_what_an_export_cannot_do_is_named(file):
    with pytest.raises(earmark.InputError, match="runs on the CPU"):
        earmark.load(file, "cuda")
    with pytest.raises(earmark.InputError, match="only scores"):
        earmark.load(file).members[1].embeddings((bursts(1), RATE))


def test_a_stream_with_a_latency_gives_torchs_events(made, file):
    streams = (own.stream(RATE, latency=1) for own in (earmark.load(file), made))
    assert_same(*(pd.concat([stream.push(bursts(6)), stream.finish()]) for stream in streams))
