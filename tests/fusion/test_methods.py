from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from builders import RATE, bursts, detector, recording

import earmark
from earmark.corpus.corpus import Event, Unknown
from earmark.decoding.tuning import ThresholdDecoding
from earmark.detector.file import save
from earmark.errors import InputError
from earmark.fusion.ensemble import Ensemble
from earmark.fusion.methods import ClasswiseBest, ClasswiseWeighted, Mean
from earmark.metrics.scoring import Scoring

SCORING, BEST = Scoring.of("dcase2019", collar=0.05), ClasswiseBest(kind="classwise_best")
DECODING = ThresholdDecoding(
    kind="threshold",
    median=0,
    clip_threshold=0,
    threshold=[0.3, 0.5],
    peak=[0, 0.7],
    gap=0.1,
    shortest=0.05,
    caution=0,
)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Three members with other rates, hops and class lists."""
    folder = tmp_path_factory.mktemp("members")
    members = [
        detector("ab"),
        detector("abc", seed=1, features={"sample_rate": 16000, "hop": 0.01}),
        detector("ab", seed=2),
    ]
    for number, member in enumerate(members):
        save(member, folder / str(number))
    return [folder / str(number) for number in range(3)]


def loaded(files):
    return {file: earmark.load(file) for file in files}


def labelled_by(files, folder, source):
    """Recordings whose reference is what member `source(recording, class)` detects."""
    part = []
    for number in range(8):
        made = recording(folder / f"{number}.wav", bursts(4, number))
        found = [earmark.load(file).detect((bursts(4, number), RATE)) for file in files]
        rows = pd.concat(found[source(number, label)].query("event_label == @label") for label in "abc")
        part.append(
            replace(
                made, events=tuple(Event(*row) for row in rows[["onset", "offset", "event_label"]].values)
            )
        )
    return tuple(part)


def test_each_class_goes_to_the_member_that_is_right_about_it(files, tmp_path):
    part = labelled_by(files, tmp_path, lambda _, label: int(label != "a"))
    result = BEST.fuse(loaded(files), part, SCORING)
    assert result.tables["fusion.tsv"]["winner"].tolist() == [str(files[i]) for i in (0, 1, 1)]
    assert len(result.detector.members) == 2
    assert result.validation.scores(SCORING)["event_f1_macro"] == 1

    result = ClasswiseWeighted(kind="classwise_weighted", decoding=DECODING).fuse(
        loaded(files), part, SCORING
    )
    assert (result.detector.weights[[0, 1, 1], [0, 1, 2]] > 0.8).all()
    assert result.validation.scores(SCORING)["event_f1_macro"] > 0.8


def test_the_mean_is_over_the_members_that_know_the_class(files, tmp_path):
    result = Mean(kind="mean", decoding=DECODING).fuse(
        loaded(files), labelled_by(files, tmp_path, lambda *_: 1), SCORING
    )
    np.testing.assert_allclose(result.detector.weights.T, [[1 / 3] * 3, [1 / 3] * 3, [0, 1, 0]])


def test_a_choice_is_never_scored_on_the_recordings_that_made_it(files, tmp_path):
    # Each member is right on half of the recordings, so the others' favourite is always the wrong one.
    part = labelled_by(files, tmp_path, lambda number, label: 1 if label == "c" else number % 2 * 2)
    result = BEST.fuse(loaded(files), part, SCORING)
    honest, tuned = (predictions.scores(SCORING) for predictions in (result.validation, result.tuned))
    assert honest["method"] == "cross-fitted by recording"
    assert honest["event_f1_macro"] < tuned["event_f1_macro"] - 0.1


@pytest.mark.parametrize("fusion", [BEST, ClasswiseWeighted(kind="classwise_weighted", decoding=DECODING)])
def test_unknown_recordings_have_no_say(files, tmp_path, fusion):
    part = labelled_by(files, tmp_path, lambda _, label: int(label != "a"))
    masked = part[:2] + tuple(replace(r, events=(), unknown=(Unknown(0, r.duration),)) for r in part[2:])
    members = loaded(files)
    ours, cut_out = (fusion.fuse(members, recordings, SCORING) for recordings in (masked, part[:2]))
    np.testing.assert_allclose(ours.detector.weights, cut_out.detector.weights)
    assert ours.detector.decoder == cut_out.detector.decoder
    assert ours.tuned.quick_scores(SCORING) == pytest.approx(cut_out.tuned.quick_scores(SCORING))


@pytest.mark.parametrize(("stored", "used"), [(range(9), True), (range(8), True), (range(7), False)])
def test_stored_events_are_used_only_if_they_cover_the_recordings(files, tmp_path, stored, used):
    part = labelled_by(files, tmp_path, lambda *_: 1)
    rows = "".join(f"{number}.wav\t1\t2\ta\n" for number in stored)
    (tmp_path / "cross_fitted.tsv").write_text("filename\tonset\toffset\tevent_label\n" + rows)
    events = Ensemble({tmp_path / "detector.safetensors": earmark.load(files[1])}, {}, part, SCORING).events(
        0
    )
    assert (events.onset.tolist() == [1] * 8) == used


def test_members_for_other_data_are_refused(files, tmp_path):
    with pytest.raises(InputError, match="no event of the members' classes"):
        BEST.fuse(loaded(files), (recording(tmp_path / "a.wav", bursts(1), [(0, 1, "z")]),), SCORING)
