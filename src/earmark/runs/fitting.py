"""From checked settings and a corpus to a trained and tuned detector."""

import math
from pathlib import Path
from zipfile import is_zipfile

import torch
from pytorch_lightning.loggers import Logger

from earmark.corpus.corpus import Corpus
from earmark.detector.predictions import FitResult
from earmark.errors import InputError
from earmark.runs.building import data_for, module_for
from earmark.runs.config import TrainConfig
from earmark.runs.refitting import concluded_forest, refitted_network, with_model
from earmark.runs.run_folder import CHECKPOINT, read_curves
from earmark.runs.selection import marked, own_callbacks, restore_best
from earmark.runs.trainer import interruptible, make_trainer
from earmark.training.forest_base import ForestModule
from earmark.training.network_module import NetworkModule
from earmark.training.pace import Pace
from earmark.training.quick_forest_module import QuickForestModule
from earmark.training.tag_windows import TagWindows


def fit(config: TrainConfig, corpus: Corpus, folder: Path, logger: Logger, began: float) -> FitResult | None:
    """Train, or go on from the folder's checkpoint. Only the first rank gets a result, and no `fast_dev_run`.

    `trainer.minutes` counts from `began`, in seconds since the epoch.
    """
    deadline = config.trainer.minutes and began + 60 * config.trainer.minutes
    own = own_callbacks(config, folder)
    module = module_for(config, corpus.classes)
    data = data_for(config, corpus, module)
    callbacks = [*own, *module.callbacks(data, folder)]
    if isinstance(module, NetworkModule) and not module.tagger_steps:
        callbacks.append(Pace(module.schedule, deadline, config.trainer.end_early))
    trainer = make_trainer(module, config.trainer, callbacks, folder, logger)
    checkpoint = folder / CHECKPOINT if (folder / CHECKPOINT).exists() else None
    if checkpoint and not is_zipfile(checkpoint):  # its table of contents comes last
        raise InputError(f"{checkpoint} is damaged. Copy it again, or delete it to train from the start.")
    with interruptible():
        trainer.fit(module, data, ckpt_path=checkpoint, weights_only=True)
    if not trainer.is_global_zero or trainer.fast_dev_run:  # type: ignore[attr-defined]
        return None
    if isinstance(module, ForestModule) and (waiting := module.waiting()):
        raise InputError(
            f"Training was stopped with {len(waiting)} of the forest's {len(corpus.classes)} classes still to learn. "
            "Resume the run with more time."
        )
    restore_best(module, own)
    module.to(trainer.strategy.root_device)
    if isinstance(module, QuickForestModule):
        return concluded_forest(module, data, config)
    result = marked(module.conclude(data), own, trainer)
    if not isinstance(module, NetworkModule) or not config.trainer.refit_steps:
        return result
    curves = read_curves(folder)  # which also tells where other processes have ended the schedule
    share = 1 if curves is None else min(curves["step"].max() / config.trainer.max_steps, 1)
    steps, windows = math.ceil(share * config.trainer.refit_steps), data.crops.tag_windows
    if windows and trainer.world_size > 1 and (folder / CHECKPOINT).exists():
        # Other processes have moved the windows.
        stored = torch.load(folder / CHECKPOINT, "cpu", weights_only=True)["callbacks"]["TagWindows"]
        TagWindows(windows).load_state_dict(stored)
    network = refitted_network(module.final, config, corpus, steps, list(windows.values()), deadline)
    return with_model(result, network)
