"""Label files of every supported format as one event table."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

import pandas as pd

from earmark.errors import InputError
from earmark.events import COLUMNS
from earmark.formats import limits
from earmark.formats.ambiguity import refuse_ambiguous
from earmark.formats.bulk import uncollected
from earmark.formats.cells import to_number, to_text
from earmark.formats.columns import Columns, find_label, find_name
from earmark.formats.table import read_table
from earmark.formats.walk import find_files

UNNAMED = "unnamed"  # the class of what was marked in Audacity or Raven and given no text
LABEL_SUFFIXES = frozenset({".txt", ".tsv", ".csv", ".ann", ".lab", ".json"})
_LABEL_SUFFIX = re.compile(r"(\.Table\.\d+)?(\.selections|\.BirdNET\.selection\.table)?\.\w+$", re.IGNORECASE)
_DOCUMENT = re.compile(r"(^|/)(readme|licen[cs]e|copying|changelog|citation)[^/]*$", re.IGNORECASE)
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


@dataclass
class LabelFile:
    path: Path
    stem: str  # the recording that it is about, unless it `has_names`
    has_names: bool
    has_times: bool
    has_labels: bool  # a list of files or durations says nothing of what is in them
    rows: list[Row] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def read_events(path: str | Path, *, label_column: str | None = None) -> pd.DataFrame:
    """The event table of a label file, or of a folder of them, in any supported format."""
    return read_labels(path, label_column=label_column).drop(columns=["source", "line"])


@uncollected()
def read_labels(path: str | Path, *, label_column: str | None = None) -> pd.DataFrame:
    """As `read_events`, with each row's `source` file and `line`."""
    path = Path(path)
    paths = find_labels(path) if path.is_dir() else {path.name: path}
    if not paths:
        raise InputError(f"{path}: holds no label files ({', '.join(sorted(LABEL_SUFFIXES))}).")
    files = [read_label_file(source, name, label_column) for name, source in paths.items()]
    if problems := [problem for file in files for problem in file.problems]:
        raise InputError(
            problems[0] + (f"\n({len(problems) - 1} more rows are wrong.)" * (len(problems) > 1))
        )
    _keep_folders_apart(files)
    events = pd.DataFrame([row for file in files for row in file.rows], columns=Row._fields)
    events = events.astype({"onset": float, "offset": float, "confidence": float, "line": int})
    events["source"] = [source for file in files for source in [str(file.path)] * len(file.rows)]
    if events["confidence"].isna().all():
        return events[[*COLUMNS, "source", "line"]]
    events["confidence"] = events["confidence"].mask(
        events["confidence"].isna() & events["onset"].notna(), 1.0
    )
    return events[[*COLUMNS, "confidence", "source", "line"]]


def read_durations(path: str | Path) -> dict[str, float]:
    """Seconds by recording, from a table with the columns `filename` and `duration`."""
    _, columns, lines = read_table(Path(path))
    if columns.name is None or columns.duration is None or columns.onset is not None:
        raise InputError(f"{path}: expected a table with the header: filename, duration.")
    durations: dict[str, float] = {}
    for number, cells in lines:
        try:
            cells = _padded(cells, columns.width)
            name, seconds = to_text(cells[columns.name]), _seconds(cells, columns.duration, columns)
            if durations.setdefault(name, seconds) != seconds:
                raise InputError(f"{name!r} has another duration further up. Keep one.")
        except InputError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
    return durations


def find_labels(folder: Path) -> dict[str, Path]:
    """The files that may hold labels, by their relative names."""
    found = find_files(folder, LABEL_SUFFIXES)
    return {name: path for name, path in found.items() if not _DOCUMENT.search(name)}


def label_stem(name: str) -> str:
    """The recording that a label file of this name belongs to."""
    return _LABEL_SUFFIX.sub("", name, count=1)


def read_label_file(path: Path, name: str, label_column: str | None) -> LabelFile:
    """A file's good rows, and what is wrong with the others. `name` is its path within the folder read."""
    table = titles, columns, lines = read_table(path)
    if titles:
        rows = [cells for _, cells in lines]
        if columns.name is None and (label_column or "").lower() != "name":
            columns.name = find_name(titles, rows)
        try:
            columns.label = find_label(titles, columns, rows, label_column)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    refuse_ambiguous(path, table)
    has_names = columns.name is not None and (bool(lines) or columns.selection is None)
    has_times = columns.onset is not None
    file = LabelFile(path, label_stem(name), has_names, has_times, has_times or columns.label is not None)
    selections = set()
    for number, cells in lines:
        try:
            cells = _padded(cells, columns.width)
            for row in _parse(cells, columns, file.stem, number):
                if columns.selection is not None:
                    if (selection := (cells[columns.selection], *row[:4])) in selections:
                        continue
                    selections.add(selection)
                file.rows.append(row)
        except InputError as error:
            file.problems.append(f"{path}, line {number}: {error}")
    if not has_names and not file.rows:
        file.rows.append(Row.empty(file.stem))
    return file


def _padded(cells: list[str], width: int) -> list[str]:
    if len(cells) == width:
        return cells
    if "".join(cells[width:]).strip():
        raise InputError(f"more than the {width} cells expected. Quote any cell that holds the separator.")
    return cells + [""] * (width - len(cells))


def _parse(cells: list[str], columns: Columns, stem: str, line: int) -> Iterator[Row]:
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
    onset, offset = _seconds(cells, start, columns), _seconds(cells, end, columns)
    if columns.offset is None:
        offset = round(onset + offset, 9)
    if offset < onset:
        raise InputError(f"the offset {offset:g} is before the onset {onset:g}. Correct or swap them.")
    if columns.file_offset is not None and columns.name is not None:
        within = _seconds(cells, columns.file_offset, columns)
        return within, round(within + offset - onset, 9)
    return onset, offset


def _seconds(cells: list[str], position: int, columns: Columns) -> float:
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
    return math.nan if value is None or math.isinf(value) else value / 100 if cell.endswith("%") else value


def _keep_folders_apart(files: list[LabelFile]) -> None:
    """Where tables in two subfolders give the same bare name, each means the file beside it."""
    folders = defaultdict(set)
    tables = [(file, file.stem.rpartition("/")[0]) for file in files if file.has_names]
    if len({folder for _, folder in tables}) < 2:
        return
    for file, folder in tables:
        for row in file.rows:
            folders[row.filename].add(folder)
    for file, folder in tables:
        file.rows = [
            row._replace(filename=f"{folder}/{row.filename}")
            if folder and len(folders[row.filename]) > 1 and "/" not in row.filename
            else row
            for row in file.rows
        ]
