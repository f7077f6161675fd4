"""Holding recordings back for validation."""

from collections import Counter, defaultdict
from hashlib import sha256

import numpy as np

from earmark.corpus.corpus import Part

FOLDS = 4


def split(recordings: Part, share: float, seed: int) -> tuple[Part, Part]:
    """Training and validation, with each class in both as far as its recordings allow.

    The draw goes by name, so that adding recordings moves few of the others.
    """
    if share == 0 or len(recordings) < 2:
        return recordings, ()
    classes = {r.name: set(r.labels) for r in recordings}
    order = sorted(classes, key=lambda name: sha256(ascii((seed, name)).encode()).digest())
    holders = defaultdict(list)
    for name in order:
        for label in classes[name]:
            holders[label].append(name)
    left = Counter({label: len(names) for label, names in holders.items()})
    held: set[str] = set()

    def hold(name: str) -> bool:
        if name in held or any(left[label] == 1 for label in classes[name]):
            return False
        held.add(name)
        left.subtract(classes[name])
        return True

    for label in sorted(holders, key=lambda label: (len(holders[label]), label)):
        if held.isdisjoint(holders[label]):
            any(map(hold, holders[label]))
    for name in order:
        if len(held) >= min(round(share * len(order)), len(order) - 1):
            break
        hold(name)
    return tuple(r for r in recordings if r.name not in held), tuple(r for r in recordings if r.name in held)


def subsets(recordings: int) -> np.ndarray:
    """Masks (subsets, recordings) of what to tune on: everything, then all but each fold."""
    folds = min(FOLDS, recordings) if recordings > 1 else 0
    return np.arange(recordings) % max(folds, 1) != np.arange(-1, folds)[:, None]
