"""A model's outputs for audio of any length, from overlapping windows."""

from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor


class Model(Protocol):
    """An nn.Module from (batch, samples) to (batch, ceil(samples / hop), outputs, classes)."""

    settings: Any
    sample_rate: int
    hop: int  # samples in a frame
    window: int  # frames heard at once
    overlap: int  # frames that neighbouring windows share: at least twice the margin, at most half the window
    margin: int  # frames at a window's edge that count only where no other window covers them

    def __call__(self, waveforms: Tensor) -> Tensor: ...
    def buffers(self) -> Iterator[Tensor]: ...
    def state_dict(self) -> dict[str, Tensor]: ...


def batch_seconds(model: Model) -> int:
    """The audio in one batch. On a CPU, more would only leave the cache."""
    return 80 if next(model.buffers()).is_cpu else 640


def _run(model: Model, windows: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """The outputs of each window, batching neighbours of one length."""
    device = next(model.buffers()).device
    samples = batch_seconds(model) * model.sample_rate
    for length, alike in groupby(windows, len):
        while batch := list(islice(alike, max(1, samples // length))):
            with torch.inference_mode(), torch.autocast(device.type, enabled=False):
                outputs = model(torch.from_numpy(np.stack(batch)).to(device)).cpu().numpy()
            yield from outputs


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
