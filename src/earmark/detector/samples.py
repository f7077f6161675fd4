"""Audio as callers hold it, as blocks of mono float32."""

from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path

import numpy as np
import torch

from earmark.errors import InputError
from earmark.formats.audio import open_audio
from earmark.formats.limits import SAMPLE_RATES

Samples = np.ndarray | torch.Tensor
Audio = str | PathLike[str] | tuple[Samples, int]
BLOCK = 2**20


def opened(audio: Audio) -> tuple[int, Iterable[np.ndarray]]:
    """The rate and the blocks. Of two dimensions, the shorter holds the channels."""
    if isinstance(audio, str | PathLike):
        return open_audio(Path(audio))
    if not isinstance(audio, tuple) or len(audio) != 2:
        raise InputError("Give a path, or samples with their rate: detect((samples, sample_rate)).")
    samples = _array(audio[0])
    if samples.size == 0:
        raise InputError("There are no samples.")
    if samples.ndim == 2 and samples.shape[0] < samples.shape[1]:
        samples = samples.T
    return checked_rate(audio[1]), (mono(samples[i : i + BLOCK]) for i in range(0, len(samples), BLOCK))


def checked_rate(rate: float) -> int:
    lowest, highest = SAMPLE_RATES
    if np.ndim(rate) or not lowest <= rate <= highest:
        raise InputError(f"The sample rate must be a number of Hz from {lowest:,} to {highest:,}.")
    return round(rate)


def mono(given: Samples) -> np.ndarray:
    """A copy of (samples,) or (samples, channels), so that callers may reuse their buffer."""
    samples = _array(given)
    if samples.ndim == 2 and samples.shape[1] > 64:
        raise InputError(f"Expected (samples, channels), but got the shape {samples.shape}. Transpose it.")
    block = samples.astype(np.float32)
    if samples.dtype.kind == "i":
        block /= -np.iinfo(samples.dtype).min
    if not np.isfinite(block).all():
        raise InputError("The samples hold NaN or infinity.")
    return block if block.ndim == 1 else block.mean(1)


def regrouped(blocks: Iterable[np.ndarray], size: int) -> Iterator[tuple[np.ndarray, bool]]:
    """Blocks of about `size` samples, each with whether it is the last."""
    held: list[np.ndarray] = []
    count = 0
    for block in blocks:
        if count >= size:
            yield np.concatenate(held), False
            held, count = [], 0
        held.append(block)
        count += len(block)
    yield np.concatenate(held), True


def _array(given: Samples) -> np.ndarray:
    samples = given.detach().cpu().numpy() if isinstance(given, torch.Tensor) else np.asarray(given)
    if samples.ndim not in (1, 2) or samples.dtype.kind not in "fi":
        raise InputError(
            "Samples must be floats or signed integers in one or two dimensions, "
            f"but these have shape {samples.shape} and type {samples.dtype}."
        )
    return samples
