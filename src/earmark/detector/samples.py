"""Audio as callers hold it, as blocks of mono float32."""

from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np

from earmark.errors import InputError
from earmark.formats.audio import open_audio
from earmark.formats.channels import Downmix
from earmark.formats.limits import SAMPLE_RATES


@runtime_checkable
class Tensor(Protocol):
    """torch's, known without importing torch."""

    def is_floating_point(self) -> bool: ...
    def float(self) -> Any: ...
    def numpy(self, *, force: bool) -> np.ndarray: ...


Samples = np.ndarray | Tensor
FilePath = str | PathLike[str]
Audio = FilePath | tuple[Samples, int]
BLOCK = 2**20


def opened(audio: Audio, channel: int | None = None) -> tuple[int, Iterable[np.ndarray]]:
    """The rate and the blocks. Of two dimensions, the shorter holds the channels."""
    if isinstance(audio, str | PathLike):
        return open_audio(Path(audio), channel)
    if not isinstance(audio, tuple) or len(audio) != 2:
        raise InputError("Give a path, or samples with their rate: detect((samples, sample_rate)).")
    samples, rate = _array(audio[0]), checked_rate(audio[1])
    if samples.size == 0:
        raise InputError("There are no samples.")
    if samples.ndim == 2 and samples.shape[0] < samples.shape[1]:
        samples = samples.T
    blocks = (checked_block(samples[i : i + BLOCK]) for i in range(0, len(samples), BLOCK))
    return rate, Downmix(rate, channel).all(blocks)


def paths_in(audio: Audio | Iterable[FilePath]) -> list[Path] | None:
    """The paths, if the audio is a folder or a collection of paths rather than one recording."""
    if isinstance(audio, str | PathLike):
        return [Path(audio)] if Path(audio).is_dir() else None
    if isinstance(audio, Samples) or not isinstance(audio, Iterable):
        return None
    items = list(audio)
    paths = [Path(item) for item in items if isinstance(item, str | PathLike)]
    return paths if len(paths) == len(items) else None


def checked_rate(rate: float) -> int:
    lowest, highest = SAMPLE_RATES
    if np.ndim(rate) or not lowest <= rate <= highest:
        raise InputError(f"The sample rate must be a number of Hz from {lowest:,} to {highest:,}.")
    return round(rate)


def checked_block(given: Samples) -> np.ndarray:
    """(samples,) or (samples, channels), as integers or finite float32."""
    samples = _array(given)
    if samples.ndim == 2 and not 0 < samples.shape[1] <= 64:
        raise InputError(f"Expected (samples, channels), but got the shape {samples.shape}. Transpose it.")
    if samples.dtype.kind == "f" and not np.isfinite(samples := samples.astype(np.float32, copy=False)).all():
        raise InputError("The samples hold NaN or infinity.")
    return samples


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
    if not isinstance(given, np.ndarray) and isinstance(given, Tensor):  # numpy has no bfloat16
        given = (given.float() if given.is_floating_point() else given).numpy(force=True)
    samples = np.asarray(given)
    if samples.ndim not in (1, 2) or samples.dtype.kind not in "fi":
        raise InputError(
            "Samples must be floats or signed integers in one or two dimensions, "
            f"but these have shape {samples.shape} and type {samples.dtype}."
        )
    return samples
