"""A label file on its way to a reader: its text, and that text as a table or as JSON."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from pathlib import Path
from typing import Any

from earmark.errors import InputError
from earmark.formats.cells import NotLabelsError, protect
from earmark.formats.columns import from_header
from earmark.formats.label_file import LabelFile
from earmark.formats.label_options import NO_COLUMN, LabelOptions
from earmark.formats.table import Table, split_table

LINE = 0  # the key under which each JSON object is given its line. JSON's own keys are all strings.
_UP_TO_BRACE = re.compile(r'(?:[^"{}]++|"(?:[^"\\]++|\\.)*+")*+([{}])')


class Number(str):
    """A JSON number as it was written, so that a label `1.50` stays that."""


@dataclass
class Source:
    path: Path
    stem: str  # the recording that the file is about, unless it names some
    text: str
    options: LabelOptions

    @cached_property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @cached_property
    def json(self) -> Any:
        """None if the file is not JSON."""
        if self.suffix not in (".json", ".jams") and not re.match(r'\s*(\[\s*[{\]]|\{\s*")', self.text):
            return None
        try:
            return _load(self.text)
        except json.JSONDecodeError as error:
            raise InputError(f"{self.path}, line {error.lineno}: not valid JSON ({error.msg}).") from None
        except RecursionError:
            return {}

    @cached_property
    def table(self) -> Table:
        if self.json is not None:
            return self._records()
        given = (self.options.columns or {}).values()
        wanted = [title for title in given if not title.isdecimal() and title.lower() != NO_COLUMN]
        return split_table(self.path, self.text, wanted)

    def new_file(self, *, has_names: bool = False, has_times: bool = True) -> LabelFile:
        return LabelFile(self.path, self.stem, has_names, has_times, has_labels=True)

    def _records(self) -> Table:
        """A list of objects, whose keys are the header."""
        records = self.json
        if isinstance(records, list) and all(isinstance(record, dict) for record in records):
            titles = list(dict.fromkeys(key for record in records for key in record if key != LINE))
            if self.options.columns or from_header(tuple(titles or ["filename"])).explained:
                lines = [(record[LINE], [_as_cell(record.get(t)) for t in titles]) for record in records]
                return Table(titles or ["filename"], lines)
        raise NotLabelsError(
            f"{self.path}: expected JAMS, an export of Label Studio, "
            "or a list of objects with filename, onset, offset and event_label."
        )


def _load(text: str) -> Any:
    lines = iter(_object_lines(text)) if "\n" in text.strip() else repeat(1)

    def mark(found: dict[Any, Any]) -> dict[Any, Any]:
        found[LINE] = next(lines, 1)
        return found

    return json.loads(text, object_hook=mark, parse_float=Number, parse_int=Number, parse_constant=Number)


def _object_lines(text: str) -> list[int]:
    """The line on which each object opens, in the order in which they close."""
    line, position, opened, closed = 1, 0, [], []
    while brace := _UP_TO_BRACE.match(text, position):
        line += text.count("\n", position, brace.end())
        position = brace.end()
        if brace[1] == "{":
            opened.append(line)
        elif opened:
            closed.append(opened.pop())
    return closed


def _as_cell(value: object) -> str:
    """JSON is not for spreadsheets, so an apostrophe in it belongs to the text. A list of strings is tags."""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = ",".join(value)
    elif isinstance(value, list | dict):
        return "\n"  # which no role accepts
    text = "" if value is None else str(value)
    return protect(text) if text.startswith("'") else text
