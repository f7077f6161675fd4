"""Audacity's label tracks: onset, offset and text, without a header. Some programs add a confidence."""

import re

from earmark.formats.ambiguity import are_spans
from earmark.formats.cells import is_number, to_number
from earmark.formats.columns import Columns
from earmark.formats.label_file import LabelFile
from earmark.formats.label_formats import sonic_visualiser, spreadsheet
from earmark.formats.label_formats.source import Source
from earmark.formats.names import split_suffix
from earmark.formats.table import Table

_SIX_DECIMALS = re.compile(r"\d+[.,]\d{6}")


def fits(source: Source) -> bool:
    table = source.table
    if not accepts(source) or sonic_visualiser.has_its_digits(table):
        return False
    if re.match("nnn.", table.shape) or _is_numbered(table):  # any of the three numbers could be the onset
        return False
    # Audacity's own digits show that its user typed labels such as 1.1 and 1.2.
    exact = [bool(_SIX_DECIMALS.fullmatch(cell.strip())) for cell in table.first[1][:3]]
    return exact == [True, True, False] or could_be_labels(table, 2)


def accepts(source: Source) -> bool:
    table = source.table
    return bool(re.fullmatch("nn.*" if table.separator == " " else "nn.?|nn.n", table.shape))


def could_be_labels(table: Table, position: int) -> bool:
    """Several different fractions are scores or pitches, and names of audio files are the recordings."""
    values = table.values(position)
    if values and all(split_suffix(value)[1] for value in values):
        return False
    return not all(map(is_number, values)) or sum((to_number(value) or 0) % 1 > 0 for value in values) < 2


def _is_numbered(table: Table) -> bool:
    """Whether three numbers are rather a row's number, onset and offset."""
    if table.shape != "nnn" or len(table.lines) < 2:
        return False
    counts = table.column(0)
    if not any(counts == [str(first + i) for i in range(len(counts))] for first in (0, 1)):
        return False
    # Labels for one second after another count up too, but each ends where the next begins.
    return table.column(1)[:-1] != counts[1:] and are_spans([cells[1:3] for _, cells in table.lines])


def read(source: Source) -> LabelFile:
    if re.fullmatch("nn.n", source.table.shape):
        return spreadsheet.read_rows(source, Columns(onset=0, offset=1, label=2, confidence=3, width=4))
    return spreadsheet.read_rows(source, Columns(onset=0, offset=1, label=2, width=3))
