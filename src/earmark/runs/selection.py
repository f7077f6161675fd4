"""Callbacks of the user's own, and the weights that they choose by the validation part."""

from dataclasses import replace
from pathlib import Path

import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import ModelCheckpoint, StochasticWeightAveraging, Timer

from earmark.detector.predictions import FitResult
from earmark.errors import InputError, did_you_mean
from earmark.runs.config import TrainConfig
from earmark.training.base import DetectorModule
from earmark.training.validation import CURVES

LOWER_IS_BETTER = ("loss", "_er")


def own_callbacks(config: TrainConfig, folder: Path) -> list[Callback]:
    callbacks = {name: part.build(dirpath=folder / "checkpoints") for name, part in config.callbacks.items()}
    for name, callback in callbacks.items():
        if not isinstance(callback, Callback):
            raise InputError(
                f"callbacks.{name}: {config.callbacks[name].target} is no pytorch_lightning.Callback. "
                "Import it from pytorch_lightning, not from lightning."
            )
        if isinstance(callback, StochasticWeightAveraging):  # it would never hand its average over
            raise InputError(
                f"callbacks.{name} needs a run that is counted in epochs, and Earmark counts steps. "
                "To average the weights, use teacher=averaged."
            )
        if (monitor := _monitor(callback)).startswith("val"):
            _check_monitor(f"callbacks.{name}", monitor, getattr(callback, "mode", None), config)
    return list(callbacks.values())


def restore_best(module: DetectorModule, callbacks: list[Callback]) -> None:
    """Take the weights that a ModelCheckpoint with a monitor has kept."""
    for callback in callbacks:
        if isinstance(callback, ModelCheckpoint) and callback.monitor and callback.best_model_path:
            module.load_state_dict(
                torch.load(callback.best_model_path, "cpu", weights_only=True)["state_dict"]
            )
            return


def marked(result: FitResult, callbacks: list[Callback], trainer: Trainer) -> FitResult:
    """Where the validation part has chosen the weights, its figures say so: they are not held out."""
    monitors = [monitor for monitor in map(_monitor, callbacks) if monitor.startswith("val")]
    # A callback may also read the scores by itself. A Timer is the only one known not to.
    unknown = [
        callback for callback in callbacks if not _monitor(callback) and not isinstance(callback, Timer)
    ]
    if not monitors and not (unknown and trainer.should_stop and trainer.global_step < trainer.max_steps):
        return result
    method = f"chosen on these recordings by {monitors[0] if monitors else 'a callback'}"
    return replace(result, validation=replace(result.validation, method=method))


def _monitor(callback: Callback) -> str:
    return str(getattr(callback, "monitor", None) or "")


def _check_monitor(key: str, monitor: str, mode: str | None, config: TrainConfig) -> None:
    if config.is_forest or config.pseudo_labels:
        reason = "a forest has no steps" if config.is_forest else "a tagger's steps come first"
        raise InputError(f"{key} chooses among a network's steps, and {reason}. Leave it out.")
    logged = [f"validation/{name}" for name in dict.fromkeys(("loss", *CURVES, config.scoring.metric))]
    if monitor not in logged:
        if all(part.target.startswith("pytorch_lightning.") for part in config.callbacks.values()):
            raise InputError(f"{key}: nothing logs {monitor}. {did_you_mean(monitor, logged)}")
    elif mode not in (None, right := "min" if monitor.endswith(LOWER_IS_BETTER) else "max"):
        raise InputError(f"{key} would choose the worst {monitor}. Give it mode: {right}.")
