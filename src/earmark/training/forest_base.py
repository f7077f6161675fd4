"""What both forests' LightningModules share. A step learns a few classes, shared out among the ranks."""

import logging
import math
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, ClassVar, TypeVar

import torch
from torch import nn

from earmark.data.bank import SourceBank
from earmark.errors import InputError
from earmark.machine import device_type
from earmark.training.base import DetectorModule
from earmark.training.hyperparameters import Hyperparameters

T = TypeVar("T")
log = logging.getLogger(__name__)


class ForestModule(DetectorModule):
    CLASSES_A_STEP: ClassVar[dict[str, int]]  # for each kind of device

    def __init__(self, config: Hyperparameters, classes: tuple[str, ...]) -> None:
        super().__init__(config, classes)
        # Lightning counts an optimiser's steps, and DDP wants a parameter.
        self.automatic_optimization, self.clock = False, nn.Parameter(torch.zeros(()))

    @abstractmethod
    def waiting(self) -> list[int]:
        """The classes that are not learnt yet."""

    @abstractmethod
    def learn(self, labels: Sequence[int]) -> list[Any]:
        """For each class, the arguments of `keep`."""

    @abstractmethod
    def keep(self, label: int, *learnt: Any) -> None: ...

    def epoch_ends(self) -> list[int]:
        trainer, sizes = self.config.trainer, self.CLASSES_A_STEP
        devices = len(trainer.devices) if isinstance(trainer.devices, list) else trainer.devices
        ranks = trainer.num_nodes * (devices if devices > 0 else max(torch.cuda.device_count(), 1))
        size = sizes.get(device_type(trainer.accelerator), sizes["cpu"]) * ranks
        return list(range(1, math.ceil(len(self.classes) / size) + 1))

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """On more or other devices, the steps that are done may be all that is planned, though classes still wait."""
        super().on_load_checkpoint(checkpoint)
        loop = self.trainer.fit_loop.epoch_loop
        loop.max_steps = max(loop.max_steps, checkpoint["global_step"] + 1)

    def configure_optimizers(self) -> Any:
        return torch.optim.SGD([self.clock])

    def training_step(self, crops: Any, index: int) -> None:
        """Learn this step's classes. A forest has no use for the step's crops: it makes its own finite pass."""
        waiting = self.waiting()
        labels = waiting[: math.ceil(len(waiting) / (self.trainer.max_steps - self.global_step))]
        mine = labels[self.global_rank :: self.trainer.world_size]
        for share in self.gathered(self.learn(mine) if mine else []):
            for learnt in share:
                self.keep(*learnt)
        self.log("train/classes", float(len(self.classes) - len(waiting) + len(labels)), batch_size=1)
        self.optimizers().step()  # type: ignore[union-attr]

    def generator(self, label: int, device: torch.device | str) -> torch.Generator:
        """A class's trees depend on the seed and the class alone."""
        return torch.Generator(device).manual_seed(hash((self.config.seed, label)) % 2**32)

    def event_lengths(self, bank: SourceBank) -> list[list[int]]:
        """Of each class's training events, in samples. A corpus without any is refused."""
        lengths: list[list[int]] = [[] for _ in self.classes]
        for whole in bank.strong + [event for own in bank.isolated for event in own]:
            for label, start, stop in bank.timelines[whole.source].hard(whole.start, whole.stop):
                lengths[label].append(stop - start)
        if not any(lengths):
            raise InputError(
                "The forest learns from onsets and offsets, and this corpus has only tags to train on. "
                "Add strong labels or isolated events, or choose a network: model=crnn."
            )
        if untimed := [name for name, own in zip(self.classes, lengths, strict=True) if not own]:
            log.warning(f"The forest cannot learn classes that occur only as tags: {', '.join(untimed)}.")
        return lengths


@contextmanager
def within_size() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"The forest is too large: {error}. Lower model.trees or model.depth.") from None


def threaded(function: Callable[..., T], *arguments: Iterable[Any]) -> list[T]:
    """`map`, for functions that spend their time in compiled loops."""
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        return list(pool.map(function, *arguments))
