"""Recordings that Earmark makes itself and keeps in its cache."""

from pathlib import Path

import numpy as np

from earmark.corpus.corpus import Event, Recording
from earmark.errors import InputError
from earmark.formats.audio import probe, writing_audio


def keep(path: Path, samples: np.ndarray, rate: int, events: tuple[Event, ...] = ()) -> Recording:
    """The samples as a recording, written unless an earlier run has."""
    recording = Recording(path.name, path, len(samples) / rate, rate, events)
    if not is_whole(recording):
        with writing_audio(path, rate) as out:
            out.write(samples)
    return recording


def is_whole(recording: Recording) -> bool:
    """Whether its file is there with every sample. A crash or a full disk can cut short what was written whole."""
    try:
        return probe(recording.path).duration == recording.duration
    except InputError:
        return False
