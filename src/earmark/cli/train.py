"""`earmark train`"""

import signal
import sys
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

import hydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, read_write

from earmark.cli.application import (
    MULTIRUN,
    among_overrides,
    importing_training,
    launch,
    output_folder,
    require_quoting,
    show,
    typed,
)
from earmark.errors import InputError
from earmark.runs.overrides import forced, swept_keys, typed_values


@dataclass
class Sweep:
    """This command's sweep, once Hydra has started one. The launchers hand it to each job."""

    launch: str = field(default_factory=lambda: uuid4().hex)
    folder: Path | None = None
    swept: frozenset[str] = frozenset()


class SweepWatcher(Callback):
    """Prepares a sweep, and tells the command of it. Hydra's own hook at the end is skipped once a job has raised."""

    sweep = Sweep()

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        sweeper = config.hydra.sweeper
        listed = [f"{key}={value}" for key, value in (sweeper.get("params") or {}).items()]
        self.sweep.folder = Path(config.hydra.sweep.dir).absolute()
        self.sweep.swept = swept_keys([*listed, *config.hydra.overrides.task])
        if "direction" in sweeper:  # Optuna's, which would minimise
            with read_write(sweeper):
                sweeper.direction = "minimize" if config.scoring.metric.endswith("_er") else "maximize"
        if self.sweep.folder.is_dir():
            with importing_training():
                from earmark.runs.earlier_jobs import adopt

            adopt(self.sweep.folder, partial(_composed, config.hydra.job.config_name))


def main(argv: list[str]) -> int:
    sweep = SweepWatcher.sweep = Sweep()
    if run := _resumed(argv):
        argv = among_overrides(f"hydra.run.dir={run}", argv)
    # A time limit ends a run as Ctrl-C does.
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        launch("train", partial(_job, sweep), argv)
    except KeyboardInterrupt as stop:
        print(f"Stopped. {stop}".rstrip(), file=sys.stderr)
        raise
    finally:
        signal.signal(signal.SIGTERM, handler)
        failed = sweep.folder is not None and _finish_sweep(sweep.folder, sweep)
    return int(failed)


def _job(sweep: Sweep, config: DictConfig) -> float | None:
    """Train. A sweep's job returns its validation score, for Hydra's sweepers to optimise."""
    with importing_training():
        from earmark.detector.allocator import keep_freed_memory
        from earmark.machine import rank
        from earmark.runs.composing import plain, training_request
        from earmark.runs.jobs import Job
        from earmark.runs.run import train
        from earmark.runs.sweep import run_job

    keep_freed_memory()
    request = training_request(plain(config, typed()), typed())
    if sweep.folder:
        job = Job(output_folder(), typed(), request.given, sweep.launch)
        return run_job(job, request, sweep.folder, sweep.swept)
    run = train(request, output_folder())
    for finished in run, run.fusion:
        if finished and finished.finished and not rank():
            show(finished)
    return None


def _resumed(argv: list[str]) -> str | None:
    """The folder that `resume` names, as it was typed. Hydra would make it before anything is checked."""
    for word in argv:
        if word.lstrip("+").startswith("resume="):
            require_quoting(word)
            override = OverridesParser.create().parse_override(word)
            if MULTIRUN & set(argv):
                raise InputError(
                    "resume goes on with one run. For a sweep, repeat it with the same hydra.sweep.dir."
                )
            if override.is_sweep_override() or override.value() is None:
                return None
            if not Path(str(override.value()), "config.yaml").is_file():
                raise InputError(f"{override.value()} has no config.yaml. Name the folder of a run.")
            return word.partition("=")[2]
    return None


def _composed(name: str, overrides: list[str]) -> dict[str, Any]:
    from earmark.runs.composing import plain, training_request

    values = typed_values(overrides)
    return training_request(plain(hydra.compose(name, forced(overrides)), values), values).given


def _finish_sweep(folder: Path, sweep: Sweep) -> bool:
    """Fuse and summarise what has finished. Returns whether anything failed."""
    with importing_training():
        from earmark.runs.sweep import conclude
        from earmark.runs.sweep_table import MEANS, PLOT, TABLE

    result = conclude(folder, sweep.launch, sweep.swept, fusing=sys.exception() is None)
    if result is None:
        return True
    for fusion in result.fusions:
        show(fusion)
    print(f"\n{result.table.to_string(index=False, na_rep='')}\n")
    for title, name in ("Table", TABLE), ("Means over seeds", MEANS), ("Plot", PLOT):
        if (folder / name).exists():
            print(f"{title}: {folder / name}")
    for failure in result.failures:
        print(f"earmark train: {failure}", file=sys.stderr)
    return bool(result.failures)
