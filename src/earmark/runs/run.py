"""One run, from settings to a folder with a detector and its scores."""

import logging
import shlex
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import seed_everything
from pytorch_lightning.loggers import CSVLogger
from pytorch_lightning.utilities import rank_zero_only

from earmark.corpus.checks import summary
from earmark.corpus.corpus import Corpus
from earmark.data.datamodule import SoundDataModule, Unlabelled
from earmark.detector.allocator import keep_freed_memory
from earmark.detector.file import load
from earmark.errors import InputError
from earmark.fusion.members import find_members
from earmark.runs.choices import resolve
from earmark.runs.config import TrainConfig, checked, read_corpus
from earmark.runs.loggers import final_scores, run_logger
from earmark.runs.results import publish
from earmark.runs.run_folder import CHECKPOINT, METRICS, claimed, read_json
from earmark.runs.trainer import make_trainer
from earmark.training.base import DetectorModule
from earmark.training.forest_module import ForestModule
from earmark.training.network_module import NetworkModule

MODULES: dict[str, type[DetectorModule]] = {
    "network": NetworkModule,
    "pretrained": NetworkModule,
    "forest": ForestModule,
}
log = logging.getLogger(__name__)


def train(given: dict[str, Any], folder: Path, group: str | None = None) -> dict[str, Any] | None:
    """Train, or go on from the folder's checkpoint. `group` names its sweep. Only the first rank gets scores."""
    first_rank = rank_zero_only.rank == 0  # type: ignore[attr-defined]
    try:
        corpus, config = _plan(given, in_sweep=group is not None)
    except InputError:
        # A sweep shows its failed jobs too.
        with run_logger(given, folder, group, first_rank) if group else nullcontext():
            raise
    with claimed(folder, config) if first_rank else nullcontext():
        if (folder / METRICS).exists():
            log.info(f"{folder} holds this run, finished.")
            return dict(read_json(folder / METRICS))
        with run_logger(config.model_dump(mode="json"), folder, group, first_rank) as book:
            keep_freed_memory()
            seed_everything(config.seed, verbose=False)
            module = MODULES[config.model.kind](config, corpus.classes)
            data = _data(corpus, config)
            module.prepare(data)
            data.epoch_ends = module.epoch_ends()
            trainer = make_trainer(module, config.trainer, folder, book)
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
                metrics = publish(module.conclude(data), corpus, config, folder, book)
            if isinstance(trainer.logger, CSVLogger):
                trainer.logger.log_metrics(final_scores(metrics))
                trainer.logger.save()
            return metrics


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
