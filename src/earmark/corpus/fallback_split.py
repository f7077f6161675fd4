"""Validation for corpora in which no whole recording with times can be spared."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from earmark.corpus.corpus import Corpus, Event, Part, Recording, SoftLabel, Unknown
from earmark.corpus.groups import refuse_unsplit, without_groups
from earmark.corpus.made_audio import is_whole
from earmark.corpus.split import split
from earmark.corpus.stretches import labelled_stretches, outside, seconds
from earmark.formats.audio import open_audio, writing_audio
from earmark.formats.cache import cache_path, stamp

PIECES = 20


def fallback_split(corpus: Corpus, share: float, seed: int) -> Corpus:
    """Hold back pieces of the recordings with times or, without any, tagged recordings."""
    if corpus.strong:
        refuse_unsplit(corpus.strong)
        many = len(corpus.strong) > PIECES  # then those without events can be shared out whole
        pieces = [piece for r in corpus.strong for piece in ([r] if many and not r.events else _pieces(r))]
        labelled = tuple(piece for piece in pieces if piece.labels or labelled_stretches(piece))
        others = (replace(p, unknown=()) for p in pieces if not (p.labels or labelled_stretches(p)))
        strong, validation = split(labelled, share, seed)
        note = (
            f"No whole recording can be spared, so {len(validation)} pieces are held back for validation. "
            "They sound like the training pieces: expect lower scores on other recordings."
        )
        corpus = replace(
            corpus, strong=strong, unlabelled=(*corpus.unlabelled, *others), validation_is_held_back=True
        )
    else:
        weak, validation = split(corpus.weak, share, seed)
        if not validation:
            refuse_unsplit(corpus.weak)
        note = (
            f"No recording has times, so {len(validation)} tagged ones are held back for validation. "
            "Only tagging can be scored, and the decoding is not tuned."
        )
        corpus = replace(corpus, weak=weak)
    return without_groups(replace(corpus, validation=validation, notes=(*corpus.notes, note)), validation)


def _pieces(recording: Recording) -> Part:
    rate, edges = recording.sample_rate, _edges(recording)
    folder = cache_path("pieces", stamp(recording.path), recording.channel, edges)
    pieces = tuple(
        replace(
            _labels_within(recording, start, stop), path=folder / f"{start}.wav", made_from=(recording.path,)
        )
        for start, stop in pairwise(edges)
    )
    if not all(map(is_whole, pieces)):
        blocks, block = open_audio(recording.path, recording.channel)[1], np.empty(0, np.float32)
        for piece, missing in zip(pieces, np.diff(edges).tolist(), strict=True):
            with writing_audio(piece.path, rate) as out:
                while missing:
                    block = block if len(block) else next(blocks, np.zeros(missing, np.float32))
                    out.write(block[:missing])
                    block, missing = block[missing:], max(missing - len(block), 0)
    return pieces


def _edges(recording: Recording) -> list[int]:
    """Samples that cut the labelled time about equally, and only between events. Long unknown stretches go apart."""
    end = recording.duration
    labelled = labelled_stretches(recording) or [(0, end)]
    totals = np.cumsum([0, *(offset - onset for onset, offset in labelled)])
    cuts = np.interp(np.linspace(0, totals[-1], PIECES + 1), np.repeat(totals, 2)[1:-1], np.ravel(labelled))
    long_gaps = [gap for gap in outside(labelled, end) if seconds([gap]) > totals[-1] / PIECES]
    cuts = np.concatenate([cuts[1:-1], np.ravel(long_gaps)])
    for onset, offset, _ in sorted(recording.events):
        cuts[(onset < cuts) & (cuts < offset)] = min(offset, end)
    return list(np.unique((np.array([0, *cuts, end]) * recording.sample_rate).round().astype(int)).tolist())


def _labels_within(recording: Recording, start: int, stop: int) -> Recording:
    """A stretch between two samples. No piece is known to hold a tag's event, so its class just stays unknown."""
    rate = recording.sample_rate
    shift, length = start / rate, (stop - start) / rate

    def clipped(onset: float, offset: float) -> tuple[float, float]:
        return max(onset - shift, 0), min(offset - shift, length)

    def overlaps(onset: float, offset: float) -> bool:
        return round(onset * rate) < stop and round(offset * rate) > start

    inside = (e for e in recording.events if start <= round(e.onset * rate) < stop)
    return Recording(
        f"{recording.name}@{shift:.3f}.wav",
        recording.path,
        length,
        rate,
        tuple(Event(max(e.onset - shift, 0), e.offset - shift, e.label) for e in inside),
        soft=tuple(
            SoftLabel(*clipped(*s[:2]), s.label, s.target) for s in recording.soft if overlaps(*s[:2])
        ),
        unknown=tuple(Unknown(*clipped(*u[:2]), u.label) for u in recording.unknown if overlaps(*u[:2])),
    )
