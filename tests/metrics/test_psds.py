import json
import os
import subprocess
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from earmark import evaluate
from earmark.events import COLUMNS
from earmark.metrics.comparison import Comparison
from earmark.metrics.measures import psd_roc, psds_measures
from earmark.metrics.official import official_scores, psds_tables
from earmark.metrics.scoring import SCENARIOS, Scoring
from earmark.metrics.summary import summarise

# The recordings are short. Counting them as longer keeps the false alarm rates on the curve's range.
SECONDS = 900.0


def apart(reference):
    comparison = Comparison.of(reference)
    return psds_tables(comparison, [comparison.reference])[0]


def runs(scores, label, threshold):
    for name, s in scores.items():
        over, edges = s.values[:, s.classes.index(label)] >= threshold, s.edges
        for active, frames in groupby(range(len(over)), over.__getitem__):
            if active and (frames := list(frames)):
                yield name, edges[frames[0]], edges[frames[-1] + 1], label


def slow_psds(reference, points, hours, scenario):
    """The paper's definitions, for the list of detections of each class at each operating point."""
    events = {c: list(rows[COLUMNS].itertuples(index=False)) for c, rows in reference.groupby("event_label")}

    def reaches(share, a, others):
        shared = sum(max(min(a[2], b[2]) - max(a[1], b[1]), 0) for b in others if a[0] == b[0])
        return shared >= share * (a[2] - a[1]) - 1e-9

    curves = []
    for label, own in events.items():
        curves.append([(0, 0)])
        for detections in points[label]:
            good = [d for d in detections if reaches(scenario.dtc, d, own)]
            false = [d for d in detections if d not in good]
            crossed = [
                sum(reaches(scenario.cttc, d, rival) for d in false) * 3600 / sum(e[2] - e[1] for e in rival)
                for rival in events.values()
                if rival is not own
            ]
            rate = len(false) / hours + scenario.alpha_ct * np.mean(crossed)
            curves[-1].append((rate, np.mean([reaches(scenario.gtc, e, good) for e in own])))
    rates = sorted({min(rate, 100) for curve in curves for rate, _ in curve} | {100})
    recall = np.array([[max(y for x, y in curve if x <= rate) for rate in rates[:-1]] for curve in curves])
    return np.maximum(recall.mean(0) - recall.std(0), 0) @ np.diff(rates) / 100


@pytest.mark.parametrize("seed", range(4))
def test_operating_points_equal_psds_eval(random_tables, seed):
    reference, detections = random_tables(seed, events=60, seconds=[40, 15][seed % 2], slower=20)
    rng = np.random.default_rng(seed)
    points = [detections[rng.random(len(detections)) < share] for share in (0, 0.3, 0.6, 0.8, 1)]
    comparison = Comparison.of(reference, None, points, durations=dict.fromkeys(reference.filename, SECONDS))
    ours, (theirs, _) = (f(comparison, Scoring.of("dcase2019")) for f in (summarise, official_scores))
    for key in SCENARIOS:
        assert 0 < ours[key] == pytest.approx(theirs[key], abs=1e-9)


@pytest.mark.parametrize("seed", range(9))
def test_all_thresholds_equal_the_definition(random_tables, noisy_scores, seed):
    reference = apart(random_tables(seed, events=36, step=0.1)[0])
    scores = noisy_scores(reference, seed, seconds=11.9, levels=[None, 20, 4][seed % 3])
    ours = evaluate(reference, scores, durations=dict.fromkeys(scores, SECONDS))
    points = {
        label: [list(runs(scores, label, t)) for t in np.unique([s.values[:, c] for s in scores.values()])]
        for c, label in enumerate("abc")
    }
    for key, scenario in SCENARIOS.items():
        assert 0 < ours[key] == pytest.approx(slow_psds(reference, points, 3 * SECONDS / 3600, scenario))


@pytest.mark.parametrize("seed", range(4))
def test_confidences_equal_the_definition(random_tables, seed):
    reference, detections = map(apart, random_tables(seed, events=60, seconds=20, slower=20))
    detections["confidence"] = np.random.default_rng(seed).integers(8, size=len(detections)) / 8
    ours = evaluate(reference, detections, durations=dict.fromkeys(reference.filename, SECONDS))
    points = {
        label: [list(own[own.confidence >= t][COLUMNS].itertuples(index=False)) for t in np.arange(8) / 8]
        for label, own in detections.groupby("event_label")
    }
    for key, scenario in SCENARIOS.items():
        assert 0 < ours[key] == pytest.approx(slow_psds(reference, points, 3 * SECONDS / 3600, scenario))


@pytest.mark.skipif(
    not os.environ.get("EARMARK_SED_SCORES_PYTHON"), reason="EARMARK_SED_SCORES_PYTHON is not set"
)
def test_all_thresholds_equal_sed_scores_eval(random_tables, noisy_scores, tmp_path):
    reference = apart(random_tables(0, files=20, events=120, seconds=30, step=0.001)[0])
    scores = noisy_scores(reference, 0, seconds=40, hop=0.128)
    reference.to_csv(tmp_path / "reference.tsv", sep="\t", index=False)
    (tmp_path / "scores").mkdir()
    for name, s in scores.items():
        frames = pd.DataFrame(
            np.c_[s.edges[:-1], s.edges[1:], s.values], columns=["onset", "offset", *s.classes]
        )
        frames.to_csv(tmp_path / "scores" / name.replace(".wav", ".tsv"), sep="\t", index=False)
    peer = Path(__file__).parents[2] / "benchmarks" / "sed_scores_peer.py"
    command = [os.environ["EARMARK_SED_SCORES_PYTHON"], peer, tmp_path / "reference.tsv", tmp_path / "scores"]
    theirs = json.loads(subprocess.run([*command, "--mpauc"], check=True, capture_output=True).stdout)
    ours = evaluate(reference, scores, protocol="dcase2024")
    for key in *SCENARIOS, "mpauc":
        assert 0.05 < ours[key] == pytest.approx(theirs[key], abs=1e-6)


@pytest.mark.skipif(
    not os.environ.get("EARMARK_SED_SCORES_PYTHON"), reason="EARMARK_SED_SCORES_PYTHON is not set"
)
def test_a_soft_reference_scores_as_in_dcase_2024(table, noisy_scores, tmp_path):
    targets = np.random.default_rng(0).random((6, 3, 60)) ** 2
    steps = [(f"{r}.wav", n, n + 1, "abc"[c], target) for (r, c, n), target in np.ndenumerate(targets)]
    table(*steps, extra=["confidence"]).to_csv(tmp_path / "soft.tsv", sep="\t", index=False)
    # The challenge's baseline keeps the steps over 0.5, and joins those that follow each other.
    changes = np.argwhere(np.diff(targets > 0.5, prepend=False, append=False)).reshape(-1, 2, 3)
    hard = table(*((f"{r}.wav", onset, offset, "abc"[c]) for (r, c, onset), (_, _, offset) in changes))
    hard.to_csv(tmp_path / "hard.tsv", sep="\t", index=False)
    (tmp_path / "scores").mkdir()
    for name, scores in noisy_scores(hard, 0, seconds=60, hop=0.25).items():
        scores.to_table().to_csv(tmp_path / "scores" / name.replace(".wav", ".tsv"), sep="\t", index=False)
    peer = Path(__file__).parents[2] / "benchmarks" / "sed_scores_peer.py"
    command = [os.environ["EARMARK_SED_SCORES_PYTHON"], peer, tmp_path / "hard.tsv", tmp_path / "scores"]
    theirs = json.loads(subprocess.run([*command, "--mpauc"], check=True, capture_output=True).stdout)
    ours = evaluate(tmp_path / "soft.tsv", tmp_path / "scores", protocol="dcase2024")
    for key in *SCENARIOS, "mpauc":
        assert 0.05 < ours[key] == pytest.approx(theirs[key], abs=1e-6)


def test_the_curve_encloses_the_score(random_tables, noisy_scores):
    reference = random_tables(1)[0]
    scores = noisy_scores(reference, 1)
    curve = psd_roc(Comparison.of(reference, frame_scores=scores), SCENARIOS["psds2"])
    assert (curve.rate[0], curve.rate[-1], len(curve.recall)) == (0, 100, 3)
    assert np.diff(curve.rate) @ curve.effective[:-1] / 100 == pytest.approx(
        evaluate(reference, scores)["psds2"]
    )


def test_a_bootstrap_sample_scores_like_the_recordings_it_drew(random_tables):
    reference, detections = random_tables(2, events=60, seconds=30)
    durations = {"0.wav": 200, "1.wav": 300, "2.wav": 400, "copy.wav": 200}
    weighted, _ = psds_measures(
        Comparison.of(reference, detections, durations=durations), np.array([[2.0, 0, 1]])
    )
    drawn = [
        pd.concat([t[t.filename != "1.wav"], t[t.filename == "0.wav"].assign(filename="copy.wav")])
        for t in (reference, detections)
    ]
    assert 0 < weighted["psds1"][0] == pytest.approx(evaluate(*drawn, durations=durations)["psds1"])
