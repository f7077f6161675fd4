"""`earmark.train` and `earmark.fuse`, and the settings that the commands take."""

import logging
import os
import shutil
import signal
import subprocess
import sys
import time
import warnings
from dataclasses import replace

import hydra
import pytest
import torch
import yaml
from dcase2016_folders import write_task2
from small_runs import command, small, without_reports, write_folder  # noqa: F401

import earmark
from earmark.cli.main import run
from earmark.detector import allocator
from earmark.runs.composing import compose, plain
from earmark.runs.overrides import typed_values

pytestmark = pytest.mark.usefixtures("without_reports")


def weights(folder):
    return (folder / "detector.safetensors").read_bytes()


def settings(folder):
    return yaml.safe_load((folder / "config.yaml").read_text())


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="module")
def by_command(data, tmp_path_factory, without_reports):  # noqa: F811
    folder = tmp_path_factory.mktemp("command")
    assert command(data, folder, "data.seed=2") == 0
    return folder


def test_the_calls_and_the_commands_give_the_same_bytes(data, by_command, tmp_path):
    first = earmark.train(earmark.read_corpus(data, seed=2), tmp_path / "corpus", small())
    second = earmark.train(data, tmp_path / "path", small("data.seed=2"))
    assert weights(first.folder) == weights(second.folder) == weights(by_command)
    assert settings(first.folder) == settings(second.folder) == settings(by_command)
    assert first.detector.classes == ("tone",)
    assert first.metrics == earmark.train(overrides=[f"resume={by_command}"]).metrics

    fused = earmark.fuse([first, by_command], tmp_path / "fused", ["logger=csv"])
    members = f"members=[{first.folder},{by_command}]"
    assert run(["fuse", members, "logger=csv", f"hydra.run.dir={tmp_path / 'fused2'}"]) == 0
    assert weights(fused.folder) == weights(tmp_path / "fused2")
    assert fused.metrics["validation"]["reference_events"] == 2


def test_a_call_leaves_the_callers_process_as_it_was(data, tmp_path, monkeypatch):
    monkeypatch.setattr(allocator, "_GLIBC", Untouchable())
    (tmp_path / "theirs.yaml").write_text("answer: 42")
    with hydra.initialize_config_dir(str(tmp_path), version_base="1.2"):
        loggers = [logging.getLogger(name) for name in ("", "earmark", "pytorch_lightning")]

        def state():
            return [(log.level, list(log.handlers)) for log in loggers], torch.get_rng_state().tolist()

        before = state()
        earmark.train(data, tmp_path / "run", small())
        assert state() == before
        assert not any(
            f[3] and "lightning_fabric" in f[3].pattern for f in warnings.filters if hasattr(f[3], "pattern")
        )
        assert hydra.compose("theirs").answer == 42
        assert hydra.version.getbase() == hydra.version._get_version("1.2")


class Untouchable:
    def mallopt(self, *_):
        raise AssertionError("the allocator was changed")

    def malloc_trim(self, _):
        pass


def test_a_corpus_built_in_python_resumes_and_fuses_from_its_record(data, tmp_path):
    read = earmark.read_corpus(data)
    trained = earmark.train(replace(read, strong=read.strong[:3]), tmp_path / "run", small())
    assert settings(trained.folder)["data"] == {"layout": "recorded"}
    (trained.folder / "metrics.json").unlink()
    assert run(["train", f"resume={trained.folder}"]) == 0
    fused = earmark.fuse([trained], tmp_path / "fused", ["logger=csv"])
    assert fused.metrics["validation"]["reference_events"] == len(read.validation)
    with pytest.raises(earmark.InputError, match="1 recording new in strong"):
        earmark.train(replace(read, strong=read.strong[:4]), tmp_path / "run", small())


def test_the_layout_of_a_path_or_a_corpus_chooses_the_scoring(tmp_path, monkeypatch):
    monkeypatch.setattr("earmark.runs.run.train", lambda request, _: request.given)
    office = write_task2(tmp_path)
    for corpus in office, earmark.read_corpus(office):
        assert earmark.train(corpus)["scoring"]["protocol"] == "dcase2016"
    assert earmark.train(office, overrides=["scoring=dcase2019"])["scoring"]["protocol"] == "dcase2019"


@pytest.mark.parametrize(
    ("overrides", "key", "expected"),
    [
        (["model.encoder={_target_:mine.X,layers:4}"], "model.encoder", {"_target_": "mine.X", "layers": 4}),
        (
            ["model.loss={_target_:mine.X}", "model.loss.gamma=2"],
            "model.loss",
            {"_target_": "mine.X", "gamma": 2},
        ),
        (["+augmentation.reverb={_target_:mine.X}"], "augmentation.reverb", {"_target_": "mine.X"}),
        (["augmentation.warp={_target_:mine.X}"], "augmentation.warp", {"_target_": "mine.X"}),
        (["+callbacks.stop={_target_:mine.X}"], "callbacks.stop", {"_target_": "mine.X"}),
        (["+trainer.gradient_clip_val=1"], "trainer.gradient_clip_val", 1),
        (["features={_target_:mine.X,hop:3}"], "features", {"_target_": "mine.X", "hop": 3}),
        (["data={_target_:mine.X}", "data.seed=4"], "data", {"_target_": "mine.X", "seed": 4}),
        (["logger={_target_:mine.X}"], "logger", {"_target_": "mine.X"}),
    ],
)
def test_a_typed_part_replaces_what_was_there(overrides, key, expected):
    found = plain(compose("train", overrides), typed_values(overrides))
    for name in key.split("."):
        found = found[name]
    assert found == expected


@pytest.mark.parametrize("typo", ["model.lerning_rate=1", "sede=1"])
def test_a_typo_is_not_answered_with_a_plus(data, tmp_path, capsys, typo):
    assert command(data, tmp_path, typo) == 1
    said = capsys.readouterr().err.splitlines()[-1]
    assert f"Nothing reads {typo.partition('=')[0]}" in said
    assert "+" not in said


def test_resuming_a_typo_makes_no_folder(tmp_path, capsys):
    assert run(["train", f"resume={tmp_path / 'typo'}"]) == 1
    assert "Name the folder of a run" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_runs_config_trains_it_again(by_command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = ["--config-path", os.path.relpath(by_command), "--config-name", "config"]
    assert run(["train", *flags, "hydra.run.dir=again"]) == 0
    assert weights(tmp_path / "again") == weights(by_command)


def test_sigterm_ends_in_one_line(data, tmp_path):
    words = [*small("trainer.max_steps=9000", "trainer.epochs=3000"), "data=folder", f"data.root={data}"]
    script = [sys.executable, "-m", "earmark", "train", *words, f"hydra.run.dir={tmp_path}"]
    with subprocess.Popen(script, stderr=subprocess.PIPE, text=True) as process:
        while not (tmp_path / "checkpoints/last.ckpt").exists() and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGTERM)
        said = process.communicate()[1]
    assert process.returncode > 0
    (line,) = filter(None, said.rpartition("Chosen for")[2].splitlines()[1:])
    assert line.startswith("Stopped. To go on")
    assert "Traceback" not in said


def test_sigterm_before_training_says_so_too(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("earmark.runs.run.read_corpus", lambda *_: signal.raise_signal(signal.SIGTERM))
    assert run(["train", f"hydra.run.dir={tmp_path}"]) == 130
    assert capsys.readouterr().err == "Stopped.\n"


class Encoder(torch.nn.Module):
    def __init__(self, size=4):
        super().__init__()
        self.size, self.layer = size, torch.nn.Linear(16, size)

    def forward(self, features):
        return self.layer(features[:, 0])


def test_a_runs_own_parts_need_no_permission_and_a_strangers_do(data, tmp_path):
    trained = earmark.train(data, tmp_path / "run", small("model.time_pooling=1"), encoder=Encoder(6))
    assert any(isinstance(module, Encoder) for module in trained.detector.model.modules())
    assert earmark.fuse([trained], tmp_path / "fused", ["logger=csv"]).detector.classes == ("tone",)
    with pytest.raises(earmark.InputError, match="allow"):
        earmark.fuse([trained.folder], tmp_path / "refused", ["logger=csv"])

    further = small(f"init_from={trained.folder}", "model.learning_rate=1e-9")
    with pytest.raises(earmark.InputError, match="allow"):
        earmark.train(data, tmp_path / "refused", further)
    tuned = earmark.train(data, tmp_path / "tuned", further, encoder=Encoder(6))
    torch.testing.assert_close(tuned.detector.model.head.weight, trained.detector.model.head.weight)
    with pytest.raises(earmark.InputError, match="the detector that it starts from"):
        earmark.train(data, trained.folder, [*further, "overwrite=true"], encoder=Encoder(6))


def test_a_trial_leaves_its_folder_free_for_the_real_run(data, tmp_path):
    assert not earmark.train(data, tmp_path, small("+trainer.fast_dev_run=true")).finished
    assert earmark.train(data, tmp_path, small()).finished


def test_the_flag_for_a_sweep_can_stand_between_overrides(data, tmp_path):
    assert command(data, tmp_path, "seed=1", "-m") == 0
    assert (tmp_path / "sweep.tsv").exists()


@pytest.mark.parametrize("name", ["checkpoints/last.ckpt", "metrics.json"])
def test_a_file_of_a_run_that_was_cut_short_is_named(by_command, tmp_path, capsys, name):
    copy = shutil.copytree(by_command, tmp_path / "copy")
    content = (copy / name).read_bytes()
    (copy / "metrics.json").unlink()
    (copy / name).write_bytes(content[: len(content) // 2])
    assert run(["train", f"resume={copy}"]) == 1
    assert f"{copy / name} is damaged" in capsys.readouterr().err
    (copy / name).unlink()
    assert run(["train", f"resume={copy}"]) == 0
    assert weights(copy) == weights(by_command)


def test_a_fusion_is_not_resumed_as_a_training(by_command, tmp_path, capsys):
    earmark.fuse([by_command], tmp_path, ["logger=csv"])
    assert run(["train", f"resume={tmp_path}"]) == 1
    assert "earmark fuse rerun=" in capsys.readouterr().err


def test_a_diverging_run_ends_in_one_line(data, tmp_path, capsys):
    assert command(data, tmp_path, "model.learning_rate=1e30") == 1
    assert capsys.readouterr().err.endswith(
        "earmark train: Training has diverged. Lower model.learning_rate.\n"
    )
    assert not (tmp_path / "detector.safetensors").exists()
