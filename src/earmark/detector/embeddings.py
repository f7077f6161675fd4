"""A network's features for audio of any length, through the same windows as its scores."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from earmark.detector.samples import regrouped
from earmark.detector.stream import BLOCK_SECONDS
from earmark.errors import InputError
from earmark.formats.audio import Resampler
from earmark.windows import Model, WindowStream

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Embeddings:
    """One recording's features, (frames, features). Frame i starts at i * hop seconds."""

    values: np.ndarray
    hop: float
    duration: float


def embeddings_of(models: Sequence[Model], rate: int, blocks: Iterable[np.ndarray]) -> Embeddings:
    model, *others = models
    if others:
        raise InputError("A fusion has no embeddings of its own. Take them from one of detector.members.")
    if hasattr(model, "runtime"):
        raise InputError("An export gives only scores. Take embeddings from the run's own detector file.")
    if not hasattr(model, "embed"):
        raise InputError(
            "Only a network has embeddings. This detector is a forest, which learns no features."
        )
    resampler, windows = Resampler(rate, model.sample_rate), WindowStream(cast(Model, _Embedder(model)))
    chunks, samples = [], 0
    for block, last in regrouped(blocks, BLOCK_SECONDS * rate):
        samples += len(block)
        if (outputs := windows.push(resampler.push(block, last), last)) is not None:
            chunks.append(outputs[:, 0])
    return Embeddings(np.concatenate(chunks), model.hop / model.sample_rate, samples / rate)


class _Embedder:
    """A network as a model whose outputs are its features, (batch, frames, 1, features)."""

    def __init__(self, network: Any) -> None:
        self.network = network

    def __getattr__(self, name: str) -> Any:
        return getattr(self.network, name)

    def __call__(self, waveforms: Tensor) -> Tensor:
        return self.network.embed(waveforms)[:, :, None]
