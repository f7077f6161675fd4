"""Text tables as rows of cells, and cells as text and numbers."""

import codecs
import csv
import io
import re
from contextlib import suppress
from pathlib import Path

from earmark.errors import InputError
from earmark.formats import limits

SEPARATORS = "\t;,| "
Line = tuple[int, list[str]]  # its number in the file, and its cells

_BLANK = frozenset({"", "na", "nan", "n/a", "#n/a", "<na>", "none", "null", "-"})
_FORMULA = re.compile(r"'*[=+\-@]")
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]?\d(?:[.,]\d*)?)")
_GROUPED = re.compile(r"\d{1,3}(?:([,. '\u2019\xa0\u202f])\d{3})(?:\1\d{3})*(?!\1)[.,]\d+")


class NotLabelsError(InputError):
    """A file that is no label table at all, as opposed to one with mistakes."""


def read_text(path: Path, encoding: str | None = None) -> tuple[str, str]:
    """A file's text, and its encoding: Unicode if it is that, and else `encoding` or Windows-1252."""
    try:
        with path.open("rb", buffering=0) as file:
            if file.seekable() and path.stat().st_size > limits.LABEL_FILE_BYTES:
                raise InputError(f"{path}: over the limit of {limits.LABEL_FILE_BYTES:,} bytes. Split it.")
            data = file.read()
    except OSError as error:
        raise InputError(f"{path}: cannot open it ({error.strerror}).") from None
    return decode(path, data, encoding)


def decode(path: Path, data: bytes, encoding: str | None = None) -> tuple[str, str]:
    unicode = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    for name in (unicode, encoding or "windows-1252"):
        with suppress(UnicodeError):
            if "\0" not in (text := data.decode(name)):
                return text.replace("\r\n", "\n").replace("\r", "\n"), name
    raise NotLabelsError(
        f"{path}: not text in UTF-8 or {name}. Save it as CSV or other plain text in UTF-8, "
        "or name its encoding, as in --encoding cp1250 (in training, data.encoding=cp1250)."
    )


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
        limit = csv.field_size_limit(len(text))  # one cell of Label Studio's holds a recording's events
        try:
            for cells in reader:
                lines.append((number, cells))
                number = first + reader.line_num
            return lines
        except csv.Error:
            if separator != "\t":
                raise InputError(f"{path}, line {number}: unbalanced quotes. Mend that cell.") from None
        finally:
            csv.field_size_limit(limit)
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
        return round(int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + float(clock[3].replace(",", ".")), 9)
    if grouped := _GROUPED.fullmatch(cell):
        cell = cell.replace(grouped[1], "")
    return float(cell.replace(",", ".")) if re.fullmatch(r"\d+([.,]\d*)?", cell) else None


def is_number(cell: str) -> bool:
    """Whether a cell is written in digits, unlike `nan` and `Infinity`."""
    return any(map(str.isdigit, cell)) and to_number(cell) is not None


def is_blank(cell: str) -> bool:
    """Whether a cell is empty, or holds one of the words that programs write for a missing number."""
    return cell.strip().lower() in _BLANK


def to_key(title: str) -> str:
    """A title in lower case, without spaces and punctuation."""
    return re.sub(r"[\W_]", "", title.casefold())


def protect(text: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def to_text(cell: str) -> str:
    """A cell's text, with `protect` undone."""
    cell = cell.strip().replace("\xa0", " ")
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell
