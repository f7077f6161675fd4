"""Raven's selection tables."""

from earmark.errors import InputError
from earmark.formats.cells import to_number
from earmark.formats.columns import Columns
from earmark.formats.label_file import LabelFile
from earmark.formats.label_formats import spreadsheet
from earmark.formats.label_formats.source import Source


def fits(source: Source) -> bool:
    if not source.table.titles:
        return False
    columns = source.table.columns
    return columns.onset is not None and (columns.selection is not None or columns.file_offset is not None)


def read(source: Source) -> LabelFile:
    columns = spreadsheet.header_columns(source)
    spreadsheet.choose_label(source, columns)
    return read_selections(source, columns)


def read_selections(source: Source, columns: Columns) -> LabelFile:
    if "onset" not in (source.options.columns or {}):
        _refuse_running_times(source, columns)
    file = spreadsheet.read_rows(source, columns, unnamed=True)
    file.has_names &= bool(source.table.lines)  # a header alone is about the recording of its name
    if columns.selection is not None:
        numbers = (number for number, _ in source.table.lines)
        selection = dict(zip(numbers, source.table.column(columns.selection), strict=True))
        # JSON can have many rows on a line, but repeats none for a view.
        if len(set(selection.values())) < len(selection) == len(source.table.lines):
            _drop_repeats(file, selection)
    return file


def _drop_repeats(file: LabelFile, selection: dict[int, str]) -> None:
    kept, repeats = {}, []
    for row in file.rows:
        if (key := (selection[row.line], *row[:4])) in kept:
            repeats.append(row.line)
        else:
            kept[key] = row
    file.rows = list(kept.values())
    file.note_lines("a selection that is repeated for another view counts once", repeats)


def _refuse_running_times(source: Source, columns: Columns) -> None:
    """In a table over several files, the times run on from one file to the next."""
    table = source.table
    if columns.name is not None:
        if columns.file_offset is None and len(table.values(columns.name)) > 1:
            raise InputError(
                f"{source.path}: this Raven table covers several files, and its times run on from one to the next. "
                "Add the measurement 'File Offset (s)' in Raven and save it again."
            )
    elif columns.file_offset is not None:
        onsets, offsets = table.column(columns.onset), table.column(columns.file_offset)
        for (number, _), *cells in zip(table.lines, onsets, offsets, strict=True):
            onset, within = map(to_number, cells)
            if onset is not None and within is not None and abs(onset - within) > 0.01:  # Raven rounds one
                raise InputError(
                    f"{source.path}, line {number}: this Raven table covers several files, but the file column "
                    "is missing. Add the measurement 'Begin File' in Raven and save it again."
                )
