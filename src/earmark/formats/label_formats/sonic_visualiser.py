"""Sonic Visualiser's layers: `time [value] [duration] [level] [label]`, and boxes. A header is optional."""

import re

from earmark.formats.cells import to_number
from earmark.formats.columns import Columns
from earmark.formats.label_file import LabelFile
from earmark.formats.label_formats import spreadsheet
from earmark.formats.label_formats.source import Source
from earmark.formats.rows import UNNAMED
from earmark.formats.table import Table

_TITLES = {"", "time", "frame", "value", "duration", "level", "label"}
# It writes times to the nanosecond, and values with six significant digits.
_TIME = re.compile(r"\d+[.,]\d{9}")
_VALUE = re.compile(r"-?(?:0[.,]0*)?(?:[.,]?\d){1,6}(?:e[-+]\d+)?")


def fits(source: Source) -> bool:
    table = source.table
    if not accepts(source):
        return False
    if table.titles:
        onsets = table.values(table.keys.index(_onset(table)))
        return not any(":" in onset for onset in onsets)  # a time of day
    if _numbers(table) == 1:  # instants are sorted, and not all whole as the numbers of clips or classes are
        times = [to_number(cell) or 0 for cell in table.column(0)]
        return times == sorted(times) and any(time % 1 > 0 for time in times)
    return _numbers(table) > 2 and _holds_times(table, 0) and (_holds_times(table, 2) or _are_boxes(table))


def accepts(source: Source) -> bool:
    table = source.table
    if table.titles:
        return table.has(_onset(table)) and set(table.keys) <= _TITLES
    return bool(re.fullmatch("n{1,4}(t.*)?" if table.separator == " " else "n{1,4}t?", table.shape))


def has_its_digits(table: Table) -> bool:
    """Whether the first two columns are written as a time and a value are, and so are no onset and offset."""
    return _holds_times(table, 0) and all(map(_VALUE.fullmatch, table.values(1)))


def read(source: Source) -> LabelFile:
    table = source.table
    if table.titles:
        columns = spreadsheet.header_columns(source, onset=_onset(table))
        if "label" not in (source.options.columns or {}) and table.has("label"):
            columns.label = table.keys.index("label")
    else:
        numbers = _numbers(table)
        columns = Columns(onset=0, label=numbers, width=numbers + 1)
        if _are_boxes(table):
            columns.offset = 1
        elif numbers > 2:
            columns.duration = 2
    if columns.end is None:
        columns.offset = columns.onset
    file = spreadsheet.read_rows(source, columns)
    unread = sorted(set(range(table.width)) - columns.taken - {columns.label})
    unnamed = all(row.event_label == UNNAMED for row in file.rows)
    if unnamed and unread and table.values(unread[-1]) and not _are_boxes(table):
        roles = {"onset": columns.onset, "duration": columns.duration, "label": unread[-1]}
        given = ",".join(f"{role}={i + 1}" for role, i in roles.items() if i is not None)
        file.note(
            f"the events have no labels. If the numbers in column {unread[-1] + 1} are their classes, "
            f"use {source.options.advise('columns', given)}."
        )
    return file


def _onset(table: Table) -> str:
    """The key of the onsets' column. Those in frames will be refused, for want of a sample rate."""
    return "time" if table.has("time") else "frame"


def _numbers(table: Table) -> int:
    """How many numbers come before the label. That can be a number too, after a region's duration."""
    count = len(table.shape) - len(table.shape.lstrip("n"))
    if count == 4 and table.width == 4 and not _are_boxes(table):
        return 4 if all(0 <= (to_number(value) or -1) <= 1 for value in table.values(3)) else 3
    return count


def _holds_times(table: Table, position: int) -> bool:
    first = table.first[1]
    if position >= len(first) or not _TIME.fullmatch(first[position].strip()):
        return False
    return all(map(_TIME.fullmatch, table.values(position)))


def _are_boxes(table: Table) -> bool:
    """Start, end and the two frequencies."""
    return table.shape.startswith("nnnn") and _holds_times(table, 1) and not _holds_times(table, 2)
