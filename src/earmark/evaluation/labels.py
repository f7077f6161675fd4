"""A reference or detections, however they were given, as an event table with what their files declare."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeAlias

import pandas as pd

from earmark.errors import InputError
from earmark.events import COLUMNS
from earmark.formats.label_options import LabelOptions
from earmark.formats.labels import read_labels
from earmark.metrics.inputs import checked_stretches, checked_table
from earmark.metrics.numbering import distinct_values

FilePath: TypeAlias = str | PathLike[str]
EventLists: TypeAlias = Mapping[str, Sequence[Sequence[Any]]]  # as sed_scores_eval keeps a ground truth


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
            table = read_labels(Path(given).expanduser(), options)
            rows = pd.DataFrame(table)  # without `attrs`, which pandas would copy at every step
            events, unknown, labelled = (
                rows[rows["kind"] == kind] for kind in ("event", "unknown", "labelled")
            )
        else:
            table = _from_lists(given, role) if isinstance(given, Mapping) else given
            if not isinstance(table, pd.DataFrame):
                raise InputError(
                    f"Got a {type(given).__name__} as {role}. Give a label file or an event table."
                )
            events = pd.DataFrame(table)
            unknown, labelled = (
                pd.DataFrame(list(table.attrs.get(kind, ())), columns=COLUMNS)
                for kind in ("unknown", "labelled")
            )
        events, stand_in = checked_table(events, role), table.attrs.get("stand_in")
        return cls(
            events,
            checked_stretches(unknown),
            checked_stretches(labelled),
            table.attrs.get("notes", ()),
            table.attrs.get("soft"),
            # A table may have been given its recording's true name since it was read.
            stand_in is not None and set(events["filename"].unique()) == {stand_in},
            {name: tuple(own) for name, own in table.attrs.get("only_classes", {}).items()},
        )

    @cached_property
    def names(self) -> list[str]:
        return distinct_values([self.events], "filename")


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
