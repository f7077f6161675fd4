"""Kaleidoscope's tables, which BirdNET and PyHa write too. OFFSET is where an event starts in its file."""

from earmark.formats.columns import Columns
from earmark.formats.label_file import LabelFile
from earmark.formats.label_formats import birdnet, spreadsheet
from earmark.formats.label_formats.source import Source
from earmark.formats.rows import UNNAMED, Row
from earmark.formats.table import Table

_LABELS = ("manualid", "autoid", "top1match", *birdnet.NAMES)  # the first with a value counts


def fits(source: Source) -> bool:
    return source.table.has("infile", "offset", "duration")


def read(source: Source) -> LabelFile:
    table = source.table
    columns = spreadsheet.header_columns(
        source, name="infile", onset="offset", offset=None, duration="duration"
    )
    table.pad()
    if columns.name == table.keys.index("infile"):
        _add_folders(table, columns.name)
    known = [table.keys.index(key) for key in _LABELS if key in table.keys]
    if spreadsheet.is_label_given(source) or not any(map(table.values, known)):
        spreadsheet.choose_label(source, columns, _LABELS)
        unchecked = []
    else:
        unchecked = _fill_labels(table, columns, [position for position in known if table.values(position)])
    file = spreadsheet.read_rows(source, columns, unnamed=True)
    if table.has("manualid") and columns.label == table.keys.index("manualid"):
        # An automatic name may hold a comma of its own, as AudioSet's do.
        file.rows = _one_for_each_class(file.rows, set(unchecked))
    file.has_names &= not birdnet.found_nothing(source)
    file.note_lines("rows without a MANUAL ID take the automatic one", unchecked)
    return file


def _one_for_each_class(rows: list[Row], automatic: set[int]) -> list[Row]:
    """Where several species call at once, the viewer writes them into one MANUAL ID, with commas between."""
    single = []
    for row in rows:
        if row.event_label and "," in row.event_label and row.line not in automatic:
            labels = dict.fromkeys(filter(None, map(str.strip, row.event_label.split(","))))
            single += [row._replace(event_label=label) for label in labels or [UNNAMED]]
        else:
            single.append(row)
    return single


def _add_folders(table: Table, name: int) -> None:
    """Recorders at two sites can give the same file name. INDIR is needed only if there are several."""
    folders = [table.keys.index("folder")] if table.has("folder") else []
    if table.has("indir") and len(table.values(table.keys.index("indir"))) > 1:
        folders.insert(0, table.keys.index("indir"))
    for _, cells in table.lines:
        if cells[name].strip():
            steps = (cells[position].strip().rstrip("/\\") for position in (*folders, name))
            cells[name] = "/".join(step for step in steps if step not in ("", "."))


def _fill_labels(table: Table, columns: Columns, positions: list[int]) -> list[int]:
    """Read labels from the first of these columns, and fill its gaps from the others. Return those lines."""
    columns.label, *others = positions
    filled = []
    for number, cells in table.lines:
        if not cells[columns.label].strip() and (labels := [cells[i] for i in others if cells[i].strip()]):
            cells[columns.label] = labels[0]
            filled.append(number)
    return filled
