"""A fusion's run. It trains nothing, so it does not wait for Lightning to load."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from earmark.corpus.corpus import Corpus
from earmark.detector.file import load
from earmark.errors import InputError
from earmark.fusion.members import find_members, held_out_file
from earmark.runs.claiming import claimed
from earmark.runs.config import FuseConfig, read_corpus
from earmark.runs.data_record import RECORDED, DataRecord
from earmark.runs.leaks import for_fusion, inheriting
from earmark.runs.request import Request, Run
from earmark.runs.results import publish
from earmark.runs.run_folder import folder_of, stored_config
from earmark.runs.wandb_run import wandb_run
from earmark.settings import checked

log = logging.getLogger(__name__)


def fuse(request: Request, folder: Path, group: str | None = None) -> Run:
    config = checked(FuseConfig, request.given)
    allow = (*request.allow, *config.allow)
    members = {file: load(file, allow=allow) for file in find_members(config.members)}
    if config.fusion.kind == "none" or not members:
        raise InputError("Name a fusion and its members: fusion=classwise_best 'members=[RUN,SWEEP]'.")
    record = DataRecord.of(read_corpus(request.given, request.corpus))
    _name_changed_data(record, members, config)
    record = inheriting(replace(record, corpus=_scored_parts(record.corpus)), members)
    corpus = for_fusion(record)
    held_out = {file: load(earlier, allow=allow) for file in members if (earlier := held_out_file(file))}
    settings = config.model_dump(mode="json")
    with claimed(folder, config, record), wandb_run(config.logger, settings, folder, group) as logger:
        result = config.fusion.fuse(members, corpus.validation, config.scoring, held_out)
        publish(result, corpus, config, folder, logger)
    return Run(folder, allow)


def fuse_runs(request: Request, runs: Sequence[Path], folder: Path, group: str | None) -> Run:
    """Fuse finished runs, and the `members` that a training's request names, as that request says.

    The fusion follows from its runs, so it replaces the one that was made of them before.
    """
    given = {key: value for key, value in request.given.items() if key in FuseConfig.model_fields}
    given |= {"members": [*map(str, runs), *given["members"]], "overwrite": True}
    return fuse(replace(request, given=given), folder, group)


def _scored_parts(corpus: Corpus) -> Corpus:
    return replace(corpus, strong=(), weak=(), unlabelled=(), isolated=(), background=(), folds=())


def _name_changed_data(record: DataRecord, members: Iterable[Path], config: FuseConfig) -> None:
    """Of the first member that read the same data settings and found other data there."""
    for folder in filter(None, map(folder_of, members)):
        stored = stored_config(folder)
        alike = "model" in stored and stored["data"] == config.data.model_dump(mode="json") != RECORDED
        if alike and (theirs := DataRecord.read(folder)) and (changes := record.changes(theirs)):
            log.warning(f"The data has changed since {folder} was trained: {'. '.join(changes)}.")
            return
