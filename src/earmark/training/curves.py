"""The loss and the validation scores over a run, kept in its folder whichever logger it has."""

import math
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from torch import Tensor

from earmark.formats.result_tables import write_table

POINTS = 200  # of the loss, each the mean since the one before


def learning_rate(trainer: Trainer) -> float:
    """The highest, which is that of the weights that learn from scratch."""
    return float(max(group["lr"] for group in trainer.optimizers[0].param_groups))


class Curves(Callback):
    """Its rows travel in the checkpoint, so a resumed run has each step once, and come back as a file."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self.rows: dict[int, dict[str, Any]] = {}  # tensors until the epoch ends: reading one stalls a GPU
        self.losses: list[Tensor] = []

    def on_train_batch_end(self, trainer: Trainer, _: LightningModule, outputs: Any, *__: Any) -> None:
        if outputs and "loss" in outputs:
            self.losses.append(outputs["loss"].detach() * trainer.accumulate_grad_batches)
        if trainer.global_step % math.ceil(trainer.max_steps / POINTS) == 0:
            self._note_loss(trainer)

    def on_validation_end(self, trainer: Trainer, _: LightningModule) -> None:
        self._note_loss(trainer)
        scores = {k: v for k, v in trainer.callback_metrics.items() if k.startswith("validation/")}
        self.rows.setdefault(trainer.global_step, {}).update(scores)

    def on_train_epoch_end(self, trainer: Trainer, _: LightningModule) -> None:
        self.rows = {step: {k: float(v) for k, v in row.items()} for step, row in self.rows.items() if row}
        if self.rows and trainer.is_global_zero:
            write_table(
                pd.DataFrame([{"step": s, **row} for s, row in self.rows.items()]).round(8), self.file
            )

    def state_dict(self) -> dict[str, Any]:
        return {"rows": self.rows}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.rows = state_dict["rows"]

    def _note_loss(self, trainer: Trainer) -> None:
        if self.losses:
            loss = torch.stack(self.losses).mean()
            self.rows[trainer.global_step] = {
                "train/loss": loss,
                "train/learning_rate": learning_rate(trainer),
            }
            self.losses = []
