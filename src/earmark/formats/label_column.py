"""Which of a table's other columns holds the class."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

from earmark.errors import InputError
from earmark.formats.cells import is_blank, is_number, to_key, to_number
from earmark.formats.columns import LABEL_TITLES, Columns, find_column
from earmark.formats.label_options import NO_COLUMN, LabelOptions
from earmark.formats.names import split_suffix
from earmark.formats.table import Table

NEVER_LABEL = re.compile(
    r"|view|channel|index|id|selec|unnamed\d*|notes?|.*(?:comment|remark)s?|description|scene(?:label)?"
    r"|annotator|observer|author|user|site|location|recorder|device|split|fold|date|datetime|time|occupancy"
    r"|(?:begin|end|beg)(?:file|path|date|clock|hour).*|(?:low|high|min|max|peak|center|delta|top|bottom)freq.*"
)
_COUNTED = re.compile(r"(?:event|sound|call|song)s?")  # numbers under these titles count the rows
_FIGURES = re.compile(r"-?\d++[.,;:/-]\d[\d.,;:/ TZ+-]*|-?(?i:inf|infinity)")  # dates, and Raven's contours


def other_columns(table: Table, columns: Columns, options: LabelOptions) -> list[int]:
    """The columns with a value that have no role, and whose titles don't rule out a class."""
    taken = columns.taken | {find_column(options.group_column or "", table.titles, columns.width)}
    return [
        position
        for position, key in enumerate(table.keys)
        if position not in taken and not NEVER_LABEL.fullmatch(key) and table.values(position)
    ]


def holds_text(table: Table, position: int) -> bool:
    """Whether a column holds anything but numbers, dates and the names of recordings."""
    return any(
        not (is_number(value) or is_blank(value) or split_suffix(value)[1] or _FIGURES.fullmatch(value))
        for value in table.values(position)
    )


def holds_fractions(table: Table, position: int) -> bool:
    """Whether a column holds measurements, which no one takes for classes."""
    return any((to_number(value) or 0) % 1 > 0 for value in table.values(position))


def find_label(
    table: Table, columns: Columns, options: LabelOptions, preferred: Sequence[str] = ()
) -> int | None:
    """The column that the user named or, if there is none, the only one that can be the label.

    `preferred` are the keys under which a program writes the same class in several ways, best first.
    """
    wanted = options.label_column
    if wanted is not None:
        position = find_column(wanted, table.titles, columns.width)
        if position is not None or wanted.lower() == NO_COLUMN:
            return position
    candidates = _candidates(table, columns, options)
    if preferred and all(table.keys[position] in preferred for position in candidates):
        present = [table.keys.index(key) for key in preferred if key in table.keys]
        candidates = [position for position in present if table.values(position)][:1] or present[:1]
    if wanted is not None and table.lines and candidates:
        _refuse_unknown(table, columns, options, candidates, preferred)
    if len(candidates) > 1:
        raise InputError(
            f"the label could be in {_listed(table, candidates)}. "
            f"Choose with {options.advise('label-column', 'NAME')}."
        )
    if not candidates and columns.onset is not None:
        _refuse_numbers(table, columns, options)
    return candidates[0] if candidates else None


def _candidates(table: Table, columns: Columns, options: LabelOptions) -> list[int]:
    def titled(pattern: str) -> list[int]:
        return [
            i for i, key in enumerate(table.keys) if re.fullmatch(pattern, key) and i not in columns.taken
        ]

    for pattern in LABEL_TITLES[:-1]:
        if sure := titled(pattern):
            return sure if len(sure) == 1 else [i for i in sure if table.values(i)] or sure[:1]
    likely = [
        i for i in titled(LABEL_TITLES[-1]) if not _COUNTED.fullmatch(table.keys[i]) or holds_text(table, i)
    ]
    filled = [i for i in likely if table.values(i)]
    if columns.onset is None:
        return filled or likely[:1]
    texts = [i for i in other_columns(table, columns, options) if i not in likely and holds_text(table, i)]
    if not filled:
        return texts or likely[:1]
    # A column with gaps may hold remarks, beside one of an unknown title that names every event.
    gaps = all(table.column(i).count("") > table.column(columns.onset).count("") for i in filled)
    return filled + [i for i in texts if gaps and "" not in table.column(i)]


def _refuse_unknown(
    table: Table, columns: Columns, options: LabelOptions, candidates: list[int], preferred: Sequence[str]
) -> None:
    """One option serves many files, so one that offers no choice needn't have the column."""
    wanted, key = str(options.label_column), table.keys[candidates[0]]
    if re.fullmatch(LABEL_TITLES[0], key):
        return
    rivals = [
        i for i in other_columns(table, columns, options) if i != candidates[0] and holds_text(table, i)
    ]
    if get_close_matches(to_key(wanted), table.keys, cutoff=0.8) or (rivals and key not in preferred):
        raise InputError(
            f"there is no column {wanted!r}. Choose from {', '.join(filter(None, table.titles))}."
        )


def _refuse_numbers(table: Table, columns: Columns, options: LabelOptions) -> None:
    """Whole numbers may be classes, which must not be merged, or may count something."""
    whole = [
        i
        for i in other_columns(table, columns, options)
        if not table.titles[i].rstrip().endswith(")")  # a unit
        and all(map(is_number, table.values(i)))
        and not holds_fractions(table, i)
    ]
    if whole:
        raise InputError(
            f"cannot tell whether the numbers in {_listed(table, whole)} are classes. If so, use "
            f"{options.advise('label-column', str(whole[0] + 1))}; if the events have no classes, "
            f"{options.advise('label-column', NO_COLUMN)}."
        )


def _listed(table: Table, positions: list[int]) -> str:
    return " or ".join(repr(table.titles[i].strip()) for i in positions)
