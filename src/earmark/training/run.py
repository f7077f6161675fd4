"""One run, from settings to a folder with a detector and its scores."""

import logging
import shlex
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from pytorch_lightning import seed_everything
from pytorch_lightning.loggers import Logger
from pytorch_lightning.utilities import rank_zero_only

from earmark.corpus.checks import check, summary
from earmark.corpus.corpus import Corpus
from earmark.data.module import SoundDataModule, Unlabelled
from earmark.detector.file import FILE_NAME, load, save
from earmark.detector.findings import Conclusion, held_out
from earmark.detector.heap import keep_freed_memory
from earmark.errors import InputError
from earmark.formats.writers import write_events
from earmark.fusion.members import VALIDATION_EVENTS, find_members
from earmark.report.page import REPORT, Run, write_report
from earmark.training.choices import resolve
from earmark.training.config import DataConfig, FuseConfig, TrainConfig, checked
from earmark.training.curves import read_curves
from earmark.training.engine import make_trainer
from earmark.training.folder import CHECKPOINT, CONFIG, METRICS, claimed, read_json, write_json
from earmark.training.forest import ForestModule
from earmark.training.logbook import log_pictures, log_results, logbook
from earmark.training.module import DetectorModule
from earmark.training.network import NetworkModule
from earmark.training.tables import write_table

MODULES: dict[str, type[DetectorModule]] = {
    "network": NetworkModule,
    "pretrained": NetworkModule,
    "forest": ForestModule,
}
log = logging.getLogger(__name__)


def read_corpus(given: dict[str, Any]) -> Corpus:
    corpus = check(checked(DataConfig, {"data": given.get("data")}).data.corpus())
    if not corpus.validation and corpus.folds:
        if given.get("model", {}).get("kind") != "forest" or given["fusion"]["kind"] != "none":
            raise InputError("Only a forest alone pools the official folds. Validate on one: data.fold=1.")
    elif not corpus.validation:
        raise InputError(
            "The corpus has too few labelled recordings to validate on. Add some in validation/."
        )
    return corpus


def train(given: dict[str, Any], folder: Path, group: str | None = None) -> dict[str, Any] | None:
    """Train, or go on from the folder's checkpoint. `group` names its sweep. Only the first rank gets scores."""
    try:
        corpus, config = _plan(given, in_sweep=group is not None)
    except InputError:
        with logbook(given, folder, group) if group else nullcontext():  # a sweep shows its failed jobs too
            raise
    first_rank = rank_zero_only.rank == 0  # type: ignore[attr-defined]
    with claimed(folder, config) if first_rank else nullcontext():
        if (folder / METRICS).exists():
            log.info(f"{folder} holds this run, finished.")
            return dict(read_json(folder / METRICS))
        with logbook(config.model_dump(mode="json"), folder, group) as logger:
            keep_freed_memory()
            seed_everything(config.seed, verbose=False)
            module = MODULES[config.model.kind](config, corpus.classes)
            data = _data(corpus, config)
            module.prepare(data)
            data.epoch_ends = module.epoch_ends()
            trainer = make_trainer(module, config.trainer, folder, logger)
            checkpoint = folder / CHECKPOINT if (folder / CHECKPOINT).exists() else None
            try:
                trainer.fit(module, data, ckpt_path=checkpoint, weights_only=True)
            except (KeyboardInterrupt, SystemExit):  # Lightning turns Ctrl-C and SIGTERM into the latter
                resume = shlex.quote(f'resume="{folder}"')
                log.info(f"Stopped. To go on from the last checkpoint: earmark train {resume}")
                raise KeyboardInterrupt from None  # after SIGTERM, Lightning would exit as if all were well
            if not first_rank:
                return None
            module.to(trainer.strategy.root_device)
            with torch.compiler.set_stance("force_eager"):  # each length would compile anew
                return _publish(module.conclude(data), corpus, config, folder, logger)


def _data(corpus: Corpus, config: TrainConfig) -> SoundDataModule:
    rate, augmentations = config.features.sample_rate, list(config.augmentation.values())
    unlabelled: Unlabelled = "cropped" if config.taught else "stored" if config.pseudo_labels else "unused"
    return SoundDataModule(corpus, rate, config.batch, augmentations, config.seed, unlabelled)


def _plan(given: dict[str, Any], in_sweep: bool) -> tuple[Corpus, TrainConfig]:
    corpus = read_corpus(given)
    log.info(summary(corpus))
    config = checked(TrainConfig, resolve(given, corpus))
    for member in find_members(config.members):  # a bad member should not wait for the end of training
        load(member, "cpu")
    if config.fusion.kind != "none" and not config.members and not in_sweep:
        raise InputError(
            "A single run has nothing to be fused with. Add 'members=[RUN,...]', or sweep with -m."
        )
    return corpus, config


def fuse(given: dict[str, Any], folder: Path, group: str | None = None) -> dict[str, Any]:
    config = checked(FuseConfig, given)
    members = find_members(config.members)
    if config.fusion.kind == "none" or not members:
        raise InputError("Name a fusion and its members: fusion=classwise_best 'members=[RUN,SWEEP]'.")
    corpus = read_corpus(given)
    with claimed(folder, config), logbook(config.model_dump(mode="json"), folder, group) as logger:
        return _publish(
            config.fusion.fuse(members, corpus.validation, config.scoring), corpus, config, folder, logger
        )


def fuse_runs(given: dict[str, Any], runs: list[Path], folder: Path, group: str | None) -> dict[str, Any]:
    """Fuse finished runs, and the `members` that they name, as their own settings say."""
    settings = {key: given[key] for key in FuseConfig.model_fields}
    return fuse(settings | {"members": [*map(str, runs), *given["members"]]}, folder, group)


def _publish(
    conclusion: Conclusion, corpus: Corpus, config: FuseConfig, folder: Path, logger: Logger
) -> dict[str, Any]:
    save(conclusion.detector, folder / FILE_NAME)
    test = held_out(conclusion.detector, corpus.test) if corpus.test else None
    parts = {"validation": conclusion.validation, "validation_tuned": conclusion.tuned, "test": test}
    metrics = {name: findings.scores(config.scoring) for name, findings in parts.items() if findings}
    for name, table in conclusion.tables.items():
        write_table(table, folder / name)
    if conclusion.tuned:
        every_name = pd.DataFrame({"filename": [recording.name for recording in conclusion.validation.part]})
        write_events(
            pd.concat([every_name, conclusion.validation.events]), folder / VALIDATION_EVENTS, overwrite=True
        )
    log_results(logger, metrics, folder)
    write_json(folder / METRICS, metrics)  # this marks the run as finished, whatever becomes of the report
    try:
        run = Run(
            title="/".join(folder.parts[-2:]),
            detector=conclusion.detector,
            part="test" if test else "validation",
            findings=test or conclusion.validation,
            metrics=metrics,
            scoring=config.scoring,
            curves=read_curves(folder),
            tables=conclusion.tables,
            settings=(folder / CONFIG).read_text("utf-8"),
        )
        log_pictures(logger, write_report(run, folder / REPORT))
    except Exception:
        log.warning("The report could not be finished. The detector and its scores are saved.", exc_info=True)
    return metrics
