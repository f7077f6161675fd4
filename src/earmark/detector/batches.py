"""Detection over many files."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch

from earmark.detector.allocator import keep_a_batch_of_memory
from earmark.detector.detector import Detector, Outputs
from earmark.errors import InputError
from earmark.formats.audio import Resampler, open_audio
from earmark.windows import batch_seconds, outputs_of

Decoded = tuple[dict[int, np.ndarray], float]  # the samples at each rate, and the duration
Heard = tuple[Outputs, float] | InputError | None
MOST_WORKERS = 8  # each holds a batch


def heard_in_batches(
    detector: Detector, paths: Sequence[Path], durations: Sequence[float]
) -> Iterator[Heard]:
    """For each file, in order: its outputs and duration, or its fault, or None if it is long and must be streamed.

    Short files share the model's batches. Cores get a batch each, which keeps them busier than a part of each layer.
    """
    keep_a_batch_of_memory()
    batches, cores = _batches(paths, durations, batch_seconds(detector.models[0])), torch.get_num_threads()
    workers = max(1, min(cores, sum(map(any, batches)), MOST_WORKERS))
    waiting: deque[Future[list[Heard]]] = deque()
    try:
        with ThreadPoolExecutor(workers, initializer=_take_cores, initargs=(cores // workers,)) as pool:
            for batch in batches:
                waiting.append(pool.submit(_hear, detector, batch))
                if len(waiting) > workers:
                    yield from waiting.popleft().result()
            for future in waiting:
                yield from future.result()
    finally:
        torch.set_num_threads(cores)  # threads that start later would take the workers' share


def _take_cores(count: int) -> None:
    torch.get_num_threads()  # a thread's first use of torch would reset its count
    torch.set_num_threads(count)


def _batches(paths: Sequence[Path], durations: Sequence[float], limit: float) -> list[list[Path | None]]:
    batches: list[list[Path | None]] = []
    seconds = 0.0
    for path, duration in zip(paths, durations, strict=True):
        if seconds + duration > limit or not batches:
            batches.append([])
            seconds = 0
        batches[-1].append(path if duration <= limit else None)
        seconds += duration
    return batches


def _hear(detector: Detector, batch: list[Path | None]) -> list[Heard]:
    rates = {model.sample_rate for model in detector.models}
    decoded = [_decode(path, rates) if path else None for path in batch]
    sound = [item[0] for item in decoded if isinstance(item, tuple)]
    outputs = {m: outputs_of(m, [audio[m.sample_rate] for audio in sound]) for m in detector.models}
    return [
        ({model: next(own) for model, own in outputs.items()}, item[1]) if isinstance(item, tuple) else item
        for item in decoded
    ]


def _decode(path: Path, rates: set[int]) -> Decoded | InputError:
    try:
        rate, blocks = open_audio(path)
        samples = np.concatenate(list(blocks))
    except InputError as error:
        return error
    return {to: Resampler(rate, to).push(samples, last=True) for to in rates}, len(samples) / rate
