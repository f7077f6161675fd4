"""Lightning's Trainer, set up for the machine."""

import multiprocessing
from io import BytesIO
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Trainer
from pytorch_lightning.callbacks import ModelCheckpoint, ProgressBar
from pytorch_lightning.loggers import Logger
from pytorch_lightning.plugins import TorchCheckpointIO
from pytorch_lightning.plugins.environments import (
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)
from tqdm import tqdm

from earmark.errors import InputError
from earmark.formats.atomic import atomic
from earmark.runs.config import TrainerSettings
from earmark.training.base import DetectorModule
from earmark.training.curves import Curves

LOG_EVERY = 20  # steps; each log makes the host wait for the device


def device_type(accelerator: str) -> str:
    if accelerator in ("auto", "gpu", "cuda") and torch.cuda.is_available():
        return "cuda"
    if accelerator in ("auto", "gpu", "mps") and torch.backends.mps.is_available():
        return "mps"
    if accelerator not in ("auto", "cpu"):
        raise InputError(f"trainer.accelerator={accelerator}: there is no such device here. Use cpu or auto.")
    return "cpu"


def has_bfloat16(device: str) -> bool:
    """Whether the hardware computes in bfloat16. Emulated, it is slower than float32."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device == "cpu" and torch.cpu._is_avx512_bf16_supported()


def launched_as_ranks() -> bool:
    """Whether Slurm or torchrun has started one process for each device."""
    return TorchElasticEnvironment.detect() or (
        SLURMEnvironment.detect() and SLURMEnvironment().world_size() > 1
    )


def make_trainer(module: DetectorModule, settings: TrainerSettings, folder: Path, logger: Logger) -> Trainer:
    device = device_type(settings.accelerator)
    precision = settings.precision
    if precision == "auto":
        precision = "bf16-mixed" if has_bfloat16(device) else "32-true"
    plugins: list[Any] = [_WholeCheckpoints()]
    strategy = "ddp"
    if not launched_as_ranks():
        if settings.num_nodes > 1:
            raise InputError("trainer.num_nodes needs one process for each device, from Slurm or torchrun.")
        # Under plain "ddp" each new rank would run the whole command again, sweep and all.
        several = len(settings.devices) > 1 if isinstance(settings.devices, list) else settings.devices != 1
        strategy = "ddp_spawn" if several else "auto"
        plugins.append(LightningEnvironment())
        if several:
            multiprocessing.set_start_method("spawn", force=True)  # new ranks do not know joblib's own method
    checkpoint = ModelCheckpoint(
        folder / "checkpoints", "last", save_on_train_epoch_end=True, enable_version_counter=False
    )
    return Trainer(
        accelerator=device,
        devices=settings.devices,
        num_nodes=settings.num_nodes,
        strategy=strategy,
        precision=precision,
        plugins=plugins,
        max_steps=module.epoch_ends()[-1],
        max_epochs=-1,
        reload_dataloaders_every_n_epochs=1,
        use_distributed_sampler=False,
        num_sanity_val_steps=0,
        logger=logger,
        log_every_n_steps=min(LOG_EVERY, module.epoch_ends()[0]),
        callbacks=[*module.callbacks(folder), Curves(folder), checkpoint, *[_Progress()] * settings.progress],
        enable_progress_bar=settings.progress,
        enable_model_summary=False,
        default_root_dir=folder,
        benchmark=device == "cuda",
    )


class _WholeCheckpoints(TorchCheckpointIO):
    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        torch.save(checkpoint, content := BytesIO())  # torch's own writer garbles the system's errors
        with atomic(Path(path)) as partial:
            partial.write_bytes(content.getbuffer())


class _Progress(ProgressBar):
    """One bar for the whole run, so that the time left is the run's and not an epoch's."""

    shown = True

    def disable(self) -> None:
        self.shown = False

    def on_train_start(self, trainer: Trainer, *_: Any) -> None:
        self.bar = tqdm(
            desc="Training",
            total=trainer.max_steps,
            initial=trainer.global_step,
            unit="step",
            disable=not self.shown,
            smoothing=0.02,
            mininterval=1,
        )

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        self.bar.update(trainer.global_step - self.bar.n)

    def on_validation_end(self, trainer: Trainer, *_: Any) -> None:
        shown = {
            name.split("/")[1]: float(v)
            for name, v in trainer.callback_metrics.items()
            if name.endswith(("loss", "event_f1_macro"))
        }
        self.bar.set_postfix(shown)

    def on_train_end(self, *_: Any) -> None:
        self.bar.close()
