"""The forms that `earmark.evaluate` takes all give the same scores."""

import numpy as np
import pandas as pd
import pytest
import soundfile
import torch

import earmark
from earmark import FrameScores, InputError, evaluate
from earmark.corpus.layouts import read_layout
from earmark.events import COLUMNS
from earmark.metrics import timeline

TRUTH = {"a.wav": [(1.0, 2.0, "dog"), (0.0, 0.5, "cat")], "b.wav": []}
CLASSES = ["cat", "dog"]
VALUES = {
    "a": np.array([[0.75, 0], [0, 0], [0, 0.75], [0, 0.75], [0, 0], [0, 0]]),
    "b": np.array([[0, 0], [0, 0.625], [0, 0], [0, 0], [0, 0], [0, 0]]),
}


def score_table(values):
    times = pd.DataFrame({"onset": np.arange(6) / 2, "offset": np.arange(1, 7) / 2})
    return times.join(pd.DataFrame(values, columns=CLASSES))


@pytest.mark.parametrize(
    ("form", "options"),
    [
        (lambda values: FrameScores(values, 0.5, classes=CLASSES), {}),
        (score_table, {}),
        (np.array, {"hop": 0.5, "classes": CLASSES}),
        (np.float32, {"hop": 0.5, "classes": np.array(CLASSES)}),
        (
            lambda values: torch.tensor(values).bfloat16(),
            {"durations": dict.fromkeys(TRUTH, 3), "classes": CLASSES},
        ),
    ],
)
def test_frame_scores_in_any_form(form, options):
    scores = evaluate(TRUTH, {name: form(values) for name, values in VALUES.items()}, **options)
    assert (scores["event_f1_macro"], scores["psds1"], scores["threshold"]) == ((1 + 2 / 3) / 2, 1, 0.5)
    if "durations" not in options:
        assert evaluate({"a.wav": TRUTH["a.wav"]}, form(VALUES["a"]), **options)["event_f1_macro"] == 1


def test_events_as_lists():
    found = {"a": [(1, 2, "dog", 0.9)], "b": [(0, 1, "dog", 0.2)]}
    scores = evaluate(TRUTH, found, durations=pd.Series({"a": 3, "b": 3}))
    assert (scores["event_f1_macro"], scores["classes"]["dog"]["psds1"]) == (1 / 3, 1)
    assert "threshold" not in scores
    scores = evaluate(TRUTH, found, threshold=0.5)
    assert (scores["event_f1_macro"], scores["files_in_detections"], scores["threshold"]) == (0.5, 2, 0.5)
    assert "not used" in " ".join(evaluate(TRUTH, TRUTH, threshold=0.5)["notes"])


@pytest.mark.parametrize(
    ("detections", "options", "message"),
    [
        (VALUES, {"hop": 0.5}, "a: .*`classes`"),
        (VALUES, {"classes": CLASSES}, "`hop`"),
        ({"a": VALUES["a"].T}, {"hop": 0.5, "classes": CLASSES}, "transpose"),
        ({"a": VALUES["a"] * np.nan}, {"hop": 0.5, "classes": CLASSES}, "finite"),
        ({"a": score_table(VALUES["a"])[::2]}, {}, "a: Row 2"),
        (score_table(VALUES["a"]), {}, "several recordings"),
        ({"a": [(1, "dog")]}, {}, "onset, offset, label"),
        (None, {}, "NoneType"),
        (TRUTH, {"ignore": ["dogs"]}, "--ignore.*Did you mean 'dog'"),
        (TRUTH, {"labelled": "checked"}, "--labelled.*to_last_label"),
    ],
)
def test_mistakes_are_named(detections, options, message):
    with pytest.raises(InputError, match=message):
        evaluate(TRUTH, detections, **options)


def test_tables_keep_what_their_files_declare(tmp_path):
    (tmp_path / "a.csv").write_text("Audiofilename,Starttime,Endtime,Q\na.wav,1,1.5,POS\na.wav,3,3.5,UNK\n")
    reference = earmark.read_events(tmp_path / "a.csv")
    assert evaluate(reference, {"a": [(1, 1.5, "Q"), (3, 3.5, "Q")]})["event_f1_macro"] == 1
    assert len(reference.attrs["unknown"]) == 1


def test_recordings_taken_out_of_a_table_stay_out(tmp_path):
    (tmp_path / "all.rttm").write_text("SPEAKER a 1 1 1 <NA> <NA> ann <NA> <NA>\n")
    (tmp_path / "all.uem").write_text("a 1 0 5\nb 1 0 5\n")
    reference, found = (
        earmark.read_events(tmp_path),
        {"a": [(1, 2, "ann"), (7, 8, "ann")], "b": [(1, 2, "ann")]},
    )
    assert evaluate(reference, found)["event_f1_macro"] == 2 / 3
    assert evaluate(reference.query("filename == 'a'"), found)["event_f1_macro"] == 1
    assert evaluate(tmp_path / "all.rttm", found, labelled=tmp_path / "all.uem")["event_f1_macro"] == 2 / 3


def test_a_soft_table_from_pandas_is_soft_and_a_detectors_table_is_not():
    steps = [("a", n, n + 1, "dog", target) for n, target in enumerate([0.1, 0.8, 0.9, 0.2])]
    soft = pd.DataFrame(steps, columns=[*COLUMNS, "confidence"])
    assert evaluate(soft, {"a": [(1, 3, "dog")]})["event_f1_macro"] == 1
    unsure = {"a": [(0.3, 1.1, "dog", 0.2), (2, 4, "dog", 0.9)]}
    assert evaluate(unsure, unsure)["reference_events"] == 2


def test_too_many_coinciding_events_are_located(tmp_path, monkeypatch):
    monkeypatch.setattr(timeline, "MAX_PAIRS", 10)
    (labels := tmp_path / "a.txt").write_text("1\t2\tdog\n" * 4)
    with pytest.raises(InputError, match=r"(?s)coincide.*a\.txt, line 2"):
        evaluate(labels, labels)


def test_a_presence_table_says_nothing_of_other_classes_once_it_is_read(tmp_path):
    (path := tmp_path / "clips.csv").write_text(
        "file,start_time,end_time,dog,owl\na.wav,0,1,1,0\na.wav,1,2,0,0\n"
    )
    found = {"a.wav": [(0, 1, "dog"), (1, 2, "owl"), (1, 2, "cat")]}
    scores = evaluate(earmark.read_events(path), found)
    assert scores == evaluate(path, found)
    assert scores["event_f1_micro"] == 2 / 3  # the owl is false, and nobody labelled cats


def test_a_file_without_names_is_of_any_one_recording_once_it_is_read(tmp_path):
    (path := tmp_path / "labels.txt").write_text("1\t2\tdog\n")
    table, other = earmark.read_events(path), {"night.wav": [(1, 2, "dog")]}
    assert evaluate(table, other) == evaluate(path, other)
    assert evaluate(other, table) == evaluate(other, path)
    assert evaluate(table, other)["event_f1_macro"] == 1
    with pytest.raises(InputError, match="same file names"):
        evaluate(table.assign(filename="day.wav"), other)


def test_a_soft_label_of_one_half_is_absent_in_scores_and_in_a_corpus(tmp_path):
    for part in "train", "validation":
        (tmp_path / part).mkdir()
        soundfile.write(tmp_path / part / "a.wav", np.random.default_rng(0).normal(0, 0.1, 32000), 8000)
    (tmp_path / "validation/a.txt").write_text("1\t2\tdog\n")
    rows = "".join(f"a.wav\t{n}\t{n + 1}\tdog\t{p}\n" for n, p in enumerate([0.5, 0.51, 0.9, 0.5]))
    (path := tmp_path / "train/soft.tsv").write_text(
        "filename\tonset\toffset\tevent_label\tconfidence\n" + rows
    )
    assert evaluate(path, {"a": [(1, 3, "dog")]}, protocol="dcase2024")["event_f1_macro"] == 1
    (recording,) = read_layout("folder", tmp_path).strong
    assert recording.events == ((1, 3, "dog"),)


def score_folder(folder, edit=str, encoding="utf-8"):
    for name, values in VALUES.items():
        text = score_table(values).to_csv(sep="\t", index=False, lineterminator="\n")
        (folder / f"{name}.tsv").write_bytes(edit(text).encode(encoding))
    return folder


@pytest.mark.parametrize(
    ("edit", "encoding"),
    [
        (lambda text: text.replace("\n", "\r\n"), "utf-16"),
        (lambda text: text.replace("\t", ","), "utf-8-sig"),
        (lambda text: text.replace("\t", ";").replace(".", ","), "cp1252"),
        (lambda text: text.replace(".", ",").replace("\n", "\r"), "utf-8"),
        (lambda text: "Run 3\n\n" + text.replace("\n", "\t\t\n\t\t\n"), "utf-8"),
        (lambda text: "".join(f"{n or ''}\t{line}\n" for n, line in enumerate(text.splitlines())), "utf-8"),
    ],
)
def test_score_tables_that_a_spreadsheet_saved(tmp_path, edit, encoding):
    expected = evaluate(TRUTH, VALUES, hop=0.5, classes=CLASSES)
    assert evaluate(TRUTH, score_folder(tmp_path, edit, encoding)) == expected


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda text: text.replace("0.625", "#DIV/0!"), r"b\.tsv, line 3: .*number"),
        (lambda text: "\n".join(sorted(text.splitlines(), reverse=True)), "frame scores.*order of time"),
    ],
)
def test_score_tables_that_a_spreadsheet_spoiled(tmp_path, edit, message):
    with pytest.raises(InputError, match=message):
        evaluate(TRUTH, score_folder(tmp_path, edit))


def test_an_unfinished_run_is_not_read_as_label_files(tmp_path):
    for name in "config.yaml", "data.json":
        (tmp_path / name).write_text("{}")
    for name in TRUTH:
        soundfile.write(tmp_path / name, np.zeros(24_000), 8000)
    with pytest.raises(InputError, match="folder of a finished run"):
        evaluate(TRUTH, tmp_path, audio=tmp_path)
