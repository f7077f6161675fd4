"""What of a reference is scored, by the rules that training applies to its validation and test parts."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from math import inf, isnan
from pathlib import Path

import pandas as pd

from earmark.corpus.class_names import ClassNames, all_labels, with_classes_unknown
from earmark.corpus.corpus import Corpus, Event, Recording, SoftLabel, Unknown, reference, unknown_stretches
from earmark.corpus.label_settings import LabelSettings
from earmark.corpus.labelled import SHORTEST_REST, SMALLEST_REST, early_stops, labelled_only
from earmark.corpus.notes import Note
from earmark.corpus.soft_labels import PRESENT, is_present, joined
from earmark.corpus.stretches import Stretch, labelled_stretches
from earmark.errors import InputError
from earmark.evaluation.labels import Labels
from earmark.events import COLUMNS
from earmark.formats.label_file import LabelFile
from earmark.formats.label_formats import maestro
from earmark.formats.names import unify_labels
from earmark.formats.rows import Row
from earmark.metrics.numbering import aliases


def as_reference(labels: Labels, uem: Labels | None = None) -> Labels:
    """With one name for each recording, and with the labelled stretches and recordings of a UEM file."""
    if uem is not None:
        labels = replace(labels, events=_listing(labels.events, uem.names), labelled=uem.labelled)
    if not labels.names:
        raise InputError("The reference lists no recording. Check that it is the right table.")
    if labels.soft is None:
        labels = replace(labels, soft=_looks_soft(labels.events))
    others = {name: known for name, known in aliases(labels.names).items() if name != known}
    if not others:
        return labels
    events, unknown, labelled = (
        table.assign(filename=[others.get(name, name) for name in table["filename"].astype(str)])
        for table in (labels.events, labels.unknown, labels.labelled)
    )
    only_classes = {others.get(name, name): own for name, own in labels.only_classes.items()}
    return replace(labels, events=events, unknown=unknown, labelled=labelled, only_classes=only_classes)


def scored_part(labels: Labels, settings: LabelSettings, detected: Collection[str]) -> Labels:
    """The reference under the settings, with all that is not scored among its unknown stretches."""
    asked = settings.labelled or settings.ignore or settings.classes or settings.rename
    if not (asked or labels.soft or labels.only_classes or len(labels.labelled)):
        return labels
    part = _recordings(labels, dict.fromkeys(labels.names, inf))
    used = all_labels(Corpus(test=tuple(part)))
    names = ClassNames(used, settings)
    problems, harmless = names.mistakes({*used, *detected})
    if problems:
        raise InputError(problems[0].replace("data.", "--", 1))
    if settings.labelled != "all":
        declared = _declared(labels)
        part = [
            r  # tags are of the whole recording
            if r.has_only_tags
            else labelled_only(r, declared.get(r.path), settings.labelled, names.markers)
            for r in part
        ]
    part = [names.applied(recording) for recording in part]
    if labels.only_classes:
        part = _with_other_classes_unknown(part, labels.only_classes, names, detected, settings.keep_case)

    if labels.soft:
        events = reference(part)
    else:  # its own rows, which know their files and lines
        events = labels.events.assign(
            event_label=labels.events["event_label"].map(str, na_action="ignore").map(names.classes)
        )
    # Training leaves out a recording without a labelled stretch, events and all.
    kept = events["filename"].astype(str).isin([r.name for r in part if labelled_stretches(r) or r.tags])
    notes = []
    if labels.soft:
        notes.append(f"Soft labels over {PRESENT} are events, joined where they follow each other.")
    cases = {
        "Names that are no label here": [case.replace(" in data.", " in --") for case in harmless],
        "Spellings merged into one class": [
            f"{old!r} is read as {new!r}" for old, new in names.merged.items()
        ],
        "Not among the classes, so not scored": names.dropped,
    }
    notes += [str(Note(headline, own)) for headline, own in cases.items() if own]
    return replace(
        labels,
        events=_listing(events[kept & events["event_label"].notna()], labels.names),
        unknown=unknown_stretches(part),
        notes=(*labels.notes, *notes),
    )


def early_stop_notes(labels: Labels, durations: Mapping[str, float]) -> list[str]:
    """Name the recordings whose labels stop so early that detections in the rest may well be right."""
    ends = labels.events.groupby("filename", sort=False)["offset"].max()
    seconds = ends.index.astype(str).map(dict(durations)).to_numpy(float)
    if not ((seconds - ends >= SHORTEST_REST) & (seconds - ends >= SMALLEST_REST * seconds)).any():
        return []  # the usual case, found without a Python object for each event
    if not (stops := early_stops(tuple(_recordings(labels, durations)), _declared(labels))):
        return []
    return [
        f"{Note('The labels stop early', stops)} The rest is scored as free of events. "
        "If nobody labelled it, add --labelled to_last_label."
    ]


def _looks_soft(events: pd.DataFrame) -> bool:
    """A table that was made in Python is soft if its file would be read so."""
    if "confidence" not in events:
        return False
    rows = events.loc[events["onset"].notna(), [*COLUMNS, "confidence"]].assign(line=0)
    return maestro.fits(
        LabelFile(Path(), "", True, True, True, list(map(Row._make, rows.to_numpy().tolist())))
    )


def _listing(events: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """The table with a row for each of these recordings that has none."""
    listed = set(map(str, events["filename"].unique()))
    missing = [name for name in dict.fromkeys(names) if name not in listed]
    return pd.concat([events, pd.DataFrame({"filename": missing})], ignore_index=True) if missing else events


def _recordings(labels: Labels, durations: Mapping[str, float]) -> list[Recording]:
    """The recordings that have a duration, with their names as their paths."""
    timed, tags, unknown = defaultdict(list), defaultdict(list), defaultdict(list)
    rows = labels.events.dropna(subset="event_label").reindex(columns=[*COLUMNS, "confidence"])
    for name, onset, offset, label, confidence in rows.fillna({"confidence": 1}).to_numpy().tolist():
        if isnan(onset):
            tags[str(name)].append(str(label))
        else:
            timed[str(name)].append(SoftLabel(onset, offset, str(label), confidence))
    for name, onset, offset, label in labels.unknown.to_numpy().tolist():
        unknown[str(name)].append(Unknown(onset, offset, None if pd.isna(label) else str(label)))
    part = []
    for name, duration in durations.items():
        # A folder may hold DESED's hard labels beside MAESTRO's soft ones.
        soft = tuple(timed[name]) if labels.soft and any(row.target < 1 for row in timed[name]) else ()
        present = [Event(*row[:3]) for row in timed[name] if not soft or is_present(row.target)]
        events = tuple(joined(present) if soft else present)
        part.append(
            Recording(name, Path(name), duration, 0, events, tuple(tags[name]), soft, tuple(unknown[name]))
        )
    return part


def _declared(labels: Labels) -> dict[Path, list[Stretch]]:
    stretches = defaultdict(list)
    for name, onset, offset, _ in labels.labelled.to_numpy().tolist():
        stretches[Path(str(name))].append((onset, offset))
    return dict(stretches)


def _with_other_classes_unknown(
    part: list[Recording],
    only_classes: Mapping[str, tuple[str, ...]],
    names: ClassNames,
    detected: Collection[str],
    keep_case: bool,
) -> list[Recording]:
    """A table with a column for each class says nothing of the classes that it has no column for."""
    columns = {own: [names.classes.get(label, label) for label in own] for own in set(only_classes.values())}
    classes = list(dict.fromkeys([*names.classes.values(), *detected]))
    spelling = unify_labels([*classes, *(label for own in columns.values() for label in own)], keep_case)
    known = {own: {spelling[label] for label in labels} for own, labels in columns.items()}
    others = {own: [label for label in classes if spelling[label] not in known[own]] for own in known}
    return [
        with_classes_unknown(r, others[only_classes[r.name]]) if r.name in only_classes else r for r in part
    ]
