"""A label file as a table: its rows, and what their columns mean."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from earmark.errors import InputError
from earmark.formats.cells import SEPARATORS, Line, NotLabelsError, read_text, split_line, split_lines
from earmark.formats.columns import Columns, from_header, from_row
from earmark.formats.names import split_suffix

_TITLE_LINES = 50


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
    return cells[0] == "\\" or (
        cells[0][:1] == "#" and cells[0][1:2] in "# " and not split_suffix(cells[0])[1]
    )


def _recognise(path: Path, text: str) -> tuple[list[str], Columns, str, int]:
    """The header, the columns, the separator and the number of lines before the first row."""
    top = text.split("\n", _TITLE_LINES)[:_TITLE_LINES]
    lone = None
    for number, line in enumerate(top, 1):
        for separator in SEPARATORS:
            if separator not in line:
                continue
            cells = split_line(line, separator)
            if (
                (columns := from_row(cells))
                and not _is_remark(cells)
                and (separator != " " or "\t" not in line)
            ):
                if lone is None and (separator != " " or number == 1):
                    return [], columns, separator, 0
            elif columns := from_header(tuple(cells)):
                if separator != " " or (columns.onset is not None and columns.offset is not None):
                    return cells, columns, separator, number
        if lone is None and (columns := from_header((line,))):
            lone = [line], columns, "\t", number  # a list of names, unless a fuller header follows
    return lone or _recognise_far(path, text)


def _recognise_far(path: Path, text: str) -> tuple[list[str], Columns, str, int]:
    """Without a header, events can follow any number of recordings that have none."""
    first = text.lstrip().partition("\n")[0]
    separator = next((s for s in SEPARATORS[:3] if s in first), "\t")
    cells = split_line(first, separator)
    if not split_suffix(cells[0].strip())[1]:
        raise NotLabelsError(
            f"{path}, line {text[: text.index(first)].count(chr(10)) + 1}: cannot tell the columns of "
            f"{first[:60]!r}. Give the table a header such as: filename, onset, offset, event_label."
        )
    for line in text.split("\n"):
        for other in SEPARATORS[:3]:
            if other in line and (columns := from_row(split_line(line, other))):
                return [], columns, other, 0
    # TUT's lists give each file's scene, which is also its folder. Anything else after a name is tags.
    tagged = len(cells) > 1 and cells[1].strip() not in cells[0].split("/")[:-1]
    return [], Columns(name=0, label=1 if tagged else None, width=2), separator, 0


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
            cells = [[str(record.get(title) or "") for title in titles] for record in records]
            return Table(titles, replace(columns), list(zip(starts, cells, strict=False)))
    raise NotLabelsError(f"{path}: expected a list of objects with filename, onset, offset and event_label.")
