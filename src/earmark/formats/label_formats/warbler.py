"""warbleR's selection tables. `selec` numbers a recording's selections, and a class is optional."""

from earmark.formats.label_file import LabelFile
from earmark.formats.label_formats import spreadsheet
from earmark.formats.label_formats.source import Source


def fits(source: Source) -> bool:
    return source.table.has("soundfiles", "selec", "start", "end")


def read(source: Source) -> LabelFile:
    columns = spreadsheet.header_columns(
        source, name="soundfiles", onset="start", offset="end", selection=None
    )
    spreadsheet.choose_label(source, columns)
    if columns.label is not None:
        for _, cells in source.table.lines:
            if cells[columns.label : columns.label + 1] == ["NA"]:  # how R writes a missing value
                cells[columns.label] = ""
    return spreadsheet.read_rows(source, columns, unnamed=True)
