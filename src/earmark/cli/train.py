"""`earmark train`"""

import logging
import math
import re
import shutil
import sys
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

from hydra.core.hydra_config import HydraConfig
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from earmark.cli.application import importing_training, launch, output_folder, plain, show
from earmark.errors import InputError

NETWORKS_ONLY = re.compile(r"batch\.|trainer\.(max_steps|epochs|precision|compile)")
log = logging.getLogger(__name__)


class SweepWatcher(Callback):
    """Tells the command where its sweep goes. Hydra's own hook at the end is skipped once a job has raised."""

    folder: Path | None = None

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        SweepWatcher.folder = Path(config.hydra.sweep.dir).absolute()


def main(argv: list[str]) -> int:
    mailbox, SweepWatcher.folder = f".jobs-{uuid4().hex}", None
    # A resumed run goes on in its own folder.
    argv = [*(f"hydra.run.dir={a.removeprefix('resume=')}" for a in argv if a.startswith("resume=")), *argv]
    if {"-m", "--multirun"} & set(argv):
        # Hydra first composes the defaults of swept groups, which may lack the key. Each job checks its own keys.
        argv = [f"++{word}" if re.match(r"(?!hydra\.)\w+(\.\w+)+=", word) else word for word in argv]
    try:
        launch("train", partial(_job, mailbox), argv)
    finally:
        failed = SweepWatcher.folder is not None and _finish_sweep(SweepWatcher.folder, mailbox)
    return int(failed)


def _job(mailbox: str, config: DictConfig) -> float | None:
    """Train, and return the validation score for Hydra's sweepers to optimise."""
    with importing_training():
        from pytorch_lightning.utilities import rank_zero_only

        from earmark.runs.fine_tuning import inherit
        from earmark.runs.fusing import fuse_runs
        from earmark.runs.run import train
        from earmark.runs.sweep import Job

    hydra, folder = HydraConfig.get(), output_folder()
    overrides = {key.lstrip("+"): value for key, _, value in (o.partition("=") for o in hydra.overrides.task)}
    given = _resumed(folder, config, overrides) if config.resume else plain(config)
    given.pop("resume", None)
    if given["init_from"] and not config.resume:
        given = inherit(given, set(overrides))
    if given["model"]["kind"] == "forest" and (idle := list(filter(NETWORKS_ONLY.match, overrides))):
        # No error, since a sweep over models gives all of them the same settings.
        log.warning(
            f"{', '.join(idle)}: only networks read this. A forest's size is model.trees and model.depth."
        )
    metric = given["scoring"]["metric"]
    if hydra.mode == RunMode.RUN:
        if (metrics := train(given, folder)) is None:
            return None
        show(metrics, folder)
        if given["fusion"]["kind"] != "none":
            show(fuse_runs(given, [folder], folder / "fusion", None), folder / "fusion")
        return metrics["validation"][metric]

    sweep = Path(hydra.sweep.dir).absolute()
    job = Job(hydra.job.num, str(folder), overrides, given)
    report = partial(job.report, sweep / mailbox) if rank_zero_only.rank == 0 else lambda: None  # type: ignore[attr-defined]
    report()
    try:
        metrics, job.error = train(given, folder, _group(sweep)), None
    except Exception as error:  # one job's failure must not cost the others their results
        metrics, job.error = None, str(error) or type(error).__name__
        log.error(f"Job {job.number} failed: {job.error}", exc_info=not isinstance(error, InputError))
    report()
    score = metrics["validation"][metric] if metrics else None
    return score if score is not None else math.inf if metric.endswith("_er") else 0.0


def _resumed(folder: Path, config: DictConfig, overrides: dict[str, str]) -> dict[str, Any]:
    """The run's own settings, with those that the command names, such as the devices."""
    from earmark.runs.run_folder import stored_config

    stored = OmegaConf.create(stored_config(folder))
    for key in overrides:
        OmegaConf.update(stored, key, OmegaConf.select(config, key), merge=False)
    return plain(stored)


def _group(sweep: Path) -> str:
    return "/".join(sweep.parts[-2:])


def _finish_sweep(folder: Path, mailbox: str) -> bool:
    """Fuse and summarise what has finished. Returns whether anything failed."""
    with importing_training():
        from earmark.runs.fusing import fuse_runs
        from earmark.runs.sweep import PLOT, TABLE, Job, summarise

    jobs = Job.collect(folder / mailbox)
    shutil.rmtree(folder / mailbox, ignore_errors=True)
    if not jobs:
        return True
    failures = [f"Job {job.number} failed: {job.error}" for job in jobs if job.error]
    alike: dict[str, list[Job]] = {}  # only jobs on the same data can be fused
    for job in jobs:
        if not job.error and job.config["fusion"]["kind"] != "none" and sys.exception() is None:
            alike.setdefault(repr([job.config[key] for key in ("data", "fusion", "scoring")]), []).append(job)
    fusions = []
    for number, members in enumerate(alike.values()):
        out = folder / (f"fusion_{number}" if len(alike) > 1 else "fusion")
        try:
            # The fusion follows from its jobs, so a sweep that is run again makes it anew.
            given = members[0].config | {"overwrite": True}
            show(fuse_runs(given, [Path(job.folder) for job in members], out, _group(folder)), out)
            fusions.append(out)
        except InputError as error:
            failures.append(f"The fusion failed: {error}")
    table = summarise(jobs, fusions, folder)
    print(f"\n{table.to_string(index=False, na_rep='')}")
    if (folder / TABLE).exists():
        print(f"\nTable: {folder / TABLE}\nPlot: {folder / PLOT}")
    for failure in failures:
        print(f"earmark train: {failure}", file=sys.stderr)
    return bool(failures)
