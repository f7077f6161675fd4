"""Frame scores as sed_scores_eval keeps them: a folder with a table for each recording."""

import csv
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from earmark.errors import InputError
from earmark.events import FRAME_RULE, FrameScores, first_bad_frame
from earmark.formats import limits
from earmark.formats.atomic import atomic
from earmark.formats.cells import protect, split_line, to_number, to_text
from earmark.formats.names import split_suffix
from earmark.formats.output import create, inside, refuse_existing
from earmark.formats.walk import find_files

_TIMES = ["onset", "offset"]
_NOT_FINITE = {"nan", "inf", "-inf"}
_LABEL_TITLES = {"event_label", "label", "class", "species", "filename", "confidence"}


@contextmanager
def score_writer(
    folder: Path, name: str, classes: Sequence[str], hop: float, *, overwrite: bool
) -> Iterator[Callable[[np.ndarray, float], None]]:
    """Yield a function that takes consecutive chunks (frames, classes), each with its end in seconds."""
    path = inside(folder, split_suffix(name)[0] + ".tsv")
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
    with first.open(encoding="utf-8-sig", errors="replace") as file:
        titles, *rows = (split_line(file.readline(2**20).rstrip(), "\t") for _ in range(3))
    if not _starts_with_times(titles) or any(title.strip().lower() in _LABEL_TITLES for title in titles):
        return False
    # A diverged model's scores are still scores, and the reader says what is wrong with them.
    first_row, second_row = ([1 if c.lower() in _NOT_FINITE else to_number(c) for c in row] for row in rows)
    return first_row[:1] == [0] and None not in first_row and second_row[:1] in ([], [None], first_row[1:2])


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
    try:
        if path.stat().st_size > limits.SCORE_FILE_BYTES:
            raise InputError(f"over the limit of {limits.SCORE_FILE_BYTES:,} bytes")
        with path.open(encoding="utf-8-sig") as file:
            titles = next(csv.reader([file.readline()], delimiter="\t"), [])
            start = file.tell()
            if not _starts_with_times(titles) or not file.readline().strip():
                raise InputError(
                    "expected the tab-separated columns onset, offset and one for each class, then rows"
                )
            file.seek(start)
            table = np.loadtxt(file, delimiter="\t", comments=None, quotechar='"', ndmin=2)
        if table.shape[1] != len(titles):
            raise InputError("the header and the rows differ in width")
    except (OSError, ValueError, csv.Error) as error:
        raise InputError(f"{path}: not a table of frame scores ({error}).") from None
    if (row := first_bad_frame(table)) is not None:
        raise InputError(f"{path}, line {row + 2}: {FRAME_RULE}")
    try:
        return FrameScores.from_table(
            pd.DataFrame(table, columns=[*_TIMES, *map(to_text, titles[2:])], copy=False)
        )
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
