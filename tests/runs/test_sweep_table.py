import json
import statistics

import pandas as pd
import pytest

from earmark.runs import sweep_table
from earmark.runs.sweep_table import MEANS, PLOT, SHOWN, TABLE, summarise


def finished(folder, score):
    folder.mkdir()
    scores = dict.fromkeys(SHOWN, score) | {"psds1": None}
    (folder / "metrics.json").write_text(json.dumps({"validation": scores, "test": scores}))
    return folder


def jobs_of(folder, *jobs):
    """Each job is its overrides and its score, or None if it failed."""
    return [
        (folder / str(n), given, "broke")
        if score is None
        else (finished(folder / str(n), score), given, None)
        for n, (given, score) in enumerate(jobs)
    ]


@pytest.fixture
def figures(monkeypatch):
    drawn, encoded = [], sweep_table.encoded
    monkeypatch.setattr(
        sweep_table, "encoded", lambda figure, kind: drawn.append(figure) or encoded(figure, kind)
    )
    return drawn


def test_seeds_are_averaged_and_every_job_keeps_its_row(tmp_path, figures):
    scores = {"0.9": [0.5, 0.6, 0.8], "0.5": [0.2, None, 0.3], "7": [None] * 3}
    jobs = jobs_of(
        tmp_path,
        *(
            ({"model.beta": beta, "seed": str(seed), "logger": "csv"}, score)
            for beta, each in scores.items()
            for seed, score in enumerate(each)
        ),
    )
    printed = summarise(jobs, [finished(tmp_path / "fusion", 0.9)], "event_f1_macro", tmp_path)

    table = pd.read_csv(tmp_path / TABLE, sep="\t")
    assert list(table.columns[:5]) == ["run", "model.beta", "seed", "status", "validation/event_f1_macro"]
    assert table["run"].tolist() == [*"012345678", "fusion"]
    means = pd.read_csv(tmp_path / MEANS, sep="\t")
    assert means[["runs", "failed"]].to_numpy().tolist() == [[3, 0], [2, 1], [0, 3], [1, 0]]
    assert means["test/event_f1_macro_sd"][0] == pytest.approx(statistics.stdev(scores["0.9"]), abs=1e-4)
    assert printed["test/event_f1_macro"].tolist() == ["0.633 ± 0.153", "0.250 ± 0.071", "", "0.900"]
    assert set(printed["test/psds1"]) == {""}

    (panel,) = figures[0].axes
    assert panel.get_xlabel() == "model.beta"
    bar = panel.containers[0].lines[2][0].get_segments()[0]
    assert bar.ravel() == pytest.approx([0.9, 0.6333 - 0.1528, 0.9, 0.6333 + 0.1528], abs=1e-3)


def test_a_sweep_of_seeds_alone_is_one_group(tmp_path):
    jobs = jobs_of(tmp_path, ({"seed": "0"}, 0.4), ({"seed": "1"}, 0.6))
    assert summarise(jobs, [], "segment_er", tmp_path)["validation/segment_er"].tolist() == ["0.500 ± 0.141"]
    assert (tmp_path / PLOT).exists()


def test_without_seeds_the_jobs_are_printed_and_no_earlier_means_stay(tmp_path, figures):
    (tmp_path / MEANS).write_text("of another sweep")
    jobs = jobs_of(tmp_path, ({"model": "rnn"}, 0.41234), ({"model": "$cnn"}, 0.6))
    printed = summarise(jobs, [], "event_f1_macro", tmp_path)
    assert printed["test/event_f1_macro"].tolist() == [0.4123, 0.6]
    assert [label.get_text() for label in figures[0].axes[0].get_xticklabels()] == ["rnn", "$cnn"]
    assert not (tmp_path / MEANS).exists()


def test_a_sweep_whose_jobs_all_failed_writes_nothing(tmp_path):
    jobs = jobs_of(tmp_path, ({"seed": "0"}, None), ({"seed": "1"}, None))
    assert summarise(jobs, [], "event_f1_macro", tmp_path)["status"].tolist() == ["failed", "failed"]
    assert not list(tmp_path.iterdir())
