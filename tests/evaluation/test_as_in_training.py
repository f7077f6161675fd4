"""A detector scored in one step gets the figures that training gives its test part."""

import json

import numpy as np
import pytest
from builders import QUIET, TINY, bursts, detector, recording

import earmark
from earmark.cli.main import run
from earmark.detector.file import save
from earmark.detector.predictions import held_out
from earmark.metrics.scoring import Scoring
from earmark.metrics.summary import OVERALL_KEYS

HEADER = "filename\tonset\toffset\tevent_label"


def overall(scores):
    return {key: scores[key] for key in (*OVERALL_KEYS, "reference_events", "detected_events")}


def write_corpus(root, model, kind):
    """Labels that are most of what the detector finds, and some stretches called Unsure and checked."""
    rng = np.random.default_rng(0)
    for part in "train", "validation", "test":
        rows = []
        for number in range(3):
            made = recording(root / part / f"{part}{number}.wav", bursts(12, rng.integers(1000)))
            found = model.detect(made.path).query("offset < 9").sample(frac=0.8, random_state=0)
            own = found[["onset", "offset", "event_label"]].to_numpy().tolist()
            own += [(3, 4.5, "Unsure"), (1, 8, "checked")] if number else [(5, 5, "Unsure")]
            if kind == "points":
                own = [(onset, onset, label) for onset, _, label in own]
            if kind == "soft":
                own = [(n, n + 1, label, round(rng.random(), 1)) for n in range(10) for label in "abc"]
            rows += ["\t".join(map(str, (made.name, *row))) for row in own]
        (root / part / "labels.tsv").write_text(
            "\n".join([HEADER + "\tconfidence" * (kind == "soft"), *rows])
        )


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("events", {}),
        ("events", {"ignore": ["unsure"], "labelled": "checked"}),
        ("events", {"labelled": "to_last_label", "rename": {"Unsure": "a"}, "classes": ["a", "b", "c"]}),
        ("points", {}),
        ("soft", {"labelled": "to_last_label"}),
    ],
)
def test_the_labels_are_read_as_training_reads_them(tmp_path, kind, settings):
    write_corpus(tmp_path, model := detector(), kind)
    expected = held_out(model, earmark.read_corpus(tmp_path, **settings).test).scores(Scoring.of("dcase2024"))
    test = tmp_path / "test"
    scores = earmark.evaluate(test, model, audio=test, protocol="dcase2024", **settings)
    assert overall(scores) == pytest.approx(overall(expected), abs=1e-6)
    assert scores["segment_f1_macro"] > 0
    assert scores["mpauc"] > 0


def test_a_runs_folder_gives_the_figures_of_its_metrics(tmp_path, capsys):
    write_corpus(tmp_path / "data", detector(), "events")
    settings = ["data=folder", f"data.root={tmp_path}/data", "scoring.collar=0.5", "scoring.segment=0.5"]
    settings += ["decoding=median", "decoding.threshold=0.05", "logger=csv", f"hydra.run.dir={tmp_path}/run"]
    assert run(["train", *settings, *(own for own in TINY if not own.startswith("data.")), *QUIET]) == 0
    expected = json.loads((tmp_path / "run/metrics.json").read_text())["test"]
    capsys.readouterr()
    test = str(tmp_path / "data/test")
    assert run(["evaluate", test, str(tmp_path / "run"), "--audio", test, "--json"]) == 0
    scores = json.loads(capsys.readouterr().out)
    assert overall(scores) == pytest.approx(overall(expected), abs=1e-6)
    assert scores["scoring"] == expected["scoring"]
    assert scores["psds1"] is not None
    assert scores["detected_events"] > 0
    assert (
        earmark.evaluate(test, tmp_path / "run", audio=test, protocol="dcase2019")["scoring"]["collar"] == 0.2
    )


def test_recordings_that_one_side_lacks_are_named(tmp_path, capsys):
    for name in "ab":
        recording(tmp_path / f"audio/{name}.wav", bursts(3))
    (tmp_path / "audio/c.wav").write_text("no audio")
    save(model := detector(), file := tmp_path / "any name")
    truth = model.detect(tmp_path / "audio/a.wav")[["onset", "offset", "event_label"]].to_numpy().tolist()
    scores = earmark.evaluate(dict.fromkeys("acd", truth), file, audio=tmp_path / "audio")
    assert (scores["files"], scores["event_f1_macro"]) == (1, 1)
    for remark in "without audio, left out (1): d", "c.wav", "does not list, left out (1): b.wav":
        assert remark in " ".join(scores["notes"])
    with pytest.raises(earmark.InputError, match="--audio"):
        earmark.evaluate({"a": truth}, file)
    with pytest.raises(earmark.InputError, match="none of the reference's recordings"):
        earmark.evaluate({"z": truth}, file, audio=tmp_path / "audio")
    found = {"a": [(*row, 1) for row in truth]}
    assert earmark.evaluate({"a": truth}, found, audio=tmp_path / "audio")["psds1"] == 1


def test_a_runs_own_file_has_its_rules_and_names_the_label_settings_that_are_not_given(tmp_path):
    write_corpus(tmp_path / "data", model := detector(), "events")
    save(model, file := tmp_path / "detector.safetensors")
    test = tmp_path / "data/test"
    stored = earmark.evaluate(test, file, audio=test, collar=0.5)
    (tmp_path / "metrics.json").write_text(json.dumps({"validation": stored}))
    (tmp_path / "config.yaml").write_text("data: {labelled: all, ignore: [Unsure], classes: null}")
    scores = earmark.evaluate(test, file, audio=test)
    assert scores["scoring"]["collar"] == 0.5
    (note,) = (note for note in scores["notes"] if "trained with" in note)
    assert note.endswith("add --ignore.")
    assert note not in earmark.evaluate(test, file, audio=test, ignore=["Unsure"])["notes"]
