"""Label files of every supported format as one event table."""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from earmark.errors import InputError
from earmark.events import COLUMNS
from earmark.formats.bulk import uncollected
from earmark.formats.cells import read_text, to_text
from earmark.formats.label_file import CLASS_COLUMNS, LabelFile, only_classes
from earmark.formats.label_formats.recognition import read_source
from earmark.formats.label_formats.source import Source
from earmark.formats.label_options import LabelOptions, parse_columns
from earmark.formats.names import label_stem
from earmark.formats.rows import Row, padded, read_seconds
from earmark.formats.walk import find_files

LABEL_SUFFIXES = frozenset(
    {".txt", ".tsv", ".csv", ".ann", ".lab", ".json", ".textgrid", ".eaf", ".jams", ".rttm", ".uem"}
)
# Documents, and what AudioSet, BirdNET and DAS keep beside their labels.
_NO_LABELS = re.compile(
    r"(^|/)((readme|licen[cs]e|copying|changelog|citation)[^/]*|mid_to_display_name\.tsv"
    r"|BirdNET_(analysis_params\.csv|SelectionTable\.list\.txt)|[^/]+_definitions\.csv)$",
    re.IGNORECASE,
)
_KINDS = {"event": "rows", "unknown": "unknown", "labelled": "labelled"}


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
    (filename, onset, offset, label or None). `attrs["notes"]` says what was skipped or merged, and
    `attrs["soft"]` whether the confidences are soft labels. `attrs["only_classes"]` has the classes of each
    recording whose tables say nothing of others. `attrs["stand_in"]` is the name that a single file's rows
    were given because it names no recording, or None.
    """
    roles = None if columns is None else parse_columns(columns)
    read = read_labels(path, LabelOptions(label_format, roles, label_column, encoding))
    table = pd.DataFrame(read)  # without `attrs`, which pandas would copy at every step
    events = table[table["kind"] == "event"].drop(columns=["source", "line", "kind", "format"])
    stretches = {
        kind: tuple(
            (name, onset, offset, None if pd.isna(label) else label)
            for name, onset, offset, label in table.loc[table["kind"] == kind, list(COLUMNS)].to_numpy()
        )
        for kind in ("unknown", "labelled")
    }
    events.attrs = {**read.attrs, **stretches}
    return events


@uncollected()
def read_labels(path: str | Path, options: LabelOptions | None = None) -> pd.DataFrame:
    """As `read_events`, with each row's `source` file, `line` and `format`.

    The column `kind` is "event", or "unknown" or "labelled" for a stretch. The stretches come last.
    """
    path = Path(path)
    paths = find_labels(path) if path.is_dir() else {path.name: path}
    if not paths:
        raise InputError(f"{path}: holds no label files ({', '.join(sorted(LABEL_SUFFIXES))}).")
    files = [read_label_file(source, name, options) for name, source in paths.items()]
    if problems := [problem for file in files for problem in file.problems]:
        raise InputError(
            problems[0] + (f"\n({len(problems) - 1} more rows are wrong.)" * (len(problems) > 1))
        )
    _drop_copies(files)
    _keep_folders_apart(files)
    table = _as_table(files)
    table.attrs = {
        "notes": tuple(note for file in files for note in file.notes),
        "soft": any(file.soft for file in files),
        "only_classes": _only_classes(files),
        "stand_in": None if path.is_dir() or files[0].has_names else files[0].stem,
    }
    return table


def _as_table(files: list[LabelFile]) -> pd.DataFrame:
    parts = [(file, kind, getattr(file, field)) for kind, field in _KINDS.items() for file in files]
    table = pd.DataFrame([row for _, _, rows in parts for row in rows], columns=Row._fields)
    table = table.astype({"onset": float, "offset": float, "confidence": float, "line": int})
    origins = [(str(file.path), kind, file.format, len(rows)) for file, kind, rows in parts if rows]
    for position, column in enumerate(("source", "kind", "format")):
        table[column] = [value for origin in origins for value in [origin[position]] * origin[-1]]
    rated = table["confidence"].notna().any()
    if rated:
        certain = table["confidence"].isna() & table["onset"].notna() & (table["kind"] == "event")
        table.loc[certain, "confidence"] = 1.0
    return table[[*COLUMNS, *["confidence"] * int(rated), "source", "line", "kind", "format"]]


def _only_classes(files: list[LabelFile]) -> dict[str, tuple[str, ...]]:
    if not any(file.format in CLASS_COLUMNS for file in files):
        return {}
    by_recording = defaultdict(list)
    for file in files:
        for name in dict.fromkeys(row.filename for row in file.rows):
            by_recording[name].append(file)
    return {name: classes for name, own in by_recording.items() if (classes := only_classes(own))}


def read_durations(path: str | Path, encoding: str | None = None) -> dict[str, float]:
    """Seconds by recording, from a table with the columns `filename` and `duration`."""
    path = Path(path)
    table = Source(path, "", read_text(path, encoding)[0], LabelOptions()).table
    columns = table.columns
    if columns.name is None or columns.duration is None or columns.onset is not None:
        raise InputError(f"{path}: expected a table with the header: filename, duration.")
    durations: dict[str, float] = {}
    for number, cells in table.lines:
        try:
            cells = padded(cells, columns.width)
            name = to_text(cells[columns.name])
            seconds = read_seconds(cells[columns.duration], columns.units[columns.duration])
            if durations.setdefault(name, seconds) != seconds:
                raise InputError(f"{name!r} has another duration further up. Keep one.")
        except InputError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
    return durations


def find_labels(folder: Path) -> dict[str, Path]:
    """The files that may hold labels, by their relative names."""
    found = find_files(folder, LABEL_SUFFIXES)
    return {
        name: path
        for name, path in found.items()
        # Scaper writes each soundscape's events twice.
        if not _NO_LABELS.search(name) and not (name.endswith(".jams") and f"{name[:-5]}.txt" in found)
    }


@uncollected()
def read_label_file(path: Path, name: str, options: LabelOptions | None = None) -> LabelFile:
    """A file's good rows, and what is wrong with the others. `name` is its path within the folder read."""
    options = options or LabelOptions()
    text, encoding = read_text(path, options.encoding)
    file = read_source(Source(path, label_stem(name), text, options))
    if not file.has_names and not file.rows:
        file.rows.append(Row.empty(file.stem))
    if encoding == "windows-1252" and options.encoding is None:
        texts = (text for row in file.rows for text in (row.event_label, file.has_names and row.filename))
        if example := next((text for text in texts if text and not text.isascii()), None):
            advice = options.advise("encoding", "cp1250")
            file.note(f"read as Windows-1252. If {example!r} is wrong, name its encoding, as in {advice}.")
    return file


def _drop_copies(files: list[LabelFile]) -> None:
    """A file beside its export in another format, with the same events, must not double them."""
    namesakes = defaultdict(list)
    for file in files:
        namesakes[file.stem].append(file)
    for first, *others in namesakes.values():
        for file in others:
            if file.has_times and (events := _events(file)) and events == _events(first):
                file.note(f"repeats the events of {first.path.name}, which count once.")
                file.rows = []


def _events(file: LabelFile) -> list[str]:
    """The rows of a file with events, as text to the millisecond, by which NaN equals NaN."""
    rows = file.rows if any(row.event_label for row in file.rows) else []
    return sorted(f"{row.filename} {row.onset:.3f} {row.offset:.3f} {row.event_label}" for row in rows)


def _keep_folders_apart(files: list[LabelFile]) -> None:
    """Where tables in two subfolders give the same bare name, each means the file beside it."""
    folders = defaultdict(set)
    tables = [(file, file.stem.rpartition("/")[0]) for file in files if file.has_names]
    if len({folder for _, folder in tables}) < 2:
        return
    for file, folder in tables:
        for row in file.rows if file.format != "uem" else ():  # often kept in a folder of its own
            folders[row.filename].add(folder)
    for file, folder in tables:
        for field in _KINDS.values():
            rows = [
                row._replace(filename=f"{folder}/{row.filename}")
                if folder and len(folders[row.filename]) > 1 and "/" not in row.filename
                else row
                for row in getattr(file, field)
            ]
            setattr(file, field, rows)
