"""Frame scores as sed_scores_eval keeps them: a folder with a table for each recording."""

import csv
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from earmark.errors import InputError
from earmark.events import FRAME_RULE, FrameScores, first_bad_frame
from earmark.formats import limits
from earmark.formats.atomic import atomic
from earmark.formats.cells import decode, protect, read_text, to_number, to_text
from earmark.formats.names import split_suffix
from earmark.formats.output import create, inside, refuse_existing
from earmark.formats.table import Table, split_table
from earmark.formats.walk import find_files

_TIMES = ["onset", "offset"]
_START_BYTES, _START_LINES = 2**21, 60
_LABEL_TITLES = {"event_label", "label", "class", "species", "filename", "confidence"}


def score_file(folder: Path, name: str) -> Path:
    """The place of a recording's table."""
    return inside(folder, split_suffix(name)[0] + ".tsv")


@contextmanager
def score_writer(
    folder: Path, name: str, classes: Sequence[str], hop: float, *, overwrite: bool
) -> Iterator[Callable[[np.ndarray, float], None]]:
    """Yield a function that takes consecutive chunks (frames, classes), each with its end in seconds."""
    path = score_file(folder, name)
    refuse_existing(path, overwrite)
    row = "%.6f\t%.6f" + "\t%.9g" * len(classes) + "\n"  # nine digits hold any float32
    frames, end = 0, 0.0

    def write(values: np.ndarray, until: float) -> None:
        nonlocal frames, end
        if len(values):
            edges = np.round(np.arange(frames, frames + len(values) + 1) * hop, 6)
            edges[0], edges[-1] = end, until
            table = np.column_stack([edges[:-1], edges[1:], values])
            file.write(row * len(table) % tuple(table.ravel().tolist()))
            frames, end = frames + len(values), until

    with ExitStack() as stack:
        try:
            temporary = stack.enter_context(atomic(path))
        except OSError as error:
            raise InputError(
                f"{folder}: cannot write there ({error.strerror}). Choose another place."
            ) from None
        file = stack.enter_context(create(temporary, overwrite=True))
        csv.writer(file, delimiter="\t", lineterminator="\n").writerow([*_TIMES, *map(protect, classes)])
        yield write


def is_score_folder(path: Path) -> bool:
    """Whether this is a folder of frame scores, and not of label files that also start with two times."""
    first = next(iter(find_files(path, {".tsv"}).values()), None) if path.is_dir() else None
    if first is None:
        return False
    with first.open("rb") as file:
        start = file.read(_START_BYTES)
    try:
        table = _split(first, "\n".join(decode(first, start)[0].split("\n", _START_LINES)[:_START_LINES]))
    except InputError:
        return False  # and the reader of labels says what is wrong with it
    if not _starts_with_times(table.titles) or any(t.strip().lower() in _LABEL_TITLES for t in table.titles):
        return False
    # A diverged model's NaN is a number here, so that the reader of scores says what is wrong with it.
    rows = [[to_number(cell) for cell in cells] for _, cells in table.lines[:2]]
    follows = len(rows) < 2 or rows[1][:1] == rows[0][1:2]
    return bool(rows) and rows[0][:1] == [0] and None not in rows[0] and follows


def _split(path: Path, text: str) -> Table:
    """The table without what spreadsheets and pandas add: row numbers, and empty columns on the right."""
    table = split_table(path, text, _TIMES)
    first = 1 if table.keys[:1] in ([""], ["index"], ["unnamed0"]) else 0
    titles = _trimmed(table.titles[first:])
    return Table(titles, [(number, _trimmed(cells[first:])) for number, cells in table.lines])


def _trimmed(cells: list[str]) -> list[str]:
    while cells and not cells[-1].strip():
        cells.pop()
    return cells


def _starts_with_times(titles: list[str]) -> bool:
    return len(titles) > 2 and [title.strip().lower() for title in titles[:2]] == _TIMES


def read_scores(folder: Path) -> dict[str, FrameScores]:
    """Each recording's scores, by its table's relative name without `.tsv`."""
    scores = {name[:-4]: _read(path) for name, path in find_files(folder, {".tsv"}).items()}
    if not scores:
        raise InputError(f"{folder}: holds no score tables (.tsv).")
    (first, model), *_ = scores.items()
    for name, found in scores.items():
        if found.classes != model.classes:
            raise InputError(
                f"{folder}: {name}.tsv and {first}.tsv have different columns. Keep one run's only."
            )
    return scores


def _read(path: Path) -> FrameScores:
    import pandas as pd  # which writing scores does not wait for

    if path.stat().st_size > limits.SCORE_FILE_BYTES:
        raise InputError(f"{path}: over the limit of {limits.SCORE_FILE_BYTES:,} bytes.")
    try:
        titles, table, lines = _as_written(path)
    except (ValueError, csv.Error):
        titles, table, lines = _as_edited(path)
    if (row := first_bad_frame(table)) is not None:
        raise InputError(f"{path}, line {lines[row]}: {FRAME_RULE}")
    try:
        return FrameScores.from_table(
            pd.DataFrame(table, columns=[*_TIMES, *map(to_text, titles[2:])], copy=False)
        )
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _as_written(path: Path) -> tuple[list[str], np.ndarray, Sequence[int]]:
    """The titles, rows and line numbers of a table that is as a program wrote it, read at NumPy's speed."""
    with path.open(encoding="utf-8-sig") as file:
        titles = next(csv.reader([file.readline()], delimiter="\t"), [])
        start = file.tell()
        if not _starts_with_times(titles) or not file.readline().strip():
            raise ValueError
        file.seek(start)
        table = np.loadtxt(file, delimiter="\t", comments=None, quotechar='"', ndmin=2)
    if table.shape[1] != len(titles):
        raise ValueError
    return titles, table, range(2, len(table) + 2)


def _as_edited(path: Path) -> tuple[list[str], np.ndarray, Sequence[int]]:
    """The same after a spreadsheet saved it, perhaps with another encoding, separator or decimal mark."""
    table = _split(path, read_text(path)[0])
    if not _starts_with_times(table.titles) or not table.lines:
        raise InputError(
            f"{path}: not a table of frame scores. "
            "It needs the columns onset, offset and one for each class, and a row for each frame."
        )
    rows = np.empty((len(table.lines), table.width))
    for row, (number, cells) in zip(rows, table.lines, strict=True):
        values = [to_number(cell) for cell in cells]
        if len(values) != table.width or None in values:
            raise InputError(
                f"{path}, line {number}: not a row of frame scores. Give a number in each of the {table.width} columns."
            )
        row[:] = values
    return table.titles, rows, [number for number, _ in table.lines]
