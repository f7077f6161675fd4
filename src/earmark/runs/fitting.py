"""From checked settings and a corpus to a trained and tuned detector."""

from functools import partial
from pathlib import Path
from zipfile import is_zipfile

from pytorch_lightning import seed_everything
from pytorch_lightning.loggers import Logger

from earmark.corpus.corpus import Corpus
from earmark.data.datamodule import Unlabelled
from earmark.detector.predictions import FitResult
from earmark.errors import InputError
from earmark.parts import Part
from earmark.runs.config import TrainConfig
from earmark.runs.fine_tuning import take_over
from earmark.runs.run_folder import CHECKPOINT
from earmark.runs.selection import marked, own_callbacks, restore_best
from earmark.runs.trainer import make_trainer
from earmark.training.base import DetectorModule
from earmark.training.forest_module import ForestModule
from earmark.training.network_module import NetworkModule
from earmark.training.run_data import RunData


def fit(config: TrainConfig, corpus: Corpus, folder: Path, logger: Logger) -> FitResult | None:
    """Train, or go on from the folder's checkpoint. Only the first rank gets a result, and no `fast_dev_run`."""
    seed_everything(config.seed, verbose=False)
    own = own_callbacks(config, folder)
    module = _module(config, corpus.classes)
    data = _data(config, corpus, module.sample_rate)
    data.epoch_ends = module.epoch_ends()
    module.prepare(data)
    trainer = make_trainer(module, config.trainer, [*own, *module.callbacks(data, folder)], folder, logger)
    checkpoint = folder / CHECKPOINT if (folder / CHECKPOINT).exists() else None
    if checkpoint and not is_zipfile(checkpoint):  # its table of contents comes last
        raise InputError(f"{checkpoint} is damaged. Copy it again, or delete it to train from the start.")
    try:
        trainer.fit(module, data, ckpt_path=checkpoint, weights_only=True)
    except SystemExit:  # which Lightning makes of Ctrl-C and SIGTERM, the latter as if all were well
        raise KeyboardInterrupt from None
    if not trainer.is_global_zero or trainer.fast_dev_run:  # type: ignore[attr-defined]
        return None
    restore_best(module, own)
    module.to(trainer.strategy.root_device)
    return marked(module.conclude(data), own, trainer)


def _module(config: TrainConfig, classes: tuple[str, ...]) -> DetectorModule:
    if config.model.kind == "forest":
        return ForestModule(config, classes, getattr(config.data, "scene", None))
    start = (
        partial(take_over, classes=classes, path=config.init_from, allow=[*config.allow, *config.parts])
        if config.init_from
        else None
    )
    return NetworkModule(config, classes, start)


def _data(config: TrainConfig, corpus: Corpus, rate: int) -> RunData:
    unlabelled: Unlabelled = "cropped" if config.taught else "stored" if config.pseudo_labels else "unused"
    return RunData(
        corpus,
        rate,
        config.batch.size,
        config.batch.seconds,
        augmentations=[
            a.build(sample_rate=rate) if isinstance(a, Part) else a for a in config.augmentation.values()
        ],
        labels=config.batch.labels,
        unlabelled=unlabelled,
        seed=config.seed,
    )
