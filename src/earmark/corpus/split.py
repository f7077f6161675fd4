"""Holding recordings back for validation."""

from collections import Counter, defaultdict
from hashlib import sha256

import numpy as np

from earmark.corpus.corpus import Part, Recording
from earmark.corpus.stretches import labelled_stretches

FOLDS = 4


def split(recordings: Part, share: float, seed: int, by_events: bool = False) -> tuple[Part, Part]:
    """Training and validation, with each class in both as far as its recordings allow.

    Each group stays on one side, and a recording without a group is one of its own. The draw goes by name, so
    that adding recordings moves few of the others. What has no labelled stretch cannot validate. With
    `by_events`, more recordings are held back until they have half of that share of the events.
    """
    classes: dict[str, set[str]] = defaultdict(set)
    sizes: Counter[str] = Counter()
    for recording in recordings:
        classes[_unit(recording)] |= _taught(recording)
        sizes[_unit(recording)] += bool(labelled_stretches(recording))
    order = sorted(+sizes, key=lambda name: sha256(ascii((seed, name)).encode()).digest())
    if share == 0 or len(order) < 2:
        return recordings, ()
    holders = defaultdict(list)
    for name in order:
        for label in classes[name]:
            holders[label].append(name)
    left = Counter(label for labels in classes.values() for label in labels)
    held: set[str] = set()
    missing = round(share * sizes.total())

    def hold(name: str) -> bool:
        nonlocal missing
        if name in held or len(held) + 1 == len(order) or any(left[label] == 1 for label in classes[name]):
            return False
        held.add(name)
        left.subtract(classes[name])
        missing -= sizes[name]
        return True

    for label in sorted(holders, key=lambda label: (len(holders[label]), label)):
        if held.isdisjoint(holders[label]):
            # A group that fits into the share goes first, so that the largest site is not the one held back.
            any(map(hold, sorted(holders[label], key=lambda name: max(sizes[name], 2 * missing, 1))))
    for name in order:
        if sizes[name] < 2 * missing:
            hold(name)
    events: Counter[str] = Counter()
    for recording in recordings if by_events else ():
        events[_unit(recording)] += len(recording.events)
    for name in order:
        own = sum(events[other] for other in held)
        if own >= share / 2 * events.total():
            break
        if 0 < events[name] <= 2 * share * events.total() - own:
            hold(name)
    return (
        tuple(r for r in recordings if _unit(r) not in held),
        tuple(r for r in recordings if _unit(r) in held and labelled_stretches(r)),
    )


def subsets(recordings: int) -> np.ndarray:
    """Masks (subsets, recordings) of what to tune on: everything, then all but each fold."""
    folds = min(FOLDS, recordings) if recordings > 1 else 0
    return np.arange(recordings) % max(folds, 1) != np.arange(-1, folds)[:, None]


def _unit(recording: Recording) -> str:
    return recording.group or recording.name


def _taught(recording: Recording) -> set[str]:
    """Its classes. A tag or a faint soft label cannot stand in for the last events of a class, so it counts apart."""
    timed = {event.label for event in recording.events}
    others = {*recording.tags, *(soft.label for soft in recording.soft if soft.target > 0)}
    return timed | {f"\0{label}" for label in others}
