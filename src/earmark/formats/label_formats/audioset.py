"""AudioSet's tables: strong labels by segment, and the tags of its ten-second clips."""

from dataclasses import replace

from earmark.formats.cells import read_text, to_text
from earmark.formats.label_file import LabelFile
from earmark.formats.label_formats import spreadsheet
from earmark.formats.label_formats.source import Source
from earmark.formats.rows import parse_row, read_seconds
from earmark.formats.table import split_table

CLASS_NAMES = "mid_to_display_name.tsv"
_STRONG = ("segmentid", "starttimeseconds", "endtimeseconds", "label")
_WEAK = ("ytid", "startseconds", "endseconds", "positivelabels")


def fits(source: Source) -> bool:
    return source.table.has(*_STRONG) or source.table.has(*_WEAK)


def read(source: Source) -> LabelFile:
    file = _read_strong(source) if source.table.has(*_STRONG) else _read_weak(source)
    if (path := source.path.with_name(CLASS_NAMES)).is_file():
        lines = split_table(path, read_text(path, source.options.encoding)[0]).lines
        names: dict[str | None, str] = {
            cells[0].strip(): to_text(cells[1]) for _, cells in lines if cells[1:]
        }
        file.rows = [
            row._replace(event_label=names.get(row.event_label) or row.event_label) for row in file.rows
        ]
    return file


def _read_strong(source: Source) -> LabelFile:
    table = source.table
    columns = spreadsheet.header_columns(source)
    spreadsheet.choose_label(source, columns)
    file = spreadsheet.read_rows(source, columns)
    if table.has("present"):  # the framed evaluation set also lists where a class is absent
        states = zip(table.lines, table.column(table.keys.index("present")), strict=True)
        absent = {number for (number, _), state in states if state.upper() == "NOT_PRESENT"}
        listed = {row.filename: row.line for row in file.rows}
        file.rows = [row for row in file.rows if row.line not in absent]
        file.list_recordings(listed)
        file.note_lines("rows marked NOT_PRESENT are no events", sorted(absent))
    return file


def _read_weak(source: Source) -> LabelFile:
    """The times say where a clip lies in its video, and so belong to its name."""
    video, start, _, label = map(source.table.keys.index, _WEAK)
    columns = replace(spreadsheet.header_columns(source), onset=None, offset=None, label=label)
    file = spreadsheet.open_rows(source, columns)

    def read_row(number: int, cells: list[str]) -> None:
        cells[video] = f"{to_text(cells[video])}_{round(read_seconds(cells[start]) * 1000)}"
        file.rows += parse_row(cells, columns, source.stem, number, unnamed=False)

    spreadsheet.each_row(source, columns, file, read_row)
    return file
