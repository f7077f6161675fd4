"""The DataModule as Earmark's own LightningModules use it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from torch.utils.data import DataLoader

from earmark.data.batch import Batch
from earmark.data.datamodule import DataModule


class RunData(DataModule):
    """A step's batch follows from the step, so a resumed run sees the same data. Validation takes whole recordings."""

    epoch_ends: Sequence[int] = ()  # the steps after which the model validates and is saved

    def train_dataloader(self) -> DataLoader[Batch]:
        assert self.trainer is not None
        step, batches = self.trainer.global_step, self.trainer.accumulate_grad_batches
        end = next((end for end in self.epoch_ends if end > step), step + 1)
        return self.loader(range(step * batches, end * batches))

    def val_dataloader(self) -> DataLoader[Any]:
        """One batch for each rank, however unevenly the recordings divide: the numbers of its share."""
        assert self.trainer is not None
        share = range(self.trainer.global_rank, len(self.corpus.validation), self.trainer.world_size)
        return DataLoader([np.array(share, int)], batch_size=None)  # type: ignore[arg-type]
