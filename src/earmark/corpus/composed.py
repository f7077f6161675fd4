"""Labelled mixtures composed from isolated events and background."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby
from math import ceil

import numpy as np
from numpy.random import Generator

from earmark.corpus.corpus import Corpus, Event, Part, Recording
from earmark.corpus.groups import refuse_unsplit, without_groups
from earmark.corpus.made_audio import keep
from earmark.corpus.split import split
from earmark.corpus.stretches import Stretch, extent, outside, seconds
from earmark.corpus.synthesis import noise, unit
from earmark.errors import InputError
from earmark.formats.audio import read_audio
from earmark.formats.cache import cache_path, stamp

EVENT_LEVELS = (-3.0, 18.0)  # dB over the background
HELD_BACK = 0.2  # of the isolated events, where nothing else can validate
VALIDATION_EVENTS = 600  # about, in all composed mixtures: each held-back event occurs several times
EVENTS_PER_MIXTURE = 10


def compose(
    rng: Generator,
    background: np.ndarray,
    sounds: Iterable[tuple[str, np.ndarray]],
    rate: int,
    levels: tuple[float, float],
) -> tuple[np.ndarray, tuple[Event, ...]]:
    """Add sounds at random times and levels. One that would touch another of its class is left out."""
    mixed, events = unit(background), list[Event]()
    for label, sound in sounds:
        start = rng.integers(len(mixed) - len(sound) + 1)
        event = Event(float(start / rate), float((start + len(sound)) / rate), label)
        if all(
            e.label != label or e.onset > event.offset + 0.3 or e.offset < event.onset - 0.3 for e in events
        ):
            mixed[start : start + len(sound)] += unit(sound) * 10 ** (rng.uniform(*levels) / 20)
            events.append(event)
    return mixed, tuple(sorted(events))


def with_background(corpus: Corpus) -> Corpus:
    """Give isolated events a background of noise, if the corpus offers none."""
    if not corpus.isolated or _backgrounds(corpus):
        return corpus
    rate, rng = max(r.sample_rate for r in corpus.isolated), np.random.default_rng(0)
    some = corpus.isolated[:: len(corpus.isolated) // 50 + 1]
    level = np.median([np.std(read_audio(r.path, r.sample_rate, r.channel)) for r in some])
    folder = cache_path("noise", rate, level)
    made = tuple(keep(folder / f"{i}.wav", noise(rng, 10 * rate, rate) * level / 3, rate) for i in range(16))
    note = "There is no background audio, so synthetic noise stands in. Recordings in background/ would do better."
    return replace(corpus, background=(*corpus.background, *made), notes=(*corpus.notes, note))


def hold_back(corpus: Corpus, share: float) -> Corpus:
    """Keep a share of each class's isolated events from training, and validate on mixtures composed from them.

    The choice is the same for every seed, so that detectors from different runs can be fused on these mixtures.
    """
    rng = np.random.default_rng(0)
    if any(recording.group for recording in corpus.isolated):
        held = split(corpus.isolated, share, 0)[1]
        if not held:
            refuse_unsplit(corpus.isolated)
    else:
        held = _some_of_each_class(rng, corpus.isolated, share)
    isolated = tuple(sorted(set(corpus.isolated) - set(held), key=lambda r: r.path))
    corpus = with_background(without_groups(replace(corpus, isolated=isolated), held))
    mixtures = _mixtures(rng, held, _backgrounds(corpus))
    note = f"Validation is on {len(mixtures)} mixtures composed from {len(held)} held-back isolated events."
    return replace(
        corpus,
        validation=mixtures,
        notes=(*corpus.notes, note),
        validation_repeats_training=False,
    )


def _backgrounds(corpus: Corpus) -> Part:
    """The recordings that background can be taken from."""
    return tuple(r for r in corpus.background or corpus.strong if seconds(_free_stretches(r)) > 0.1)


def _some_of_each_class(rng: Generator, isolated: Part, share: float) -> Part:
    """At least one event of each class, but never its last."""
    by_class, held = defaultdict(list), []
    for recording in isolated:
        by_class[recording.events[0].label].append(recording)
    for group in by_class.values():
        count = min(max(1, round(share * len(group))), len(group) - 1)
        held += [group[i] for i in rng.permutation(len(group))[:count]]
    if not held:
        raise InputError(
            "Nothing can be held back for validation: that needs two isolated events of a class."
        )
    return tuple(held)


def _mixtures(rng: Generator, held: Part, backgrounds: Part) -> Part:
    """The held-back events, over what is free of events in the `backgrounds`."""
    rate = max(r.sample_rate for r in held)
    sources = [(stamp(r.path), r.channel, r.events, _free_stretches(r)) for r in (*held, *backgrounds)]
    folder = cache_path("composed", EVENT_LEVELS, sources)
    order = np.concatenate([rng.permutation(len(held)) for _ in range(ceil(VALIDATION_EVENTS / len(held)))])
    groups = np.array_split(order, ceil(len(order) / EVENTS_PER_MIXTURE))
    sounds = [(r.events[0].label, read_audio(r.path, rate, r.channel)) for r in held]
    mixtures = []
    shares = groupby(range(len(groups)), lambda number: backgrounds[number * len(backgrounds) // len(groups)])
    for recording, numbers in shares:
        quiet = _free_audio(recording, rate)
        for number in numbers:
            chosen = [sounds[i] for i in groups[number]]
            length = 2 * sum(len(sound) for _, sound in chosen) + rate
            background = quiet.take(np.arange(length) + rng.integers(len(quiet)), mode="wrap")
            mixed, events = compose(rng, background, chosen, rate, EVENT_LEVELS)
            made = keep(folder / f"composed_{number:03d}.wav", mixed * max(quiet.std(), 1e-4), rate, events)
            mixtures.append(replace(made, made_from=tuple(held[i].path for i in groups[number])))
    return tuple(mixtures)


def _free_stretches(recording: Recording) -> list[Stretch]:
    """Where every class is known to be absent."""
    unsure = [(u.onset, u.offset) for u in recording.unknown]
    unsure += [(s.onset, s.offset) for s in recording.soft if s.target > 0]
    return outside([*map(extent, recording.events), *unsure], recording.duration)


def _free_audio(recording: Recording, rate: int) -> np.ndarray:
    audio = read_audio(recording.path, rate, recording.channel)
    return np.concatenate([audio[round(a * rate) : round(b * rate)] for a, b in _free_stretches(recording)])
