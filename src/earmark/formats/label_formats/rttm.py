"""NIST's RTTM, of who speaks when, and its UEM, of which stretches were labelled."""

import math
import re

from earmark.formats.columns import Columns
from earmark.formats.label_file import LabelFile
from earmark.formats.label_formats import spreadsheet
from earmark.formats.label_formats.source import Source
from earmark.formats.rows import Row, parse_row, read_name, read_times

_TYPES = re.compile(
    r"SPEAKER|SPKR-INFO|SEGMENT|LEXEME|NON-LEX|NON-SPEECH|FILLER|EDIT|IP|SU|CB|A/P|NOSCORE|NO_RT_METADATA"
)


def fits(source: Source) -> bool:
    cells = source.table.first[1]
    return not source.table.titles and len(cells) >= 8 and bool(_TYPES.fullmatch(cells[0].strip()))


def read(source: Source) -> LabelFile:
    """A line is: type, recording, channel, onset, duration, two fields, name, confidence, one more."""
    columns = Columns(name=1, onset=3, duration=4, label=7, confidence=8, width=10)
    file = spreadsheet.open_rows(source, columns)
    others = []

    def read_row(number: int, cells: list[str]) -> None:
        kind = cells[0].strip()
        if not _TYPES.fullmatch(kind):
            file.refuse(number, f"{kind[:40]!r} is no type of RTTM. Start the line with SPEAKER.")
        elif kind == "SPEAKER":
            cells[7] = "" if cells[7].strip() == "<NA>" else cells[7]
            file.rows += parse_row(cells, columns, source.stem, number, unnamed=True)
        elif kind == "NOSCORE":
            file.unknown.append(Row(cells[1].strip(), *read_times(cells, columns), None, math.nan, number))
        elif kind != "SPKR-INFO":
            others.append(number)

    spreadsheet.each_row(source, columns, file, read_row)
    file.note_lines("only SPEAKER lines are events, and the others are skipped", others)
    return file


def fits_uem(source: Source) -> bool:
    return source.suffix == ".uem"


def accepts_uem(source: Source) -> bool:
    return bool(re.fullmatch("..nn", source.table.shape))


def read_uem(source: Source) -> LabelFile:
    """A line is: recording, channel, onset, offset."""
    columns = Columns(name=0, onset=2, offset=3, width=4)
    file = spreadsheet.open_rows(source, columns)

    def read_row(number: int, cells: list[str]) -> None:
        file.declare_labelled(read_name(cells, columns, source.stem), *read_times(cells, columns), number)

    spreadsheet.each_row(source, columns, file, read_row)
    file.list_recordings({row.filename: row.line for row in file.labelled})  # RTTM cannot list a silent one
    return file
