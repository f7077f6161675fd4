import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from io import StringIO
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
import soundfile
import torch
from builders import RATE, bursts, detector, recording

import earmark
from earmark.cli.main import run
from earmark.detector import allocator
from earmark.detector.file import save
from earmark.formats.scores import read_scores


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    save(detector(), folder / "detector.safetensors")
    return folder


def same_events(table, expected):
    columns = ["onset", "offset", "event_label"]
    ordered = table.sort_values(["onset", "event_label"], ignore_index=True)
    pd.testing.assert_frame_equal(ordered[columns], expected[columns], check_dtype=False)


def test_a_folder_gives_each_files_own_events_and_names_the_broken(stored, tmp_path, capsys):
    folder = tmp_path / "a b, [c]=音"
    lengths = {"x.wav": 2, "y.WAV": 2, "deep/x.wav": 5, "long.wav": 90}
    for seed, (name, seconds) in enumerate(lengths.items()):
        recording(folder / name, bursts(seconds, seed))
    recording(folder / "silent.wav", np.zeros(RATE))
    recording(folder / "nan.wav", np.full(RATE, np.nan))
    (folder / "empty.wav").touch()
    (folder / "._x.wav").write_text("litter")
    out, scores = tmp_path / "out.tsv", tmp_path / "scores"
    assert run(["detect", str(stored), str(folder), "-o", str(out), "--scores", str(scores)]) == 1
    errors = capsys.readouterr().err
    assert "nan.wav" in errors and "empty.wav" in errors and "2 of 7 files failed" in errors
    assert "\nsilent.wav\n" in out.read_text()
    found, made, frames = earmark.read_events(out), earmark.load(stored), read_scores(scores)
    assert len(frames) == 5
    for name in lengths:
        same_events(found[found["filename"] == name], made.detect(folder / name))
        np.testing.assert_allclose(frames[name[:-4]].values, made.scores(folder / name).values, atol=1e-4)


def test_batches_run_side_by_side_come_in_order_and_leave_the_threads_alone(stored, tmp_path, capsys):
    names, threads = [f"{seed:02}.wav" for seed in range(12)], torch.get_num_threads()
    for seed, name in enumerate(names):
        recording(tmp_path / name, bursts(30, seed))
    assert run(["detect", str(stored), str(tmp_path)]) == 0
    found, made = pd.read_csv(StringIO(capsys.readouterr().out), sep="\t"), earmark.load(stored)
    assert found["filename"].unique().tolist() == names
    for name in names:
        same_events(found[found["filename"] == name], made.detect(tmp_path / name))
    assert torch.get_num_threads() == ThreadPoolExecutor().submit(torch.get_num_threads).result() == threads


def test_existing_results_stay_unless_asked(stored, tmp_path):
    recording(tmp_path / "a.wav", bursts(2))
    (tmp_path / "a.txt").write_text("0\t1\tmine\n")
    command = [
        "detect",
        str(stored),
        str(tmp_path / "a.wav"),
        "--format",
        "audacity",
        "-o",
        str(tmp_path / "a.txt"),
    ]
    assert run(command) == 1
    assert (tmp_path / "a.txt").read_text() == "0\t1\tmine\n"
    assert run([*command, "--overwrite"]) == 0
    same_events(earmark.read_events(tmp_path / "a.txt"), earmark.load(stored).detect(tmp_path / "a.wav"))


def test_files_of_one_name_stay_apart(stored, tmp_path, capsys):
    paths = [str(recording(tmp_path / side / "a.wav", bursts(2)).path) for side in "lr"]
    assert run(["detect", str(stored), *paths]) == 0
    assert {line.split("\t")[0] for line in capsys.readouterr().out.splitlines()[1:]} == set(paths)


@pytest.mark.parametrize("raw", [False, True])
def test_a_pipe_gives_events_before_it_ends_without_the_training_stack(stored, tmp_path, raw):
    soundfile.write(tmp_path / "a.wav", bursts(20), RATE, "PCM_16")
    audio = (tmp_path / "a.wav").read_bytes()[44 * raw :]
    script = (
        "import sys; from earmark.cli.main import run; status = run(sys.argv[1:]);"
        "sys.exit(status or bool({'pytorch_lightning', 'hydra', 'wandb'} & set(sys.modules)))"
    )
    command = [sys.executable, "-c", script, "detect", str(stored), "-", *["--rate", str(RATE)] * raw]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(audio[:200_000])
        process.stdin.flush()
        early = process.stdout.readline() + process.stdout.readline()
        process.stdin.write(audio[200_000:])
        process.stdin.close()
        (tmp_path / "out.tsv").write_bytes(early + process.stdout.read())
    assert process.returncode == 0
    same_events(earmark.read_events(tmp_path / "out.tsv"), earmark.load(stored).detect(tmp_path / "a.wav"))


def test_a_chosen_channels_raw_and_decoded_scores_go_to_folders_of_their_own(stored, tmp_path, capsys):
    made, audio, lengths = earmark.load(stored), tmp_path / "audio", {"short": 3, "long": 90}
    for name, seconds in lengths.items():
        recording(audio / f"{name}.wav", np.stack([bursts(seconds, seed=1), bursts(seconds)], 1))
    recording(audio / "mono.wav", bursts(1))
    command = ["detect", str(stored), str(audio), "--channel", "2", "--scores", str(tmp_path / "decoded")]
    assert run([*command, "--raw-scores", str(tmp_path / "decoded")]) == 1
    assert "place of its own" in capsys.readouterr().err
    assert run([*command, "--raw-scores", str(tmp_path / "raw")]) == 1
    assert "mono.wav has only one channel" in capsys.readouterr().err
    for kind in "decoded", "raw":
        written = read_scores(tmp_path / kind)
        for name, seconds in lengths.items():
            expected = made.scores((bursts(seconds), RATE), raw=kind == "raw")
            np.testing.assert_allclose(written[name].values, expected.values, atol=1e-4)


def test_only_the_command_changes_the_allocator(stored, tmp_path, monkeypatch):
    monkeypatch.setattr(allocator, "_GLIBC", glibc := Mock())
    path, made = recording(tmp_path / "a.wav", bursts(2)).path, earmark.load(stored)
    made.detect(path)
    made.detect(tmp_path)
    made.stream(RATE).push(bursts(3))
    earmark.detect_files(made, tmp_path)
    glibc.mallopt.assert_not_called()
    assert run(["detect", str(stored), str(path)]) == 0
    glibc.mallopt.assert_called()


OWN_ENCODER = """
import torch

class Encoder(torch.nn.Module):
    def forward(self, bands):
        return bands.mean(1)[:, ::2]
"""


def test_a_detector_with_a_part_of_its_own_runs_only_if_its_package_is_allowed(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "strided.py").write_text(OWN_ENCODER)
    made, path = (
        detector(encoder={"_target_": "strided.Encoder"}),
        recording(tmp_path / "a.wav", bursts(3)).path,
    )
    save(made, tmp_path / "detector.safetensors")
    monkeypatch.delitem(sys.modules, "strided")
    monkeypatch.setattr("earmark.detector.export.export", export := Mock())
    commands = ["detect", ".", "a.wav", "-o", "a.tsv"], ["export", ".", "-o", "a.onnx"]
    for command in commands:
        assert run([*command, "--allow", "another"]) == 1
        assert "--allow strided" in capsys.readouterr().err
    assert "strided" not in sys.modules
    for name, *arguments in commands:
        assert run([name, "--allow", "strided", "--allow", "another", *arguments]) == 0
    same_events(earmark.read_events("a.tsv"), made.detect(path))
    assert type(export.call_args.args[0].model.encoder).__module__ == "strided"
