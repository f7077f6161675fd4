import json
import os
import subprocess
import sys

import pytest

from earmark import InputError
from earmark.cli.evaluate import main

HEADER = "filename\tonset\toffset\tevent_label\n"
DOG, CAT = "a.wav\t1\t2\tdog\n", "b.wav\t0\t1\tcat\n"


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def make(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)

    make("truth.tsv", HEADER + DOG + CAT)
    make("durations.tsv", "filename\tduration\na.wav\t3\nb.wav\t3\n")
    return make


@pytest.fixture
def run(capsys):
    def call(*argv):
        assert main([*map(str, argv), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return call


def test_table_and_notes(write, capsys):
    write("found.tsv", HEADER + DOG + "stray.wav\t1\t2\tdog\n")
    main(["truth.tsv", "found.tsv", "--intervals"])
    out = capsys.readouterr().out
    assert "Event F1, macro 0.5000 95 %" in " ".join(out.split())
    assert "stray.wav" in out
    main(["truth.tsv", "found.tsv", "--official"])
    out, err = capsys.readouterr()
    assert "Event based metrics" in out
    assert "stray.wav" in err


def test_a_folder_of_label_files(write, run):
    write("found/a.txt", "1\t2\tdog\n")
    write("found/b.txt", "")
    scores = run("truth.tsv", "found")
    assert (scores["event_f1_macro"], scores["files_in_detections"]) == (0.5, 2)


@pytest.mark.parametrize("text", ["", HEADER])
def test_an_empty_file_of_detections(write, run, text):
    write("found.tsv", text)
    scores = run("truth.tsv", "found.tsv")
    assert (scores["event_f1_macro"], scores["event_er"]) == (0, 1)


def test_two_label_files_of_one_recording(write, run):
    write("mine.txt", "1\t2\tdog\n")
    write("theirs.txt", "1.1\t2\tdog\n")
    assert run("mine.txt", "theirs.txt")["event_f1_macro"] == 1


def test_a_folder_of_operating_points(write, run):
    write("points/0.9.tsv", HEADER)
    write("points/0.5.tsv", HEADER + DOG)
    write("points/0.1.tsv", HEADER + "a.wav\t0\t3\tdog\n" + CAT)
    for official in [], ["--official"]:
        scores = run("truth.tsv", "points", "--durations", "durations.tsv", *official)
        assert (scores["psds1"], scores["event_f1_macro"]) == (1, None)
    assert run("truth.tsv", "points", "--durations", "durations.tsv")["unlisted_files"] == []
    with pytest.raises(InputError, match="--durations"):
        run("truth.tsv", "points")


def test_a_folder_of_frame_scores(write, run):
    write("scores/a.tsv", "onset\toffset\tcat\tdog\n0\t1\t0.1\t0.1\n1\t2\t0.2\t0.9\n2\t3\t0.1\t0.2\n")
    write("scores/b.tsv", "onset\toffset\tcat\tdog\n0\t1\t0.4\t0.1\n1\t2\t0.1\t0.3\n2\t3\t0.1\t0.1\n")
    scores = run("truth.tsv", "scores")
    assert (scores["psds1"], scores["map"], scores["event_f1_macro"]) == (1, 1, 0.5)
    assert run("truth.tsv", "scores", "--threshold", 0.35)["event_f1_macro"] == 1


def test_times_far_past_the_end_are_named_with_their_line(write, run):
    write("late.tsv", HEADER + DOG + "b.wav\t2\t3.1\tcat\n")
    assert run("late.tsv", "late.tsv", "--durations", "durations.tsv")["psds1"] == 1
    write("late.tsv", HEADER + DOG + "b.wav\t0\t1000\tcat\n")
    with pytest.raises(InputError, match=r"late\.tsv, line 3"):
        run("late.tsv", "truth.tsv", "--durations", "durations.tsv")


def test_label_column(write, run):
    raven = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tKind\tCaller\n"
    raven += "1\tSpectrogram 1\t1\t1\t2\tdog\tRex\n"
    write("a.Table.1.selections.txt", raven)
    write("found.tsv", HEADER + DOG)
    for detections in "found.tsv", "a.Table.1.selections.txt":
        assert run("a.Table.1.selections.txt", detections, "--label-column", "Kind")["event_f1_macro"] == 1


def test_tables_are_scored_without_heavy_imports(write):
    code = "import sys; from earmark.cli.evaluate import main; main(['truth.tsv'] * 2); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout
    assert not {"torch", "numba", "hydra", "sed_eval", "matplotlib"} & set(loaded.split())


def test_known_scores(corpora, run):
    desed, street = corpora / "scored" / "desed", corpora / "scored" / "tut_street"
    scores = run(desed / "validation.tsv", desed / "predictions0.5.csv")
    found = [scores[f"{kind}_f1_{mean}"] for kind in ("event", "segment") for mean in ("micro", "macro")]
    assert found == pytest.approx([0.409501, 0.398728, 0.754658, 0.693526], abs=1e-6)
    scores = run(
        desed / "validation.tsv",
        desed / "predictions_operating_points",
        "--durations",
        desed / "validation_durations.tsv",
    )
    assert [scores["psds1"], scores["psds2"]] == pytest.approx([0.334469, 0.528100], abs=1e-6)
    scores = run(
        street / "street_fold1_reference.txt", street / "street_fold1_detected.txt", "--protocol", "dcase2016"
    )
    assert scores["segment_er"] == pytest.approx(1.061670, abs=1e-6)


def test_results_are_utf_8_whatever_the_locale(tmp_path):
    (labels := tmp_path / "a.txt").write_text("1\t2\t声\n", "utf-8")
    command = [sys.executable, "-m", "earmark", "evaluate", labels, labels]
    windows_pipe = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert "声" in subprocess.run(command, env=windows_pipe, capture_output=True, check=True).stdout.decode()
