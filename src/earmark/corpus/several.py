"""Several corpora in one run. Each says nothing of the classes that only the others labelled."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from earmark.corpus.class_names import ClassNames, all_labels, with_classes_unknown
from earmark.corpus.corpus import PARTS, Corpus, taught_classes
from earmark.corpus.label_settings import LabelSettings
from earmark.corpus.notes import Note


class Member(NamedTuple):
    name: str
    corpus: Corpus
    declared: Collection[str]  # classes that it was labelled for, whether they occur or not
    has_labels: bool  # without any, it can only hold background and recordings that are free of events


def member_names(roots: Sequence[Path]) -> list[str]:
    """The folders' names, numbered where they are alike."""
    counts = Counter(root.name for root in roots)
    return [root.name if counts[root.name] == 1 else f"{n}-{root.name}" for n, root in enumerate(roots, 1)]


def joined(members: Sequence[Member], keep_case: bool) -> Corpus:
    """One corpus, whose recordings' names start with that of their member."""
    labels = [[*all_labels(member.corpus), *member.declared] for member in members]
    names = ClassNames([label for own in labels for label in own], LabelSettings(keep_case=keep_case))
    corpora = [m.corpus if names.unchanged else m.corpus.mapped(names.applied) for m in members]
    classes = sorted({label for corpus in corpora for label in taught_classes(corpus)})
    parts: dict[str, Any] = dict.fromkeys(PARTS, ())
    notes: list[str] = []
    for member, corpus, own in zip(members, corpora, labels, strict=True):
        labelled = {names.classes[label] for label in own}
        foreign = [label for label in classes if member.has_labels and label not in labelled]
        if foreign == classes:
            audio = [replace(r, events=(), tags=(), soft=(), unknown=()) for r in corpus.strong + corpus.weak]
            note = "It labels none of the classes, so its training audio is used as unlabelled."
            corpus = Corpus(unlabelled=(*corpus.unlabelled, *audio), notes=(*corpus.notes, note))
        for part in PARTS:
            recordings = [replace(r, name=f"{member.name}/{r.name}") for r in getattr(corpus, part)]
            if part != "unlabelled":
                recordings = [with_classes_unknown(recording, foreign) for recording in recordings]
            parts[part] += tuple(recordings)
        notes += [_about(member.name, note) for note in corpus.notes]
        if foreign:
            notes.append(
                Note(f"{member.name}: classes that it never labelled, unknown ({len(foreign):,})", foreign)
            )
    if merged := [f"{old!r} is read as {new!r}" for old, new in names.merged.items()]:
        notes.append(Note(f"Spellings merged into one class ({len(merged):,})", merged))
    return Corpus(
        tuple(classes),
        **parts,
        notes=tuple(notes),
        formats=tuple(pair for corpus in corpora for pair in corpus.formats),
        validation_repeats_training=any(corpus.validation_repeats_training for corpus in corpora),
        validation_is_held_back={c.validation_is_held_back for c in corpora if c.validation} == {True},
    )


def _about(name: str, note: str) -> str:
    if isinstance(note, Note):
        return Note(f"{name}: {note.headline}", note.details, note.fault)
    return f"{name}: {note}"
