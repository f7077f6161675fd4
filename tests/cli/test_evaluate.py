import json
import os
import subprocess
import sys
from pathlib import Path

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
    assert "threshold 0.5" in " ".join(scores["notes"])
    scores = run("truth.tsv", "scores", "--threshold", 0.35)
    assert (scores["event_f1_macro"], scores["threshold"]) == (1, 0.35)


def test_frame_scores_that_lack_a_class_or_are_not_finite(write, run):
    write("scores/a.tsv", "onset\toffset\tdog\n0\t1\t0.1\n1\t2\t0.9\n")
    assert "count as missed: 'cat'" in " ".join(run("truth.tsv", "scores")["notes"])
    write("scores/a.tsv", "onset\toffset\tdog\n0\t1\tnan\n1\t2\tnan\n")
    with pytest.raises(InputError, match="line 2: scores must be finite"):
        run("truth.tsv", "scores")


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


RAVEN = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)"


def test_each_side_has_its_own_label_options(write, run):
    write("a.Table.1.selections.txt", f"{RAVEN}\tKind\tCaller\n1\tSpectrogram 1\t1\t1\t2\tżuraw\tRex\n")
    Path("found.csv").write_bytes("was,von,bis\nżuraw,1,2\n".encode("cp1250"))
    options = ["--reference-label-column", "Kind", "--detections-encoding", "cp1250"]
    options += ["--detections-columns", "label=was,onset=von,offset=bis"]
    assert run("a.Table.1.selections.txt", "found.csv", *options)["event_f1_macro"] == 1


def test_birdnet_against_raven_and_against_a_table(write, run):
    birdnet = f"{RAVEN}\tCommon Name\tSpecies Code\tConfidence"
    write("a.Table.1.selections.txt", f"{RAVEN}\tSpecies\n1\tSpectrogram 1\t1\t0\t3\tWren\n")
    write("a.BirdNET.selection.table.txt", f"{birdnet}\n1\tSpectrogram 1\t1\t0\t3\tWren\twinwre4\t0.9\n")
    assert run("a.Table.1.selections.txt", "a.BirdNET.selection.table.txt")["event_f1_micro"] == 1
    write("truth.tsv", HEADER + "a.wav\nb.wav\t3\t6\tWren\n")
    rows = "1\tSpectrogram 1\t1\t0\t3\tnocall\tnocall\t1.0\tC:\\x\\a.wav\t0\n"
    rows += "2\tSpectrogram 1\t1\t33\t36\tWren\twinwre4\t0.7\tC:\\x\\b.wav\t3\n"
    write("all.txt", f"{birdnet}\tBegin Path\tFile Offset (s)\n{rows}")
    assert run("truth.tsv", "all.txt")["event_f1_micro"] == 1


def turns(name, *rows):
    return "".join(
        f"SPEAKER {name} 1 {start} {length} <NA> <NA> {who} <NA> <NA>\n" for start, length, who in rows
    )


def test_rttm_files_and_their_uem(write, run):
    write("talk/talk.rttm", turns("talk", (1, 2, "ann"), (4, 1, "bob")))
    write("found.rttm", turns("talk", (1, 2, "ann"), (4, 1, "bob"), (20, 1, "bob")))
    write("other.rttm", turns("other", (1, 2, "ann"), (4, 1, "bob")))
    assert run("talk", "found.rttm")["event_f1_micro"] == 0.8
    with pytest.raises(InputError, match="same file names"):
        run("talk/talk.rttm", "other.rttm")
    write("talk/talk.uem", "talk 1 0 10\n")
    assert run("talk", "found.rttm")["event_f1_micro"] == 1
    assert run("talk/talk.rttm", "found.rttm", "--labelled", "talk/talk.uem")["event_f1_micro"] == 1
    assert run("talk", "found.rttm", "--labelled", "all")["event_f1_micro"] == 0.8
    write("talk/quiet.uem", "quiet 1 0 10\n")
    write("found.rttm", turns("talk", (1, 2, "ann"), (4, 1, "bob")) + turns("quiet", (2, 1, "bob")))
    assert run("talk", "found.rttm")["event_f1_micro"] == 0.8


def test_a_table_with_class_columns_says_nothing_of_other_classes(write, run):
    write("shots.csv", "Audiofilename,Starttime,Endtime,Q,R\na.wav,1,2,POS,NEG\na.wav,4,5,UNK,NEG\n")
    write("found.txt", "1\t2\tQ\n4\t5\tQ\n7\t8\tR\n7\t8\tS\n")
    classes = run("shots.csv", "found.txt")["classes"]
    assert {label: own["counts"]["event"]["fp"] for label, own in classes.items()} == {"Q": 0, "R": 1, "S": 0}


@pytest.mark.parametrize(
    ("options", "counts"),
    [
        ("", (1, 3, 2)),
        ("--ignore Unknown done", (1, 1, 0)),
        ("--ignore unknown --labelled done", (1, 0, 0)),
        ("--labelled to_last_label", (1, 2, 2)),
        ("--labelled done --rename Unknown=dog", (2, 1, 0)),
        ("--classes dog", (1, 3, 0)),
    ],
)
def test_what_is_scored(write, run, options, counts):
    write("a.txt", "1\t2\tdog\n4\t5\tUnknown\n0\t8\tdone\n")
    write("found.txt", "1\t2\tdog\n4\t5\tdog\n4.2\t4.8\tdog\n9\t10\tdog\n")
    classes = run("a.txt", "found.txt", *options.split())["classes"].values()
    assert tuple(sum(own["counts"]["event"][key] for own in classes) for key in ("tp", "fp", "fn")) == counts


def test_case(write, run):
    write("a.txt", "1\t2\ta\n3\t4\tA\n5\t6\tdog\n")
    write("found.txt", "1\t2\tA\n3\t4\ta\n5\t6\tDog\n")
    assert run("a.txt", "found.txt")["event_f1_macro"] == 1 / 3
    assert run("a.txt", "found.txt", "--keep-case")["event_f1_macro"] == 0


def test_points_are_scored_as_onsets(write, run):
    write("a.txt", "1\t1\tkick\n3\t3\tkick\n")
    write("found.txt", "1.1\t1.9\tkick\n3.5\t3.6\tkick\n")
    assert run("a.txt", "found.txt")["event_f1_macro"] == 0.5


def test_overlapping_events_are_named_with_file_and_line(write, run):
    write("truth.tsv", HEADER + "c.wav\n" + DOG + CAT + "a.wav\t1.5\t3\tdog\n")
    write("found.tsv", HEADER + "stray.wav\t0\t1\tcat\n" + CAT + CAT)
    said = " ".join(run("truth.tsv", "found.tsv")["notes"])
    assert "truth.tsv, line 5 ('dog' at 1.5 s)" in said
    assert "found.tsv, line 4 ('cat' at 0 s)" in said


def test_labels_that_stop_early_are_named(write, run):
    write("a.txt", "".join(f"{second}\t{second + 1}\tdog\n" for second in range(0, 60, 2)))
    write("long.tsv", "filename\tduration\na.wav\t600\n")
    for options, said in ([], True), (["--labelled", "all"], False):
        notes = run("a.txt", "a.txt", "--durations", "long.tsv", *options)["notes"]
        assert ("--labelled to_last_label" in " ".join(notes)) == said


def test_officially_a_class_that_is_never_detected_scores_zero(write, run):
    write("found.tsv", HEADER + DOG)
    scores = run("truth.tsv", "found.tsv", "--official")
    assert scores["event_f1_macro"] == scores["segment_f1_macro"] == 0.5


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
