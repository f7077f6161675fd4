"""Audacity's label tracks: onset, offset and text, without a header. Some programs add a confidence."""

import re

from earmark.formats.cells import is_number, to_number
from earmark.formats.columns import Columns
from earmark.formats.label_file import LabelFile
from earmark.formats.label_formats import sonic_visualiser, spreadsheet
from earmark.formats.label_formats.source import Source
from earmark.formats.table import Table

_SIX_DECIMALS = re.compile(r"\d+[.,]\d{6}")


def fits(source: Source) -> bool:
    table = source.table
    if not accepts(source) or sonic_visualiser.has_its_digits(table):
        return False
    if re.match("nnn.", table.shape):  # any of the three numbers could be the onset
        return False
    # Audacity's own digits show that its user typed labels such as 1.1 and 1.2.
    exact = [bool(_SIX_DECIMALS.fullmatch(cell.strip())) for cell in table.first[1][:3]]
    return exact == [True, True, False] or not holds_measurements(table, 2)


def accepts(source: Source) -> bool:
    table = source.table
    return bool(re.fullmatch("nn.*" if table.separator == " " else "nn.?|nn.n", table.shape))


def holds_measurements(table: Table, position: int) -> bool:
    """Whether what stands where the label belongs is a score or a pitch, as several fractions are."""
    if position >= len(table.shape) or table.shape[position] != "n":
        return False
    values = table.values(position)
    return all(map(is_number, values)) and sum((to_number(value) or 0) % 1 > 0 for value in values) > 1


def read(source: Source) -> LabelFile:
    if re.fullmatch("nn.n", source.table.shape):
        return spreadsheet.read_rows(source, Columns(onset=0, offset=1, label=2, confidence=3, width=4))
    return spreadsheet.read_rows(source, Columns(onset=0, offset=1, label=2, width=3))
