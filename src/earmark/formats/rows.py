"""One row of a label table, from its cells."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple, Self

from earmark.errors import InputError
from earmark.formats import limits
from earmark.formats.cells import is_blank, to_number, to_text
from earmark.formats.columns import Columns

UNNAMED = "unnamed"  # the class of what was marked and given no text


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


def parse_row(cells: list[str], columns: Columns, stem: str, line: int, unnamed: bool) -> Iterator[Row]:
    """One event, or each of the row's tags.

    `stem` names the recording if no column does. `unnamed` allows an event whose label is left empty.
    """
    name = read_name(cells, columns, stem)
    label = "" if columns.label is None else to_text(cells[columns.label])
    if "\n" in label:
        raise InputError("the label runs over several lines. Look for a stray quotation mark.")
    end = columns.end
    if columns.onset is None or end is None:
        tags = [tag.strip() for tag in re.split("[,;]", label) if tag.strip()]
        yield from (Row(name, math.nan, math.nan, tag, math.nan, line) for tag in tags or [None])
    elif is_blank(cells[end]) and is_blank(cells[columns.onset]):
        if not is_blank(label) and columns.name is not None:
            raise InputError(f"{label!r} has no onset and offset. Add them, or keep tags in their own table.")
        if columns.name is None:
            raise InputError("the row has no onset and offset. Add them, or remove the row.")
        yield Row.empty(name, line)
    else:
        onset, offset = read_times(cells, columns)
        if not label and not unnamed and None not in (columns.name, columns.label):
            raise InputError("the event has no label. Name its class, or remove the row.")
        yield Row(name, onset, offset, label or UNNAMED, _confidence(cells, columns), line)


def read_name(cells: list[str], columns: Columns, stem: str) -> str:
    name = stem if columns.name is None else to_text(cells[columns.name])
    if not name:
        raise InputError("the row has no file name. Fill it in.")
    return name


def read_times(cells: list[str], columns: Columns) -> tuple[float, float]:
    """The onset and offset within the row's recording."""
    start, end, units = columns.onset, columns.end, columns.units
    assert start is not None and end is not None
    onset = read_seconds(cells[start], units.get(start, 1))
    offset = read_seconds(cells[end], units.get(end, 1))
    if columns.offset is None:
        offset = round(onset + offset, 9)
    check_order(onset, offset)
    if columns.file_offset is not None and columns.name is not None:
        within = read_seconds(cells[columns.file_offset])
        return within, round(within + offset - onset, 9)
    return onset, offset


def check_order(onset: float, offset: float) -> None:
    if offset < onset:
        raise InputError(f"the offset {offset:g} is before the onset {onset:g}. Correct or swap them.")


def read_seconds(cell: str, unit: float = 1) -> float:
    """A time, where `unit` is in seconds, or 0 for samples and frames of an unknown length."""
    value = to_number(cell)
    if value is None or math.isnan(value):
        raise InputError(f"{cell[:40]!r} is not a time. Write seconds, as in 12.5.")
    if unit != 1:
        if not unit:
            raise InputError("times are counted in samples or frames. Convert them to seconds.")
        value = round(value * unit, 9)
    if not 0 <= value <= limits.RECORDING_SECONDS:
        raise InputError(
            f"the time {cell.strip()} is outside 0 to {limits.RECORDING_HOURS:,} hours. "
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
