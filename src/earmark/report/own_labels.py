"""One recording's labels, picked from a table or from label files for its picture."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

import pandas as pd

from earmark.errors import InputError
from earmark.events import COLUMNS, Spans
from earmark.formats.label_options import LabelOptions
from earmark.formats.labels import read_labels
from earmark.formats.names import label_stem, match_names, unify_labels
from earmark.metrics.inputs import checked_table
from earmark.metrics.unknown import EVERY_CLASS, unknown_time
from earmark.report.excerpt import Excerpt


def own_labels(
    reference: pd.DataFrame | str | PathLike[str], audio: Path | None, options: LabelOptions | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The recording's events, and its unknown stretches. `audio` is None for samples in memory.

    A file that names no recording, as Audacity's don't, is taken to be the recording's own.
    """
    if isinstance(reference, pd.DataFrame):
        source, stem = "The reference", reference.attrs.get("stand_in")
        events = checked_table(reference, "the reference")
        unknown = pd.DataFrame(reference.attrs.get("unknown", ()), columns=COLUMNS)
    else:
        path = Path(reference)
        source, stem = str(path), label_stem(path.name) if path.is_file() else None
        table = read_labels(path, options)
        events, unknown = (table[table["kind"] == kind] for kind in ("event", "unknown"))
    names = list(dict.fromkeys([*events["filename"], *unknown["filename"]]))
    if audio is None and len(names) > 1:
        raise InputError(f"{source} lists {len(names)} recordings. Give only the rows of this one.")
    if audio is not None and names != [stem]:
        names = list(match_names([audio.absolute().as_posix()], names).values())
        if not names:
            raise InputError(
                f"{source} does not list {audio.name}. Name its labels, or leave the reference out."
            )
    events, unknown = (rows[rows["filename"].isin(names)] for rows in (events, unknown))
    if events["event_label"].notna().any() and events["onset"].isna().all():
        raise InputError(f"{source} has labels without times for this recording. Leave the reference out.")
    return events.dropna(subset="event_label"), unknown


def with_labels(excerpt: Excerpt, events: pd.DataFrame, unknown: pd.DataFrame) -> Excerpt:
    """The excerpt with these labels, spelled as its detector spells them."""
    labels = [*excerpt.classes, *events["event_label"], *unknown["event_label"].dropna()]
    spelling = unify_labels(labels) | {name: name for name in excerpt.classes}
    classes = list(dict.fromkeys(spelling.values()))
    numbers = {label: classes.index(name) for label, name in spelling.items()}

    def spans(table: pd.DataFrame) -> Spans:
        label = table["event_label"].map(numbers).astype(float).fillna(EVERY_CLASS).to_numpy(int)
        onset, offset = table[["onset", "offset"]].to_numpy(float).T
        return Spans(0 * label, label, onset, offset, 0.0 * label)

    labelled, stretches = spans(events), spans(unknown)
    of_all = stretches.take(stretches.label == EVERY_CLASS)
    return replace(
        excerpt,
        reference=labelled.table([excerpt.name], classes),
        unknown=unknown_time(stretches, labelled, len(classes), None).table([excerpt.name], classes),
        all_unknown=list(zip(of_all.onset, of_all.offset, strict=True)),
    )
