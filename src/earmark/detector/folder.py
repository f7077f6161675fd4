"""Detection over many files."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from earmark.detector.detector import Detector, Outputs
from earmark.detector.heap import keep_a_batch_of_memory
from earmark.detector.windows import batch_seconds, outputs_of
from earmark.errors import InputError
from earmark.formats.audio import Resampler, open_audio

Decoded = tuple[dict[int, np.ndarray], float]  # the samples at each rate, and the duration
Heard = tuple[Outputs, float]


def heard_in_batches(
    detector: Detector, paths: Sequence[Path], durations: Sequence[float]
) -> Iterator[Heard | InputError | None]:
    """For each file, in order: its outputs and duration, or its fault, or None if it is long and must be streamed.

    Short files share the model's batches, while a thread decodes the next of them.
    """
    keep_a_batch_of_memory()
    limit = batch_seconds(detector.models[0])
    groups: list[list[Path | None]] = []
    seconds = 0.0
    for path, duration in zip(paths, durations, strict=True):
        if seconds + duration > limit or not groups:
            groups.append([])
            seconds = 0
        groups[-1].append(path if duration <= limit else None)
        seconds += duration
    rates = {model.sample_rate for model in detector.models}
    with ThreadPoolExecutor(1) as pool:
        decoding = (pool.submit(_decode_all, group, rates) for group in groups)
        ahead = next(decoding, None)
        while ahead is not None:
            decoded, ahead = ahead.result(), next(decoding, None)
            sound = [item[0] for item in decoded if isinstance(item, tuple)]
            outputs = {
                model: outputs_of(model, [audio[model.sample_rate] for audio in sound])
                for model in detector.models
            }
            for item in decoded:
                yield (
                    ({model: next(own) for model, own in outputs.items()}, item[1])
                    if isinstance(item, tuple)
                    else item
                )


def _decode_all(group: list[Path | None], rates: set[int]) -> list[Decoded | InputError | None]:
    return [_decode(path, rates) if path else None for path in group]


def _decode(path: Path, rates: set[int]) -> Decoded | InputError:
    try:
        rate, blocks = open_audio(path)
        samples = np.concatenate(list(blocks))
    except InputError as error:
        return error
    return {to: Resampler(rate, to).push(samples, last=True) for to in rates}, len(samples) / rate
