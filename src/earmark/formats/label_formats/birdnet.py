"""BirdNET-Analyzer's results: its Raven table, its CSV and R tables, and its Audacity labels."""

import re

from earmark.formats.cells import to_key
from earmark.formats.label_file import LabelFile
from earmark.formats.label_formats import audacity, raven, spreadsheet
from earmark.formats.label_formats.source import Source
from earmark.formats.rows import Row

NAMES = ("commonname", "scientificname", "speciescode")
_BINOMIAL = re.compile(r"[A-Z][a-z]+ [a-z].*")
_NOTHING = "nocall"  # the row that stands for a recording without detections


def fits(source: Source) -> bool:
    if not source.table.titles:
        return _is_named_after_recording(source) and accepts(source)
    return source.table.has("confidence") and accepts(source)


def accepts(source: Source) -> bool:
    table = source.table
    if not table.titles:
        return audacity.accepts(source)
    return table.has("commonname") and table.columns.onset is not None


def read(source: Source) -> LabelFile:
    if source.table.titles:
        columns = spreadsheet.header_columns(source)
        spreadsheet.choose_label(source, columns, NAMES)
        file = (raven.read_selections if raven.fits(source) else spreadsheet.read_rows)(source, columns)
    else:
        file = audacity.read(source)
        _keep_one_name(file, scientific=to_key(source.options.label_column or "") == "scientificname")
    nothing = [row for row in file.rows if row.event_label == _NOTHING]
    file.note_lines(f"{_NOTHING!r} is read as no detection", [row.line for row in nothing])
    file.rows = [row for row in file.rows if row.event_label != _NOTHING]
    file.list_recordings({row.filename: row.line for row in nothing})
    file.has_names &= not found_nothing(source)
    return file


def found_nothing(source: Source) -> bool:
    """Whether the file is a header alone, which BirdNET wrote for the recording of its name."""
    return _is_named_after_recording(source) and not source.table.lines


def _is_named_after_recording(source: Source) -> bool:
    return ".birdnet." in source.path.name.lower()


def _keep_one_name(file: LabelFile, scientific: bool) -> None:
    """Audacity's labels are `Strix aluco, Tawny Owl` or `Dog_Dog`. A user's own `dog_bark` stays whole."""
    short = {}
    for label in {row.event_label for row in file.rows}:
        first, *others = re.split(", |_", label or "", maxsplit=1)
        is_pair = others and (_BINOMIAL.fullmatch(first) or others == [first])
        short[label] = (first if scientific else others[0]) if is_pair else label
    file.rows = [Row(*row[:3], short[row.event_label], *row[4:]) for row in file.rows]
