"""A text file as a table: its separator, its header if it has one, and its rows."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from earmark.formats.cells import SEPARATORS, Line, is_number, split_line, split_lines, to_key
from earmark.formats.columns import Columns, find_column, from_header
from earmark.formats.names import split_suffix

_TITLE_LINES = 50
# The frequencies that Audacity writes under a label, Excel's hint, code fences, and ELAN's line on its media.
_MARKUP = re.compile(r'\\$|sep=|```|"?#file:')
_COMMENT = re.compile(r"#+( |$)|;; ")
_TOTAL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)
_ROW = re.compile(r"nn|.{1,2}nn.")  # the shapes in which a line is an event, and can be no title


@dataclass
class Table:
    titles: list[str]  # empty without a header
    lines: list[Line]
    separator: str = "\t"
    skipped: list[int] = field(default_factory=list)  # the lines of titles, comments and totals
    _values: dict[int, set[str]] = field(default_factory=dict)

    @cached_property
    def keys(self) -> list[str]:
        return [to_key(title) for title in self.titles]

    @cached_property
    def columns(self) -> Columns:
        """Those that its header names, but for the label. They are shared: change a copy."""
        return from_header(tuple(self.titles))

    @cached_property
    def width(self) -> int:
        return len(self.titles) or max((len(cells) for _, cells in self.lines), default=0)

    @cached_property
    def first(self) -> Line:
        """The first row with a time or, failing that, the first. Recordings without events may come before."""
        for number, cells in self.lines:
            if not split_suffix(cells[0].strip())[1] or "nn" in shape(cells):
                return number, cells
        return self.lines[0] if self.lines else (1, [])

    @cached_property
    def shape(self) -> str:
        """The shape of the first row with a time, if there is no header."""
        return "" if self.titles else shape(self.first[1])

    def has(self, *keys: str) -> bool:
        return all(key in self.keys for key in keys)

    def pad(self) -> None:
        """Give short rows empty cells, so that a reader can write to any column."""
        for _, cells in self.lines:
            cells += [""] * (self.width - len(cells))

    def column(self, position: int | None) -> list[str]:
        if position is None:
            return []
        return [cells[position].strip() if position < len(cells) else "" for _, cells in self.lines]

    def values(self, position: int) -> set[str]:
        """A column's different values, but for the empty one."""
        if position not in self._values:
            self._values[position] = set(self.column(position)) - {""}
        return self._values[position]


class _Start(NamedTuple):
    titles: list[str]
    separator: str
    skipped: int  # lines up to the header


def shape(cells: list[str]) -> str:
    """A letter for each cell up to the last that isn't empty: n for a number, t for text, _ for nothing."""
    letters = ("n" if is_number(cell) else "t" if cell.strip() else "_" for cell in cells)
    return "".join(letters).rstrip("_")


def split_table(path: Path, text: str, wanted: Collection[str] = ()) -> Table:
    """`wanted` are titles that the user named, by which a header is known whatever else it holds."""
    head = text.split("\n", _TITLE_LINES)[:_TITLE_LINES]
    titles, separator, above = (
        (wanted and _find_wanted(head, wanted)) or _find_start(head) or _find_list(text)
    )
    table = Table(titles, [], separator)
    table.skipped = [n for n, line in enumerate(head[: max(above - 1, 0)], 1) if _says_something(line)]
    body = "".join(text.split("\n", above)[above:])
    for number, cells in split_lines(path, body, separator, above + 1):
        if not "".join(cells).strip() or cells == titles:
            continue
        if cells[0][:1] in '\\s`"#;' and not split_suffix(cells[0])[1]:
            if _COMMENT.match(" ".join(cells[:2]) if separator == " " else cells[0]):
                table.skipped.append(number)
                continue
            if _MARKUP.match(cells[0]):
                continue
        table.lines.append((number, cells))
    if titles and _ends_with_totals(table.lines):
        table.skipped.append(table.lines.pop()[0])
    return table


def _ends_with_totals(lines: list[Line]) -> bool:
    """Whether a spreadsheet's row of sums comes last, which would read as one very long event."""
    if len(lines) < 3 or not _TOTAL.fullmatch(word := lines[-1][1][0]):
        return False
    return all(cells[0] != word for _, cells in lines[:-1])


def _says_something(line: str) -> bool:
    return bool(line.strip(SEPARATORS)) and not _MARKUP.match(re.split("[\t;,]", line)[0])


def _find_wanted(head: list[str], wanted: Collection[str]) -> _Start | None:
    for number, line in enumerate(head, 1):
        for separator in _separators(line):
            cells = split_line(line, separator)
            if all(find_column(title, cells, 0) is not None for title in wanted):
                return _Start(cells, separator, number)
    return None


def _find_start(head: list[str]) -> _Start | None:
    """Titles may stand above a header. Without one, every line is a row, so that none is lost."""
    partial: _Start | None = None  # a header without times, unless it proves to be a title
    best = (0, False)
    opening = True  # whether no line so far could be a title
    for number, line in enumerate(head, 1):
        if not _says_something(line):
            continue
        for separator in _separators(line):
            cells = split_line(line, separator)
            if not _COMMENT.match(line) and _ROW.match(shape(cells)):
                if separator != " " or (opening and partial is None):
                    return partial or _Start([], separator, 0)
            elif columns := _as_header(cells, separator):
                if columns.onset is not None and columns.end is not None:
                    return _Start(cells, separator, number)
                if (known := (columns.explained, columns.explained == columns.width)) > best:
                    partial, best = _Start(cells, separator, number), known
        if _starts_with_name(line):
            if partial:
                break
        elif not _COMMENT.match(line):
            opening = False
    return partial


def _as_header(cells: list[str], separator: str) -> Columns | None:
    if any(split_suffix(cell.strip())[1] for cell in cells):
        return None
    columns = from_header(tuple(cells))
    # A title in prose can hold words such as "start" and "end". In a header, nearly all words are known.
    if separator == " " and columns.explained < max(2, columns.width - 1):
        return None
    if columns.explained > 1:
        return columns if {columns.name, columns.onset, columns.instant} != {None} else None
    return columns if columns.name is not None and "n" not in shape(cells) else None


def _separators(line: str) -> list[str]:
    """Those worth trying. Spaces don't separate beside tabs, and the last one serves a single column."""
    return [s for s in SEPARATORS if s in line and (s != " " or "\t" not in line)] + ["\t"]


def _starts_with_name(line: str) -> bool:
    return any(split_suffix(cell.strip('" '))[1] for cell in (line, re.split("[\t;,]", line)[0]))


def _find_list(text: str) -> _Start:
    """A table without a header and without events among its first lines, though some may follow."""
    lines = [line for line in text.split("\n") if _says_something(line) and not _COMMENT.match(line)]
    if lines and _starts_with_name(lines[0]):
        for line in lines:
            for separator in SEPARATORS[:3]:
                if separator in line and _ROW.match(shape(split_line(line, separator))):
                    return _Start([], separator, 0)
    first = next((line for line in lines if not split_suffix(line.strip())[1]), "")
    return _Start([], _separators(first)[0], 0)
