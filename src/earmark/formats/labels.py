"""Label files of every supported format as one event table."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from earmark.errors import InputError
from earmark.events import COLUMNS
from earmark.formats.ambiguity import refuse_ambiguous
from earmark.formats.bulk import uncollected
from earmark.formats.cells import to_text
from earmark.formats.columns import find_label, find_name
from earmark.formats.label_options import LabelOptions, parse_columns
from earmark.formats.rows import Row, padded, parse_row, read_seconds
from earmark.formats.table import read_table
from earmark.formats.walk import find_files

__all__ = [
    "LabelFile",
    "LabelOptions",
    "find_labels",
    "label_stem",
    "parse_columns",
    "read_durations",
    "read_events",
    "read_label_file",
    "read_labels",
]

LABEL_SUFFIXES = frozenset({".txt", ".tsv", ".csv", ".ann", ".lab", ".json"})
_LABEL_SUFFIX = re.compile(r"(\.Table\.\d+)?(\.selections|\.BirdNET\.selection\.table)?\.\w+$", re.IGNORECASE)
_DOCUMENT = re.compile(r"(^|/)(readme|licen[cs]e|copying|changelog|citation)[^/]*$", re.IGNORECASE)


@dataclass
class LabelFile:
    path: Path
    stem: str  # the recording that it is about, unless it `has_names`
    has_names: bool
    has_times: bool
    has_labels: bool  # a list of files or durations says nothing of what is in them
    rows: list[Row] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    format: str = "table"  # the name that it was read as
    unknown: list[Row] = field(default_factory=list)  # stretches unknown for a class, or without one for all
    labelled: list[Row] = field(default_factory=list)  # stretches declared to be completely labelled
    classes: tuple[str, ...] = ()  # those that the file declares, used or not
    notes: list[str] = field(default_factory=list)  # what was skipped or merged
    groups: dict[str, str] = field(default_factory=dict)  # each recording's value in the `group_column`
    soft: bool = False  # whether the rows' confidences are soft targets, and not a detector's


def read_events(
    path: str | Path,
    *,
    label_column: str | None = None,
    label_format: str | None = None,
    columns: str | Mapping[str, object] | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """The event table of a label file, or of a folder of them, in any supported format.

    `attrs["unknown"]` and `attrs["labelled"]` hold the stretches that the files declare so, each as
    (filename, onset, offset, label or None).
    """
    roles = None if columns is None else parse_columns(columns)
    table = read_labels(path, LabelOptions(label_format, roles, label_column, encoding))
    events = table[table["kind"] == "event"].drop(columns=["source", "line", "kind", "format"])
    events.attrs = {
        kind: tuple(
            (name, onset, offset, None if pd.isna(label) else label)
            for name, onset, offset, label in table.loc[table["kind"] == kind, list(COLUMNS)].to_numpy()
        )
        for kind in ("unknown", "labelled")
    }
    return events


@uncollected()
def read_labels(
    path: str | Path, options: LabelOptions | None = None, *, label_column: str | None = None
) -> pd.DataFrame:
    """As `read_events`, with each row's `source` file, `line` and `format`.

    The column `kind` is "event", or "unknown" or "labelled" for a stretch. The stretches come last.
    """
    options = options or LabelOptions(label_column=label_column)
    path = Path(path)
    paths = find_labels(path) if path.is_dir() else {path.name: path}
    if not paths:
        raise InputError(f"{path}: holds no label files ({', '.join(sorted(LABEL_SUFFIXES))}).")
    files = [read_label_file(source, name, options) for name, source in paths.items()]
    if problems := [problem for file in files for problem in file.problems]:
        raise InputError(
            problems[0] + (f"\n({len(problems) - 1} more rows are wrong.)" * (len(problems) > 1))
        )
    _keep_folders_apart(files)
    events = pd.DataFrame([row for file in files for row in file.rows], columns=Row._fields)
    events = events.astype({"onset": float, "offset": float, "confidence": float, "line": int})
    events["source"] = [source for file in files for source in [str(file.path)] * len(file.rows)]
    events["kind"], events["format"] = "event", "table"
    if events["confidence"].isna().all():
        return events[[*COLUMNS, "source", "line", "kind", "format"]]
    events.loc[events["confidence"].isna() & events["onset"].notna(), "confidence"] = 1.0
    return events[[*COLUMNS, "confidence", "source", "line", "kind", "format"]]


def read_durations(path: str | Path) -> dict[str, float]:
    """Seconds by recording, from a table with the columns `filename` and `duration`."""
    _, columns, lines = read_table(Path(path))
    if columns.name is None or columns.duration is None or columns.onset is not None:
        raise InputError(f"{path}: expected a table with the header: filename, duration.")
    durations: dict[str, float] = {}
    for number, cells in lines:
        try:
            cells = padded(cells, columns.width)
            name, seconds = to_text(cells[columns.name]), read_seconds(cells, columns.duration, columns)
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


def read_label_file(path: Path, name: str, options: LabelOptions | str | None = None) -> LabelFile:
    """A file's good rows, and what is wrong with the others. `name` is its path within the folder read."""
    label_column = options.label_column if isinstance(options, LabelOptions) else options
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
            cells = padded(cells, columns.width)
            for row in parse_row(cells, columns, file.stem, number):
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
