"""A sweep's jobs side by side: a table of the jobs, a table of their means over seeds, and a plot."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from earmark.formats.atomic import atomic
from earmark.formats.result_tables import write_table
from earmark.report.style import encoded, shortened, style
from earmark.runs.compared import mean_and_sd
from earmark.runs.run_folder import METRICS, read_json

TABLE, MEANS, PLOT = "sweep.tsv", "sweep_means.tsv", "sweep.png"
SHOWN = ("event_f1_macro", "segment_f1_macro", "segment_er", "psds1", "psds2")
PARTS = ("validation", "test")


def summarise(
    jobs: Sequence[tuple[Path, dict[str, str], str | None]],
    fusions: Sequence[Path],
    metric: str,
    folder: Path,
) -> pd.DataFrame:
    """Write the tables and the plot into `folder`. Each job is its folder, its overrides and its error.

    Returns the table to print: the means over seeds where `seed` is swept, and otherwise the jobs.
    """
    given = pd.DataFrame([overrides for _, overrides, _ in jobs])
    swept = [str(key) for key in given if given[key].nunique(dropna=False) > 1]
    table = pd.DataFrame(
        _row(path, {key: overrides.get(key, "") for key in swept}, error, metric)
        for path, overrides, error in [*jobs, *((path, {}, None) for path in fusions)]
    )
    scores = [column for column in table.columns if column not in ("run", *swept, "status")]
    table[scores] = table[scores].astype(float)  # a score that is undefined in every job is None
    (folder / MEANS).unlink(missing_ok=True)  # an earlier sweep's would pass for this one's
    if not (table["status"] == "done").any():
        return table
    write_table(table.round(4), folder / TABLE)
    if "seed" not in swept:
        _plot(table[: len(jobs)], swept or ["run"], metric, folder / PLOT)
        return table.round(4)

    settings = [key for key in swept if key != "seed"]
    table["group"] = ["jobs"] * len(jobs) + [path.name for path in fusions]
    means = _means(table, ["group", *settings], scores)
    write_table(means.round(4), folder / MEANS)
    _plot(means[: len(means) - len(fusions)], settings or ["group"], metric, folder / PLOT)
    printed = {name: list(map(mean_and_sd, means[name], means[f"{name}_sd"])) for name in scores}
    return means[["group", *settings, "runs", "failed"]].assign(**printed)


def _row(path: Path, swept: dict[str, str], error: str | None, metric: str) -> dict[str, object]:
    row: dict[str, object] = {"run": path.name, **swept, "status": "failed" if error else "done"}
    metrics = {} if error else read_json(path / METRICS)
    for part in PARTS:
        row |= {f"{part}/{name}": metrics[part][name] for name in (metric, *SHOWN) if part in metrics}
    return row


def _means(table: pd.DataFrame, keys: list[str], scores: list[str]) -> pd.DataFrame:
    """For each combination of `keys`: how many runs finished and failed, and each score's mean and sample SD."""
    counted = table.assign(runs=table["status"] == "done", failed=table["status"] == "failed")
    groups = counted.groupby(keys, sort=False)
    means = groups[["runs", "failed"]].sum()
    for name in scores:
        means[name], means[f"{name}_sd"] = groups[name].mean(), groups[name].std()
    return means.reset_index()


def _plot(table: pd.DataFrame, keys: list[str], metric: str, path: Path) -> None:
    with style(), atomic(path) as partial:
        figure = Figure((4.5 * len(keys), 3.6), layout="constrained")
        panels = figure.subplots(1, len(keys), sharey=True, squeeze=False)[0]
        for key, axes in zip(keys, panels, strict=True):
            _panel(axes, table, key, metric)
        over_seeds = f"validation/{metric}_sd" in table
        panels[0].set_ylabel(f"{metric}, mean ± SD over seeds" if over_seeds else metric)
        panels[0].legend()
        partial.write_bytes(encoded(figure, "png"))


def _panel(axes: Axes, table: pd.DataFrame, key: str, metric: str) -> None:
    """Each row as a point, with its SD if it has one, and a line through the mean at each of the key's values."""
    places = pd.to_numeric(table[key], errors="coerce")
    if places.isna().any():
        codes, names = pd.factorize(table[key])
        places = pd.Series(codes, table.index)
        axes.set_xticks(range(len(names)), [shortened(name, 30) for name in names])
        axes.tick_params("x", labelrotation=60 if sum(map(len, names)) > 50 else 0)
    for part in PARTS:
        if (column := f"{part}/{metric}") in table:
            (line,) = axes.plot(table[column].groupby(places).mean(), label=part)
            spread = table.get(f"{column}_sd")
            axes.errorbar(places, table[column], spread, fmt="o", capsize=3, color=line.get_color())
    axes.set_xlabel(key)
