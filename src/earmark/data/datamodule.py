"""The DataModule that all models share."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader, Dataset

from earmark.corpus.corpus import Corpus
from earmark.data.augmentation import Augmentation, UnlabelledBackground
from earmark.data.bank import SourceBank
from earmark.data.crops import BatchSettings, Crops
from earmark.data.mixer import Batch, Mixer, ResidentMixer
from earmark.data.mixture import Mixture
from earmark.data.store import Store

RESIDENT_SHARE = 0.4  # of a GPU's free memory; a larger store streams from the host
PASS_SAMPLES = 2**23  # in one batch of a finite pass

Unlabelled = Literal["unused", "stored", "cropped"]  # stored for a tagger, or also cropped for a teacher


class SoundDataModule(LightningDataModule):
    """Offers endless random crops (`train_dataloader`) and a finite pass over given mixtures (`batches`).

    The batch of a step depends only on the seed, the rank and the step, so a resumed run sees the same data.
    """

    def __init__(
        self,
        corpus: Corpus,
        sample_rate: int,
        batch: BatchSettings,
        augmentations: Sequence[Augmentation],
        seed: int,
        unlabelled: Unlabelled,
    ) -> None:
        super().__init__()
        self.corpus, self.batch, self.augmentations, self.seed = corpus, batch, augmentations, seed
        self.unlabelled = unlabelled
        stored = unlabelled != "unused" or any(isinstance(a, UnlabelledBackground) for a in augmentations)
        self.bank = SourceBank(corpus, sample_rate, stored)
        self.validation = Store(corpus.validation, sample_rate)
        Store(corpus.test, sample_rate)  # decoded now, so that a broken file shows before training
        self.mixer = Mixer(self.bank.store, len(corpus.classes))
        self.epoch_ends: Sequence[int] = ()  # the steps after which the model validates and is saved

    @cached_property
    def crops(self) -> Crops:
        return Crops(self.bank, self.batch, self.augmentations, self.unlabelled == "cropped")

    def setup(self, stage: str) -> None:
        assert self.trainer is not None
        device, store = self.trainer.strategy.root_device, self.bank.store
        if (
            device.type == "cuda"
            and 4 * sum(store.lengths) < RESIDENT_SHARE * torch.cuda.mem_get_info(device)[0]
        ):
            self.mixer = ResidentMixer(store, self.mixer.classes, device)

    def teardown(self, stage: str) -> None:
        self.mixer = Mixer(self.bank.store, self.mixer.classes)

    def batches(self, mixtures: Iterable[Mixture], device: torch.device) -> Iterator[Batch]:
        """Mix the mixtures in order, padding each batch to its longest. Sorting by length saves padding."""
        group: list[Mixture] = []
        longest = 0
        for mixture in mixtures:
            if group and max(longest, mixture.length) * (len(group) + 1) > PASS_SAMPLES:
                yield self.mixer(group).to(device)
                group, longest = [], 0
            group.append(mixture)
            longest = max(longest, mixture.length)
        if group:
            yield self.mixer(group).to(device)

    def train_dataloader(self) -> DataLoader[Batch]:
        assert self.trainer is not None
        step = self.trainer.global_step
        steps = range(step, next((end for end in self.epoch_ends if end > step), step + 1))
        streaming = self.trainer.strategy.root_device.type == "cuda" and type(self.mixer) is Mixer
        return DataLoader(
            _Steps(self.crops, self.mixer, (self.seed, self.trainer.global_rank), steps),
            batch_size=None,
            num_workers=min(4, torch.get_num_threads()) if streaming else 0,
            multiprocessing_context="fork" if streaming and sys.platform == "linux" else None,
            pin_memory=streaming,
        )

    def val_dataloader(self) -> DataLoader[Any]:
        """One batch for each rank, however unevenly the recordings divide: the numbers of its share."""
        assert self.trainer is not None
        share = range(self.trainer.global_rank, len(self.validation), self.trainer.world_size)
        return DataLoader([np.array(share, int)], batch_size=None)  # type: ignore[arg-type]

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        return batch.to(device) if isinstance(batch, Batch) else batch


class _Steps(Dataset[Batch]):
    def __init__(self, crops: Crops, mixer: Mixer, seed: tuple[int, int], steps: range) -> None:
        self.crops, self.mixer, self.seed, self.steps = crops, mixer, seed, steps

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, index: int) -> Batch:
        return self.mixer(self.crops.draw(np.random.default_rng([*self.seed, self.steps[index]])))
