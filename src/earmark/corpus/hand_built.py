"""A corpus that someone's own code has built, held to what the readers of label files guarantee."""

from collections import Counter
from dataclasses import replace
from math import inf
from pathlib import Path

from earmark.corpus.corpus import PARTS, Corpus, Event, Recording, SoftLabel, Unknown, taught_classes
from earmark.corpus.notes import examples
from earmark.errors import InputError


def tidied(corpus: Corpus) -> Corpus:
    """The corpus with named tuples where lists or plain tuples were given, or the first mistake in it."""
    corpus = replace(corpus.mapped(_tidied), classes=tuple(sorted(set(map(str, corpus.classes)))))
    for part in PARTS:
        counts = Counter(recording.name for recording in getattr(corpus, part))
        if twice := [name for name, number in counts.items() if number > 1]:
            raise InputError(
                f"Recordings of the {part} part share a name: {examples(twice)}. Give each its own."
            )
    if wrong := [recording.name for recording in corpus.isolated if len(recording.events) != 1]:
        raise InputError(f"An isolated recording needs exactly one event, unlike these: {examples(wrong)}.")
    if corpus.classes and (unlisted := sorted(set(taught_classes(corpus)) - set(corpus.classes))):
        raise InputError(
            f"The corpus's classes lack labels of its training recordings: {examples(unlisted)}. "
            "Add them, or leave `classes` empty to have it filled in."
        )
    return corpus


def _tidied(recording: Recording) -> Recording:
    tags = [recording.tags] if isinstance(recording.tags, str) else recording.tags
    recording = replace(
        recording,
        path=Path(recording.path).absolute(),
        events=tuple(sorted(Event(float(a), float(b), str(label)) for a, b, label in recording.events)),
        tags=tuple(map(str, tags)),
        soft=tuple(SoftLabel(float(a), float(b), str(label), float(p)) for a, b, label, p in recording.soft),
        unknown=tuple(Unknown(*stretch) for stretch in recording.unknown),
    )
    if not recording.path.is_file():
        raise InputError(f"{recording.path}: there is no such file. Correct the path of {recording.name!r}.")
    stretches: list[Event | SoftLabel | Unknown] = [*recording.events, *recording.soft, *recording.unknown]
    for stretch in stretches:
        if not 0 <= stretch.onset <= stretch.offset < inf:
            raise InputError(
                f"{recording.path}: {stretch} needs an onset from 0 and an offset from there on."
            )
    for soft in recording.soft:
        if not 0 <= soft.target <= 1:
            raise InputError(f"{recording.path}: {soft} needs a target from 0 to 1.")
    return recording
