"""What is checked before training, and what `earmark check` adds by decoding everything."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from earmark.corpus.corpus import PARTS, TRAINING_PARTS, Corpus, Recording
from earmark.corpus.notes import CorpusError, Note
from earmark.corpus.overview import summary
from earmark.errors import InputError
from earmark.formats.audio import open_audio

__all__ = ["check", "decode_all", "summary"]

_GLIMPSE_BYTES = 512
_RANK = {"validation": 1, "test": 2}

Member = tuple[str, Recording]  # a part's name, and one of its recordings


def check(corpus: Corpus) -> Corpus:
    """The corpus without copies of held-out audio in earlier parts, which would flatter its scores."""
    groups = _regroup([_members(corpus)], lambda r: (r.sample_rate, r.duration))
    groups = _regroup(groups, lambda r: _glimpse(r.path))
    groups = _regroup(groups, lambda r: _digest(r.path))
    leaks = dict(_leaks(groups))
    if not leaks:
        return corpus
    parts: dict[str, Any] = {
        part: tuple(r for r in getattr(corpus, part) if (part, r.name) not in leaks) for part in PARTS
    }
    headline = f"The same audio in two parts; the first of each pair is left out ({len(leaks):,})"
    folds = tuple(fold & {recording.name for recording in parts["strong"]} for fold in corpus.folds)
    notes = (*corpus.notes, Note(headline, leaks.values(), fault=True))
    checked = replace(corpus, **parts, folds=folds, notes=notes)
    taught = {label for part in TRAINING_PARTS for r in parts[part] for label in r.labels}
    if not taught or (corpus.validation and not checked.validation):
        emptied = "validate" if taught else "train"
        problem = f"{next(iter(leaks.values()))}, and without such copies nothing is left to {emptied} on."
        raise CorpusError([f"{problem} Keep each recording in one part."], checked)
    if lost := sorted(set(corpus.classes) - taught):
        notes = (*notes, Note("Classes whose only training audio was such a copy, and will score 0", lost))
    return replace(checked, classes=tuple(sorted(set(corpus.classes) - set(lost))), notes=notes)


def decode_all(corpus: Corpus, progress: Callable[[list[Path]], Iterable[Path]] = iter) -> list[str]:
    """The problems that only decoding shows: damage, and the same samples in files that differ."""
    members = _members(corpus)
    paths = list(dict.fromkeys(recording.path for _, recording in members))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        sums = dict(zip(progress(paths), pool.map(_sum_or_problem, paths), strict=True))
    problems = [found for found in sums.values() if isinstance(found, str)]
    sound = [member for member in members if not isinstance(sums[member[1].path], str)]
    groups = _regroup(_regroup([sound], lambda r: sums[r.path]), lambda r: _digest_of_samples(r.path))
    return problems + [f"{pair}. Keep it in one part." for _, pair in _leaks(groups)]


def _members(corpus: Corpus) -> list[Member]:
    return [(part, recording) for part in PARTS for recording in getattr(corpus, part)]


def _regroup(groups: Iterable[list[Member]], key: Callable[[Recording], Hashable]) -> list[list[Member]]:
    """Split groups of possible copies by one more property, and keep those that could still leak."""
    kept = []
    for group in groups:
        alike = defaultdict(list)
        for member in group:
            alike[key(member[1])].append(member)
        kept += [members for members in alike.values() if len(members) > 1 and any(_leaks([members]))]
    return kept


def _leaks(groups: Iterable[list[Member]]) -> Iterator[tuple[tuple[str, str], str]]:
    """Among copies, each that a later part holds too: its part and name, and the pair in words."""
    for group in groups:
        last, kept = max(group, key=lambda member: _RANK.get(member[0], 0))
        for part, recording in group:
            # DCASE 2016 task 2 takes its background from between the development scenes' events.
            if _RANK.get(part, 0) < _RANK.get(last, 0) and (part, last) != ("background", "validation"):
                yield (part, recording.name), f"{recording.path} ({part}) is the same as {kept.path} ({last})"


def _glimpse(path: Path) -> Hashable:
    """The size and a few stretches, which tell nearly all files apart."""
    with path.open("rb", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        stretches = []
        for start in (size // 16, size // 4, size // 2):
            file.seek(start)
            stretches.append(file.read(_GLIMPSE_BYTES))
    return hash((size, *stretches))


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _sum_or_problem(path: Path) -> int | str:
    """The sum of the samples' bits tells nearly all sounds apart, in a small part of a digest's time."""
    try:
        return sum(int(block.view(np.uint32).sum(dtype=np.uint64)) for block in open_audio(path)[1])
    except InputError as error:
        return str(error)


def _digest_of_samples(path: Path) -> bytes:
    digest = hashlib.sha256()
    for block in open_audio(path)[1]:
        digest.update(block.data)
    return digest.digest()
