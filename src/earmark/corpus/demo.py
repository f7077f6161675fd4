"""A corpus synthesised from a seed: six varying classes that overlap over changing noise."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from earmark.corpus.composed import compose
from earmark.corpus.corpus import Corpus, Event, Part, Recording
from earmark.corpus.made_audio import is_whole, keep
from earmark.corpus.synthesis import RATE, SOUNDS, noise, unit
from earmark.formats.atomic import atomic
from earmark.formats.cache import cache_path, stamp

SECONDS = 6
LEVELS = (-6.0, 12.0)  # dB over the noise
SIZES = {"strong": 120, "weak": 60, "unlabelled": 60, "isolated": 36, "validation": 60, "test": 60}


def demo(seed: int, size: float) -> Corpus:
    """`size` scales the number of recordings. Every recording has sounds of its own."""
    folder = cache_path(
        "demo", seed, size, *(stamp(Path(__file__).with_name(f)) for f in ("demo.py", "synthesis.py"))
    )
    parts = {}
    for number, (part, count) in enumerate(SIZES.items()):
        index = folder / part / "events.json"
        parts[part] = _stored(index)
        if not parts[part]:
            parts[part] = tuple(
                _make(np.random.default_rng([seed, number, i]), folder / part / f"{part}_{i:03d}.wav", i)
                for i in range(max(len(SOUNDS), round(count * size)))
            )
            with atomic(index) as partial:
                partial.write_text(json.dumps([(r.name, r.duration, r.events) for r in parts[part]]))
    parts["weak"] = tuple(
        replace(r, events=(), tags=tuple(sorted({e.label for e in r.events}))) for r in parts["weak"]
    )
    parts["unlabelled"] = tuple(replace(r, events=()) for r in parts["unlabelled"])
    return Corpus(tuple(SOUNDS), **parts)  # type: ignore[arg-type]


def _stored(index: Path) -> Part:
    """The recordings that an earlier run made, if they are all still whole."""
    try:
        listed = json.loads(index.read_bytes())
    except (OSError, ValueError):
        return ()
    part = tuple(
        Recording(name, index.with_name(name), duration, RATE, tuple(Event(*event) for event in events))
        for name, duration, events in listed
    )
    return part if all(map(is_whole, part)) else ()


def _make(rng: np.random.Generator, path: Path, number: int) -> Recording:
    classes = list(SOUNDS)
    first = classes[number % len(classes)]  # so that even the smallest part has every class
    if path.parent.name == "isolated":
        sound = _sound(rng, first)
        return keep(path, 0.05 * unit(sound), RATE, (Event(0, len(sound) / RATE, first),))
    labels = [first, *(classes[i] for i in rng.integers(len(classes), size=rng.integers(4)))]
    mixed, events = compose(
        rng, noise(rng, SECONDS * RATE), [(c, _sound(rng, c)) for c in labels], RATE, LEVELS
    )
    return keep(path, mixed * 10 ** (rng.uniform(-50, -30) / 20), RATE, events)


def _sound(rng: np.random.Generator, label: str) -> np.ndarray:
    sound = SOUNDS[label](rng)
    from_edge = np.minimum(np.arange(len(sound)), np.arange(len(sound))[::-1])
    return sound * np.minimum(1, from_edge / (0.01 * RATE))
