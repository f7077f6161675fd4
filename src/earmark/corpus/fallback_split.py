"""Validation for corpora in which no whole recording with times can be spared."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from earmark.corpus.corpus import Corpus, Event, Part, Recording
from earmark.corpus.split import split
from earmark.formats.audio import open_audio, writing_audio
from earmark.formats.cache import cache_path, stamp

PIECES = 20


def fallback_split(corpus: Corpus, share: float, seed: int) -> Corpus:
    """Hold back pieces of the recordings with times or, without any, tagged recordings."""
    if corpus.strong:
        strong, validation = split(tuple(p for r in corpus.strong for p in _pieces(r)), share, seed)
        note = (
            f"No whole recording can be spared, so {len(validation)} pieces are held back for validation. "
            "They sound like the training pieces: expect lower scores on other recordings."
        )
        corpus = replace(corpus, strong=strong, validation=validation)
    else:
        weak, validation = split(corpus.weak, share, seed)
        note = (
            f"No recording has times, so {len(validation)} tagged ones are held back for validation. "
            "Only tagging can be scored, and the decoding is not tuned."
        )
        corpus = replace(corpus, weak=weak, validation=validation)
    return replace(corpus, notes=(*corpus.notes, note))


def _pieces(recording: Recording) -> Part:
    """About equal stretches, cut only between events."""
    rate, cuts = recording.sample_rate, np.linspace(0, recording.duration, PIECES + 1)
    for onset, offset, _ in sorted(recording.events):
        cuts[1:][(onset < cuts[1:]) & (cuts[1:] < offset)] = min(offset, recording.duration)
    edges = np.unique((cuts * rate).round().astype(int)).tolist()
    folder, pieces = cache_path("pieces", stamp(recording.path), edges), []
    for start, stop in pairwise(edges):
        inside = (e for e in recording.events if start <= round(e.onset * rate) < stop)
        events = tuple(
            Event(max(e.onset - start / rate, 0), e.offset - start / rate, e.label) for e in inside
        )
        name = f"{recording.name}@{start / rate:.3f}.wav"
        pieces.append(Recording(name, folder / f"{start}.wav", (stop - start) / rate, rate, events))
    if not pieces[-1].path.exists():
        blocks, block = open_audio(recording.path)[1], np.empty(0, np.float32)
        for piece, missing in zip(pieces, np.diff(edges), strict=True):
            with writing_audio(piece.path, rate) as out:
                while missing:
                    block = block if len(block) else next(blocks, np.zeros(missing, np.float32))
                    out.write(block[:missing])
                    block, missing = block[missing:], max(missing - len(block), 0)
    return tuple(pieces)
