"""Lightning's Trainer, set up for the machine."""

import multiprocessing
import pickle
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from inspect import signature
from io import BytesIO
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import ModelCheckpoint, ProgressBar
from pytorch_lightning.loggers import Logger
from pytorch_lightning.plugins import TorchCheckpointIO
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.utilities.exceptions import MisconfigurationException
from tqdm import tqdm

from earmark.errors import InputError, did_you_mean
from earmark.formats.atomic import atomic
from earmark.machine import device_type, has_bfloat16, launched_as_ranks
from earmark.parts import Part, built
from earmark.runs.run_folder import CURVES
from earmark.training.base import DetectorModule
from earmark.training.curves import Curves
from earmark.training.hyperparameters import TrainerSettings

LOG_EVERY = 20  # steps; each log makes the host wait for the device
FIXED: dict[str, Any] = {"reload_dataloaders_every_n_epochs": 1, "use_distributed_sampler": False}
OF_A_STEP = ("accumulate_grad_batches", "gradient_clip", "deterministic")
REFUSED = dict.fromkeys(FIXED, "Earmark's batches and resuming depend on it") | {
    "callbacks": "add each as +callbacks.NAME={_target_:...}",
    "logger": "choose it with logger=...",
    "overfit_batches": "Earmark's batches never repeat. Train on a folder with a few short recordings instead",
}


def make_trainer(
    module: DetectorModule, settings: TrainerSettings, callbacks: list[Callback], folder: Path, logger: Logger
) -> Trainer:
    """`callbacks` come before Earmark's own, and the user's arguments of the Trainer replace Earmark's."""
    own = _arguments(settings, module)
    device = device_type(settings.accelerator)
    extra = own.pop("plugins", [])
    plugins: list[Any] = [_WholeCheckpoints(), *(extra if isinstance(extra, list) else [extra])]
    strategy = "ddp"
    if not launched_as_ranks():
        if settings.num_nodes > 1:
            raise InputError("trainer.num_nodes needs one process for each device, from srun or torchrun.")
        # Under plain "ddp" each new rank would run the whole command again, sweep and all.
        several = len(settings.devices) > 1 if isinstance(settings.devices, list) else settings.devices != 1
        strategy = "ddp_spawn" if several else "auto"
        plugins.append(LightningEnvironment())
        if several:
            _require_importable(module.config.parts)
            multiprocessing.set_start_method("spawn", force=True)  # new ranks do not know joblib's own method
    if strategy != "auto" and module.config.runs_own_code:
        strategy += "_find_unused_parameters_true"
    progress = own.pop("enable_progress_bar", settings.progress)
    callbacks = [*callbacks, Curves(folder / CURVES)]
    if progress and not any(isinstance(callback, ProgressBar) for callback in callbacks):
        callbacks.append(_Progress("Training"))
    if own.get("enable_checkpointing", True):
        last = _LastCheckpoint(
            folder / "checkpoints", "last", save_on_train_epoch_end=True, enable_version_counter=False
        )
        callbacks.append(last)
    ours: dict[str, Any] = {
        "accelerator": device,
        "devices": settings.devices,
        "num_nodes": settings.num_nodes,
        "strategy": strategy,
        "precision": _precision(settings, device),
        "plugins": plugins,
        "max_steps": module.epoch_ends()[-1],
        "max_epochs": -1,
        "num_sanity_val_steps": 0,
        "logger": logger,
        "log_every_n_steps": min(LOG_EVERY, module.epoch_ends()[0]),
        "callbacks": callbacks,
        "enable_progress_bar": any(isinstance(callback, ProgressBar) for callback in callbacks),
        "enable_model_summary": False,
        "default_root_dir": folder,
        "benchmark": device == "cuda" and not own.get("deterministic"),
    }
    try:
        return Trainer(**ours | own | FIXED)
    except (MisconfigurationException, TypeError, ValueError) as error:
        raise InputError(f"trainer: {error}") from None


def refitting_trainer(
    module: DetectorModule, settings: TrainerSettings, title: str, callbacks: Sequence[Callback]
) -> Trainer:
    """One that only takes steps, on one device and in this process."""
    device = device_type(settings.accelerator)
    own = {key: value for key, value in _arguments(settings, module).items() if key.startswith(OF_A_STEP)}
    return Trainer(
        accelerator=device,
        devices=settings.devices[:1] if isinstance(settings.devices, list) else 1,
        precision=_precision(settings, device),
        plugins=[LightningEnvironment()],
        max_steps=module.epoch_ends()[-1],
        limit_val_batches=0,
        logger=False,
        enable_checkpointing=False,
        enable_model_summary=False,
        enable_progress_bar=settings.progress,
        callbacks=[*callbacks, *[_Progress(title)] * settings.progress],
        benchmark=device == "cuda" and not own.get("deterministic"),
        **own | FIXED,
    )


@contextmanager
def interruptible() -> Iterator[None]:
    try:
        yield
    except SystemExit:  # which Lightning makes of Ctrl-C and SIGTERM, the latter as if all were well
        raise KeyboardInterrupt from None


def _precision(settings: TrainerSettings, device: str) -> Any:
    if settings.precision != "auto":
        return settings.precision
    return "bf16-mixed" if has_bfloat16(device) else "32-true"


def _arguments(settings: TrainerSettings, module: DetectorModule) -> dict[str, Any]:
    known = {*signature(Trainer).parameters, *TrainerSettings.model_fields}
    for key in settings.arguments:
        if key not in known:
            raise InputError(f"Nothing reads trainer.{key}. {did_you_mean(key, sorted(known), 'trainer.')}")
        if key in REFUSED:
            raise InputError(f"trainer.{key} cannot be set: {REFUSED[key]}.")
    idle = () if module.automatic_optimization else ("accumulate_grad_batches", "gradient_clip")
    return {key: built(value) for key, value in settings.arguments.items() if not key.startswith(idle)}


def _require_importable(parts: list[Part]) -> None:
    for part in parts:
        try:
            pickle.dumps(part)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise InputError(
                f"With several devices, {part.target} has to be sent to other processes, which failed: {error}. "
                "Define it at the top level of a module, or set trainer.devices=1."
            ) from None


class _LastCheckpoint(ModelCheckpoint):
    """Lightning tells callbacks apart by their class's name and settings, and the user may add one like this."""


class _WholeCheckpoints(TorchCheckpointIO):
    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        torch.save(checkpoint, content := BytesIO())  # torch's own writer garbles the system's errors
        with atomic(Path(path)) as partial:
            partial.write_bytes(content.getbuffer())


class _Progress(ProgressBar):
    """One bar for the whole run, so that the time left is the run's and not an epoch's."""

    shown = True
    bar: Any = tqdm(disable=True)  # until training starts

    def __init__(self, title: str) -> None:
        super().__init__()
        self.title = title

    def disable(self) -> None:
        self.shown = False

    def on_train_start(self, trainer: Trainer, *_: Any) -> None:
        self.bar = tqdm(
            desc=self.title,
            total=trainer.max_steps,
            initial=trainer.global_step,
            unit="step",
            disable=not self.shown,
            smoothing=0.02,
            mininterval=1,
        )

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        self.bar.total = trainer.max_steps
        self.bar.update(trainer.global_step - self.bar.n)

    def on_validation_end(self, trainer: Trainer, *_: Any) -> None:
        shown = {
            name.split("/")[1]: float(v)
            for name, v in trainer.callback_metrics.items()
            if name.endswith(("train/loss", "event_f1_macro"))
        }
        self.bar.set_postfix(shown)

    def on_train_end(self, *_: Any) -> None:
        self.bar.close()
