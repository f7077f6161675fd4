"""The annotations of DAS, the Deep Audio Segmenter. `name` is the class; a row without times declares one."""

from earmark.formats.cells import is_blank, to_text
from earmark.formats.label_file import LabelFile
from earmark.formats.label_formats import spreadsheet
from earmark.formats.label_formats.source import Source
from earmark.formats.rows import parse_row

_TITLES = ("name", "startseconds", "stopseconds")


def fits(source: Source) -> bool:
    table = source.table
    if not accepts(source):
        return False
    return spreadsheet.header_columns(source).name != table.keys.index("name")


def accepts(source: Source) -> bool:
    return source.table.has(*_TITLES)


def read(source: Source) -> LabelFile:
    columns = spreadsheet.header_columns(source, label="name")
    if spreadsheet.is_label_given(source):
        spreadsheet.choose_label(source, columns)
    name, start, stop = map(source.table.keys.index, _TITLES)
    if columns.name == name:
        columns.name = None
    file = spreadsheet.open_rows(source, columns)
    declared = []

    def read_row(number: int, cells: list[str]) -> None:
        if is_blank(cells[start]) and is_blank(cells[stop]):
            declared.append(to_text(cells[name]))
        else:
            file.rows += parse_row(cells, columns, source.stem, number, unnamed=True)

    spreadsheet.each_row(source, columns, file, read_row)
    file.classes = tuple(filter(None, dict.fromkeys([*(row.event_label for row in file.rows), *declared])))
    return file
