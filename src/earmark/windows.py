"""A model's outputs for audio of any length, from overlapping windows."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby, islice
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from earmark.errors import InputError
from earmark.machine import free_memory

CPU_SECONDS = 80  # of audio in a batch. More would only leave the processor's cache.
GPU_SECONDS = 640
BYTES_PER_SAMPLE = 256  # an estimate: three activations of 64 channels and 100 bands, every 300 samples


class Model(Protocol):
    """An nn.Module from (batch, samples) to (batch, ceil(samples / hop), outputs, classes)."""

    settings: Any
    sample_rate: int
    hop: int  # samples in a frame
    window: int  # frames that it takes at once
    overlap: int  # frames that neighbouring windows share: at least twice the margin, at most half the window
    margin: int  # frames at a window's edge that count only where no other window covers them

    def __call__(self, waveforms: Tensor) -> Tensor: ...
    def buffers(self) -> Iterator[Tensor]: ...
    def state_dict(self) -> dict[str, Tensor]: ...


def seconds_that_fit(model: Model) -> float:
    """The audio that the model's device has room for at once, leaving a quarter of its free memory."""
    device = next(model.buffers()).device
    if device.type == "cpu":
        return math.inf
    return 0.75 * free_memory(device) / (BYTES_PER_SAMPLE * model.sample_rate)


def batch_seconds(model: Model, batches: int = 1) -> int:
    """The audio in each of so many batches at once. It falls by halves, so that it seldom changes between calls."""
    seconds = CPU_SECONDS if next(model.buffers()).is_cpu else GPU_SECONDS
    room = seconds_that_fit(model) / batches
    while seconds > max(room, 1):
        seconds //= 2
    return seconds


def _run(model: Model, windows: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """The outputs of each window, batching neighbours of one length."""
    samples = batch_seconds(model) * model.sample_rate
    for length, alike in groupby(windows, len):
        while batch := list(islice(alike, max(1, samples // length))):
            yield from _run_batch(model, batch)


def _run_batch(model: Model, batch: list[np.ndarray]) -> np.ndarray:
    """A model may need more memory than was estimated, or another program may take it. Then the batch is halved."""
    device = next(model.buffers()).device
    with suppress(torch.OutOfMemoryError), torch.inference_mode(), torch.autocast(device.type, enabled=False):
        return model(torch.from_numpy(np.stack(batch)).to(device)).cpu().numpy()
    if len(batch) == 1:
        raise InputError(
            f"The device {device} has too little free memory for one window. Free some, or use the CPU."
        )
    half = len(batch) // 2
    return np.concatenate([_run_batch(model, batch[:half]), _run_batch(model, batch[half:])])


class WindowStream:
    """Takes blocks of audio at the model's rate, and returns the outputs that no later audio can change.

    Windows start at fixed frames, so the result does not depend on how the audio is split into blocks. The last
    window is the first that reaches the end. Where two overlap, one fades into the other.
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self.blocks: list[np.ndarray] = []
        self.samples = 0
        self.tail: np.ndarray | None = None
        ramp = (np.arange(model.overlap) + 0.5 - model.margin) / max(model.overlap - 2 * model.margin, 1)
        self.fade = ramp.clip(0, 1).astype(np.float32)[:, None, None]

    def push(self, block: np.ndarray, last: bool) -> np.ndarray | None:
        model = self.model
        length, stride = model.window * model.hop, model.window - model.overlap
        self.blocks.append(block)
        self.samples += len(block)
        if self.samples <= length and not last:
            return None
        audio = np.concatenate(self.blocks) if len(self.blocks) > 1 else block
        starts = range(0, len(audio) - length, stride * model.hop)
        rest = audio[len(starts) * starts.step :]
        self.blocks, self.samples = [rest], len(rest)
        windows = [audio[start : start + length] for start in starts]
        if last:
            windows.append(rest if len(rest) else np.zeros(1, np.float32))
        merged = []
        for index, outputs in enumerate(_run(model, windows)):
            if self.tail is not None:
                outputs[: model.overlap] = self.tail + self.fade * (outputs[: model.overlap] - self.tail)
            if index < len(starts):
                outputs, self.tail = outputs[:stride], outputs[stride:]
            merged.append(outputs)
        return np.concatenate(merged)


def outputs_of(model: Model, recordings: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """The outputs for each whole recording. Those that fit one window share batches."""
    for fits, group in groupby(recordings, lambda audio: 0 < len(audio) <= model.window * model.hop):
        if fits:
            yield from _run(model, group)
        else:
            yield from (WindowStream(model).push(audio, last=True) for audio in group)  # type: ignore[misc]
