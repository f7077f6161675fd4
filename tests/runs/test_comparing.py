import json
import shutil
from dataclasses import replace
from io import StringIO
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import scipy.stats
import yaml

import earmark
from earmark.cli.main import run
from earmark.corpus.corpus import Event, Recording, Unknown
from earmark.detector.predictions import HELD_OUT, Predictions
from earmark.events import COLUMNS, FrameScores
from earmark.metrics.scoring import Scoring
from earmark.metrics.summary import OVERALL_KEYS
from earmark.runs import bootstrap
from earmark.runs.bootstrap import COUNTS, PartCounts, save_counts

SCORING = Scoring.of("dcase2019")
CLASSES = ("cat", "dog")
STORED = yaml.safe_load((Path(__file__).parents[1] / "stored/format_1/run/config.yaml").read_text("utf-8"))
EVENTS = tuple(Event(2 * n, 2 * n + 1, CLASSES[n % 2]) for n in range(4))
PART = tuple(
    Recording(f"{n}.wav", Path(), 100, 8000, EVENTS, unknown=(Unknown(9, 12),) * (n % 2)) for n in range(16)
)


def predictions(recall, seed, part=PART):
    """Finds each event with the chance `recall`, and now and then something at 10 s."""
    rng, rows, scores = np.random.default_rng(seed), [], {}
    for recording in sorted(part, key=lambda recording: recording.name):
        found = [e for e in recording.events if rng.random() < recall] + [(10, 11, "cat")] * (
            rng.random() < 0.3
        )
        values = np.zeros((200, 2), np.float32)
        for onset, offset, label in found:
            values[round(2 * onset) : round(2 * offset), CLASSES.index(label)] = rng.uniform(0.5, 1)
            rows.append((recording.name, float(onset), float(offset), label))
        scores[recording.name] = FrameScores(values, 0.5, 100, CLASSES)
    return Predictions(part, pd.DataFrame(rows, columns=COLUMNS), scores, HELD_OUT)


def finished(folder, found, seed=0, scoring=SCORING, parts=("validation", "test"), **model):
    """The folder of a finished run, as far as comparing reads it."""
    folder.mkdir(parents=True)
    (folder / "config.yaml").write_text(
        yaml.safe_dump(
            STORED | {"seed": seed, "scoring": scoring.model_dump(), "model": STORED["model"] | model}
        )
    )
    (folder / "metrics.json").write_text(json.dumps(dict.fromkeys(parts, found.scores(scoring))))
    save_counts(dict.fromkeys(parts, found), scoring, folder)
    return folder


def score(folder, metric="event_f1_macro"):
    return json.loads((folder / "metrics.json").read_text())["test"][metric]


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    for job in range(6):
        finished(folder / str(job), predictions([0.5, 0.9][job // 3], job), job % 3, beta=job // 3 / 2)
    return folder


@pytest.mark.parametrize("seed", range(3))
def test_stored_counts_give_the_scores_of_a_part_with_those_recordings_repeated(seed, tmp_path):
    found = predictions(0.7, seed, PART[::-1])
    weights = bootstrap.draws(len(PART), 1, seed)
    by_name = sorted(PART, key=lambda recording: recording.name)
    copies = {
        f"{r.name} {n}": r for r, times in zip(by_name, weights[0], strict=True) for n in range(int(times))
    }
    repeated = Predictions(
        tuple(replace(r, name=name) for name, r in copies.items()),
        pd.concat(
            found.events[found.events["filename"] == r.name].assign(filename=n) for n, r in copies.items()
        ),
        {name: found.frame_scores[r.name] for name, r in copies.items()},
        HELD_OUT,
    ).scores(SCORING)
    counts = PartCounts.load(finished(tmp_path / "run", found), "test")
    for metric in set(OVERALL_KEYS) - {"map", "mpauc", "psds1", "psds2"}:
        assert counts.scores(metric, weights)[0] == pytest.approx(repeated[metric]), metric
    # A resample's PSD-ROC has only the thresholds that lie on the whole part's curve.
    for metric in "psds1", "psds2":
        whole, resampled = counts.scores(metric, np.vstack([np.ones(len(PART)), weights]))
        assert whole == pytest.approx(found.scores(SCORING)[metric])
        assert -1e-9 < repeated[metric] - resampled < 0.05


def test_the_interval_is_scipy_s_paired_percentile_bootstrap(tmp_path):
    part = tuple(replace(recording, unknown=()) for recording in PART)
    both = predictions(0.6, 0, part), predictions(0.8, 1, part)
    folders = [finished(tmp_path / str(n), found, beta=n) for n, found in enumerate(both)]

    def micro_f1(found, drawn):
        per_file = found.events.assign(right=found.events["onset"] < 10).groupby("filename")["right"]
        right, detected = (
            c.reindex([r.name for r in part], fill_value=0).to_numpy()
            for c in (per_file.sum(), per_file.size())
        )
        return 2 * right[drawn].sum(-1) / (detected[drawn] + len(EVENTS)).sum(-1)

    def gain(drawn, axis):
        return micro_f1(both[1], drawn) - micro_f1(both[0], drawn)

    expected = scipy.stats.bootstrap([np.arange(len(part))], gain, method="percentile", random_state=0)
    row = earmark.compare(folders, metric="event_f1_micro").table.iloc[1]
    assert row["difference"] == pytest.approx(gain(np.arange(len(part)), -1))
    assert (row["low"], row["high"]) == pytest.approx(expected.confidence_interval, abs=0.015)
    assert row["p"] == pytest.approx(2 * (expected.bootstrap_distribution <= 0).mean(), abs=0.03)


def test_the_same_detections_in_another_order_do_not_differ(tmp_path):
    folders = [
        finished(tmp_path / str(n), predictions(0.6, 0, part), beta=n)
        for n, part in enumerate([PART, PART[::-1]])
    ]
    table = earmark.compare(folders, metric=["psds1", "segment_er"]).table
    np.testing.assert_allclose(
        table[["difference", "low", "high", "p"]].dropna(), [[0, 0, 0, 1]] * 2, atol=1e-12
    )


def test_resampled_seeds_vary_by_the_standard_error_of_their_mean():
    seeds = [0.4, 0.5, 0.9]
    means = bootstrap.group_means([np.full(20_000, value) for value in seeds], 0)
    assert (means.mean(), means.std()) == pytest.approx((0.6, scipy.stats.sem(seeds)), abs=0.005)


def test_a_sweep_is_grouped_over_its_seeds(sweep):
    table = earmark.compare(sweep).table
    scores = np.reshape([score(sweep / str(job)) for job in range(6)], (2, 3))
    assert table[["group", "runs"]].to_numpy().tolist() == [["model.beta=0", 3], ["model.beta=0.5", 3]]
    np.testing.assert_allclose(table[["mean", "sd"]].T, [scores.mean(1), scores.std(1, ddof=1)])
    assert 0 < table["low"][1] < table["difference"][1] < table["high"][1] and table["p"][1] < 0.01
    one_by_one = [SimpleNamespace(folder=sweep / str(job)) for job in (0, 1, 2, 3, 4, 5, 5)]
    pd.testing.assert_frame_equal(earmark.compare(one_by_one).table, table)


def test_the_baseline_is_a_setting_or_a_run(sweep):
    for baseline in "model.beta=0.5", sweep / "4":
        table = earmark.compare(sweep, baseline=baseline).table
        assert table["group"][0] == "model.beta=0.5" and table["high"][1] < 0


def test_every_format_has_the_same_figures(sweep, capsys):
    printed = {}
    for kind in "text", "tsv", "markdown", "latex":
        assert run(["compare", str(sweep), "--format", kind, "--metric", "event_f1_macro,segment_er"]) == 0
        printed[kind] = capsys.readouterr().out
    table = pd.read_csv(StringIO(printed["tsv"]), sep="\t")
    pd.testing.assert_frame_equal(
        table, earmark.compare(sweep, metric=["event_f1_macro", "segment_er"]).table
    )
    for row in table.itertuples():
        assert all(f"{row.mean:.3f} ± {row.sd:.3f}" in printed[kind] for kind in ("text", "markdown"))
        assert rf"${row.mean:.3f} \pm {row.sd:.3f}$" in printed["latex"]
    assert {line.count("|") for line in printed["markdown"].splitlines()[:6]} == {8}
    assert [line.count("&") for line in printed["latex"].splitlines() if line.endswith(r"\\")] == [6] * 5


def test_a_folder_s_name_stays_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    compared = earmark.compare([finished(Path(name), predictions(0.5, 0)) for name in ("=1+1", "a|b_$&%")])
    assert "\t'=1+1\t" in compared.format("tsv")
    assert r"| a\|b\_\$\&% |" in compared.format("markdown")
    assert r"a\textbar{}b\_\$\&\% & " in compared.format("latex")


def test_runs_of_the_first_release_have_means_and_differences(sweep, tmp_path):
    shutil.copytree(sweep, tmp_path / "old", ignore=shutil.ignore_patterns(COUNTS))
    compared, columns = earmark.compare(tmp_path / "old"), ["group", "mean", "sd", "difference"]
    pd.testing.assert_frame_equal(compared.table[columns], earmark.compare(sweep).table[columns])
    assert compared.table["p"].isna().all() and f"has no {COUNTS}" in compared.notes[0]


@pytest.mark.parametrize("count", [1, 5])
def test_settings_that_an_older_run_lacks_do_not_name_it(count, tmp_path):
    added = {f"added_{n}": n for n in range(count)}
    old, new = (
        finished(tmp_path / "a", predictions(0.5, 0)),
        finished(tmp_path / "b", predictions(0.5, 1), gap=2, **added),
    )
    assert earmark.compare([old, new]).table["group"].tolist() == ["model.gap=1.5", "model.gap=2"]


@pytest.mark.parametrize(
    ("part", "scoring", "why"),
    [
        (PART[1:], SCORING, "other recordings or labels"),
        ((replace(PART[0], events=(Event(0, 1.5, "cat"), *EVENTS[1:])), *PART[1:]), SCORING, "or labels"),
        (PART, Scoring.of("dcase2019", collar=0.1), "scoring.collar"),
    ],
)
def test_scores_on_other_data_or_by_other_rules_have_no_difference(part, scoring, why, sweep, tmp_path):
    compared = earmark.compare([sweep / "0", finished(tmp_path / "b", predictions(0.9, 0, part), 1, scoring)])
    assert compared.table["mean"].notna().sum() == 2 and compared.table["difference"].isna().all()
    assert why in compared.notes[-1]


def test_another_run_s_counts_are_not_used(sweep, tmp_path):
    shutil.copytree(sweep / "3", tmp_path / "mixed")
    shutil.copy(sweep / "0" / COUNTS, tmp_path / "mixed")
    compared = earmark.compare([sweep / "0", tmp_path / "mixed"])
    assert compared.table["p"].isna().all() and "another run's" in compared.notes[0]


def test_unfinished_jobs_are_named_and_validation_stands_in_for_a_missing_test_part(sweep, tmp_path):
    shutil.copytree(sweep, tmp_path / "s")
    (tmp_path / "s/5/metrics.json").unlink()
    finished(tmp_path / "s/6", predictions(0.5, 0), parts=["validation"], beta=1)
    compared = earmark.compare(tmp_path / "s")
    assert compared.part == "validation" and compared.table["runs"].tolist() == [3, 2, 1]
    assert str(tmp_path / "s/5") in compared.notes[0]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["nowhere"], "nowhere holds no finished run"),
        (["--metric", "f1"], "event_f1_macro"),
        (["--baseline", "x=1"], "model.beta=0.5"),
    ],
)
def test_mistakes_are_named(words, said, sweep, capsys):
    assert run(["compare", str(sweep), *words]) == 1 and said in capsys.readouterr().err


@pytest.mark.parametrize("name", ["config.yaml", "metrics.json", COUNTS])
@pytest.mark.parametrize("size", [0, 5])
def test_a_file_that_is_cut_off_is_named(name, size, sweep, tmp_path):
    file = shutil.copytree(sweep / "0", tmp_path / "cut") / name
    file.write_bytes(file.read_bytes()[:size])
    with pytest.raises(earmark.InputError, match=f"{name} is damaged"):
        earmark.compare(tmp_path / "cut")


def test_seeds_stay_one_group_whatever_they_were_allowed_to_load(tmp_path):
    runs = [finished(tmp_path / str(seed), predictions(0.5, seed), seed) for seed in (0, 1)]
    with (runs[1] / "config.yaml").open("a") as config:
        config.write("allow: [mine]\ncallbacks: {}\n")
    assert len(earmark.compare(runs).table) == 1
