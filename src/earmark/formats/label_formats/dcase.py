"""The lists of DCASE 2016 and TUT, without a header: `file [scene] onset offset label`, or files and tags."""

import re

from earmark.formats.columns import Columns
from earmark.formats.label_column import holds_text
from earmark.formats.label_file import LabelFile
from earmark.formats.label_formats import audacity, spreadsheet
from earmark.formats.label_formats.source import Source
from earmark.formats.names import split_suffix
from earmark.formats.table import Table


def fits(source: Source) -> bool:
    table = source.table
    if not accepts(source):
        return False
    label = _columns(table).label
    if label is None:
        return True
    if not audacity.could_be_labels(table, label):
        return False
    if "nn" in table.shape and _starts_with_recording(source):
        return True
    # The first cell may as well be a tier or the class, and a number after a name may be its duration.
    return holds_text(table, label) and bool(re.fullmatch("tnn.[tn]*|t{1,2}", table.shape))


def accepts(source: Source) -> bool:
    table = source.table
    if table.titles or not table.lines:
        return False
    if "nn" not in table.shape:
        is_list = all(not "".join(cells[2:]).strip() for _, cells in table.lines)
        return is_list and all(split_suffix(name)[1] for name in table.values(0))
    return bool(re.fullmatch(".nn.n?|t[t_]nn.+" + "|.nnt.+" * (table.separator == " "), table.shape))


def read(source: Source) -> LabelFile:
    file = spreadsheet.read_rows(source, _columns(source.table))
    if not source.options.label_format and not _starts_with_recording(source):
        file.note(
            f"{source.table.first[1][0].strip()!r} is read as a recording. If it is a tier of ELAN's, "
            f"use {source.options.advise('label-format', 'elan')}."
        )
    return file


def _starts_with_recording(source: Source) -> bool:
    """An audio file, a path, or the label file's own name."""
    name = source.table.first[1][0].strip()
    return bool(split_suffix(name)[1]) or "/" in name or name == source.stem.rpartition("/")[2]


def _columns(table: Table) -> Columns:
    if "nn" not in table.shape:
        name, *rest = next((cells for _, cells in table.lines if "".join(cells[1:]).strip()), [""])
        rest = [cell.strip() for cell in rest if cell.strip()]
        # TUT's lists give each file's scene, which is also its folder. Anything else after a name is tags.
        tagged = len(rest) == 1 and rest[0] not in name.split("/")[:-1]
        return Columns(name=0, label=1 if tagged else None, width=2)
    if table.shape[1] != "n":
        width = 5 if table.separator == " " else len(table.shape)  # TUT 2017 adds the source and its name
        return Columns(name=0, onset=2, offset=3, label=4, width=width)
    if re.fullmatch(".nn.n", table.shape):
        return Columns(name=0, onset=1, offset=2, label=3, confidence=4, width=5)
    return Columns(name=0, onset=1, offset=2, label=3, width=4)
