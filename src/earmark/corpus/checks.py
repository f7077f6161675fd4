"""What is checked before training, and what `earmark check` adds by decoding everything."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from earmark.corpus.corpus import PARTS, Corpus, Recording, taught_classes
from earmark.corpus.notes import CorpusError, Note, with_lost_classes
from earmark.errors import InputError
from earmark.formats.audio import open_audio, open_channels

_GLIMPSE_BYTES = 512
_RANK = {"validation": 1, "test": 2}

Member = tuple[str, Recording]  # a part's name, and one of its recordings


class _Decoded(NamedTuple):
    checksum: int = 0  # the sum of the samples' bits tells nearly all sounds apart, far sooner than a digest
    problem: str | None = None
    channels: str | None = None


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
    taught = taught_classes(checked)
    if not taught or (corpus.validation and not checked.validation):
        emptied = "validate" if taught else "train"
        problem = f"{next(iter(leaks.values()))}, and without such copies nothing is left to {emptied} on."
        raise CorpusError([f"{problem} Keep each recording in one part."], checked)
    return with_lost_classes(checked, "Classes whose only training audio was such a copy, and will score 0")


def decode_all(
    corpus: Corpus, progress: Callable[[list[Recording]], Iterable[Recording]] = iter
) -> tuple[list[str], list[str]]:
    """What only decoding shows. The problems are damage, and the same samples in files that differ.

    The notes name recordings whose channels are not simply averaged.
    """
    members = _members(corpus)
    recordings = list({recording.path: recording for _, recording in members}.values())
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        decoded = zip(progress(recordings), pool.map(_decoded, recordings), strict=True)
        found = {recording.path: result for recording, result in decoded}
    problems = [result.problem for result in found.values() if result.problem]
    intact = [member for member in members if not found[member[1].path].problem]
    groups = _regroup(_regroup([intact], lambda r: found[r.path].checksum), _digest_of_samples)
    problems += [f"{pair}. Keep it in one part." for _, pair in _leaks(groups)]
    uneven = [f"{path}: {result.channels}" for path, result in found.items() if result.channels]
    headline = f"Channels that are not simply averaged; data.channel chooses one ({len(uneven):,})"
    return problems, [Note(headline, uneven)] if uneven else []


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
            # DCASE 2016 task 2 takes its background from between the development mixtures' events.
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


def _decoded(recording: Recording) -> _Decoded:
    try:
        downmix, blocks = open_channels(recording.path, recording.channel)
        checksum = sum(int(block.view(np.uint32).sum(dtype=np.uint64)) for block in downmix.all(blocks))
        return _Decoded(checksum, channels=downmix.problem)
    except InputError as error:
        return _Decoded(problem=str(error))


def _digest_of_samples(recording: Recording) -> bytes:
    digest = hashlib.sha256()
    for block in open_audio(recording.path, recording.channel)[1]:
        digest.update(block.data)
    return digest.digest()
