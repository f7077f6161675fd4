"""The few seconds round a mistake, to look at and to listen to."""

import math
from collections.abc import Mapping
from io import BytesIO
from typing import Any

import numpy as np
import soundfile
import soxr
from torch import Tensor
from torch.func import functional_call

from earmark.corpus.corpus import Recording, reference
from earmark.data.store import Store
from earmark.detector.predictions import Predictions
from earmark.forest.forest import Forest, Trees
from earmark.report.mistakes import Mistake
from earmark.report.scene import Scene, Spectrogram, Trace, Voter, Votes
from earmark.windows import outputs_of

SHORTEST = 1.0  # seconds; less is hard to listen to
LONGEST = 6.0  # seconds of playing time. With the next two, this bounds a report's size
PLAYING_RATES = 8000, 32000
BITS = 12
ULTRASONIC, SLOWING = 96_000, 10  # audio at a higher rate than this plays that many times slower


def slowing(rate: int) -> int:
    return SLOWING if rate > ULTRASONIC else 1


def stretch(mistake: Mistake, duration: float, collar: float, longest: float) -> tuple[float, float]:
    """The start and end of what to show: the event with its surroundings, or the wrong end of a long one."""
    length = mistake.offset - mistake.onset
    shown = min(max(4 * length, 20 * collar, SHORTEST), longest, duration)
    centre = mistake.onset + length / 2
    if length > shown:
        centre = mistake.offset - shown / 4 if mistake.ends_wrong else mistake.onset + shown / 4
    start = min(max(centre - shown / 2, 0), duration - shown)
    return start, start + shown


def excerpt(
    predictions: Predictions, mistake: Mistake, name: str, rate: int, collar: float
) -> tuple[Scene, np.ndarray]:
    """The scene round a mistake in the class `name`, and its samples."""
    recording = predictions.part[mistake.recording]
    start, end = stretch(mistake, recording.duration, collar, LONGEST / slowing(rate))
    samples = Store([recording], rate)[0][round(start * rate) : round(end * rate)].numpy()
    spectrogram = Spectrogram(rate, start, end)
    spectrogram.push(samples, last=True)
    frame_scores = predictions.frame_scores[recording.name]
    scores = Trace(frame_scores.hop, 0, start, end)
    scores.push(frame_scores.values)
    detections = predictions.events[predictions.events["filename"] == recording.name]
    mark, classes = (name, mistake.onset, mistake.offset), frame_scores.classes
    scene = Scene(
        recording.name,
        start,
        end,
        spectrogram,
        scores,
        classes,
        detections,
        reference([recording]),
        mark=mark,
    )
    return scene, samples


def votes(recording: Recording, voters: Mapping[str, Voter], start: float, end: float) -> dict[str, Votes]:
    """These classes' votes, as they were cast in detection."""
    found = {}
    for forest in {voter.forest for voter in voters.values()}:
        own = {name: voter for name, voter in voters.items() if voter.forest is forest}
        trace = _trace(forest, [voter.label for voter in own.values()], recording, start, end)
        for column, (name, voter) in enumerate(own.items()):
            found[name] = Votes(trace.edges, trace.values[..., column], voter.beta)
    return found


def _trace(forest: Forest, labels: list[int], recording: Recording, start: float, end: float) -> Trace:
    """The noise estimate starts anew in each window, so the stretch is heard in the whole recording's windows."""
    samples = Store([recording], forest.sample_rate)[0].numpy()
    hop, stride = forest.hop / forest.sample_rate, forest.window - forest.overlap
    # A window has no say in its margin, and none starts within the last `overlap` frames.
    before = min(int(start / hop) - forest.margin, math.ceil(len(samples) / forest.hop) - forest.overlap)
    first, stop = max(before - 1, 0) // stride * stride, math.ceil(end / hop) + forest.margin + 1
    (outputs,) = outputs_of(_SomeClasses(forest, labels), [samples[first * forest.hop : stop * forest.hop]])
    trace = Trace(hop, first * hop, start, end)
    trace.push(outputs)
    return trace


class _SomeClasses:
    """A forest in which only these classes' trees vote. It may have hundreds."""

    def __init__(self, forest: Forest, labels: list[int]) -> None:
        self.forest = forest
        self.tensors = {name: forest.get_buffer(name)[labels] for name in (*Trees._fields, "alpha")}
        self.tensors["scale"] = forest.scale[:, labels]

    def __getattr__(self, name: str) -> Any:
        return getattr(self.forest, name)

    def __call__(self, waveforms: Tensor) -> Tensor:
        return functional_call(self.forest, self.tensors, waveforms)


def playable(samples: np.ndarray, rate: int) -> bytes:
    """FLAC at full volume. It stores no bits that are always zero."""
    playing = int(np.clip(rate / slowing(rate), *PLAYING_RATES))
    samples = soxr.resample(samples, rate / slowing(rate), playing)
    levels = np.round(samples * (0.9 * 2 ** (BITS - 1) / np.abs(samples).max(initial=1e-9)))
    file = BytesIO()
    soundfile.write(file, levels.astype(np.int16) << (16 - BITS), playing, format="FLAC")
    return file.getvalue()
