"""Event tables as files that DCASE's tools, Audacity, Raven and other programs read."""

import csv
import json
import math
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TextIO

import pandas as pd

from earmark.errors import InputError
from earmark.events import COLUMNS, Row
from earmark.formats.cells import protect
from earmark.formats.names import split_suffix
from earmark.formats.output import create, inside, refuse_existing
from earmark.formats.walk import find_files

FORMATS = ("desed", "audacity", "raven", "json")
_PER_RECORDING = {"audacity": ".txt", "raven": ".Table.1.selections.txt"}
_RAVEN_TITLES = ["Selection", "View", "Channel", "Begin Time (s)", "End Time (s)"]
_RAVEN_TITLES += ["Low Freq (Hz)", "High Freq (Hz)", "Annotation", "Confidence"]
_RAVEN_BAND = (0, 24_000)  # Raven draws boxes, and events have no frequencies

Write = Callable[[str, list[Row]], None]


def write_events(
    events: pd.DataFrame, path: str | Path, format: str = "desed", overwrite: bool = False
) -> None:
    """Write an event table. For Audacity and Raven, `path` is a folder if there are several recordings."""
    if missing := [column for column in COLUMNS if column not in events]:
        raise InputError(f"The event table lacks the columns {', '.join(missing)}.")
    if (events["onset"].isna() & events["event_label"].notna()).any():
        raise InputError(
            "The table has tags without times, which these formats cannot hold. Drop those rows."
        )
    recordings: dict[str, list[Row]] = {}
    for name, row in zip(events["filename"].fillna("").tolist(), rows_of(events), strict=True):
        recordings.setdefault(str(name), []).extend([] if math.isnan(row[0]) else [row])
    with event_writer(Path(path), format, several=len(recordings) > 1, overwrite=overwrite) as write:
        for name, rows in recordings.items():
            write(name, rows)


@contextmanager
def event_writer(out: Path | None, format: str, *, several: bool, overwrite: bool) -> Iterator[Write]:
    """Yield a function that writes one recording's events at once. `out` is None for standard output."""
    if format not in FORMATS:
        raise InputError(f"There is no format {format!r}. Choose from {', '.join(FORMATS)}.")
    if format in _PER_RECORDING and (several or (out is not None and out.is_dir())):
        yield _folder_writer(out, format, overwrite)
        return
    with nullcontext(sys.stdout) if out is None else create(out, overwrite) as file:
        written = 0

        def write(name: str, events: list[Row]) -> None:
            nonlocal written
            file.write("," * (format == "json" and written > 0))
            _WRITERS[format](file, name, events)
            file.flush()
            written += 1

        file.write({"desed": "\t".join([*COLUMNS, "confidence"]) + "\n", "json": "["}.get(format, ""))
        try:
            yield write
        except BaseException:
            if out is not None and not written and not overwrite:
                file.close()
                out.unlink()  # or it would stand in the way of the next try
            raise
        finally:
            if format == "json" and not file.closed:
                file.write("\n]\n")


def _folder_writer(out: Path | None, format: str, overwrite: bool) -> Write:
    if out is None or out.is_file():
        raise InputError(f"The {format} format needs a file for each recording. Give a folder with -o.")
    if out.is_dir():
        for path in find_files(out, {".txt"}).values():
            refuse_existing(path, overwrite)
    suffix = _PER_RECORDING[format]
    owners: dict[Path, str] = {}

    def write(name: str, events: list[Row]) -> None:
        path = inside(out, split_suffix(name)[0] + suffix)
        if path in owners:  # a.wav beside a.flac: both keep their suffixes
            if path.exists():
                path.replace(inside(out, owners[path] + suffix))
            path = inside(out, name + suffix)
        with create(path, overwrite and path not in owners) as file:
            _WRITERS[format](file, name, events)
        owners[path] = name

    return write


def rows_of(events: pd.DataFrame) -> list[Row]:
    numbers = events.reindex(columns=["onset", "offset", "confidence"]).astype(float).round(6)
    return [
        (onset, offset, str(label), None if math.isnan(sure) else sure)
        for (onset, offset, sure), label in zip(
            numbers.to_numpy().tolist(), events["event_label"].tolist(), strict=True
        )
    ]


def _tabbed(file: TextIO, rows: list[list[object]]) -> None:
    csv.writer(file, delimiter="\t", lineterminator="\n").writerows(
        [f"{cell:.6f}" if isinstance(cell, float) else cell for cell in row] for row in rows
    )


def _desed(file: TextIO, name: str, events: list[Row]) -> None:
    # Many YouTube clips' names start with a dash. They can run nothing, and other scorers need them exact.
    name = name if re.fullmatch(r"-[\w.-]+", name) else protect(name)
    rows: list[list[object]] = [[name, on, off, protect(label), sure] for on, off, label, sure in events]
    _tabbed(file, rows or [[name]])


def _audacity(file: TextIO, name: str, events: list[Row]) -> None:
    _tabbed(file, [[onset, offset, protect(label)] for onset, offset, label, _ in events])


def _raven(file: TextIO, name: str, events: list[Row]) -> None:
    rows: list[list[object]] = [
        [number, "Spectrogram 1", 1, onset, offset, *_RAVEN_BAND, protect(label), confidence]
        for number, (onset, offset, label, confidence) in enumerate(events, 1)
    ]
    _tabbed(file, [[*_RAVEN_TITLES], *rows])


def _json(file: TextIO, name: str, events: list[Row]) -> None:
    keys = [*COLUMNS, "confidence"]
    rows: list[tuple] = [(name, *event) for event in events] if events else [(name, None, None, None, None)]
    records = [dict(zip(keys, row, strict=True)) for row in rows]
    file.write(",".join("\n" + json.dumps(record, ensure_ascii=False) for record in records))


_WRITERS = {"desed": _desed, "audacity": _audacity, "raven": _raven, "json": _json}
