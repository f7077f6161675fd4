"""crowsetta's generic CSV, which vak trains on."""

import re

from earmark.formats.cells import is_blank
from earmark.formats.label_file import LabelFile
from earmark.formats.label_formats import spreadsheet
from earmark.formats.label_formats.source import Source
from earmark.formats.names import label_stem, split_suffix


def fits(source: Source) -> bool:
    table = source.table
    return table.has("label", "annotpath") and (table.has("notatedpath") or table.has("audiopath"))


def read(source: Source) -> LabelFile:
    table = source.table
    columns = spreadsheet.header_columns(source)
    spreadsheet.choose_label(source, columns)
    annotation = table.keys.index("annotpath")
    if columns.name is not None:
        table.pad()
        for _, cells in table.lines:
            cells[columns.name] = _recording(cells[columns.name].strip(), cells[annotation].strip())
    return spreadsheet.read_rows(source, columns, unnamed=True)


def _recording(audio: str, annotation: str) -> str:
    """Many formats don't name their audio. And audio such as `.cbin` will have been converted."""
    if is_blank(audio):
        audio = label_stem(re.sub(r"\.not(?=\.mat$)", "", annotation))
        return audio.removesuffix(".cbin")
    return audio if split_suffix(audio)[1] else re.sub(r"\.[a-z]\w*$", "", audio)
