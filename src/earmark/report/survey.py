"""The scene of any stretch of any audio file, for `earmark plot`."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd

from earmark.detector.detector import BLOCK_SECONDS, Detector, Outputs, Reader, Stream
from earmark.detector.samples import regrouped
from earmark.events import Spans
from earmark.formats.audio import Resampler, open_audio
from earmark.formats.names import unify_labels
from earmark.report.scene import Scene, Spectrogram, Trace, Votes, voters
from earmark.windows import Model

CONTEXT = 60  # seconds that the decoders get on each side, beyond the models' windows


def heard(detector: Detector, rate: int, start: float, end: float) -> tuple[int, int]:
    """The samples to listen to for that stretch. They begin where the whole file's windows would, too."""
    strides = [Fraction((m.window - m.overlap) * m.hop * rate, m.sample_rate) for m in detector.models]
    grid = math.lcm(*(stride.numerator for stride in strides))
    context = CONTEXT + max(model.window * model.hop / model.sample_rate for model in detector.models)
    return max(0, int((start - context) * rate)) // grid * grid, math.ceil((end + context) * rate)


def survey(
    detector: Detector,
    audio: Path,
    start: float,
    end: float,
    reference: pd.DataFrame | None = None,
    on_progress: Callable[[float], object] = lambda share: None,
) -> Scene:
    """`reference` has this recording's events alone. `on_progress` gets the share done so far."""
    rate, blocks = open_audio(audio)
    first, stop = heard(detector, rate, start, end)
    origin, forests = first / rate, voters(detector)
    shown = min(rate, max(model.sample_rate for model in detector.models))
    spectrogram, resampler = Spectrogram(shown, start, end), Resampler(rate, shown)
    scores = Trace(detector.hop, origin, start, end)
    votes: dict[Model, Trace] = {
        f: Trace(f.hop / f.sample_rate, origin, start, end) for f, *_ in forests.values()
    }
    stream = Stream(_Overheard(detector, votes), rate, audio.name, lambda values, _: scores.push(values))
    position, found = first, []
    for block, last in regrouped(_between(blocks, first, stop), BLOCK_SECONDS * rate):
        found.append(stream.hear(block, last))
        spectrogram.push(resampler.push(block[max(0, round(start * rate) - position) :], last), last)
        position += len(block)
        on_progress(min(1, (position - first) / rate / (end - origin)))
    detections = Spans.join(found).table([audio.name], detector.classes)
    detections[["onset", "offset"]] += origin
    if reference is not None:
        spelling = unify_labels([*detector.classes, *reference["event_label"].dropna().unique()])
        reference = reference.assign(event_label=reference["event_label"].map(spelling))
    scene = Scene(audio.name, start, end, spectrogram, scores, detector.classes, detections, reference)
    for name, (forest, label, beta) in forests.items():
        scene.votes[name] = Votes(votes[forest].edges, votes[forest].values[..., label], beta)
    return scene


def _between(blocks: Iterable[np.ndarray], first: int, stop: int) -> Iterator[np.ndarray]:
    position = 0
    for block in blocks:
        if position + len(block) > first:
            yield block[max(0, first - position) : stop - position]
        position += len(block)
        if position >= stop:
            break


class _Overheard(Detector):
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
