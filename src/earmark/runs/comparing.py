"""Runs side by side: the mean and SD over seeds, and a paired bootstrap of each difference from a baseline."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Protocol

import numpy as np
import pandas as pd

from earmark.errors import InputError
from earmark.metrics.summary import OVERALL_KEYS
from earmark.runs import bootstrap
from earmark.runs.bootstrap import COUNTS, PARTS, PartCounts
from earmark.runs.compared import COLUMNS, Compared
from earmark.runs.groups import METRICS, FinishedRun, Group, grouped, run_folders

FEWEST_RECORDINGS = 3
MOST_LISTED = 8  # settings in a note


class HasFolder(Protocol):
    @property
    def folder(self) -> Path: ...


RunLike = str | PathLike[str] | HasFolder
Counts = Mapping[Path, PartCounts | None]


def compare(
    runs: RunLike | Iterable[RunLike],
    *,
    part: str | None = None,
    metric: str | Sequence[str] | None = None,
    baseline: RunLike | None = None,
) -> Compared:
    """Compare runs, fusions and sweeps, given as their folders or as what `train` and `fuse` return.

    `part` is "test" or "validation", by default the test part if all runs have one. `metric` is one key of
    metrics.json or several, by default the first run's `scoring.metric`. `baseline` is a run, or settings from a
    group's name such as "model.beta=0.5"; by default it is the first group.
    """
    sources = [
        _folder(run) for run in ([runs] if isinstance(runs, str) or not isinstance(runs, Iterable) else runs)
    ]
    if baseline is not None and _folder(baseline).is_dir():
        sources.append(_folder(baseline))
    finished, notes = _finished(sources)
    part = _part(finished, part)
    metrics = _metrics(finished[0], metric)
    counts = {run.folder: PartCounts.load(run.folder, part) for run in finished}
    groups, unnamed = grouped(finished, {run.folder: _scored_on(run, part, counts) for run in finished})
    groups.insert(0, groups.pop(0 if baseline is None else _baseline(groups, baseline)))
    if unnamed:
        more = f" and {len(unnamed) - MOST_LISTED} more settings" * (len(unnamed) > MOST_LISTED)
        notes.append(f"The groups also differ in {', '.join(unnamed[:MOST_LISTED])}{more}.")
    rows = [row for name in metrics for row in _rows(groups, part, name, counts, notes)]
    return Compared(pd.DataFrame(rows, columns=COLUMNS), part, list(dict.fromkeys(notes)))


def _folder(run: RunLike) -> Path:
    return Path(run if isinstance(run, str | PathLike) else run.folder).expanduser()


def _finished(sources: list[Path]) -> tuple[list[FinishedRun], list[str]]:
    """Each finished run once, and a note on the others."""
    found: dict[Path, tuple[Path, Path]] = {}
    for source in sources:
        folders = run_folders(source) if source.is_dir() else []
        if not any((folder / METRICS).is_file() for folder in folders):
            raise InputError(f"{source} holds no finished run. Name the folders of runs, fusions or sweeps.")
        for folder in folders:
            found.setdefault(folder.resolve(), (folder, source))
    if not found:
        raise InputError("Name at least one run, fusion or sweep.")
    unfinished = [str(folder) for folder, _ in found.values() if not (folder / METRICS).is_file()]
    runs = [
        FinishedRun.read(folder, source) for folder, source in found.values() if str(folder) not in unfinished
    ]
    note = f"These runs are not finished, and are left out: {', '.join(unfinished)}."
    return runs, [note] if unfinished else []


def _part(runs: list[FinishedRun], part: str | None) -> str:
    if part not in (None, *PARTS):
        raise InputError(f"There is no part {part!r}. Choose {' or '.join(PARTS)}.")
    part = part or ("test" if all("test" in run.metrics for run in runs) else "validation")
    if lacking := [run for run in runs if part not in run.metrics]:
        raise InputError(f"{lacking[0].folder} has no scores for the {part} part. Choose the other part.")
    return part


def _metrics(first: FinishedRun, metric: str | Sequence[str] | None) -> list[str]:
    given = metric or first.config["scoring"]["metric"]
    names = [
        name.strip() for text in ([given] if isinstance(given, str) else given) for name in text.split(",")
    ]
    if wrong := [name for name in names if name not in OVERALL_KEYS]:
        raise InputError(f"There is no metric {wrong[0]!r}. Choose from {', '.join(OVERALL_KEYS)}.")
    return list(dict.fromkeys(names))


def _scored_on(run: FinishedRun, part: str, counts: Counts) -> tuple[int, int, str | None]:
    own, scores = counts[run.folder], run.metrics[part]
    return scores["files"], scores["reference_events"], own.fingerprint if own else None


def _baseline(groups: list[Group], baseline: RunLike) -> int:
    if (folder := _folder(baseline)).is_dir():
        inside = {path.resolve() for path in run_folders(folder)}
        fitting = [
            n for n, group in enumerate(groups) if any(r.folder.resolve() in inside for r in group.runs)
        ]
    else:
        fitting = [n for n, group in enumerate(groups) if group.name == baseline] or [
            n for n, group in enumerate(groups) if set(str(baseline).split()) <= set(group.name.split())
        ]
    if len(fitting) != 1:
        raise InputError(
            f"The baseline {baseline} fits {len(fitting) or 'none'} of the groups. "
            f"Name the folder of a run, or one of these: {'; '.join(group.name for group in groups)}."
        )
    return fitting[0]


def _rows(
    groups: list[Group], part: str, metric: str, counts: Counts, notes: list[str]
) -> list[dict[str, object]]:
    """A row for each group, of which the first is the baseline. Why one has no bootstrap is added to `notes`."""
    rows: list[dict[str, object]] = []
    scores = [
        pd.Series([run.metrics[part].get(metric) for run in group.runs], dtype=float) for group in groups
    ]
    means = [own.mean(skipna=False) for own in scores]
    resampled: dict[int, np.ndarray] = {}
    obstacles: dict[tuple[str, str], list[str]] = {}
    for number, group in enumerate(groups):
        method = "; ".join(dict.fromkeys(run.metrics[part]["method"] for run in group.runs))
        row = {"metric": metric, "group": group.name, "method": method, "runs": len(group.runs)}
        rows.append(row | {"mean": means[number], "sd": scores[number].std(skipna=False)})
        if np.isnan(means[number]):
            notes.append(f"{group.name} has no {metric} on this part.")
        if number == 0 or np.isnan(means[number] - means[0]):
            continue
        pair = [*groups[0].runs, *group.runs]
        if why := _incomparable(pair, part, counts):
            obstacles.setdefault(("difference", why), []).append(group.name)
            continue
        rows[-1]["difference"] = means[number] - means[0]
        if why := _not_resampled(pair, part, metric, counts):
            obstacles.setdefault(("bootstrap", why), []).append(group.name)
            continue
        for n in {0, number} - resampled.keys():
            resampled[n] = _resampled(groups[n], n, metric, counts)
        recordings = group.runs[0].metrics[part]["files"]
        rows[-1] |= bootstrap.difference(resampled[number], resampled[0], recordings)._asdict()
    notes += [
        f"There is no {what} for {'; '.join(names)}: {why}." for (what, why), names in obstacles.items()
    ]
    return rows


def _incomparable(runs: list[FinishedRun], part: str, counts: Counts) -> str | None:
    """Why the difference of these runs' scores would say nothing about the detectors."""
    files, events, fingerprints = zip(*(_scored_on(run, part, counts) for run in runs), strict=True)
    if len(set(files)) > 1 or len(set(events)) > 1 or len(set(fingerprints) - {None}) > 1:
        return "the baseline was scored on other recordings or labels"
    rules = [run.metrics[part]["scoring"] for run in runs]
    if other := [
        key for key in ("collar", "offset_share", "segment") if len({own[key] for own in rules}) > 1
    ]:
        return f"the baseline was scored with another {' and '.join(f'scoring.{key}' for key in other)}"
    return None


def _not_resampled(runs: list[FinishedRun], part: str, metric: str, counts: Counts) -> str | None:
    for run in runs:
        if (own := counts[run.folder]) is None:
            return f"{run.folder} has no {COUNTS}, which earlier versions of Earmark did not write"
        if own.recordings < FEWEST_RECORDINGS:
            return f"it takes at least {FEWEST_RECORDINGS} recordings, and this part has {own.recordings}"
        if (whole := own.scores(metric, np.ones((1, own.recordings)))) is None:
            return f"{metric} does not follow from counts for each recording"
        if not np.isclose(whole[0], run.metrics[part][metric], rtol=0, atol=1e-6):
            return f"{run.folder / COUNTS} does not give the score in {METRICS}, so it is another run's"
    return None


def _resampled(group: Group, number: int, metric: str, counts: Counts) -> np.ndarray:
    """All groups get the same draws of recordings, which pairs them, but their own draws of runs."""
    each = [own for run in group.runs if (own := counts[run.folder])]
    weights = bootstrap.draws(each[0].recordings, bootstrap.RESAMPLES, seed=0)
    scores = [values for own in each if (values := own.scores(metric, weights)) is not None]
    return bootstrap.group_means(scores, seed=1 + min(number, 1))
