"""What one label file says."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from earmark.formats.rows import Row

CLASS_COLUMNS = ("presence", "few-shot")  # the formats with a column for each class


@dataclass
class LabelFile:
    path: Path
    stem: str  # the recording that it is about, unless it `has_names`
    has_names: bool
    has_times: bool
    has_labels: bool  # a list of files or durations says nothing of what is in them
    rows: list[Row] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    format: str = "spreadsheet"  # the name that it was read as
    unknown: list[Row] = field(default_factory=list)  # stretches unknown for a class, or without one for all
    labelled: list[Row] = field(default_factory=list)  # stretches declared to be completely labelled
    classes: tuple[str, ...] = ()  # those that the file declares, used or not
    notes: list[str] = field(default_factory=list)  # what was skipped or merged
    groups: dict[str, str] = field(default_factory=dict)  # each recording's value in the `group_column`
    soft: bool = False  # whether the rows' confidences are soft targets, and not a detector's

    def refuse(self, line: int, reason: object) -> None:
        """Record what is wrong with a row."""
        self.problems.append(f"{self.path}, line {line}: {reason}")

    def note(self, text: str) -> None:
        self.notes.append(f"{self.path}: {text}")

    def note_lines(self, text: str, lines: list[int]) -> None:
        """Say what became of these lines, if there are any."""
        if lines:
            more = f" and {len(lines) - 3:,} more" * (len(lines) > 3)
            self.note(f"{text} (line{'s' * (len(lines) > 1)} {', '.join(map(str, lines[:3]))}{more}).")

    def list_recordings(self, lines: dict[str, int]) -> None:
        """Give a row to each of these recordings that has none, as one in which nothing happens."""
        listed = {row.filename for row in self.rows}
        self.rows += [Row.empty(name, line) for name, line in lines.items() if name not in listed]

    def declare_labelled(self, name: str, onset: float, offset: float, line: int) -> None:
        """Add a completely labelled stretch, or lengthen the last one if this continues it."""
        if (
            self.labelled
            and (last := self.labelled[-1]).filename == name
            and last.onset <= onset <= last.offset
        ):
            self.labelled[-1] = last._replace(offset=max(offset, last.offset))
        else:
            self.labelled.append(Row(name, onset, offset, None, math.nan, line))


def only_classes(files: Iterable[LabelFile]) -> tuple[str, ...]:
    """The classes that one recording's files are limited to, or none if they may speak of any.

    A table with a column for each class says nothing of the classes that it has no column for.
    """
    labelling = [file for file in files if file.has_labels and file.format != "uem"]
    if any(file.format not in CLASS_COLUMNS for file in labelling):
        return ()
    return tuple(dict.fromkeys(label for file in labelling for label in file.classes))
