"""From checked settings and a corpus to a trained and tuned detector."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from zipfile import is_zipfile

import torch
from pytorch_lightning import seed_everything
from pytorch_lightning.loggers import Logger

from earmark.corpus.corpus import Corpus
from earmark.data.datamodule import Unlabelled
from earmark.detector.detector import Single
from earmark.detector.predictions import FitResult
from earmark.errors import InputError
from earmark.neural.head import Network
from earmark.neural.recipe import Learning
from earmark.parts import Part
from earmark.runs.config import TrainConfig
from earmark.runs.fine_tuning import take_over
from earmark.runs.run_folder import CHECKPOINT, read_curves
from earmark.runs.selection import marked, own_callbacks, restore_best
from earmark.runs.trainer import make_trainer, refitting_trainer
from earmark.training.base import DetectorModule
from earmark.training.forest_module import ForestModule
from earmark.training.network_module import NetworkModule
from earmark.training.pace import Pace
from earmark.training.run_data import RunData
from earmark.training.tag_windows import TagWindows

REFIT_RATE = 0.5  # of the learning rate


def fit(config: TrainConfig, corpus: Corpus, folder: Path, logger: Logger, began: float) -> FitResult | None:
    """Train, or go on from the folder's checkpoint. Only the first rank gets a result, and no `fast_dev_run`.

    `trainer.minutes` counts from `began`, in seconds since the epoch.
    """
    seed_everything(config.seed, verbose=False)
    own = own_callbacks(config, folder)
    module = _module(config, corpus.classes)
    data = _data(config, corpus, module.sample_rate)
    data.epoch_ends = module.epoch_ends()
    module.prepare(data)
    callbacks = [*own, *module.callbacks(data, folder)]
    if isinstance(module, NetworkModule) and not module.tagger_steps:
        minutes = config.trainer.minutes
        callbacks.append(Pace(module.schedule, minutes and began + 60 * minutes, config.trainer.end_early))
    trainer = make_trainer(module, config.trainer, callbacks, folder, logger)
    checkpoint = folder / CHECKPOINT if (folder / CHECKPOINT).exists() else None
    if checkpoint and not is_zipfile(checkpoint):  # its table of contents comes last
        raise InputError(f"{checkpoint} is damaged. Copy it again, or delete it to train from the start.")
    with _interruptible():
        trainer.fit(module, data, ckpt_path=checkpoint, weights_only=True)
    if not trainer.is_global_zero or trainer.fast_dev_run:  # type: ignore[attr-defined]
        return None
    restore_best(module, own)
    module.to(trainer.strategy.root_device)
    result = marked(module.conclude(data), own, trainer)
    if not isinstance(module, NetworkModule) or not config.trainer.refit_steps:
        return result
    assert isinstance(result.detector, Single)
    curves = read_curves(folder)  # which also tells where other processes have ended the schedule
    share = 1 if curves is None else min(curves["step"].max() / config.trainer.max_steps, 1)
    steps, windows = math.ceil(share * config.trainer.refit_steps), data.crops.tag_windows
    if (
        windows and trainer.world_size > 1 and (folder / CHECKPOINT).exists()
    ):  # other processes have moved them
        stored = torch.load(folder / CHECKPOINT, "cpu", weights_only=True)["callbacks"]["TagWindows"]
        TagWindows(windows).load_state_dict(stored)
    network = _refitted(module.final, config, corpus, steps, list(windows.values()))
    return replace(
        result, detector=Single(network, result.detector.decoder, corpus.classes), held_out=result.detector
    )


def _refitted(
    network: Network, config: TrainConfig, corpus: Corpus, steps: int, windows: list[dict[int, list[int]]]
) -> Network:
    """A copy that has gone on to learn from the validation part too. It is brief, so it has no checkpoint.

    `windows` are the places at which the network has found the tags of the long recordings, in their order.
    """
    assert isinstance(config.model, Learning)
    changes: dict[str, object] = {
        "model": config.model.model_copy(update={"learning_rate": REFIT_RATE * config.model.learning_rate}),
        "trainer": config.trainer.model_copy(update={"max_steps": steps, "epochs": 1}),
        "seed": (config.seed + 1) % 2**32,
        "pseudo_labels": None,
        "callbacks": {},
    }
    config = config.model_copy(update=changes)
    timed, tagged = (
        tuple(r for r in corpus.validation if bool(r.tags and not r.events) == weak) for weak in (False, True)
    )
    corpus = replace(corpus, strong=corpus.strong + timed, weak=corpus.weak + tagged, validation=(), test=())

    def start(fresh: Network) -> None:
        fresh.load_state_dict(network.state_dict())

    seed_everything(config.seed, verbose=False)
    module, data = NetworkModule(config, corpus.classes, start), _data(config, corpus, network.sample_rate)
    data.epoch_ends = module.epoch_ends()
    data.crops.tag_windows.update(zip(list(data.crops.tag_windows), windows, strict=False))
    with _interruptible():
        (trainer := refitting_trainer(module, config.trainer)).fit(module, data)
    return module.final.to(trainer.strategy.root_device).eval()


@contextmanager
def _interruptible() -> Iterator[None]:
    try:
        yield
    except SystemExit:  # which Lightning makes of Ctrl-C and SIGTERM, the latter as if all were well
        raise KeyboardInterrupt from None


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
        balance=config.batch.balance,
        unlabelled=unlabelled,
        seed=config.seed,
    )
