import json
from dataclasses import replace

import numpy as np
from builders import QUIET, RATE, bursts, recording
from data_folders import labelled, make

from earmark.cli.main import run
from earmark.corpus.corpus import Corpus, SoftLabel, Unknown
from earmark.corpus.fallback_split import fallback_split
from earmark.corpus.layouts import read_corpus
from earmark.formats.audio import read_audio


def test_one_recording_is_cut_between_events_and_nothing_is_lost(tmp_path):
    events = [(onset, onset + 3.3, "ab"[int(onset) % 2]) for onset in np.arange(0.5, 96, 4.7)]
    corpus = fallback_split(Corpus(("a", "b"), (recording(tmp_path / "a.wav", bursts(100), events),)), 0.2, 0)
    assert {event.label for piece in corpus.validation for event in piece.events} == {"a", "b"}
    pieces = sorted(corpus.strong + corpus.validation, key=lambda piece: int(piece.path.stem))
    np.testing.assert_array_equal(
        np.concatenate([read_audio(piece.path, RATE) for piece in pieces]), bursts(100)
    )
    assert all(event.offset <= piece.duration + 1e-4 for piece in pieces for event in piece.events)
    times = [np.add(event[:2], int(piece.path.stem) / RATE) for piece in pieces for event in piece.events]
    np.testing.assert_allclose(times, [event[:2] for event in events], atol=1e-4)


def test_a_folder_with_tags_alone_trains_and_scores_tagging(tmp_path, caplog):
    for number in range(10):
        recording(tmp_path / f"data/{number}.wav", bursts(2, number))
    rows = "".join(f"{number}.wav\t{'ab'[number % 2]}\n" for number in range(10))
    (tmp_path / "data/tags.tsv").write_text(f"filename\tevent_labels\n{rows}")
    small = ["model.width=0.125", "trainer.max_steps=2", "batch.size=2", "logger=csv", *QUIET]
    assert (
        run(["train", "data=folder", f"data.root={tmp_path}/data", *small, f"hydra.run.dir={tmp_path}/run"])
        == 0
    )
    scores = json.loads((tmp_path / "run/metrics.json").read_text())["validation"]
    assert scores["event_f1_macro"] is None
    assert 0 < scores["map"] <= 1
    assert (tmp_path / "run/report.html").exists()


def test_pieces_share_out_the_labelled_time_and_keep_what_is_unknown_or_soft(tmp_path):
    whole = replace(
        recording(
            tmp_path / "a.wav", bursts(100), [(t, t + 0.2, "a") for t in np.arange(0.1, 10, 0.4)], ["b"]
        ),
        soft=(SoftLabel(2.2, 6.1, "a", 0.3),),
        unknown=(Unknown(10, 100), Unknown(3.3, 3.4), Unknown(0, 100, "b")),
    )
    corpus = fallback_split(Corpus(("a", "b"), (whole,)), 0.2, 0)
    assert [(piece.duration, piece.unknown) for piece in corpus.unlabelled] == [(90, ())]
    assert (len(corpus.strong), len(corpus.validation)) == (16, 4)
    pieces = corpus.strong + corpus.validation
    assert not any(piece.tags for piece in pieces)

    def covered(stretches):
        """Each sample, counted from the recording's start."""
        return {
            n
            for start, (a, b, *_) in stretches
            for n in range(round(RATE * (start + a)), round(RATE * (start + b)))
        }

    starts = [(int(piece.path.stem) / RATE, piece) for piece in pieces]
    assert covered((start, s) for start, p in starts for s in p.soft) == set(range(17_600, 48_800))
    for label, expected in [(None, range(26_400, 27_200)), ("b", range(80_000))]:
        assert covered((start, u) for start, p in starts for u in p.unknown if u.label == label) == set(
            expected
        )


def test_a_recording_without_events_is_not_all_of_the_validation(tmp_path):
    files = labelled("quiet", text="")
    for label in ("dog", "owl"):
        files |= labelled(label, text="".join(f"{n}\t{n}.2\t{label}\n" for n in range(10)))
    corpus = read_corpus(make(tmp_path, files))
    for part in (corpus.strong, corpus.validation):
        assert {event.label for recording in part for event in recording.events} == {"dog", "owl"}


def test_many_recordings_without_events_are_not_cut(tmp_path):
    files = labelled(*(f"quiet{n}" for n in range(30)), text="") | labelled(
        "a", text="1\t2\tdog\n5\t6\tdog\n"
    )
    corpus = read_corpus(make(tmp_path, files))
    assert [r.duration for r in corpus.strong + corpus.validation if "quiet" in r.name] == [10] * 30
    assert sum(len(r.events) for r in corpus.validation) == 1
