"""A reference or detections, however they were given, as an event table with what their files declare."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeAlias

import pandas as pd

from earmark.errors import InputError
from earmark.events import COLUMNS
from earmark.formats.label_options import LabelOptions
from earmark.formats.labels import label_stem, read_label_file, read_labels
from earmark.metrics.inputs import checked_stretches, checked_table

FilePath: TypeAlias = str | PathLike[str]
EventLists: TypeAlias = Mapping[str, Sequence[Sequence[Any]]]  # as sed_scores_eval keeps a ground truth
_ALWAYS_NAMED = ("rttm", "uem")
_CLASS_COLUMNS = ("presence", "few-shot")


@dataclass(frozen=True)
class Labels:
    """`events`, `unknown` and `labelled` are event tables. An unknown stretch without a label holds for all."""

    events: pd.DataFrame
    unknown: pd.DataFrame
    labelled: pd.DataFrame  # the stretches that were labelled completely, for the recordings that say so
    notes: tuple[str, ...]
    soft: bool | None  # whether the confidences are soft labels; None where no reader has looked
    nameless: bool = False  # from one file that names no recording, so that its own name stands in
    # The classes of each recording whose files say nothing of other classes.
    only_classes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @classmethod
    def of(cls, given: pd.DataFrame | FilePath | EventLists, role: str, options: LabelOptions) -> Self:
        if isinstance(given, str | PathLike):
            return cls._read(Path(given).expanduser(), role, options)
        table = _from_lists(given, role) if isinstance(given, Mapping) else given
        if not isinstance(table, pd.DataFrame):
            raise InputError(f"Got a {type(given).__name__} as {role}. Give a label file or an event table.")
        unknown, labelled = (
            checked_stretches(pd.DataFrame(list(table.attrs.get(kind, ())), columns=COLUMNS))
            for kind in ("unknown", "labelled")
        )
        # A new DataFrame has no `attrs`, which pandas would copy at every step.
        events = checked_table(pd.DataFrame(table), role)
        return cls(events, unknown, labelled, table.attrs.get("notes", ()), table.attrs.get("soft"))

    @classmethod
    def _read(cls, path: Path, role: str, options: LabelOptions) -> Self:
        read = read_labels(path, options)
        table = pd.DataFrame(read)
        events, unknown, labelled = (
            table[table["kind"] == kind] for kind in ("event", "unknown", "labelled")
        )
        nameless = set(events["filename"].unique()) == {label_stem(path.name)}
        return cls(
            checked_table(events, role),
            checked_stretches(unknown),
            checked_stretches(labelled),
            read.attrs["notes"],
            read.attrs["soft"],
            nameless and not events["format"].isin(_ALWAYS_NAMED).any(),
            _only_classes(table[table["format"] != "uem"], options),
        )

    @property
    def names(self) -> list[str]:
        return list(map(str, self.events["filename"].unique()))


def is_event_list(value: Any) -> bool:
    """Whether this is one recording's (onset, offset, label) rows, and not its frame scores."""
    return isinstance(value, list | tuple) and all(
        isinstance(row, list | tuple) and any(isinstance(cell, str) for cell in row) for row in value[:1]
    )


def _from_lists(lists: EventLists, role: str) -> pd.DataFrame:
    for name, events in lists.items():
        if not is_event_list(events) or any(len(event) not in (3, 4) for event in events):
            raise InputError(f"Give {name!r} in {role} as a list of (onset, offset, label).")
    rows = [(name, *event) for name, events in lists.items() for event in events or [(None,) * 3]]
    return pd.DataFrame(rows, columns=[*COLUMNS, "confidence"][: max(map(len, rows), default=4)])


def _only_classes(table: pd.DataFrame, options: LabelOptions) -> dict[str, tuple[str, ...]]:
    """For the recordings that only tables with a column for each class speak of, those columns."""
    has_columns = table["format"].isin(_CLASS_COLUMNS)
    if not has_columns.any():
        return {}
    rows = table[~table["filename"].isin(table.loc[~has_columns, "filename"])]
    found: dict[str, tuple[str, ...]] = {}
    for source, names in rows.groupby("source")["filename"]:
        # The rows don't show a class that never occurs.
        classes = read_label_file(path := Path(str(source)), path.name, options).classes
        found |= {name: (*found.get(name, ()), *classes) for name in names.unique()}
    return found
