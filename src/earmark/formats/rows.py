"""One row of a label table, from its cells."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple, Self

from earmark.errors import InputError
from earmark.formats import limits
from earmark.formats.cells import to_number, to_text
from earmark.formats.columns import Columns

UNNAMED = "unnamed"  # the class of what was marked in Audacity or Raven and given no text
_BLANK = frozenset({"", "na", "nan", "n/a", "#n/a", "none", "null", "-"})


class Row(NamedTuple):
    """An event; without times, a tag; without a label too, a recording in which nothing happens."""

    filename: str
    onset: float
    offset: float
    event_label: str | None
    confidence: float
    line: int

    @classmethod
    def empty(cls, name: str, line: int = 1) -> Self:
        return cls(name, math.nan, math.nan, None, math.nan, line)


def padded(cells: list[str], width: int) -> list[str]:
    if len(cells) == width:
        return cells
    if "".join(cells[width:]).strip():
        raise InputError(f"more than the {width} cells expected. Quote any cell that holds the separator.")
    return cells + [""] * (width - len(cells))


def parse_row(cells: list[str], columns: Columns, stem: str, line: int) -> Iterator[Row]:
    """One event, or each of the row's tags. `stem` names the recording if no column does."""
    name = stem if columns.name is None else to_text(cells[columns.name])
    label = "" if columns.label is None else to_text(cells[columns.label])
    if not name:
        raise InputError("the row has no file name. Fill it in.")
    if "\n" in label:
        raise InputError("the label runs over several lines. Look for a stray quotation mark.")
    end = columns.end
    if columns.onset is None or end is None:
        tags = [tag.strip() for tag in re.split("[,;]", label) if tag.strip()]
        yield from (Row(name, math.nan, math.nan, tag, math.nan, line) for tag in tags or [None])
    elif cells[end].strip().lower() in _BLANK and cells[columns.onset].strip().lower() in _BLANK:
        if label.lower() not in _BLANK and columns.name is not None:
            raise InputError(f"{label!r} has no onset and offset. Add them, or keep tags in their own table.")
        if columns.name is None:
            raise InputError("the row has no onset and offset. Add them, or remove the row.")
        yield Row.empty(name, line)
    else:
        onset, offset = _times(cells, columns.onset, end, columns)
        if not label and None not in (columns.name, columns.label) and columns.selection is None:
            raise InputError("the event has no label. Name its class, or remove the row.")
        yield Row(name, onset, offset, label or UNNAMED, _confidence(cells, columns), line)


def _times(cells: list[str], start: int, end: int, columns: Columns) -> tuple[float, float]:
    onset, offset = read_seconds(cells, start, columns), read_seconds(cells, end, columns)
    if columns.offset is None:
        offset = round(onset + offset, 9)
    if offset < onset:
        raise InputError(f"the offset {offset:g} is before the onset {onset:g}. Correct or swap them.")
    if columns.file_offset is not None and columns.name is not None:
        within = read_seconds(cells, columns.file_offset, columns)
        return within, round(within + offset - onset, 9)
    return onset, offset


def read_seconds(cells: list[str], position: int, columns: Columns) -> float:
    value, unit = to_number(cells[position]), columns.units.get(position, 1)
    if value is None or math.isnan(value):
        raise InputError(f"{cells[position][:40]!r} is not a time. Write seconds, as in 12.5.")
    if unit != 1:
        if not unit:
            raise InputError("times are counted in samples or frames. Convert them to seconds.")
        value = round(value * unit, 9)
    if not 0 <= value <= limits.RECORDING_HOURS * 3600:
        raise InputError(
            f"the time {cells[position].strip()} is outside 0 to {limits.RECORDING_HOURS:,} hours. "
            "Write seconds from the start of the recording."
        )
    return value


def _confidence(cells: list[str], columns: Columns) -> float:
    """NaN for what is no number: people also write `high` or `sure` in a column of this name."""
    if columns.confidence is None:
        return math.nan
    cell = cells[columns.confidence].strip()
    value = to_number(cell.removesuffix("%"))
    if value is None or math.isinf(value):
        return math.nan
    return value / 100 if cell.endswith("%") else value
