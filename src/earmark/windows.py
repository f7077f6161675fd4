"""A model's outputs for audio of any length, from overlapping windows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor

CPU_SECONDS = 80  # of audio in a batch. More would only leave the processor's cache.
GPU_SECONDS = 640
CONTEXT = 0.5  # of a window: the least that provisional outputs come from, once there is so much audio


class Model(Protocol):
    """An nn.Module from (batch, samples) to (batch, ceil(samples / hop), outputs, classes).

    A model that is no torch module has a `runtime` in place of the three methods.
    """

    settings: Any
    sample_rate: int
    hop: int  # samples in a frame
    window: int  # frames that it takes at once
    overlap: int  # frames that neighbouring windows share: at least twice the margin, at most half the window
    margin: int  # frames at a window's edge that count only where no other window covers them

    def __call__(self, waveforms: Tensor) -> Tensor: ...
    def buffers(self) -> Iterator[Tensor]: ...
    def state_dict(self) -> dict[str, Tensor]: ...


class Runtime(Protocol):
    """What computes one model's outputs: torch, or ONNX Runtime."""

    on_cpu: bool

    def outputs(self, batch: np.ndarray) -> np.ndarray:
        """(batch, samples) -> (batch, frames, outputs, classes)"""

    def seconds_that_fit(self) -> float:
        """The audio that the model's device has room for at once, leaving a quarter of its free memory."""

    def cores(self) -> int:
        """How many the calling thread may use."""

    def take_cores(self, count: int) -> None:
        """Let the calling thread use so many."""


def runtime_of(model: Model) -> Runtime:
    if hasattr(model, "runtime"):
        return model.runtime
    from earmark.torch_runtime import TorchRuntime  # an exported detector runs where there is no torch

    return TorchRuntime(model)


def batch_seconds(runtime: Runtime, batches: int = 1) -> int:
    """The audio in each of so many batches at once. It falls by halves, so that it seldom changes between calls."""
    seconds = CPU_SECONDS if runtime.on_cpu else GPU_SECONDS
    room = runtime.seconds_that_fit() / batches
    while seconds > max(room, 1):
        seconds //= 2
    return seconds


def _run(model: Model, windows: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """The outputs of each window, batching neighbours of one length."""
    runtime = runtime_of(model)
    samples = batch_seconds(runtime) * model.sample_rate
    for length, alike in groupby(windows, len):
        while batch := list(islice(alike, max(1, samples // length))):
            yield from runtime.outputs(np.stack(batch))


class WindowStream:
    """Takes blocks of audio at the model's rate, and returns the outputs that no later audio can change.

    Windows start at fixed frames, so the result does not depend on how the audio is split into blocks. The last
    window is the first that reaches the end. Where two overlap, one fades into the other.
    """

    def __init__(self, model: Model) -> None:
        self.model, self.window = model, model.window
        self.done = 0  # the frames that were returned
        self.past = np.empty(0, np.float32)  # the audio before `blocks`
        self.blocks: list[np.ndarray] = []
        self.samples = 0
        self.tail: np.ndarray | None = None
        ramp = (np.arange(model.overlap) + 0.5 - model.margin) / max(model.overlap - 2 * model.margin, 1)
        self.fade = ramp.clip(0, 1).astype(np.float32)[:, None, None]

    def push(self, block: np.ndarray, last: bool) -> np.ndarray | None:
        windows = self.cut(block, last)
        return self.merged(list(_run(self.model, windows)), last) if windows else None

    def cut(self, block: np.ndarray, last: bool) -> list[np.ndarray]:
        """The windows that this block completes. Their outputs must go to `merged` before the next block comes."""
        model = self.model
        length, stride = self.window * model.hop, self.window - model.overlap
        self.blocks.append(block)
        self.samples += len(block)
        if self.samples <= length and not last:
            return []
        audio = np.concatenate(self.blocks) if len(self.blocks) > 1 else block
        starts = range(0, len(audio) - length, stride * model.hop)
        rest = audio[len(starts) * starts.step :]
        self.blocks, self.samples = [rest], len(rest)
        self.done += len(starts) * stride
        self.past = audio[: len(starts) * starts.step][-length:]
        windows = [audio[start : start + length] for start in starts]
        if last:
            windows.append(rest if len(rest) else np.zeros(1, np.float32))
        return windows

    def merged(self, each: list[np.ndarray], last: bool) -> np.ndarray:
        stride, merged = self.window - self.model.overlap, []
        for number, outputs in enumerate(each, 1):
            self._fade_in(outputs)
            if number < len(each) or not last:
                outputs, self.tail = outputs[:stride], outputs[stride:]
            merged.append(outputs)
        return np.concatenate(merged)

    @property
    def frames(self) -> int:
        """The whole frames in all the audio so far."""
        return self.done + self.samples // self.model.hop

    def provisional(self) -> np.ndarray | None:
        """The outputs of those that `push` has not returned, from a window that ends with the last of them."""
        if not (frames := self.frames - self.done):
            return None
        audio = np.concatenate([self.past, *self.blocks])[: len(self.past) + frames * self.model.hop]
        (outputs,) = _run(self.model, [audio[-max(frames, int(CONTEXT * self.window)) * self.model.hop :]])
        return self._fade_in(outputs[-frames:])

    def _fade_in(self, outputs: np.ndarray) -> np.ndarray:
        if self.tail is not None:
            outputs[: len(self.tail)] = self.tail + self.fade * (outputs[: len(self.tail)] - self.tail)
        return outputs


def outputs_of(model: Model, recordings: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """The outputs for each whole recording. Neighbours' windows of one length share batches."""
    samples = batch_seconds(runtime_of(model)) * model.sample_rate
    for group in _groups(recordings, samples):
        streams = [WindowStream(model) for _ in group]
        cuts = [stream.cut(audio, last=True) for stream, audio in zip(streams, group, strict=True)]
        windows = [window for cut in cuts for window in cut]
        order = sorted(range(len(windows)), key=lambda number: len(windows[number]))
        outputs = dict(zip(order, _run(model, (windows[number] for number in order)), strict=True))
        in_turn = (outputs[number] for number in range(len(windows)))
        for stream, cut in zip(streams, cuts, strict=True):
            yield stream.merged(list(islice(in_turn, len(cut))), last=True)


def _groups(recordings: Iterable[np.ndarray], samples: int) -> Iterator[list[np.ndarray]]:
    """Neighbours with at most so many samples together, or one that has more."""
    group: list[np.ndarray] = []
    total = 0
    for audio in recordings:
        if group and total + len(audio) > samples:
            yield group
            group, total = [], 0
        group.append(audio)
        total += len(audio)
    if group:
        yield group
