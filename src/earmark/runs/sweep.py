"""A sweep's jobs, side by side: one table and one plot."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd
from matplotlib.figure import Figure

from earmark.formats.atomic import atomic
from earmark.formats.result_tables import write_table
from earmark.report.style import encoded, style
from earmark.runs.run_folder import METRICS, read_json, write_json

TABLE, PLOT = "sweep.tsv", "sweep.png"
SHOWN = ("event_f1_macro", "segment_f1_macro", "segment_er", "psds1", "psds2")


@dataclass
class Job:
    """What a job tells the command that launched it, through a file, because it may run on another machine."""

    number: int
    folder: str
    overrides: dict[str, str]
    config: dict[str, Any]
    error: str | None = "it was stopped before it could finish"

    def report(self, mailbox: Path) -> None:
        mailbox.mkdir(parents=True, exist_ok=True)
        write_json(mailbox / f"{self.number}.json", asdict(self))

    @classmethod
    def collect(cls, mailbox: Path) -> list[Self]:
        return sorted((cls(**read_json(file)) for file in mailbox.glob("*.json")), key=lambda job: job.number)


def summarise(jobs: list[Job], fusions: list[Path], folder: Path) -> pd.DataFrame:
    """Write the table and the plot of the swept values against the scores. Returns the table."""
    metric = jobs[0].config["scoring"]["metric"]
    given = pd.DataFrame([job.overrides for job in jobs])
    swept = [key for key in given if given[key].nunique(dropna=False) > 1]
    runs = [(Path(job.folder), job.overrides, job.error) for job in jobs] + [
        (path, {}, None) for path in fusions
    ]
    rows = []
    for path, overrides, error in runs:
        row = {
            "run": path.name,
            **{key: overrides.get(key, "") for key in swept},
            "status": "failed" if error else "done",
        }
        metrics = {} if error else read_json(path / METRICS)
        for part in ("validation", "test"):
            row |= {f"{part}/{name}": metrics[part][name] for name in (metric, *SHOWN) if part in metrics}
        rows.append(row)
    table = pd.DataFrame(rows).round(4)
    if (table["status"] == "done").any():
        write_table(table, folder / TABLE)
        _plot(table[: len(jobs)], swept or ["run"], metric, folder / PLOT)
    return table


def _plot(table: pd.DataFrame, keys: list[str], metric: str, path: Path) -> None:
    """One panel for each swept key: every job as a point, and a line through each value's mean."""
    with style(), atomic(path) as partial:
        figure = Figure((4.5 * len(keys), 3.6), layout="constrained")
        panels = figure.subplots(1, len(keys), sharey=True, squeeze=False)[0]
        for key, axes in zip(keys, panels, strict=True):
            numbers = pd.to_numeric(table[key], errors="coerce")
            values = table[key] if numbers.isna().any() else numbers
            for column in table.columns.intersection([f"validation/{metric}", f"test/{metric}"]):
                scores = table[column].astype(float)
                (line,) = axes.plot(
                    scores.groupby(values, sort=values is numbers).mean(), label=column.split("/")[0]
                )
                axes.scatter(values, scores, color=line.get_color())
            axes.set_xlabel(key)
            axes.tick_params("x", labelrotation=0 if values is numbers else 60)
        panels[0].set_ylabel(metric)
        panels[0].legend()
        partial.write_bytes(encoded(figure, "png"))
