"""A detector's own events and frame scores for a reference's audio."""

from collections import defaultdict
from contextlib import AbstractContextManager, nullcontext

import numpy as np
from tqdm import tqdm

from earmark.detector.batches import ScoreWriters, durations_of, events_of_files
from earmark.detector.detector import Detector
from earmark.errors import InputError
from earmark.evaluation.audio import Audio
from earmark.evaluation.system_output import SystemOutput
from earmark.events import FrameScores, Spans


def detected(detector: Detector, audio: Audio, channel: int | None) -> SystemOutput:
    chunks: dict[str, list[tuple[np.ndarray, float]]] = defaultdict(list)

    def keep_scores(name: str) -> AbstractContextManager[ScoreWriters]:
        return nullcontext((lambda values, end: chunks[name].append((values, end)), None))

    events, frame_scores = [], {}
    durations = durations_of(detector, audio.files)
    with tqdm(
        desc="Detecting",
        total=round(sum(durations)),
        unit="s",
        unit_scale=True,
        leave=False,
        delay=1,
        disable=None,
    ) as bar:
        found = events_of_files(detector, audio.files, durations, channel, bar.update, keep_scores)
        for number, (name, spans) in enumerate(found):
            if isinstance(spans, InputError):
                raise spans
            events.append(spans._replace(recording=spans.recording + number))
            values, ends = zip(*chunks.pop(name), strict=True)
            frame_scores[name] = FrameScores(np.concatenate(values), detector.hop, ends[-1], detector.classes)
    return SystemOutput([Spans.join(events).table(list(audio.files), detector.classes)], False, frame_scores)
