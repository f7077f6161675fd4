"""Tagging, then detection: section 3.2 of the 2019 paper."""

import logging
from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from pytorch_lightning import Callback, Trainer

from earmark.data.bank import SourceBank
from earmark.data.mixture import Excerpt
from earmark.data.store import Store
from earmark.detector.detector import Single
from earmark.detector.file import load
from earmark.errors import InputError
from earmark.formats.result_tables import write_table
from earmark.neural.head import Network
from earmark.training.eager import eager_outputs
from earmark.training.hyperparameters import PseudoLabelSettings

FILE_NAME = "pseudo_labels.tsv"
log = logging.getLogger(__name__)


class TaggingThenDetection(Callback):
    """When the tagger has had its steps, tags the unlabelled clips and starts the network afresh on both sets.

    The change comes at an epoch's end, before its checkpoint, which therefore holds either a tagger or the
    pseudo-labels with a new network.
    """

    def __init__(self, settings: PseudoLabelSettings, folder: Path) -> None:
        self.settings, self.folder = settings, folder
        self.tags: dict[Excerpt, set[int]] = {}

    def state_dict(self) -> dict[str, Any]:
        return {"tags": [(*clip, sorted(labels)) for clip, labels in self.tags.items()]}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.tags = {Excerpt(*clip): set(labels) for *clip, labels in state_dict["tags"]}

    def on_fit_start(self, trainer: Trainer, module: Any) -> None:
        module.data.crops.set_pseudo_tags(self.tags)
        if self.settings.tagger and not trainer.ckpt_path:
            self._label(trainer, module, _trained_tagger(self.settings.tagger, module))

    def on_train_epoch_end(self, trainer: Trainer, module: Any) -> None:
        if trainer.global_step != self.settings.steps:
            return
        self._label(trainer, module, module.final.eval())
        module.network.train()
        torch.manual_seed(module.config.seed + 1)  # every rank must start from the same weights
        standardisation = dict(module.network.named_buffers(recurse=False))
        module.network.load_state_dict(module.fresh_network().state_dict() | standardisation)
        trainer.optimizers[0].state.clear()

    def _label(self, trainer: Trainer, module: Any, tagger: Network) -> None:
        bank = module.data.bank
        clips = _clips(bank, module.data.crops.length)
        mine = self._tag(tagger, bank.store, clips[trainer.global_rank :: trainer.world_size])
        self.tags = dict(sorted(pair for share in module.gathered(mine) for pair in share))
        module.data.crops.set_pseudo_tags(self.tags)
        if trainer.is_global_zero:
            self._report(trainer, bank, len(clips))

    def _tag(self, tagger: Network, store: Store, clips: list[Excerpt]) -> list[tuple[Excerpt, set[int]]]:
        each = eager_outputs(tagger, (store[c.source][c.start : c.stop] for c in clips))
        passed = [(outputs[:, 1].max(0) > self.settings.threshold).nonzero()[0].tolist() for outputs in each]
        return [(clip, set(labels)) for clip, labels in zip(clips, passed, strict=True) if labels]

    def _report(self, trainer: Trainer, bank: SourceBank, clips: int) -> None:
        rows = [
            (
                bank.recordings[source].name,
                start / bank.sample_rate,
                stop / bank.sample_rate,
                bank.classes[label],
            )
            for (source, start, stop), labels in self.tags.items()
            for label in sorted(labels)
        ]
        table = pd.DataFrame(rows, columns=["filename", "clip_start", "clip_end", "event_label"])
        write_table(table, self.folder / FILE_NAME)
        counts = Counter(dict.fromkeys(bank.classes, 0))
        counts.update(table["event_label"])
        for logger in trainer.loggers:
            logger.log_metrics(
                {f"pseudo_labels/{name}": n for name, n in counts.items()}, max(trainer.global_step - 1, 0)
            )
        listed = ", ".join(f"{name} {count}" for name, count in counts.items())
        outcome = listed if self.tags else "the detector trains on the given labels alone"
        log.info(f"The tagger labelled {len(self.tags)} of {clips} unlabelled clips: {outcome}.")


def _trained_tagger(path: str, module: Any) -> Network:
    detector = load(path, module.device, allow=[*module.config.parts, *module.config.allow])
    network = detector.model if isinstance(detector, Single) else None
    wanted = module.classes, module.sample_rate
    if not isinstance(network, Network) or (detector.classes, network.sample_rate) != wanted:
        raise InputError(
            f"pseudo_labels.tagger={path} must be a single network with this corpus's classes and this run's "
            f"sample rate, {module.sample_rate} Hz."
        )
    return network


def _clips(bank: SourceBank, length: int) -> list[Excerpt]:
    """Tags hold for one training clip, so long recordings are tagged clip by clip. A short remainder is left."""
    return [
        Excerpt(source, start, min(start + length, stop))
        for source, first, stop in bank.unlabelled
        for start in range(first, max(first + 1, stop - length // 2), length)
    ]
