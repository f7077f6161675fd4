"""Tables that could be read in two ways. Guessing would give wrong times without a word."""

import re
from pathlib import Path

from earmark.errors import InputError
from earmark.formats.cells import to_number
from earmark.formats.table import Table

_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


def refuse_ambiguous(path: Path, table: Table) -> None:
    titles, columns, _ = table
    if columns.onset is None:
        if titles and columns.label is not None:
            _refuse_unnamed_times(path, table)
        return
    if columns.end is None:
        raise InputError(f"{path}: there are onsets but no offsets. Name that column offset, or duration.")
    is_raven = columns.selection is not None
    if is_raven and columns.file_offset is None and len(set(_column(table, columns.name)) - {""}) > 1:
        raise InputError(
            f"{path}: this Raven table covers several files, and its times run on from one to the next. "
            "Add the measurement 'File Offset (s)' in Raven and save it again."
        )
    _refuse_thousands(path, table, _column(table, columns.onset) + _column(table, columns.end))


def _column(table: Table, position: int | None) -> list[str]:
    if position is None:
        return []
    return [cells[position].strip() if position < len(cells) else "" for _, cells in table.lines]


def _refuse_unnamed_times(path: Path, table: Table) -> None:
    """What reads as a table of tags may hold times under titles that we don't know."""
    for position in range(table.columns.width - 1):
        if {position, position + 1} & {table.columns.name, table.columns.label, table.columns.duration}:
            continue
        pairs = zip(_column(table, position), _column(table, position + 1), strict=True)
        spans = [(to_number(start), to_number(end)) for start, end in pairs if start or end]
        if spans and all(start is not None and end is not None and 0 <= start <= end for start, end in spans):
            first, second = table.titles[position : position + 2]
            raise InputError(
                f"{path}: {first!r} and {second!r} look like times. Name them onset and offset, or remove them."
            )


def _refuse_thousands(path: Path, table: Table, times: list[str]) -> None:
    """`1,234` is not safely a fraction among times that are written `2.5`."""
    joined = "".join(times)
    if "," not in joined or "." not in joined:
        return
    sure = {
        max(".,", key=cell.rfind)
        for cell in times
        if {*".,"} & {*cell} and not _MAYBE_THOUSANDS.fullmatch(cell)
    }
    for (number, _), cell in zip(table.lines * 2, times, strict=True):
        if _MAYBE_THOUSANDS.fullmatch(cell) and sure != {cell[-4]}:
            raise InputError(
                f"{path}, line {number}: {cell} could be thousands or a fraction. "
                "Use one decimal mark, and no thousands separators."
            )
