"""One run, from settings to a folder with a detector and its scores."""

import logging
import shlex
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

from earmark.corpus.corpus import Corpus
from earmark.corpus.overview import summary
from earmark.detector.file import load
from earmark.errors import InputError
from earmark.fusion.members import FUSION_FOLDER, find_members, held_out_file
from earmark.machine import rank
from earmark.report.page import REPORT
from earmark.runs.choices import resolve
from earmark.runs.claiming import (
    ELSEWHERE,
    claimed,
    continued,
    from_earlier_release,
    has_results,
    require_same_run,
)
from earmark.runs.cluster import join_ranks
from earmark.runs.config import LoggerConfig, TrainConfig, read_corpus
from earmark.runs.data_record import DataRecord
from earmark.runs.fitting import fit
from earmark.runs.front_end import class_bands
from earmark.runs.fusing import fuse_runs
from earmark.runs.leaks import for_fine_tuning, inheriting, require_unseen_validation, starting_point
from earmark.runs.loggers import run_logger
from earmark.runs.request import Request, Run
from earmark.runs.results import publish, rebuild_report
from earmark.runs.run_folder import folder_of
from earmark.runs.wandb_run import wandb_run
from earmark.settings import checked

LIGHTNING = ("pytorch_lightning", "lightning_fabric")
log = logging.getLogger(__name__)


def train(request: Request, folder: Path, group: str | None = None) -> Run:
    """Train, or go on from the folder's checkpoint. `group` names its sweep, which sees to the fusion itself."""
    began = time.time()
    if from_earlier_release(folder, request.given, request.typed):
        request = replace(request, given=continued(folder, request.given))
    try:
        config, record = _plan(request, folder, in_sweep=group is not None)
    except InputError:
        # A sweep shows its failed jobs too.
        logger = (
            checked(LoggerConfig, {"logger": request.given["logger"]}).logger
            if group and not rank()
            else None
        )
        with wandb_run(logger, request.given, folder, group):
            raise
    join_ranks(config.trainer.devices, config.trainer.num_nodes)
    corpus = for_fine_tuning(record) if config.init_from else record.corpus
    run = Run(folder, (*config.parts, *config.allow))
    if rank():
        require_same_run(folder, config, record)  # or it would wait for a first rank that has given up
    with nullcontext() if rank() else claimed(folder, config, record), _without_lightnings_advice():
        if config.overwrite or not run.finished:
            _fit(_from_unseen_start(config, record), corpus, folder, group, began)
        elif not rank():
            log.info(f"{folder} holds this run, finished.")
            if not (folder / REPORT).exists():
                scored = folder if corpus.test else held_out_file(folder) or folder
                rebuild_report(load(scored, allow=run.allow), corpus, config, folder)
    if config.members and group is None and run.finished and not rank():
        fusion = fuse_runs(replace(request, allow=run.allow), [folder], folder / FUSION_FOLDER, None)
        return replace(run, fusion=fusion)
    return run


def _from_unseen_start(config: TrainConfig, record: DataRecord) -> TrainConfig:
    if not config.init_from:
        return config
    source = Path(config.init_from)
    if (start := starting_point(record, source)) == source:
        return config
    log.info(f"init_from has learned from audio that is scored here, so training starts from {start}.")
    return config.model_copy(update={"init_from": str(start)})


def _fit(config: TrainConfig, corpus: Corpus, folder: Path, group: str | None, began: float) -> None:
    with run_logger(config.logger, config.model_dump(mode="json"), folder, group) as logger:
        try:
            if result := fit(config, corpus, folder, logger.lightning(), began):
                bands = class_bands(corpus, result.detector.models[0].sample_rate)
                for detector in filter(None, (result.detector, result.held_out)):
                    detector.bands = bands
                publish(result, corpus, config, folder, logger)
        except KeyboardInterrupt:
            resume = shlex.quote(f'resume="{folder}"')
            raise KeyboardInterrupt(f"To go on from the last checkpoint: earmark train {resume}") from None


def _plan(request: Request, folder: Path, in_sweep: bool) -> tuple[TrainConfig, DataRecord]:
    corpus = read_corpus(request.given, request.corpus)
    log.info(summary(corpus))
    config = checked(TrainConfig, resolve(request.given, corpus))
    if config.fusion.kind != "none" and not config.members and not in_sweep:
        raise InputError(
            "A single run has nothing to be fused with. Add 'members=[RUN,...]', or sweep with -m."
        )
    record = DataRecord.of(corpus)
    if members := find_members(config.members):  # a bad member should not wait for the end of training
        for member in members:
            load(member, "cpu", allow=[*config.allow, *config.parts])
        require_unseen_validation(inheriting(record, members))
    if config.init_from:
        if (source := folder_of(Path(config.init_from))) and source.resolve() == folder.resolve():
            raise InputError(f"A run cannot replace the detector that it starts from. Choose {ELSEWHERE}.")
        # The source's folder may have changed since this run started from it.
        earlier = DataRecord.read(folder) if has_results(folder) and not config.overwrite else None
        record = (
            replace(record, inherited=earlier.inherited)
            if earlier
            else inheriting(record, [Path(config.init_from)])
        )
    return config, record


@contextmanager
def _without_lightnings_advice() -> Iterator[None]:
    """It is about choices that Earmark has made on purpose."""
    levels = {logger: logger.level for logger in map(logging.getLogger, LIGHTNING)}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="|".join(LIGHTNING))
        try:
            for logger in levels:
                logger.setLevel(logging.WARNING)
            yield
        finally:
            for logger, level in levels.items():
                logger.setLevel(level)
