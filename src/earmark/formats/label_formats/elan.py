"""ELAN's tab-delimited export.

Without a header, a row is: tier, [participant], begin, end, [duration], text, [file], with each time in one or
more notations. With one, the times come first, and then a column for each tier.
"""

import re
from collections import defaultdict
from typing import NamedTuple

from earmark.formats.cells import is_number, to_number, to_text
from earmark.formats.columns import Columns
from earmark.formats.label_file import LabelFile
from earmark.formats.label_formats import spreadsheet
from earmark.formats.label_formats.source import Source
from earmark.formats.label_formats.tiers import Mark, add_marks, choose_tiers
from earmark.formats.names import label_stem, split_suffix
from earmark.formats.table import Table

_TIME_TITLE = re.compile(r"(Begin Time|End Time|Duration) - .*", re.IGNORECASE)


class _Layout(NamedTuple):
    begin: int
    end: int
    text: int
    unit: float
    sure: bool  # whether the row proves it: by its duration, its several notations or its empty participant


def fits(source: Source) -> bool:
    table = source.table
    if table.titles:
        return accepts(source)
    layout = _layout(table)
    return layout is not None and layout.sure


def accepts(source: Source) -> bool:
    table = source.table
    if not table.titles:
        return _layout(table) is not None
    # Beside the times, there has to be a tier.
    timed = {bool(_TIME_TITLE.fullmatch(title.strip())) for title in table.titles if title.strip()}
    columns = table.columns
    return len(timed) == 2 and not table.has("tier") and None not in (columns.onset, columns.offset)


def read(source: Source) -> LabelFile:
    table = source.table
    # The last columns name the .eaf file, in an export of several.
    files = [i for i, cell in enumerate(table.first[1]) if cell.strip().lower().endswith(".eaf")]
    if layout := _layout(table):
        begin, end, unit, tier_columns = layout.begin, layout.end, layout.unit, []
    else:
        header = table.columns
        begin, end = header.onset or 0, header.offset or 0
        unit = header.units[begin]
        tier_columns = [i for i, key in enumerate(table.keys) if key and i not in files]
        tier_columns = [i for i in tier_columns if not _TIME_TITLE.fullmatch(table.titles[i].strip())]
    width = max(table.width, layout.text + 1 if layout else 0)
    columns = Columns(name=files[-1] if files else None, onset=begin, offset=end, width=width)
    file = spreadsheet.open_rows(source, columns)
    tiers: dict[str, dict[str, list[Mark]]] = defaultdict(lambda: defaultdict(list))
    recordings, empty = {}, []

    def read_row(number: int, cells: list[str]) -> None:
        name = label_stem(to_text(cells[files[-1]])) if files else source.stem
        recordings[name] = number
        if layout:
            tiers[to_text(cells[0])][name].append(
                Mark(cells[begin], cells[end], to_text(cells[layout.text]), number)
            )
            return
        texts = [(i, text) for i in tier_columns if (text := to_text(cells[i]))]
        if not texts and len(tier_columns) > 1:
            empty.append(number)
        for i, text in texts or [(i, "") for i in tier_columns if len(tier_columns) == 1]:
            tiers[to_text(table.titles[i])][name].append(Mark(cells[begin], cells[end], text, number))

    spreadsheet.each_row(source, columns, file, read_row)
    filled = {to_text(table.titles[i]): False for i in tier_columns} | dict.fromkeys(tiers, True)
    for tier, label in choose_tiers(source, filled).items():
        for name, marks in tiers[tier].items():
            add_marks(file, name, marks, label, unit)
    file.list_recordings(recordings)
    file.note_lines("rows without text in any tier are skipped", empty)
    if layout and unit != 1:
        seconds = source.options.advise(
            "columns", f"onset={begin + 1},offset={end + 1},label={layout.text + 1}"
        )
        file.note(
            f"the times are whole numbers, and are read as milliseconds. If they are seconds, use {seconds}."
        )
    return file


def _layout(table: Table) -> _Layout | None:
    found = re.match("(t[t_]?)(n{2,})", table.shape)
    if not found or table.separator == " " or split_suffix(table.first[1][0].strip())[1]:
        return None
    first, numbers = len(found[1]), len(found[2])
    values = [to_number(cell) or 0 for cell in table.first[1][first : first + numbers]]
    for notations, groups in ((3, 3), (3, 2), (2, 3), (2, 2), (1, 3), (1, 2)):
        used = notations * groups
        if not used <= numbers <= used + 1:  # the text can be a number too
            continue
        times = [values[i : i + notations] for i in range(0, used, notations)]
        if not all(_is_same(time[0], other) for time in times for other in time[1:]):
            continue
        if groups == 3 and abs(times[1][0] - times[0][0] - times[2][0]) > 0.0021:
            continue
        begin, end = first, first + notations
        whole = all(
            value.isdecimal() or not is_number(value) for i in (begin, end) for value in table.values(i)
        )
        proven = groups == 3 or notations > 1 or found[1] == "t_"
        return _Layout(
            begin, end, first + used, 1e-3 if whole and notations == 1 else 1, proven and not whole
        )
    return None


def _is_same(seconds: float, other: float) -> bool:
    """Whether a time in another notation, of seconds or of milliseconds, is this one."""
    return abs(seconds - other) < 0.0011 or abs(seconds - other / 1000) < 0.0011
