"""What the run needs of a LightningModule, whichever model it trains."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, LightningModule

from earmark.detector.predictions import FitResult
from earmark.errors import InputError
from earmark.training.hyperparameters import Hyperparameters
from earmark.training.run_data import RunData


class DetectorModule(LightningModule, ABC):
    """Its state_dict is all that comes back from other processes, so `conclude` may rely on nothing else."""

    def __init__(self, config: Hyperparameters, classes: tuple[str, ...]) -> None:
        super().__init__()
        self.config, self.classes = config, classes

    @property
    def data(self) -> RunData:
        return self.trainer.datamodule  # type: ignore[attr-defined]

    @property
    @abstractmethod
    def sample_rate(self) -> int: ...

    @abstractmethod
    def epoch_ends(self) -> list[int]:
        """The steps after which a checkpoint is saved. The last one ends training."""

    @abstractmethod
    def conclude(self, data: RunData) -> FitResult:
        """Tune what is left to tune. Runs once, in the main process, on the training device."""

    def prepare(self, data: RunData) -> None:
        """Refuse the data or take its measure, before any other process starts or a checkpoint loads."""

    def callbacks(self, data: RunData, folder: Path) -> list[Callback]:
        return []

    def gathered(self, mine: Any) -> list[Any]:
        """Every rank's value, in order of rank."""
        values = [mine] * self.trainer.world_size
        if len(values) > 1:
            torch.distributed.all_gather_object(values, mine)
        return values

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["earmark"] = {"config": self.config.model_dump_json(), "classes": self.classes}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if tuple(checkpoint["earmark"]["classes"]) != self.classes:
            raise InputError("The corpus's classes have changed since the checkpoint. Start a new run.")
