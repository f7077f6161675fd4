"""A label file as a table: its rows, and what their columns mean."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, NoReturn

from earmark.errors import InputError
from earmark.formats.cells import (
    SEPARATORS,
    Line,
    NotLabelsError,
    protect,
    read_text,
    split_line,
    split_lines,
)
from earmark.formats.columns import Columns, from_header, from_row
from earmark.formats.names import split_suffix

_TITLE_LINES = 50
_REMARK = re.compile(r"\\$|#+( |$)|```")


class Shape(NamedTuple):
    titles: list[str]
    columns: Columns
    separator: str
    skipped: int  # lines before the first row


class Table(NamedTuple):
    titles: list[str]  # empty without a header
    columns: Columns
    lines: list[Line]


def read_table(path: Path) -> Table:
    text = read_text(path).replace("\r\n", "\n").replace("\r", "\n")
    if not text.strip(SEPARATORS + "\n"):
        return Table([], Columns(onset=0, offset=1, label=2, width=3), [])
    if path.suffix.lower() == ".json" or re.match(r"\s*\[\s*[{\]]", text):
        return _from_json(path, text)
    titles, columns, separator, skipped = _recognise(path, text)
    body = text.split("\n", skipped)[skipped:]
    lines = [
        (number, cells)
        for number, cells in split_lines(path, "".join(body), separator, skipped + 1)
        if "".join(cells).strip() and cells != titles and not _is_remark(cells)
    ]
    if separator == " " and columns.label in (None, columns.width - 1):
        last = columns.width - 1
        lines = [(number, [*cells[:last], " ".join(cells[last:])]) for number, cells in lines]
    return Table(titles, replace(columns), lines)


def _is_remark(cells: list[str]) -> bool:
    """A comment, or the frequencies that Audacity writes under a label."""
    return bool(cells and _REMARK.match(cells[0])) and not split_suffix(cells[0])[1]


def _recognise(path: Path, text: str) -> Shape:
    """Titles may stand above a header. Without one, every line must be a row, so that none is lost."""
    partial: Shape | None = None  # a header without times, unless it proves to be a title
    stranger = None  # the first line that is no row, remark or file name: only a header can excuse it
    for number, line in enumerate(text.split("\n", _TITLE_LINES)[:_TITLE_LINES], 1):
        if not line.strip(SEPARATORS):
            continue
        for separator in _separators(line):
            cells = split_line(line, separator)
            if not _is_remark(cells) and (columns := from_row(cells)):
                if partial is None and stranger is None:
                    return Shape([], columns, separator, 0)
                if separator != " ":
                    return partial or _refuse(path, *stranger or (number, line))
            elif (columns := from_header(tuple(cells))) and (separator != " " or _is_no_sentence(columns)):
                if columns.onset is not None and columns.end is not None:
                    return Shape(cells, columns, separator, number)
                if partial is None or columns.explained > partial.columns.explained:
                    partial = Shape(cells, columns, separator, number)
        if not _REMARK.match(line) and not _starts_with_name(line):
            stranger = stranger or (number, line)
    return partial or (_refuse(path, *stranger) if stranger else _recognise_list(text))


def _separators(line: str) -> list[str]:
    """Those worth trying. Spaces don't separate beside tabs, and the last one serves a single column."""
    return [s for s in SEPARATORS if s in line and (s != " " or "\t" not in line)] + ["\t"]


def _is_no_sentence(columns: Columns) -> bool:
    """A title in prose can hold words such as "start" and "end". In a header, nearly all words are known."""
    return columns.explained >= max(2, columns.width - 1)


def _starts_with_name(line: str) -> bool:
    return any(split_suffix(cell.strip('" '))[1] for cell in (line, re.split("[\t;,]", line)[0]))


def _refuse(path: Path, number: int, line: str) -> NoReturn:
    raise NotLabelsError(
        f"{path}, line {number}: cannot tell the columns of {line[:60]!r}. "
        "Give the table a header such as: filename, onset, offset, event_label."
    )


def _recognise_list(text: str) -> Shape:
    """A table without a header that starts with names. Events can follow any number of those."""
    lines = [line for line in text.split("\n") if line.strip() and not _REMARK.match(line)]
    for line in lines:
        for separator in SEPARATORS[:3]:
            if separator in line and (columns := from_row(split_line(line, separator))):
                return Shape([], columns, separator, 0)
    first = next((line for line in lines if not split_suffix(line.strip())[1]), "")
    separator = next((s for s in SEPARATORS[:3] if s in first), "\t")
    name, *rest = split_line(first, separator)
    # TUT's lists give each file's scene, which is also its folder. Anything else after a name is tags.
    tagged = len(rest) == 1 and rest[0].strip() not in name.split("/")[:-1]
    return Shape([], Columns(name=0, label=1 if tagged else None, width=2), separator, 0)


def _from_json(path: Path, text: str) -> Table:
    """A list of objects, whose keys are the header."""
    try:
        records = json.loads(text, parse_float=str, parse_int=str, parse_constant=str)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}).") from None
    except RecursionError:
        records = None
    if isinstance(records, list) and all(isinstance(record, dict) for record in records):
        titles = list(dict.fromkeys(key for record in records for key in record)) or ["filename"]
        if columns := from_header(tuple(titles)):
            starts = [
                number for number, line in enumerate(text.split("\n"), 1) for _ in range(line.count("{"))
            ]
            cells = [[_as_cell(record.get(title)) for title in titles] for record in records]
            return Table(titles, replace(columns), list(zip(starts, cells, strict=False)))
    raise NotLabelsError(f"{path}: expected a list of objects with filename, onset, offset and event_label.")


def _as_cell(value: object) -> str:
    """JSON is not for spreadsheets, so an apostrophe in it belongs to the text."""
    text = "" if value is None else str(value)
    return protect(text) if text.startswith("'") else text
