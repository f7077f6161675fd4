"""The DataModule that all models share, and that works under any Trainer."""

import math
import random
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from typing import Any, Literal

import numpy as np
import torch
from pytorch_lightning import LightningDataModule
from pytorch_lightning.utilities.seed import isolate_rng
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, Sampler

from earmark.corpus.corpus import Corpus
from earmark.data.augmentation import Augmentation, UnlabelledBackground, shaped_as
from earmark.data.bank import SourceBank
from earmark.data.batch import Batch
from earmark.data.crops import BatchSettings, Crops
from earmark.data.mixer import Mixer, ResidentMixer
from earmark.data.mixture import Excerpt
from earmark.data.own_augmentation import as_augmentation
from earmark.errors import InputError
from earmark.machine import free_memory
from earmark.settings import checked

RESIDENT_SHARE = 0.4  # of a GPU's free memory; a larger store streams from the host
SHORTEST_EPOCH = 20  # batches

Unlabelled = Literal["unused", "stored", "cropped"]  # stored for a tagger, or also cropped for a teacher


class DataModule(LightningDataModule):
    """A corpus as `Batch`es of `batch_size` clips of `seconds`, at one sample rate.

    Training batches are random crops, and no two are alike: each depends on the seed, the rank and its number.
    An epoch has as much audio as the labelled parts, and at least 20 batches. Validation and test batches go
    through their recordings once, in order. `augmentations` are called as (waveforms, sample_rate), or are
    `Augmentation`s. With `unlabelled="cropped"`, unlabelled clips get a share of each batch, with weight 0.
    A share `balance` of the strong crops lies around an event, with all classes equally likely.
    """

    def __init__(
        self,
        corpus: Corpus,
        sample_rate: int = 16_000,
        batch_size: int = 32,
        seconds: float = 10.0,
        *,
        augmentations: Iterable[Augmentation | Callable[[Tensor, int], Tensor]] = (),
        labels: Literal["both", "strong", "tags"] = "both",
        balance: float = 0.0,
        unlabelled: Unlabelled = "unused",
        seed: int = 0,
    ) -> None:
        super().__init__()
        if not isinstance(corpus, Corpus):
            raise InputError(
                f"A DataModule takes a Corpus, not {corpus!r}. Read one with earmark.read_corpus()."
            )
        if not isinstance(sample_rate, int) or sample_rate < 1:
            raise InputError(f"sample_rate={sample_rate!r}: give a whole number of Hz.")
        self.corpus, self.classes, self.sample_rate, self.seed = corpus, corpus.classes, sample_rate, seed
        self.batch = checked(
            BatchSettings, {"size": batch_size, "seconds": seconds, "labels": labels, "balance": balance}
        )
        self.length, self.unlabelled = round(seconds * sample_rate), unlabelled
        self.augmentations = [as_augmentation(given, self.length, sample_rate) for given in augmentations]
        stored = unlabelled != "unused" or any(
            isinstance(a, UnlabelledBackground) for a in self.augmentations
        )
        self.bank = SourceBank(corpus, sample_rate, stored)
        # Decoded now, so that a broken file shows before training.
        self.validation, self.test = (
            SourceBank(Corpus(corpus.classes, strong=part), sample_rate, False)
            for part in (corpus.validation, corpus.test)
        )
        self.mixer = Mixer(self.bank.store, len(corpus.classes))
        self.drawn = 0  # training batches so far

    @cached_property
    def crops(self) -> Crops:
        return Crops(self.bank, self.batch, self.augmentations, self.unlabelled == "cropped")

    def setup(self, stage: str) -> None:
        device, store = self._device, self.bank.store
        if (
            stage == "fit"
            and device.type == "cuda"
            and 4 * sum(store.lengths) < RESIDENT_SHARE * free_memory(device)
        ):
            self.mixer = ResidentMixer(store, self.mixer.classes, device)

    def teardown(self, stage: str) -> None:
        self.mixer = Mixer(self.bank.store, self.mixer.classes)

    def state_dict(self) -> dict[str, Any]:
        return {"drawn": self.drawn}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.drawn = state_dict["drawn"]

    def train_dataloader(self) -> DataLoader[Batch]:
        labelled = sum(e.length for e in (*self.bank.strong, *self.bank.weak, *chain(*self.bank.isolated)))
        return self.loader(
            _Onwards(self, max(math.ceil(labelled / self.length / self.batch.size), SHORTEST_EPOCH))
        )

    def val_dataloader(self) -> DataLoader[Any]:
        return DataLoader(_Clips(self.validation, self.length, self.batch.size), batch_size=None)

    def test_dataloader(self) -> DataLoader[Batch]:
        return DataLoader(_Clips(self.test, self.length, self.batch.size), batch_size=None)

    def loader(self, numbers: Sampler[int] | range, rank: int | None = None) -> DataLoader[Batch]:
        """The training batches with these numbers, of this process or of another rank."""
        if rank is None:
            rank = self.trainer.global_rank if self.trainer else 0
        streaming = self._device.type == "cuda" and type(self.mixer) is Mixer
        return DataLoader(
            _Batches(self.crops, self.mixer, (self.seed, rank)),
            batch_size=None,
            sampler=numbers,
            num_workers=min(4, torch.get_num_threads()) if streaming else 0,
            multiprocessing_context="fork" if streaming and sys.platform == "linux" else None,
            pin_memory=streaming,
        )

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        return batch.to(device) if isinstance(batch, Batch) else batch

    @property
    def _device(self) -> torch.device:
        return self.trainer.strategy.root_device if self.trainer else torch.device("cpu")


class _Onwards(Sampler[int]):
    """Each pass goes on where the last one stopped, whichever loader made it."""

    def __init__(self, data: DataModule, batches: int) -> None:
        self.data, self.batches = data, batches

    def __len__(self) -> int:
        return self.batches

    def __iter__(self) -> Iterator[int]:
        for _ in range(self.batches):
            self.data.drawn += 1
            yield self.data.drawn - 1


class _Batches(Dataset[Batch]):
    def __init__(self, crops: Crops, mixer: Mixer, seed: tuple[int, int]) -> None:
        self.crops, self.mixer, self.seed = crops, mixer, seed

    def __getitem__(self, number: int) -> Batch:
        rng = np.random.default_rng([*self.seed, number])
        batch = self.mixer(self.crops.draw(rng))
        waveforms = batch.waveforms
        for augmentation in self.crops.augmentations:
            if type(augmentation).process is not Augmentation.process:
                with _seeded(int(rng.integers(2**32))), torch.no_grad():
                    processed = augmentation.process(waveforms, self.crops.bank.sample_rate)
                waveforms = shaped_as(waveforms, processed, augmentation, "process")
        return batch._replace(waveforms=waveforms)


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """An augmentation draws from the global generators, which are left as they were."""
    with isolate_rng(include_cuda=False):
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        torch.default_generator.manual_seed(seed)
        yield


class _Clips(Dataset[Batch]):
    """A part's labelled audio, cut into consecutive clips."""

    def __init__(self, bank: SourceBank, length: int, size: int) -> None:
        self.bank, self.length, self.mixer = bank, length, Mixer(bank.store, len(bank.classes))
        clips = [clip for stretch in bank.strong for clip in stretch.split(length)]
        self.batches: Sequence[list[Excerpt]] = [
            clips[first : first + size] for first in range(0, len(clips), size)
        ]

    def __len__(self) -> int:
        return len(self.batches)

    def __getitem__(self, number: int) -> Batch:
        return self.mixer([self.bank.alone(clip, self.length) for clip in self.batches[number]])
