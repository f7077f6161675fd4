"""Tables that could be read in two ways. Guessing would give wrong labels without a word, so we ask."""

import re
from pathlib import Path

from earmark.errors import InputError
from earmark.formats.cells import NotLabelsError, is_number, to_number
from earmark.formats.columns import Columns
from earmark.formats.label_options import LabelOptions
from earmark.formats.names import split_suffix
from earmark.formats.table import Table, shape

_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_FILE_NAME = re.compile(r".+\.[a-z][a-z\d]{1,4}|.+\.(?:WAC|W4V|ZC)")


def ask_for_columns(path: Path, table: Table, options: LabelOptions, formats: list[str]) -> InputError:
    """The question for a table that fits no format. `formats` are those that could read it if told to."""
    number, cells = table.first
    if table.titles:
        cells, number = table.titles, number - 1
    rows = [cells for _, cells in table.lines[:50] if "n" in shape(cells)]
    row = rows[0] if rows else table.first[1]
    text = f"{path}, line {max(number, 1)}: cannot tell the columns of {_shown(cells)}. "
    for name in formats:
        text += f"If its format is {name}, use {options.advise('label-format', name)}. "
    text += f"{'Otherwise name' if formats else 'Name'} them by their numbers, "
    text += f"as in {options.advise('columns', _likely_columns(row, rows))}, "
    text += "or give the table a header such as: filename, onset, offset, event_label."
    # Times beside text are surely labels. Anything else may be a stray file, which a folder can do without.
    return InputError(text) if re.search("nn.*t|t.*n[nt]", table.shape) else NotLabelsError(text)


def _shown(cells: list[str]) -> str:
    text = " | ".join(cell.strip() for cell in cells).rstrip(" |")
    return repr(text if len(text) <= 100 else text[:100] + "...")


def _likely_columns(row: list[str], rows: list[list[str]]) -> str:
    """A reading for the user to confirm or correct."""
    letters = shape(row)
    names = [i for i, cell in enumerate(row) if split_suffix(cell.strip())[1]]
    numbers = [i for i, letter in enumerate(letters) if letter == "n"]
    texts = [i for i, letter in enumerate(letters) if letter == "t" and i not in names]
    roles = {"filename": names[0]} if names else {}
    pairs = [i for i in numbers if i + 1 in numbers]
    if spans := [i for i in pairs if are_spans([cells[i : i + 2] for cells in rows])]:
        start = max(spans, key=lambda i: not row[i].strip().isdecimal())  # whole numbers often count the rows
        roles |= {"onset": start, "offset": start + 1}
    elif names and len(numbers) == 1 and not texts:
        roles["label"] = numbers[0]
    elif numbers:
        roles |= {"onset": numbers[0]} | ({"duration": numbers[-1]} if len(numbers) > 1 else {})
    after = roles["offset"] + 1 if "offset" in roles else None
    if texts and roles:
        roles["label"] = texts[-1]
    elif after in numbers and row[after].strip().isdecimal():
        roles["label"] = after
    return ",".join(f"{role}={i + 1}" for role, i in roles.items()) or "onset=1,offset=2,label=3"


def are_spans(pairs: list[list[str]]) -> bool:
    """Whether each pair of cells could be an onset and an offset."""
    spans = [[to_number(cell) for cell in [*pair, "", ""][:2]] for pair in pairs if any(pair)]
    return bool(spans) and all(
        start is not None and end is not None and 0 <= start <= end for start, end in spans
    )


def refuse_unnamed_times(table: Table, columns: Columns, options: LabelOptions) -> None:
    """What reads as a table of tags may hold times under titles that we don't know."""
    roles = f"filename={(columns.name or 0) + 1},label={(columns.label or 0) + 1}"
    tags = f"If the labels are tags for whole recordings, use {options.advise('columns', roles)}."
    for position in range(columns.width - 1):
        if {position, position + 1} & {columns.name, columns.label, columns.duration}:
            continue
        if are_spans([cells[position : position + 2] for _, cells in table.lines]):
            times = f"onset={position + 1},offset={position + 2}"
            raise InputError(
                f"{table.titles[position]!r} and {table.titles[position + 1]!r} look like times. "
                f"If they are, use {options.advise('columns', times)}. {tags}"
            )
    for lone in (columns.offset, columns.instant):
        if lone is not None and any(is_number(value) and ":" not in value for value in table.values(lone)):
            raise InputError(
                f"cannot tell whether {table.titles[lone]!r} is when each event starts. "
                f"If it is, use {options.advise('columns', f'onset={lone + 1}')}. {tags}"
            )


def refuse_unnamed_recordings(
    table: Table, columns: Columns, others: list[int], options: LabelOptions
) -> None:
    """File names with a suffix that we don't know, under a title that we don't know."""
    for position in others:
        values = table.values(position)
        if position != columns.label and len(values) > 1 and all(map(_FILE_NAME.fullmatch, values)):
            raise InputError(
                f"{table.titles[position]!r} seems to name several recordings. If it does, use "
                f"{options.advise('columns', f'filename={position + 1}')}, and otherwise filename=none."
            )


def refuse_thousands(path: Path, table: Table, columns: Columns) -> None:
    """`1,234` is not safely a fraction among times that are written `2.5`."""
    times = table.column(columns.onset) + table.column(columns.end)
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
