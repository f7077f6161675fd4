"""A sweep: running each job, and then fusing and summarising all that its folder holds."""

import logging
import math
from collections.abc import Collection, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from earmark.errors import InputError
from earmark.fusion.members import FUSION_FOLDER
from earmark.machine import rank
from earmark.runs.claiming import FREE, FUSING, continued, has_results, is_under
from earmark.runs.config import TrainConfig
from earmark.runs.data_record import RECORDED, DataRecord, recorded_corpus
from earmark.runs.fusing import fuse_runs
from earmark.runs.jobs import Job
from earmark.runs.overrides import setting
from earmark.runs.request import Request, Run
from earmark.runs.run import train
from earmark.runs.run_folder import METRICS, stored_config
from earmark.runs.sweep_table import summarise
from earmark.settings import checked

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SweepResult:
    table: pd.DataFrame
    fusions: list[Run]
    failures: list[str]


def run_job(job: Job, request: Request, sweep: Path, swept: Collection[str]) -> float:
    """Train, unless the sweep's folder holds this job finished. Returns the score for Hydra's sweepers."""
    job, run, error = job.placed(sweep, swept), None, None
    # A sweeper may draw the same settings twice at once. The second job then finds the run finished.
    with nullcontext() if rank() else FileLock(job.folder / ".job.lock"):
        try:
            if has_results(job.folder) and not request.given["overwrite"]:
                request = replace(request, given=continued(job.folder, request.given))
            run = train(request, job.folder, _group(sweep))
        except Exception as raised:  # one job's failure must not cost the others their results
            error = str(raised) or type(raised).__name__
            log.error(f"Job {job.folder.name} failed: {error}", exc_info=not isinstance(raised, InputError))
        if not rank():
            replace(job, error=error).write()
    metric = str(setting(request.given, "scoring.metric"))
    score = run.metrics["validation"][metric] if run and run.finished else None
    return float(score) if score is not None else math.inf if metric.endswith("_er") else -math.inf


def conclude(sweep: Path, launch: str, swept: Collection[str], *, fusing: bool) -> SweepResult | None:
    """Fuse and summarise this command's jobs, and those that earlier ones finished. None if it started no job."""
    for place in sweep.glob("[0-9]*"):
        with suppress(OSError):
            place.rmdir()  # Hydra makes a folder for each number, which a job that was found elsewhere leaves empty
    every = Job.all_in(sweep)
    current = [job for job in every if job.launch == launch]
    if not current:
        return None
    failures = [f"Job {job.folder.name} failed: {job.error}" for job in current if job.error]
    done = [job for job in current if not job.error and _is_finished(job)]
    jobs = [job for job in every if job in current or (_is_finished(job) and _is_comparable(job, done))]
    fusions: list[Run] = []
    wanted = {
        repr(_fused_by(job)): job for job in done if job.settings["fusion"]["kind"] != "none" and fusing
    }
    for number, job in enumerate(wanted.values()):
        alike = [other for other in done if _fused_by(other) == _fused_by(job)]
        alike += [
            other for other in jobs if other not in current and _fused_by(other)[:2] == _fused_by(job)[:2]
        ]
        out = sweep / (f"{FUSION_FOLDER}_{number}" if len(wanted) > 1 else FUSION_FOLDER)
        try:
            fusions.append(
                _fused(job, [other.folder for other in jobs if other in alike], out, _group(sweep))
            )
        except InputError as error:
            failures.append(f"The fusion failed: {error}")
    rows = [
        (
            job.folder,
            shown,
            (job in current and job.error) or (None if _is_finished(job) else "it has no scores"),
        )
        for job, shown in zip(jobs, _shown_overrides(jobs, swept), strict=True)
    ]
    metric = (done or current)[0].settings["scoring"]["metric"]
    return SweepResult(
        summarise(rows, [fusion.folder for fusion in fusions], metric, sweep), fusions, failures
    )


def _group(sweep: Path) -> str:
    return "/".join(sweep.parts[-2:])


def _is_finished(job: Job) -> bool:
    return (job.folder / METRICS).exists()


def _is_comparable(earlier: Job, done: Sequence[Job]) -> bool:
    """Not if the same data settings gave it other data than they give now."""
    twin = next((job for job in done if job.settings["data"] == earlier.settings["data"]), None)
    before, now = DataRecord.read(earlier.folder), twin and DataRecord.read(twin.folder)
    if before and now and (changes := now.changes(before)):
        log.warning(
            f"The data has changed since job {earlier.folder.name}, which is left out: {'. '.join(changes)}."
        )
        return False
    return True


def _fused_by(job: Job) -> list[Any]:
    """Only jobs on the same data can be fused."""
    return [job.settings[key] for key in ("data", "scoring", "fusion")]


def _fused(job: Job, runs: list[Path], out: Path, group: str) -> Run:
    allow = tuple(part for run in runs for part in checked(TrainConfig, stored_config(run)).parts)
    corpus = recorded_corpus(job.folder) if job.settings["data"] == RECORDED else None
    return fuse_runs(Request(job.settings, corpus, allow), runs, out, group)


def _shown_overrides(jobs: Sequence[Job], swept: Collection[str]) -> list[dict[str, str]]:
    """For each job, what was typed for it. Where only another command typed a key, the job shows its default."""
    keys = dict.fromkeys(key for job in jobs for key in job.overrides)
    keys = {key: None for key in keys if key in swept or not is_under(key, (*FREE, *FUSING))}

    def shown(job: Job, key: str) -> str:
        value = setting(job.settings, key)
        typed = (other for other in jobs if key in other.overrides and setting(other.settings, key) == value)
        if key in job.overrides and not isinstance(value, int | float):
            return job.overrides[key]
        default = "" if value is None or isinstance(value, dict) else str(value)
        return next((other.overrides[key] for other in typed if value is not None), default)

    return [{key: shown(job, key) for key in keys} for job in jobs]
