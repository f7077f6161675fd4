"""Detection as a job: stopped at any moment, repeated, and never at the cost of an earlier result."""

import errno
import itertools
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from builders import RATE, bursts, detector, recording, threshold_decoder

import earmark
from earmark.cli.main import run
from earmark.detector.file import save
from earmark.errors import InputError
from earmark.formats.job_outputs import JobOutputs
from earmark.formats.journal import Journal
from earmark.formats.scores import read_scores

NAMES = ["a.wav", "b.wav", "deep/c.wav"]
OLD = "filename\tonset\toffset\tevent_label\nold.wav\t1\t2\tmine\n"


@pytest.fixture(scope="module")
def made():
    return detector()


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch, made):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(NAMES):
        recording(Path("audio", name), bursts(2, seed))
    save(made, Path("detector.safetensors"))


def detect(*arguments):
    return run(["detect", "detector.safetensors", *arguments])


def visible(folder):
    """What a user finds in a folder."""
    files = (path.relative_to(folder) for path in Path(folder).rglob("*") if path.is_file())
    return {str(file): (folder / file).read_bytes() for file in files if "/." not in f"/{file}"}


@contextmanager
def stopping(step, error, places=((Journal, "_append"), (Path, "replace"), (Path, "unlink"))):
    """Raise the error just before the job's write, rename or deletion of this number."""
    steps = itertools.count()
    with pytest.MonkeyPatch.context() as patch:
        for owner, name in places:
            method = getattr(owner, name)

            def counted(*arguments, original=method, **options):
                if next(steps) == step:
                    raise error
                return original(*arguments, **options)

            patch.setattr(owner, name, counted)
        yield


def stop_after(files, made, out="out/events", **options):
    with stopping(files, KeyboardInterrupt, [(JobOutputs, "add")]), pytest.raises(KeyboardInterrupt):
        earmark.detect_files(made, "audio", out, **options)


@pytest.mark.parametrize("format", ["json", "raven"])
def test_a_stop_at_any_step_leaves_only_whole_files_and_the_repeat_finishes(made, format):
    def job(made, folder):
        options = dict(format=format, scores=f"{folder}/scores", overwrite=True)
        return earmark.detect_files(made, "audio", f"{folder}/events", **options)

    job(detector(seed=1), "old")
    job(made, "new")
    old, new, reused = visible("old"), visible("new"), set()
    assert old.keys() == new.keys() and not old.items() & new.items()
    for step in itertools.count():
        shutil.copytree("old", folder := f"stop{step}")
        try:
            with stopping(step, KeyboardInterrupt):
                job(made, folder)
            break
        except KeyboardInterrupt:
            left = visible(folder)
        assert all(content in (old[name], new[name]) for name, content in left.items())
        assert format == "raven" or "events" in left
        reused.add(len(job(made, folder).reused))
        assert visible(folder) == new
    assert reused == {0, 1, 2, 3}


def test_a_killed_job_goes_on_and_holds_its_table_only_while_it_lives(made, capsys):
    script = """
import sys
from earmark.cli.main import run
from earmark.formats.job_outputs import JobOutputs

def add(self, entry, events, original=JobOutputs.add):
    if entry.name == "deep/c.wav":
        print("waiting", flush=True)
        sys.stdin.read()
    original(self, entry, events)

JobOutputs.add = add
run(sys.argv[1:])
"""
    Path("events.tsv").write_text(OLD)
    arguments = ["audio", "-o", "events.tsv", "--overwrite"]
    command = [sys.executable, "-c", script, "detect", "detector.safetensors", *arguments]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline().strip() == b"waiting"
        status = detect(*arguments)
        process.kill()
    assert status == 1 and "events.tsv is being written by another" in capsys.readouterr().err
    assert Path("events.tsv").read_text() == OLD
    assert detect(*arguments) == 0
    assert "2 of 3 files were done already" in capsys.readouterr().err
    earmark.detect_files(made, "audio", "whole.tsv")
    assert Path("events.tsv").read_text() == Path("whole.tsv").read_text()


def test_a_journal_that_is_cut_anywhere_loses_only_its_last_line(made):
    earmark.detect_files(made, "audio", "whole.tsv")
    stop_after(2, made)
    (journal,) = Path("out").rglob("journal.jsonl")
    content = journal.read_bytes()
    ends = [place + 1 for place, byte in enumerate(content) if byte == ord("\n")]
    for size in sorted({0, *(end + shift for end in ends for shift in (-20, -1, 0))}):
        journal.write_bytes(content[:size])
        result = earmark.detect_files(made, "audio", "out/events")
        assert result.reused == NAMES[: sum(end <= size for end in ends[1:])]
        assert Path("out/events").read_text() == Path("whole.tsv").read_text()
        Path("out/events").unlink()


@pytest.mark.parametrize("options", [[], ["--format", "json"], ["--scores", "out/scores"]], ids=str)
def test_a_full_disk_names_the_path_and_loses_nothing(options, capsys):
    resource = pytest.importorskip("resource")
    arguments = ["audio", "-o", "out/events", "--overwrite", *options]
    assert detect(*arguments) == 0
    whole, limits = visible("out"), resource.getrlimit(resource.RLIMIT_FSIZE)
    shutil.rmtree("out")
    Path("out").mkdir()
    Path("out/events").write_text(OLD)
    assert (
        signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    )  # so a write past the limit fails as on a full disk
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(whole["events"]) - 1, limits[1]))
    try:
        status = detect(*arguments)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    message = capsys.readouterr().err
    assert status == 1 and os.strerror(errno.EFBIG) in message and str(Path("out").resolve()) in message
    assert visible("out") == {"events": OLD.encode()}
    assert detect(*arguments) == 0
    assert visible("out") == whole


def test_ctrl_c_says_how_to_go_on(capsys):
    with stopping(2, KeyboardInterrupt, [(JobOutputs, "add")]):
        assert detect("audio", "-o", "out/events") == 130
    assert "Repeat the command" in capsys.readouterr().err
    assert not visible("out")
    assert detect("audio", "-o", "out/events") == 0
    assert "2 of 3 files were done already" in capsys.readouterr().err


def test_the_old_table_stays_while_a_file_cannot_be_read(capsys):
    Path("events.tsv").write_text(OLD)
    Path("audio/bad.wav").write_text("no audio")
    for audio in "audio/bad.wav", "audio/gone.wav", "audio":
        assert detect(audio, "-o", "events.tsv", "--overwrite") == 1
        assert Path("events.tsv").read_text() == OLD
    assert "stay as they were" in capsys.readouterr().err
    Path("audio/bad.wav").unlink()
    assert detect("audio", "-o", "events.tsv", "--overwrite") == 0
    assert "3 of 3 files were done already" in capsys.readouterr().err
    assert set(earmark.read_events("events.tsv")["filename"]) == set(NAMES)


def test_only_new_changed_and_mended_recordings_are_done_again(made):
    Path("audio/bad.wav").write_text("no audio")
    assert list(earmark.detect_files(made, "audio", "out/events", scores="out/scores").failed) == ["bad.wav"]
    for seed, name in enumerate(["bad.wav", "b.wav", "new.wav"], 5):
        recording(Path("audio", name), bursts(3, seed))
    result = earmark.detect_files(made, "audio", "out/events", scores="out/scores")
    assert (result.detected, result.reused) == (["b.wav", "bad.wav", "new.wav"], ["a.wav", "deep/c.wav"])
    earmark.detect_files(made, "audio", "whole/events")
    found, expected = (earmark.read_events(f"{folder}/events") for folder in ("out", "whole"))
    pd.testing.assert_frame_equal(found, expected, atol=1e-4)
    assert read_scores(Path("out/scores"))["b"].duration == 3


def test_a_finished_job_is_done_again_only_to_overwrite_it(made):
    earmark.detect_files(made, "audio", "out/events", scores="out/scores")
    whole = visible("out")
    assert earmark.detect_files(made, "audio", "out/events", scores="out/scores").reused == NAMES
    stop_after(1, made, scores="out/scores", overwrite=True)
    result = earmark.detect_files(made, "audio", "out/events", scores="out/scores", overwrite=True)
    assert (result.reused, result.detected) == (NAMES[:1], NAMES[1:])
    assert visible("out") == whole


@pytest.mark.parametrize("change", ["weights", "decoder", "channel", "format"])
def test_another_jobs_work_is_neither_reused_nor_dropped_unasked(made, change):
    stop_after(2, made)
    other = {"weights": detector(seed=1), "decoder": detector(decoder=threshold_decoder(threshold=0.6))}
    options = {"channel": {"channel": 1}, "format": {"format": "json"}}.get(change, {})
    with pytest.raises(InputError, match="unfinished job"):
        earmark.detect_files(other.get(change, made), "audio", "out/events", **options)
    result = earmark.detect_files(other.get(change, made), "audio", "out/events", overwrite=True, **options)
    assert result.detected == NAMES


def test_a_table_that_was_edited_or_has_other_recordings_is_not_replaced_unasked(made):
    earmark.detect_files(made, "audio", "events.tsv")
    with pytest.raises(InputError, match=r"not among this audio.*a\.wav"):
        earmark.detect_files(made, "audio/deep", "events.tsv")
    Path("events.tsv").write_text(OLD)
    with pytest.raises(InputError, match="exists already"):
        earmark.detect_files(made, "audio", "events.tsv")
    assert Path("events.tsv").read_text() == OLD


@pytest.mark.parametrize(
    "out", ["audio/a.wav", "audio/b.wav", "soft.tsv", "hard.tsv", "detector.safetensors"]
)
def test_no_result_replaces_a_recording_or_a_detector(made, out, capsys):
    Path("soft.tsv").symlink_to("audio/a.wav")
    Path("hard.tsv").hardlink_to("audio/a.wav")
    before = visible(".")
    assert detect("audio/a.wav", "-o", out, "--overwrite") == 1
    assert "no result may replace" in capsys.readouterr().err
    if out != "hard.tsv":
        assert run(["export", "detector.safetensors", "-o", out, "--overwrite"]) == 1
        with pytest.raises(InputError, match="no result may replace"):
            earmark.write_events(made.detect("audio/a.wav"), out, overwrite=True)
    assert visible(".") == before


@pytest.mark.parametrize("second", [{"out": "events.tsv"}, {"out": "other.tsv", "scores": "scores"}], ids=str)
def test_a_second_job_in_the_same_process_is_refused(made, second):
    refusals = []

    def meanwhile(error):
        with pytest.raises(InputError, match="being written by another") as refusal:
            earmark.detect_files(made, "audio/a.wav", overwrite=True, **second)
        refusals.append(refusal)

    Path("audio/bad.wav").touch()
    earmark.detect_files(made, "audio", "events.tsv", scores="scores", on_failure=meanwhile)
    assert len(refusals) == 1
    assert set(earmark.read_events("events.tsv")["filename"]) == set(NAMES)


def test_one_file_leaves_nothing_but_its_table(made):
    earmark.detect_files(made, "audio/a.wav", "out/a.tsv")
    assert list(Path("out").iterdir()) == [Path("out/a.tsv")]


def test_a_long_file_that_breaks_halfway_leaves_no_scores(made):
    recording(Path("audio/long.wav"), np.concatenate([bursts(130), [np.nan]]))
    assert list(earmark.detect_files(made, "audio", "out/events", scores="out/scores").failed) == ["long.wav"]
    assert set(visible("out")) == {"events", "scores/a.tsv", "scores/b.tsv", "scores/deep/c.tsv"}


def test_a_link_that_loops_is_named_and_the_rest_is_done(capsys):
    Path("audio/self.wav").symlink_to("self.wav")
    Path("audio/deep/up").symlink_to("..")
    assert detect("audio", "-o", "events.tsv") == 0
    message = capsys.readouterr().err
    assert "self.wav" in message and "deep/up" in message
    assert set(earmark.read_events("events.tsv")["filename"]) == set(NAMES)


def test_a_folder_from_python_is_the_commands_table(made):
    recording(Path("audio/silent.wav"), np.zeros(RATE))
    Path("audio/bad.wav").touch()
    assert detect("audio", "-o", "events.tsv") == 1
    with pytest.warns(UserWarning, match=r"bad\.wav"):
        found = made.detect("audio")
    assert list(found.attrs["failed"]) == ["bad.wav"]
    pd.testing.assert_frame_equal(found, pd.read_csv("events.tsv", sep="\t"), check_dtype=False)


def test_one_path_for_the_table_and_the_scores_is_refused_at_once(tmp_path):
    audio = recording(tmp_path / "a.wav", bursts(1)).path
    with pytest.raises(InputError, match="both the table"):
        earmark.detect_files(detector(), audio, tmp_path / "out", scores=tmp_path / "out")
