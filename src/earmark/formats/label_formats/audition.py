"""Adobe Audition's markers. Each row says in which format its start and duration are written."""

import math
import re

from earmark.errors import InputError
from earmark.formats.cells import to_text
from earmark.formats.label_file import LabelFile
from earmark.formats.label_formats import spreadsheet
from earmark.formats.label_formats.source import Source
from earmark.formats.rows import UNNAMED, Row, read_seconds

_DEFAULT_NAME = re.compile(r"Marker \d+")
_RATE = re.compile(r"([1-9]\d*) ?(hz|fps)")
_TIMECODE = re.compile(r"(\d+:\d\d:\d\d):(\d+)")


def fits(source: Source) -> bool:
    table = source.table
    return table.has("name", "start", "duration") and (
        table.has("timeformat") or table.has("type", "description")
    )


def read(source: Source) -> LabelFile:
    table = source.table
    columns = spreadsheet.header_columns(source, name=None, label="name")
    if spreadsheet.is_label_given(source):
        spreadsheet.choose_label(source, columns)
    start, duration = table.keys.index("start"), table.keys.index("duration")
    time_format = table.keys.index("timeformat") if table.has("timeformat") else None
    file = spreadsheet.open_rows(source, columns)
    numbered = []

    def read_row(number: int, cells: list[str]) -> None:
        style = "decimal" if time_format is None else cells[time_format].strip().lower()
        onset, length = _seconds(cells[start], style), _seconds(cells[duration], style)
        label = "" if columns.label is None else to_text(cells[columns.label])
        if _DEFAULT_NAME.fullmatch(label):
            numbered.append(number)
            label = ""
        file.rows.append(
            Row(source.stem, onset, round(onset + length, 9), label or UNNAMED, math.nan, number)
        )

    spreadsheet.each_row(source, columns, file, read_row)
    file.note_lines(f"markers that have only their number are read as {UNNAMED!r}", numbered)
    return file


def _seconds(cell: str, style: str) -> float:
    if style == "decimal":
        return read_seconds(cell)
    if rate := _RATE.fullmatch(style):
        if rate[2] == "hz":
            return read_seconds(cell, 1 / int(rate[1]))
        if timecode := _TIMECODE.fullmatch(cell.strip()):
            return round(read_seconds(timecode[1]) + read_seconds(timecode[2], 1 / int(rate[1])), 9)
    raise InputError(
        f"cannot read {cell[:40]!r} in the time format {style[:40]!r}. "
        "Set Audition's time display to Decimal, and export the markers again."
    )
