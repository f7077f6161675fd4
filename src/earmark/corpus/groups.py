"""The site, day or animal of each recording, from `data.group`."""

import re
from dataclasses import replace
from typing import Any

from earmark.corpus.corpus import Corpus, Part, Recording
from earmark.corpus.notes import Note, Remarks, examples, with_lost_classes
from earmark.errors import InputError


def with_groups(corpus: Corpus, group: str, remarks: Remarks) -> Corpus:
    """`group` is a column, if the tables have filled in groups from it, and else a pattern on the names."""
    to_split = corpus.strong or corpus.isolated or corpus.weak
    if any(recording.group for recording in (*to_split, *corpus.validation)):
        lack = f"have no value in the column {group!r}"
    else:
        try:
            pattern = re.compile(group)
        except re.error as error:
            remarks.problems.append(
                f"data.group={group} is no column of the labels, and no regular expression: {error}."
            )
            return corpus
        corpus = corpus.mapped(lambda recording: replace(recording, group=_found(pattern, recording)))
        to_split = corpus.strong or corpus.isolated or corpus.weak
        lack = "have no such column in their labels, and their names do not match it as a regular expression"
    if lacking := [recording.name for recording in to_split if not recording.group]:
        remarks.problems.append(
            f"data.group={group} must give every labelled recording a group, but these {lack}: {examples(lacking)}."
        )
    trained = {r.group for r in (*corpus.strong, *corpus.weak, *corpus.isolated) if r.group}
    for name in ("validation", "test"):
        for shared in sorted(trained & {recording.group for recording in getattr(corpus, name)}):
            remarks.note(f"Groups that the corpus's own split has both in training and in {name}", shared)
    return corpus


def _found(pattern: re.Pattern[str], recording: Recording) -> str | None:
    """What the pattern's parentheses match, or without any, all that it matches."""
    match = pattern.search(recording.name)
    return match and "/".join(filter(None, match.groups() or [match.group()]))


def without_groups(corpus: Corpus, held: Part) -> Corpus:
    """The corpus without training audio from the groups of these held-back recordings."""
    groups = {recording.group for recording in held if recording.group}
    names = ("strong", "weak", "unlabelled", "isolated", "background")
    gone = [r.name for name in names for r in getattr(corpus, name) if r.group in groups]
    if not gone:
        return corpus
    parts: dict[str, Any] = {n: tuple(r for r in getattr(corpus, n) if r.group not in groups) for n in names}
    note = Note(f"Other recordings of the groups that are held back, left out ({len(gone):,})", gone)
    corpus = replace(corpus, **parts, notes=(*corpus.notes, note))
    return with_lost_classes(corpus, "Classes that only those recordings teach, and will score 0")


def refuse_unsplit(recordings: Part) -> None:
    """Where there are groups and none can be held back, any other split would put one on both sides."""
    if groups := sorted({recording.group for recording in recordings if recording.group}):
        reason = "there is only one" if len(groups) == 1 else "each holds a class that the others lack"
        raise InputError(
            f"No group can be held back for validation, since {reason} ({examples(groups)}). "
            "Choose a finer data.group, leave it out, or put recordings in validation/."
        )
