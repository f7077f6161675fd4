"""The few seconds round a mistake, to look at and to listen to."""

from collections.abc import Mapping
from io import BytesIO

import numpy as np
import soundfile
import soxr
import torch

from earmark.corpus.corpus import Recording, reference
from earmark.data.store import Store
from earmark.detector.findings import Findings
from earmark.forest.forest import Forest, quantise
from earmark.report.mistakes import Mistake
from earmark.report.scene import Scene, Spectrogram, Trace, Voter, Votes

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
    findings: Findings, mistake: Mistake, name: str, rate: int, collar: float
) -> tuple[Scene, np.ndarray]:
    """The scene round a mistake in the class `name`, and its samples."""
    recording = findings.part[mistake.recording]
    start, end = stretch(mistake, recording.duration, collar, LONGEST / slowing(rate))
    samples = Store([recording], rate)[0][round(start * rate) : round(end * rate)].numpy()
    spectrogram = Spectrogram(rate, start, end)
    spectrogram.push(samples, last=True)
    frame_scores = findings.frame_scores[recording.name]
    scores = Trace(frame_scores.hop, 0, start, end)
    scores.push(frame_scores.values)
    detections = findings.events[findings.events["filename"] == recording.name]
    scene = Scene(
        recording.name,
        start,
        end,
        spectrogram,
        scores,
        frame_scores.classes,
        detections,
        reference([recording]),
    )
    scene.mark = name, mistake.onset, mistake.offset
    return scene, samples


def votes(recording: Recording, voters: Mapping[str, Voter], start: float, end: float) -> dict[str, Votes]:
    """These classes' votes alone, cast by the segments that can reach the stretch."""
    heard = {
        forest: _features(forest, recording, start, end) for forest in {v.forest for v in voters.values()}
    }
    found = {}
    for name, (forest, label, beta) in voters.items():
        (first, features), hop = heard[forest], forest.hop / forest.sample_rate
        own = forest.trees(label).votes(features, forest.alpha[label, None].cpu().numpy(), forest.half_width)
        trace = Trace(hop, first * hop, start, end)
        trace.push(own[0].T / forest.scale[:, label].cpu().numpy())
        found[name] = Votes(trace.edges, trace.values, beta)
    return found


def _features(forest: Forest, recording: Recording, start: float, end: float) -> tuple[int, np.ndarray]:
    """The first of those segments, and their features. The noise estimate starts where it did in detection."""
    rate, stride = forest.sample_rate, forest.window - forest.overlap
    first = max(0, int(start * rate / forest.hop) - forest.margin)
    lead = first % stride
    samples = Store([recording], rate)[0][
        (first - lead) * forest.hop : round(end * rate) + forest.margin * forest.hop
    ]
    with torch.inference_mode():
        return first, quantise(forest.cepstra(samples[None].to(forest.alpha.device)))[0, lead:].cpu().numpy()


def playable(samples: np.ndarray, rate: int) -> bytes:
    """FLAC at full volume. It stores no bits that are always zero."""
    playing = int(np.clip(rate / slowing(rate), *PLAYING_RATES))
    samples = soxr.resample(samples, rate / slowing(rate), playing)
    levels = np.round(samples * (0.9 * 2 ** (BITS - 1) / np.abs(samples).max(initial=1e-9)))
    file = BytesIO()
    soundfile.write(file, levels.astype(np.int16) << (16 - BITS), playing, format="FLAC")
    return file.getvalue()
