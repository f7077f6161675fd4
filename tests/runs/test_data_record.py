"""A run knows its data, and reruns, resumes, fusions and fine-tuning hold themselves to it."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import soundfile
import yaml
from dcase2016_folders import write_task2
from small_runs import RATE, command, without_reports, write_folder, write_recording  # noqa: F401

import earmark
from earmark.cli.main import run
from earmark.corpus.corpus import SoftLabel, Unknown
from earmark.runs.data_record import DataRecord
from earmark.runs.fingerprints import fingerprints

pytestmark = pytest.mark.usefixtures("without_reports")


def names(folder, part):
    return {entry["name"] for entry in json.loads((folder / "data.json").read_text())["parts"][part]}


def scored(folder):
    """Each recording has one event."""
    return json.loads((folder / "metrics.json").read_text())["validation"]["reference_events"]


@pytest.fixture(scope="module")
def trained(tmp_path_factory, without_reports):  # noqa: F811
    place = tmp_path_factory.mktemp("trained")
    assert (
        command(write_folder(place / "data"), place / "run", "data.seed=1", "data.validation_share=0.5") == 0
    )
    return place


@pytest.fixture
def copied(trained, tmp_path):
    """The run and its data, both somewhere else."""
    shutil.copytree(trained, tmp_path, dirs_exist_ok=True, copy_function=shutil.copyfile)
    return tmp_path


def resume(place, *overrides):
    return run(["train", f"resume={place / 'run'}", f"data.root={place / 'data'}", *overrides])


def change_one_sample(file):
    samples, rate = soundfile.read(file, dtype="int16")
    samples[-10] += 1
    soundfile.write(file, samples, rate)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (
            lambda data: (data / "r3.txt").write_text("0.5\t1.1\ttone\n"),
            "1 recording with other labels: r3.wav",
        ),
        (lambda data: change_one_sample(data / "r4.wav"), "1 recording with other audio: r4.wav"),
        (lambda data: write_recording(data / "more.wav", 99), ": more.wav"),
    ],
)
def test_a_repeated_command_names_what_has_changed(copied, capsys, change, said):
    before = (copied / "run/detector.safetensors").read_bytes()
    change(copied / "data")
    assert command(copied / "data", copied / "run", "data.seed=1", "data.validation_share=0.5") == 1
    printed = capsys.readouterr()
    assert all(
        text in printed.err for text in ("The data has changed", said, "overwrite=true", "hydra.run.dir")
    )
    assert "Validation" not in printed.out
    assert (copied / "run/detector.safetensors").read_bytes() == before


def test_a_stopped_run_does_not_go_on_with_another_split(copied, capsys):
    (copied / "run/metrics.json").unlink()
    gone = sorted(names(copied / "run", "validation"))[:3]
    for name in gone:
        (copied / "data" / name).unlink()
        (copied / "data" / name).with_suffix(".txt").unlink()
    assert resume(copied) == 1
    said = capsys.readouterr().err
    assert f"3 recordings gone from validation: {'; '.join(gone)}" in said
    assert "moved from strong to validation" in said
    assert resume(copied, "overwrite=true") == 0
    assert names(copied / "run", "validation").isdisjoint(gone)


def test_copied_data_is_the_same_data_and_a_lost_report_comes_back(copied, capsys):
    (copied / "run/report.html").unlink()
    shutil.rmtree(copied / "run/checkpoints")
    before = (copied / "run/detector.safetensors").stat().st_mtime_ns
    assert resume(copied) == 0
    assert "holds this run, finished" in capsys.readouterr().err
    assert (copied / "run/report.html").read_text() == "held out"
    assert (copied / "run/detector.safetensors").stat().st_mtime_ns == before


def test_more_steps_are_pointed_to_init_from(copied, capsys):
    assert resume(copied, "trainer.max_steps=9") == 1
    said = capsys.readouterr().err.splitlines()[-1]
    assert f'init_from="{copied / "run"}"' in said
    assert "overwrite" not in said


def test_a_run_without_a_record_resumes_and_fuses_and_says_so(copied, capsys):
    (copied / "run/data.json").unlink()
    assert run(["train", f"resume={copied / 'run'}"]) == 0
    assert "could not be checked" in capsys.readouterr().err
    assert not (copied / "run/data.json").exists()
    assert (
        run(["fuse", f"members=[{copied / 'run'}]", "logger=csv", f"hydra.run.dir={copied / 'fused'}"]) == 0
    )
    assert "could not be checked" in capsys.readouterr().err


def test_the_command_of_a_run_without_a_record_goes_on_with_the_choices_of_its_time(copied, trained, capsys):
    (copied / "run/data.json").unlink()
    config = yaml.safe_load((copied / "run/config.yaml").read_text())
    del config["model"]["silence"]
    (copied / "run/config.yaml").write_text(yaml.safe_dump(config))
    split = ["data.seed=1", "data.validation_share=0.5"]
    assert command(trained / "data", copied / "run", *split, "scoring.collar=0.1") == 1
    for _ in range(2):
        assert command(trained / "data", copied / "run", *split) == 0
        assert "holds this run, finished" in capsys.readouterr().err


def test_a_run_without_a_record_is_held_to_what_its_folder_still_tells(copied, trained, capsys):
    (copied / "run/data.json").unlink()
    split = ["data.seed=1", "data.validation_share=0.5"]
    assert command(trained / "data", copied / "run", *split) == 0
    assert command(trained / "data", copied / "run", *split, "+trainer.gradient_clip_val=1") == 1
    assert "holds another run" in capsys.readouterr().err
    held = sorted(names(trained / "run", "validation"))[:3]
    (copied / "run/cross_fitted.tsv").write_text(
        "filename\tonset\toffset\tevent_label\n" + "".join(f"{name}\t\t\t\n" for name in held)
    )
    assert scored(earmark.fuse([copied / "run"], copied / "fused", ["logger=csv"]).folder) == 3


@pytest.mark.parametrize("typed", [[], ["data=folder", "data.root=DATA"]])
def test_a_fusion_takes_its_members_split(trained, tmp_path, typed):
    typed = [word.replace("DATA", str(trained / "data")) for word in typed]
    assert (
        run(["fuse", f"members=[{trained / 'run'}]", *typed, "logger=csv", f"hydra.run.dir={tmp_path}"]) == 0
    )
    assert names(tmp_path, "validation") == names(trained / "run", "validation")
    assert scored(tmp_path) == 5


def test_no_score_comes_from_the_training_audio_of_a_member_or_a_source(trained, tmp_path, capsys):
    """The recordings are renamed, so only their content can tell."""
    for part, numbers in ("train", range(10, 14)), ("validation", range(10)):
        for number in numbers:
            write_recording(tmp_path / f"data/{part}/other{number}.wav", number)
    data = [f"data.root={tmp_path / 'data'}", "logger=csv"]
    assert run(["fuse", f"members=[{trained / 'run'}]", *data, f"hydra.run.dir={tmp_path / 'fused'}"]) == 0
    assert "Left out of validation" in capsys.readouterr().err
    assert command(tmp_path / "data", tmp_path / "tuned", f"init_from={trained / 'run'}") == 0
    assert scored(tmp_path / "fused") == scored(tmp_path / "tuned") == 5

    # What the source has learned from stays known through the fine-tuned run.
    for name in names(trained / "run", "validation"):
        for file in tmp_path.glob(f"data/validation/other{name[1]}.*"):
            file.unlink()
    assert run(["fuse", f"members=[{tmp_path / 'tuned'}]", *data, f"hydra.run.dir={tmp_path / 'again'}"]) == 1
    assert "trained on the audio of 5 of the 5 validation recordings" in capsys.readouterr().err


def test_pieces_of_a_recording_count_as_that_recording(tmp_path):
    write_recording(tmp_path / "one/night.wav", 0, seconds=40)
    shutil.copytree(tmp_path / "one", write_folder(tmp_path / "many/validation", 2).with_name("train"))
    cut, other, whole = map(
        DataRecord.of,
        (
            earmark.read_corpus(tmp_path / name, seed=seed)
            for name, seed in [("one", 0), ("one", 1), ("many", 0)]
        ),
    )
    held = {piece.name for piece in cut.corpus.validation}
    for piece in other.corpus.validation:
        assert cut.has_trained_on(piece, other.audio) == (piece.name not in held)
        assert whole.has_trained_on(piece, other.audio)
    assert cut.has_trained_on(whole.corpus.strong[0], whole.audio)


def test_validation_made_from_the_training_events_is_called_memory(tmp_path, capsys):
    data = ["data=dcase2016_task2", f"data.root={write_task2(tmp_path / 'office')}", "logger=csv"]
    forest = ["model=car_forest", "model.trees=1", "model.depth=2", "model.tests=20", "augmentation=none"]
    assert run(["train", *data, *forest, f"hydra.run.dir={tmp_path / 'run'}"]) == 0
    metrics = json.loads((tmp_path / "run/metrics.json").read_text())
    assert metrics["validation"]["method"].startswith("memory")
    assert metrics["test"]["method"] == "held out"
    printed = capsys.readouterr().out
    assert "\nMemory" in printed
    assert "\nValidation" not in printed
    with pytest.raises(earmark.InputError, match="A member was trained on the audio"):
        earmark.fuse([tmp_path / "run"], tmp_path / "fused", ["data.held_back=0.3", "logger=csv"])


def test_a_record_gives_back_its_corpus(trained, tmp_path):
    labels = {"tags": ("é",), "soft": (SoftLabel(0, 1, "a", np.float32(0.25)),), "unknown": (Unknown(1, 2),)}
    corpus = earmark.read_corpus(trained / "data").mapped(
        lambda r: replace(r, **labels, channel=1, group="g")
    )
    record = DataRecord.of(replace(corpus, notes=()))
    record.write(tmp_path)
    assert DataRecord.read(tmp_path) == record
    assert record.changes(DataRecord.read(tmp_path)) == []


def test_a_fingerprint_follows_every_sample_and_no_header(tmp_path):
    samples = np.zeros((4, 20 * RATE), np.float32)
    samples[2, 12345], samples[3, -1] = 0.5, 0.5
    files = [tmp_path / f"{number}.wav" for number in range(4)]
    for file, own in zip(files, samples, strict=True):
        with soundfile.SoundFile(file, "w", RATE, 1, "FLOAT") as out:
            out.comment = file.name
            out.write(own)
    found = list(map(fingerprints(files).get, files))
    assert found[0] == found[1]
    assert len(set(found)) == 3
