"""The picture of any stretch of any recording: `earmark.plot`."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from fractions import Fraction
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from earmark.detector.detector import Detector
from earmark.detector.loading import load
from earmark.detector.samples import Audio, opened, regrouped
from earmark.detector.stream import BLOCK_SECONDS, Outputs, Reader, Stream
from earmark.errors import InputError
from earmark.events import Spans
from earmark.formats.audio import Resampler, probe
from earmark.formats.label_options import LabelOptions
from earmark.parts import Allowed
from earmark.report.excerpt import Excerpt
from earmark.report.own_labels import own_labels, with_labels
from earmark.report.picture import draw
from earmark.report.style import style
from earmark.report.traces import Spectrogram, Trace
from earmark.report.votes import Votes, voters
from earmark.windows import Model

CONTEXT = 60  # seconds that the decoders get on each side, beyond the models' windows
WIDTH, LANES = 8.0, 20
SHORTEST = 0.001  # seconds


def plot(
    detector: Detector | str | PathLike[str],
    audio: Audio,
    reference: pd.DataFrame | str | PathLike[str] | None = None,
    *,
    start: float = 0.0,
    end: float | None = None,
    channel: int | None = None,
    label_options: LabelOptions | None = None,
    device: str | None = None,
    allow: Iterable[Allowed] = (),
    on_progress: Callable[[float], object] = lambda share: None,
) -> Figure:
    """Draw a file, or `(samples, sample_rate)`, from `start` to `end` seconds with the detector's scores and events.

    `reference` is an event table, or a label file or folder that is read with `label_options`. `device` and `allow`
    are for a detector that is given by its path, as in `load`. `on_progress` gets the share done so far.
    """
    if isinstance(audio, str | PathLike):
        path, duration = Path(audio), probe(Path(audio)).duration
    else:
        rate, blocks = opened(audio, channel)
        path, duration = None, sum(map(len, blocks)) / rate
    end = duration if end is None else min(end, duration)
    if not 0 <= start <= end - SHORTEST:
        raise InputError(
            f"Give --start and a later --end in seconds, within {path or 'the audio'}'s {duration:g} s."
        )
    labels = None if reference is None else own_labels(reference, path, label_options)
    if not isinstance(detector, Detector):
        detector = load(detector, device, allow)
    excerpt = detected(detector, audio, start, end, channel, on_progress)
    with style():
        return draw(excerpt if labels is None else with_labels(excerpt, *labels), WIDTH, LANES)


def needed_samples(detector: Detector, rate: int, start: float, end: float) -> tuple[int, int]:
    """The range of samples that detection needs for that stretch. The windows are the whole file's."""
    strides = [Fraction((m.window - m.overlap) * m.hop * rate, m.sample_rate) for m in detector.models]
    grid = math.lcm(*(stride.numerator for stride in strides))
    context = CONTEXT + max(model.window * model.hop / model.sample_rate for model in detector.models)
    return max(0, int((start - context) * rate)) // grid * grid, math.ceil((end + context) * rate)


def detected(
    detector: Detector,
    audio: Audio,
    start: float,
    end: float,
    channel: int | None = None,
    on_progress: Callable[[float], object] = lambda share: None,
) -> Excerpt:
    """The excerpt from `start` to `end`, without labels."""
    rate, blocks = opened(audio, channel)
    name = "audio" if isinstance(audio, tuple) else Path(audio).name
    first, stop = needed_samples(detector, rate, start, end)
    origin, forests = first / rate, voters(detector)
    shown = min(rate, max(model.sample_rate for model in detector.models))
    spectrogram, resampler = Spectrogram(shown, start, end), Resampler(rate, shown)
    scores = Trace(detector.hop, origin, start, end)
    votes: dict[Model, Trace] = {
        f: Trace(f.hop / f.sample_rate, origin, start, end) for f, *_ in forests.values()
    }
    stream = Stream(_Traced(detector, votes), rate, name, lambda values, _: scores.push(values))
    position, found = first, []
    for block, last in regrouped(_between(blocks, first, stop), BLOCK_SECONDS * rate):
        found.append(stream.advance(block, last))
        spectrogram.push(resampler.push(block[max(0, round(start * rate) - position) :], last), last)
        position += len(block)
        on_progress(min(1, (position - first) / rate / (end - origin)))
    detections = Spans.join(found).table([name], detector.classes)
    detections[["onset", "offset"]] += origin
    cast = {
        own: Votes(votes[forest].edges, votes[forest].values[..., label], beta)
        for own, (forest, label, beta) in forests.items()
    }
    return Excerpt(name, start, end, spectrogram, scores, detector.classes, detections, None, votes=cast)


def _between(blocks: Iterable[np.ndarray], first: int, stop: int) -> Iterator[np.ndarray]:
    position = 0
    for block in blocks:
        if position + len(block) > first:
            yield block[max(0, first - position) : stop - position]
        position += len(block)
        if position >= stop:
            break


class _Traced(Detector):
    """Another detector, some of whose models' outputs also go into traces. It is its own reader."""

    def __init__(self, detector: Detector, traces: Mapping[Model, Trace]) -> None:
        self.classes, self.hop, self.models = detector.classes, detector.hop, detector.models
        self.detector, self.inner, self.traces = detector, detector.reader(scores=True), traces

    def lag(self, events: bool) -> float:
        return self.detector.lag(events)

    def reader(self, scores: bool) -> Reader:
        return self

    def push(self, outputs: Outputs, duration: float | None) -> np.ndarray:
        for model, trace in self.traces.items():
            if (new := outputs[model]) is not None:
                trace.push(new)
        return self.inner.push(outputs, duration)

    def spans(self, last: bool) -> Spans:
        return self.inner.spans(last)
