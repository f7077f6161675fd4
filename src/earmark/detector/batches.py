"""Detection over many files."""

from __future__ import annotations

import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from earmark.detector.bands import warn_of_lacking_bands
from earmark.detector.stream import OnProgress, OnScores, Outputs, Stream
from earmark.errors import InputError
from earmark.events import Spans
from earmark.formats.audio import Resampler, open_audio, probe
from earmark.formats.channels import checked_channel
from earmark.formats.last_bit import LastBitGate
from earmark.formats.walk import named_recordings
from earmark.windows import CPU_SECONDS, batch_seconds, outputs_of, runtime_of

if TYPE_CHECKING:
    import pandas as pd

    from earmark.detector.detector import Detector

Decoded = tuple[dict[int, np.ndarray], float]  # the samples at each rate, and the duration
Outcome = tuple[Outputs, float] | InputError | None  # None for a file that is too long for a batch
ScoreWriters = tuple[OnScores | None, OnScores | None]  # for the decoded and the raw scores
NO_WRITERS: ScoreWriters = None, None
MOST_WORKERS = 8  # each holds a batch


def table_of_files(
    detector: Detector, paths: Iterable[Path], channel: int | None, on_progress: OnProgress | None
) -> pd.DataFrame:
    """The event table that `earmark detect` would write for these files and folders."""
    failed: dict[str, str] = {}

    def fail(name: object, error: InputError) -> None:
        failed[str(name)] = str(error)
        warnings.warn(str(error), stacklevel=4)

    checked_channel(channel)
    files = named_recordings(paths, fail)
    found: dict[str, Spans] = {}
    for name, spans in events_of_files(detector, files, durations_of(detector, files), channel, on_progress):
        if isinstance(spans, InputError):
            fail(name, spans)
        else:  # a recording without events gets a row with its name alone
            shown = (
                spans
                if len(spans.onset)
                else Spans(np.zeros(1, int), np.array([-1]), *np.full((3, 1), np.nan))
            )
            found[name] = shown._replace(recording=shown.recording + len(found))
    if not found:
        raise InputError(f"No file could be read. {next(iter(failed.values()))}")
    table = Spans.join(found.values()).table(list(found), [*detector.classes, None])  # type: ignore[list-item]
    table.attrs["failed"] = failed
    return table


def durations_of(detector: Detector, files: Mapping[str, Path]) -> list[float]:
    """Each file's seconds, or 0 if it cannot be opened. This is also when a rate that is too low gets named."""
    durations, rates = dict.fromkeys(files, 0.0), set()
    for name, path in files.items():
        with suppress(InputError):  # named later, in its turn
            rate, durations[name] = probe(path)
            rates.add(rate)
    for rate in sorted(rates):
        warn_of_lacking_bands(detector, rate)
    return list(durations.values())


def events_of_files(
    detector: Detector,
    files: Mapping[str, Path],
    durations: Sequence[float],
    channel: int | None,
    on_progress: OnProgress | None,
    score_writers: Callable[[str], AbstractContextManager[ScoreWriters]] = lambda _: nullcontext(NO_WRITERS),
) -> Generator[tuple[str, Spans | InputError]]:
    """For each file in turn, its name with its events or with the reason why it cannot be read."""
    with closing(_outcomes(detector, list(files.values()), durations, channel)) as outcomes:
        for (name, path), outcome in zip(files.items(), outcomes, strict=True):
            found: Spans | InputError
            if isinstance(outcome, InputError):
                yield name, outcome
                continue
            with score_writers(name) as writers:  # whose errors are not the recording's, and end everything
                if outcome:
                    found = _decoded(detector, *outcome, writers)
                    if on_progress:
                        on_progress(outcome[1])
                else:
                    try:
                        rate, blocks = open_audio(path, channel)
                        found = Stream(detector, rate, name, *writers).run(blocks, on_progress)
                    except InputError as error:
                        found = error
            yield name, found


def _decoded(detector: Detector, outputs: Outputs, duration: float, writers: ScoreWriters) -> Spans:
    on_scores, on_raw_scores = writers
    spans, scores = detector.decode(outputs, duration, scores=on_scores is not None)
    if on_scores:
        on_scores(scores.values, duration)
    if on_raw_scores:
        on_raw_scores(detector.raw_reader().push(outputs, duration), duration)
    return spans


def _outcomes(
    detector: Detector, paths: Sequence[Path], durations: Sequence[float], channel: int | None
) -> Generator[Outcome]:
    """Short files share batches. Cores get a batch each, which keeps them busier than a part of each layer."""
    runtimes = list(map(runtime_of, detector.models))
    cores, take_cores = runtimes[0].cores(), runtimes[0].take_cores
    # A GPU that is short of memory gets smaller batches first, and then fewer.
    room = min(runtime.seconds_that_fit() for runtime in runtimes)
    most = max(1, int(min(cores, MOST_WORKERS, room / CPU_SECONDS)))
    batches = _batches(paths, durations, min(batch_seconds(runtime, most) for runtime in runtimes))
    workers = max(1, min(most, sum(map(any, batches))))
    waiting: deque[Future[list[Outcome]]] = deque()
    try:
        with ThreadPoolExecutor(workers, initializer=take_cores, initargs=(cores // workers,)) as pool:
            for batch in batches:
                waiting.append(pool.submit(_run, detector, batch, channel))
                if len(waiting) > workers:
                    yield from waiting.popleft().result()
            for future in waiting:
                yield from future.result()
    finally:
        take_cores(cores)  # threads that start later would take the workers' share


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


def _run(detector: Detector, batch: list[Path | None], channel: int | None) -> list[Outcome]:
    decoded = [_decode(path, detector, channel) if path else None for path in batch]
    sound = [item[0] for item in decoded if isinstance(item, tuple)]
    outputs = {m: outputs_of(m, [audio[m.sample_rate] for audio in sound]) for m in detector.models}
    return [
        ({model: next(own) for model, own in outputs.items()}, item[1]) if isinstance(item, tuple) else item
        for item in decoded
    ]


def _decode(path: Path, detector: Detector, channel: int | None) -> Decoded | InputError:
    try:
        rate, blocks = open_audio(path, channel)
        samples = np.concatenate(list(blocks))
    except InputError as error:
        return error
    if detector.removes_silence:
        samples = LastBitGate(rate).push(samples, last=True)
    rates = {model.sample_rate for model in detector.models}
    return {to: Resampler(rate, to).push(samples, last=True) for to in rates}, len(samples) / rate
