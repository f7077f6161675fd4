"""A few labelled events of each class, with the background around them, at their recordings' own rates."""

from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np

from earmark.corpus.corpus import Corpus, Event, Recording
from earmark.errors import InputError
from earmark.formats.audio import open_audio

EVENTS = 12  # of each class
SHORTEST, LONGEST = 0.01, 2.0  # seconds taken from the start of an event
CONTEXT = 3.0  # seconds before and after an event in which its background is sought
TAGGED = 30.0  # seconds taken from a recording that has only tags

Stretch = tuple[float, float]


class Excerpt(NamedTuple):
    label: str
    rate: int
    sound: np.ndarray
    background: list[np.ndarray]  # the stretches nearby that lie in no event
    timed: bool  # otherwise the event lies somewhere in `sound`


def excerpts(corpus: Corpus) -> Iterator[Excerpt]:
    """Up to EVENTS of each class, from as many recordings as possible. Each recording is read once at most."""
    recordings = corpus.strong + corpus.isolated + corpus.weak
    for number, events in _sample(recordings).items():
        recording = recordings[number]
        plans = [[_start_of(event), *_background(recording, event)] for event in events]
        rate, pieces = read_stretches(recording, list(chain(*plans)))
        for event, plan in zip(events, plans, strict=True):
            (sound, *background), pieces = pieces[: len(plan)], pieces[len(plan) :]
            if len(sound):
                yield Excerpt(event.label, rate, sound, background, not np.isinf(event.offset))


def any_background(corpus: Corpus) -> tuple[int, list[np.ndarray]]:
    """A rate, and the first long stretch without events: for those that have no background of their own."""
    for recording in corpus.background + corpus.strong:
        for start, stop in _without(recording.events, 0, recording.duration):
            if stop - start >= 1:
                return read_stretches(recording, [(start, min(stop, start + 2 * CONTEXT))])
    return 1, []


def read_stretches(recording: Recording, stretches: Sequence[Stretch]) -> tuple[int, list[np.ndarray]]:
    """The rate and each stretch's samples. Decoding ends with the last stretch."""
    pieces: list[list[np.ndarray]] = [[np.empty(0, np.float32)] for _ in stretches]
    spans, done = np.round(np.array(stretches) * recording.sample_rate).astype(int), 0
    try:
        for block in open_audio(recording.path, recording.channel)[1]:
            for held, (start, stop) in zip(pieces, (spans - done).clip(0), strict=True):
                held.append(block[start:stop].copy())
            if (done := done + len(block)) >= spans.max():
                break
    except InputError:
        pass  # training reads every recording whole, and names the damaged ones
    return recording.sample_rate, [np.concatenate(held) for held in pieces]


def _sample(recordings: Sequence[Recording]) -> dict[int, list[Event]]:
    """The events to read, by their recording's number. A tag is an event without an end.

    Early events are preferred, since a file is decoded from its start. Tags serve classes that have no times.
    """
    timed: dict[str, dict[int, list[Event]]] = {}
    tagged: dict[str, dict[int, list[Event]]] = {}
    for number, recording in enumerate(recordings):
        for event in sorted(recording.events):
            timed.setdefault(event.label, {}).setdefault(number, []).append(event)
        for tag in recording.tags:
            tagged.setdefault(tag, {})[number] = [Event(0, np.inf, tag)]
    chosen: dict[int, list[Event]] = {}
    for holders in (tagged | timed).values():
        spread = list(holders)[:: max(1, len(holders) // EVENTS)][:EVENTS]
        turns = zip_longest(*([(number, event) for event in holders[number][:EVENTS]] for number in spread))
        for number, event in list(filter(None, chain(*turns)))[:EVENTS]:
            chosen.setdefault(number, []).append(event)
    return chosen


def _start_of(event: Event) -> Stretch:
    length = TAGGED if np.isinf(event.offset) else min(max(event.offset - event.onset, SHORTEST), LONGEST)
    return event.onset, event.onset + length


def _background(recording: Recording, event: Event) -> list[Stretch]:
    if np.isinf(event.offset):
        return []
    return _without(recording.events, event.onset - CONTEXT, min(event.offset + CONTEXT, recording.duration))


def _without(events: Sequence[Event], start: float, stop: float) -> list[Stretch]:
    """What the events leave free between two times."""
    free, start = [], max(start, 0)
    for event in sorted(e for e in events if e.offset + SHORTEST > start and e.onset < stop):
        free.append((start, event.onset))
        start = max(start, event.offset, event.onset + SHORTEST)
    return [(first, last) for first, last in [*free, (start, stop)] if last - first >= SHORTEST]
