"""Event tables as files that DCASE's tools, Audacity, Raven and other programs read."""

from __future__ import annotations

import csv
import json
import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import nullcontext
from io import StringIO
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import numpy as np

from earmark.errors import InputError
from earmark.events import COLUMNS, Spans
from earmark.formats.atomic import atomic
from earmark.formats.cells import protect
from earmark.formats.names import split_suffix
from earmark.formats.output import check_output, create, inside, is_stream, refuse_existing
from earmark.formats.walk import find_files

if TYPE_CHECKING:
    import pandas as pd

FORMATS = ("desed", "audacity", "raven", "json")
_PER_RECORDING = {"audacity": ".txt", "raven": ".Table.1.selections.txt"}
_RAVEN_TITLES = ["Selection", "View", "Channel", "Begin Time (s)", "End Time (s)"]
_RAVEN_TITLES += ["Low Freq (Hz)", "High Freq (Hz)", "Annotation", "Confidence"]
_RAVEN_BAND = (0, 24_000)  # Raven draws boxes, and events have no frequencies
_TITLES = [*COLUMNS, "confidence"]
_OPENINGS = {"desed": "\t".join(_TITLES) + "\n", "raven": "\t".join(_RAVEN_TITLES) + "\n", "json": "["}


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
    recording, found = events["filename"].fillna("").astype(str).factorize()
    label, classes = events["event_label"].factorize(use_na_sentinel=False)
    numbers = events.reindex(columns=["onset", "offset", "confidence"]).to_numpy(float, na_value=np.nan)
    spans = Spans(recording, label, *numbers.round(6).T).take(~np.isnan(numbers[:, 0]))
    spans = spans.take(spans.recording.argsort(kind="stable"))
    names, labels, out = found.tolist(), [str(name) for name in classes], Path(path)
    edges = np.searchsorted(spans.recording, np.arange(len(names) + 1)).tolist()
    cells = _cells(spans, labels)
    rows = {name: cells[edges[i] : edges[i + 1]] for i, name in enumerate(names)}
    files = {out: names}
    if wants_folder(out, format, len(names)):
        files = recording_files(out, format, names)
        for existing in label_files(out):
            refuse_existing(existing, overwrite)
    for file in files:
        check_output(file, overwrite)
    for file, held in files.items():
        with nullcontext(file) if is_stream(file) else atomic(file.resolve()) as partial:
            write_file(partial, format, (_WRITERS[format](name, rows[name]) for name in held))


def wants_folder(out: Path | None, format: str, recordings: int) -> bool:
    """Whether the result is a folder with a file for each recording. `out` is None for standard output."""
    if format not in FORMATS:
        raise InputError(f"There is no format {format!r}. Choose from {', '.join(FORMATS)}.")
    folder = format in _PER_RECORDING and (recordings > 1 or (out is not None and out.is_dir()))
    if folder and (out is None or (out.exists() and not out.is_dir())):
        raise InputError(f"The {format} format needs a file for each recording. Give a folder with -o.")
    return folder


def recording_files(folder: Path, format: str, names: Collection[str]) -> dict[Path, list[str]]:
    """The file for each recording. Where a.wav lies beside a.flac, both keep their suffixes."""
    suffix = _PER_RECORDING[format]
    plain = {name: inside(folder, split_suffix(name)[0] + suffix) for name in names}
    counts = Counter(plain.values())
    files: dict[Path, list[str]] = {}
    for name, path in plain.items():
        held = files.setdefault(path if counts[path] == 1 else inside(folder, name + suffix), [name])
        if held != [name]:
            raise InputError(f"The results for {held[0]} and {name} would share one file. Rename one.")
    return files


def label_files(folder: Path) -> list[Path]:
    """What Audacity's or Raven's files would be mixed up with in a folder."""
    return list(find_files(folder, {".txt"}).values()) if folder.is_dir() else []


def event_text(format: str, name: str, spans: Spans, classes: Sequence[str]) -> str:
    """One recording's part of a file, in order of onset."""
    return _WRITERS[format](name, _cells(spans.take(np.lexsort((spans.label, spans.onset))), classes))


class EventFile:
    """Puts what a format needs around and between the recordings' texts."""

    def __init__(self, file: TextIO, format: str) -> None:
        self.file, self.is_json, self.empty = file, format == "json", True
        file.write(_OPENINGS.get(format, ""))

    def add(self, text: str) -> None:
        self.file.write("," * (self.is_json and not self.empty) + text)
        self.empty = False

    def end(self) -> None:
        self.file.write("\n]\n" * self.is_json)
        self.file.flush()


def write_file(path: Path, format: str, texts: Iterable[str]) -> None:
    with create(path, overwrite=True) as file:
        events = EventFile(file, format)
        for text in texts:
            events.add(text)
        events.end()


def _cells(spans: Spans, classes: Sequence[str]) -> list[tuple]:
    """Each event's onset, offset, label and confidence."""
    labels = [classes[number] for number in spans.label.tolist()]
    confidences = [None if math.isnan(value) else value for value in spans.confidence.tolist()]
    return list(zip(spans.onset.tolist(), spans.offset.tolist(), labels, confidences, strict=True))


def _tabbed(rows: list[list[object]]) -> str:
    csv.writer(text := StringIO(), delimiter="\t", lineterminator="\n").writerows(
        [f"{cell:.6f}" if isinstance(cell, float) else cell for cell in row] for row in rows
    )
    return text.getvalue()


def _desed(name: str, events: list[tuple]) -> str:
    # Many YouTube clips' names start with a dash. They can run nothing, and other scorers need them exact.
    name = name if re.fullmatch(r"-[\w.-]+", name) else protect(name)
    return _tabbed([[name, on, off, protect(label), sure] for on, off, label, sure in events] or [[name]])


def _audacity(name: str, events: list[tuple]) -> str:
    return _tabbed([[onset, offset, protect(label)] for onset, offset, label, _ in events])


def _raven(name: str, events: list[tuple]) -> str:
    return _tabbed(
        [
            [number, "Spectrogram 1", 1, onset, offset, *_RAVEN_BAND, protect(label), confidence]
            for number, (onset, offset, label, confidence) in enumerate(events, 1)
        ]
    )


def _json(name: str, events: list[tuple]) -> str:
    records = [dict(zip(_TITLES, (name, *event), strict=True)) for event in events or [(None,) * 4]]
    return ",".join("\n" + json.dumps(record, ensure_ascii=False) for record in records)


_WRITERS = {"desed": _desed, "audacity": _audacity, "raven": _raven, "json": _json}
