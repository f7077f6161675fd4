"""Files with several tiers of annotations, which may hold classes, or words beside their phones."""

import math
from typing import NamedTuple

from earmark.errors import InputError
from earmark.formats.label_file import LabelFile
from earmark.formats.label_formats.source import Source
from earmark.formats.rows import UNNAMED, Row, check_order, read_seconds

_ALL, _BY_NAME = "all", "tier"


class Mark(NamedTuple):
    """An annotation, as it is written."""

    start: str
    end: str
    text: str
    line: int
    confidence: float = math.nan


def choose_tiers(source: Source, filled: dict[str, bool]) -> dict[str, str | None]:
    """The tiers to read, given whether each has annotations. Each with its class, or None to use its texts."""
    wanted = source.options.label_column
    used = [name for name, has_any in filled.items() if has_any]
    if wanted is None and len(used) <= 1:
        return dict.fromkeys(used)
    if wanted in filled:
        return {wanted: None}
    if wanted and (named := [name for name in filled if name.casefold() == wanted.casefold()]):
        return dict.fromkeys(named)
    if wanted in (_ALL, _BY_NAME) or not used:
        return {name: name if wanted == _BY_NAME else None for name in used}
    trouble = "there are several tiers" if wanted is None else f"there is no tier {wanted!r}"
    raise InputError(
        f"{source.path}: {trouble}. Choose {' or '.join(map(repr, used[:10]))} with "
        f"{source.options.advise('label-column', 'NAME')}. For NAME, {_ALL} reads the texts of every tier, "
        f"and {_BY_NAME} takes each tier's name as the class."
    )


def read_tiers(source: Source, tiers: dict[str, list[Mark]]) -> LabelFile:
    """The events of a file about one recording."""
    file = source.new_file()
    for name, label in choose_tiers(source, {name: bool(marks) for name, marks in tiers.items()}).items():
        add_marks(file, source.stem, tiers[name], label)
    return file


def add_marks(file: LabelFile, name: str, marks: list[Mark], label: str | None, unit: float = 1) -> None:
    for start, end, text, line, confidence in marks:
        try:
            onset, offset = read_seconds(start, unit), read_seconds(end, unit)
            check_order(onset, offset)
            file.rows.append(
                Row(name, onset, offset, label or " ".join(text.split()) or UNNAMED, confidence, line)
            )
        except InputError as error:
            file.refuse(line, error)


def unique(name: str, tiers: dict[str, list[Mark]]) -> str:
    """Two tiers can have one name."""
    return name if name not in tiers else f"{name} {len(tiers) + 1}"
