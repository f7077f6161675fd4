"""A corpus's labels as the label files declare them and as the settings ask."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from earmark.corpus.class_names import ClassNames, all_labels, with_classes_unknown, with_tags_unknown
from earmark.corpus.corpus import Corpus, Part, Recording, taught_classes
from earmark.corpus.groups import with_groups
from earmark.corpus.label_rows import Source
from earmark.corpus.label_settings import LabelSettings
from earmark.corpus.labelled import early_stops, labelled_only, marked
from earmark.corpus.notes import Remarks, count
from earmark.corpus.stretches import Stretch, labelled_stretches
from earmark.formats.label_file import only_classes

TIMED_PARTS = ("strong", "validation", "test")


@dataclass
class Declared:
    """What label files say of their own scope."""

    stretches: dict[Path, list[Stretch]] = field(default_factory=dict)  # completely labelled, by recording
    columns: dict[Path, tuple[str, ...]] = field(default_factory=dict)  # the only classes labelled
    classes: list[str] = field(default_factory=list)  # whether they occur or not

    def enter(self, path: Path, sources: Sequence[Source]) -> None:
        if stretches := [(row.onset, row.offset) for source in sources for row in source.labelled]:
            self.stretches[path] = stretches
        if classes := only_classes(source.file for source in sources):
            self.columns[path] = classes


def relabelled(
    corpus: Corpus, settings: LabelSettings, declared: Declared, remarks: Remarks, elsewhere: Collection[str]
) -> Corpus:
    labels = all_labels(corpus) + declared.classes
    names = ClassNames(labels, settings)
    problems, harmless = names.mistakes({*labels, *elsewhere})
    remarks.problems += problems
    for name in harmless:
        remarks.note("Names that are no label here", name)
    for old, new in names.merged.items():
        remarks.note("Spellings merged into one class", f"{old!r} is read as {new!r}")
    for label in names.dropped:
        remarks.note("Labels that are not in data.classes, and count as other sound", label)
    corpus = _with_labelled_stretches(corpus, settings.labelled, names.markers, declared, remarks)
    if not names.unchanged:
        corpus = corpus.mapped(names.applied)
    declared.classes = [names.classes[label] for label in declared.classes if label in names.classes]
    corpus = _sorted_into_parts(corpus, remarks)
    if declared.columns:
        corpus = _with_other_classes_unknown(corpus, declared, names)
    return with_groups(corpus, settings.group, remarks) if settings.group else corpus


def with_timed_tags(corpus: Corpus) -> Corpus:
    """Tags beside times become unknown stretches. A held-out part may also have tags alone, which stay tags."""
    corpus = replace(corpus, strong=tuple(map(with_tags_unknown, corpus.strong)))
    return corpus.mapped(lambda r: with_tags_unknown(r) if r.events else r)


def _with_labelled_stretches(
    corpus: Corpus, labelled: str | None, markers: set[str], declared: Declared, remarks: Remarks
) -> Corpus:
    if labelled == "all":
        return corpus

    def limited(recording: Recording, by_marks: bool) -> Recording:
        stretches = declared.stretches.get(recording.path)
        return labelled_only(recording, stretches, labelled, markers if by_marks else ())

    parts: dict[str, Part] = {}
    stops = []
    for name in TIMED_PARTS:
        part = getattr(corpus, name)
        has_marks = any(marked(recording, markers) for recording in part) if markers else False
        if markers and part and not has_marks:
            remarks.note(f"Parts in which nothing is marked {labelled!r}, taken as completely labelled", name)
        parts[name] = tuple(limited(recording, has_marks) for recording in part)
        if labelled != "to_last_label" and not has_marks:
            stops += early_stops(part, declared.stretches)
    # Background without labels is free of events by its place.
    parts["background"] = tuple(
        limited(r, bool(marked(r, markers))) if r.events else r for r in corpus.background
    )
    if stops:
        others = f", and {count(len(stops) - 1, 'other recording')} end like it" if len(stops) > 1 else ""
        remedy = (
            f"Mark the stretches that were labelled completely with {labelled!r} in this part too."
            if labelled
            else "If the labelling stopped there, set data.labelled=to_last_label. "
            "If the rest really holds no events, set data.labelled=all."
        )
        remarks.problems.append(f"{stops[0]}{others}. {remedy}")
    return replace(corpus, **parts)  # type: ignore[arg-type]


def _sorted_into_parts(corpus: Corpus, remarks: Remarks) -> Corpus:
    """Move the recordings of which nothing is known any longer to the unlabelled part, or leave them out."""
    corpus = with_timed_tags(replace(corpus, isolated=tuple(r for r in corpus.isolated if r.events)))
    parts: dict[str, list[Recording]] = {name: [] for name in (*TIMED_PARTS, "weak", "background")}
    unlabelled, classes = list(corpus.unlabelled), taught_classes(corpus)
    for name, part in parts.items():
        for recording in getattr(corpus, name):
            if not recording.unknown or labelled_stretches(recording):
                part.append(recording)
            elif name == "weak" and recording.tags:
                part.append(with_classes_unknown(replace(recording, unknown=()), classes))
            elif name == "strong" and recording.labels:
                part.append(recording)
            elif name in ("strong", "weak"):
                unlabelled.append(replace(recording, soft=(), unknown=()))
                remarks.note("Recordings without a labelled stretch, used as unlabelled", recording.name)
            else:
                remarks.note(f"Recordings in {name} without a labelled stretch, left out", recording.name)
    kept: dict[str, Part] = {name: tuple(part) for name, part in parts.items()}
    folds = tuple(fold & {recording.name for recording in kept["strong"]} for fold in corpus.folds)
    return replace(corpus, **kept, unlabelled=tuple(unlabelled), folds=folds)  # type: ignore[arg-type]


def _with_other_classes_unknown(corpus: Corpus, declared: Declared, names: ClassNames) -> Corpus:
    classes = taught_classes(corpus)

    def limited(recording: Recording) -> Recording:
        if recording.path not in declared.columns:
            return recording
        own = {names.classes.get(label) for label in declared.columns[recording.path]}
        return with_classes_unknown(recording, [label for label in classes if label not in own])

    return corpus.mapped(limited)
