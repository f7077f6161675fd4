"""Text tables as rows of cells, and cells as text and numbers."""

import csv
import io
import re
from pathlib import Path

from bs4.dammit import UnicodeDammit

from earmark.errors import InputError
from earmark.formats import limits

SEPARATORS = "\t;,| "
Line = tuple[int, list[str]]  # its number in the file, and its cells

_FORMULA = re.compile(r"'*[=+\-@]")
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]?\d(?:[.,]\d*)?)")
_GROUPED = re.compile(r"\d{1,3}(?:([,. '\u2019\xa0\u202f])\d{3})(?:\1\d{3})*(?!\1)[.,]\d+")


class NotLabelsError(InputError):
    """A file that is no label table at all, as opposed to one with mistakes."""


def read_text(path: Path) -> str:
    try:
        with path.open("rb", buffering=0) as file:
            if file.seekable() and path.stat().st_size > limits.LABEL_FILE_BYTES:
                raise InputError(f"{path}: over the limit of {limits.LABEL_FILE_BYTES:,} bytes. Split it.")
            data = file.read()
    except OSError as error:
        raise InputError(f"{path}: cannot open it ({error.strerror}).") from None
    decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    text = decoded.unicode_markup or ""
    if "\0" in text or (text and decoded.contains_replacement_characters):
        raise NotLabelsError(f"{path}: not a text table. Save it as CSV or tab-separated text, in UTF-8.")
    return text


def split_line(line: str, separator: str) -> list[str]:
    """One line's cells. A space as the separator stands for any run of them."""
    if '"' not in line:
        return line.split() if separator == " " else line.split(separator)
    return next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True))


def split_lines(path: Path, text: str, separator: str, first: int) -> list[Line]:
    """The lines of a text that starts at line `first`. A quoted cell can span several."""
    if '"' in text and separator != " ":
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
        lines, number = [], first
        try:
            for cells in reader:
                lines.append((number, cells))
                number = first + reader.line_num
            return lines
        except csv.Error:
            if separator != "\t":
                raise InputError(f"{path}, line {number}: unbalanced quotes. Mend that cell.") from None
        # Audacity and Raven never quote: to them a quotation mark is part of the label.
        return list(enumerate((line.split("\t") for line in text.split("\n")), first))
    return list(enumerate((split_line(line, separator) for line in text.split("\n")), first))


def to_number(cell: str) -> float | None:
    """The value of `1.5`, `1,5`, `1,234.5`, `1.5 s` or `0:01.5`."""
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        cell = cell.strip().removeprefix("'").removesuffix("s").strip()
    if clock := _CLOCK.fullmatch(cell):
        return int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + float(clock[3].replace(",", "."))
    if grouped := _GROUPED.fullmatch(cell):
        cell = cell.replace(grouped[1], "")
    return float(cell.replace(",", ".")) if re.fullmatch(r"\d+([.,]\d*)?", cell) else None


def protect(text: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def to_text(cell: str) -> str:
    """A cell's text, with `protect` undone."""
    cell = cell.strip().replace("\xa0", " ")
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell
