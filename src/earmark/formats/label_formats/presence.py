"""Tables with a column for each class: OpenSoundscape's 0 and 1, or the POS, NEG and UNK of DCASE's few-shot task."""

import math
from collections.abc import Callable

from earmark.errors import InputError
from earmark.formats import limits
from earmark.formats.cells import is_blank, to_number, to_text
from earmark.formats.columns import Columns, find_column, names_labels
from earmark.formats.label_column import NEVER_LABEL, holds_text, other_columns
from earmark.formats.label_file import LabelFile
from earmark.formats.label_formats import spreadsheet
from earmark.formats.label_formats.source import Source
from earmark.formats.label_options import NO_COLUMN
from earmark.formats.rows import Row, read_name, read_times

_FEW_SHOT = {"pos": 1.0, "neg": 0.0, "unk": math.nan}
_WORDS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0, **_FEW_SHOT}
_NO_CLASSES = {"", "id", "index", "unnamed0", "channel", "site", "split", "fold"}
_NO_CLASSES |= {"notes", "comments", "remarks"}
_WHOLE = (0.0, float(limits.RECORDING_SECONDS))  # the stretch for which a tag is unknown


def fits_few_shot(source: Source) -> bool:
    table = source.table
    if not table.has("audiofilename", "starttime", "endtime") or spreadsheet.is_label_given(source):
        return False
    classes = _classes(source, spreadsheet.header_columns(source))
    return bool(classes) and all(
        not table.lines or any(value.lower() in _FEW_SHOT for value in table.values(i)) for i in classes
    )


def fits(source: Source) -> bool:
    """Several columns of 0 and 1 and none of text. One alone could be a flag, but for OpenSoundscape's header."""
    if not accepts(source) or spreadsheet.is_label_given(source) or _has_label_column(source):
        return False
    classes = _classes(source, spreadsheet.header_columns(source))
    enough = len(classes) > 1 or _is_opensoundscape(source)
    return enough and all(_all(source, i, lambda target: target in (0, 1)) for i in classes)


def accepts(source: Source) -> bool:
    if not source.table.titles:
        return False
    columns = source.table.columns
    return (columns.name is not None or columns.onset is not None) and bool(_classes(source, columns))


def is_possible(source: Source) -> bool:
    """Whether a table without a label column has columns of flags or scores, which could be classes."""
    if not accepts(source) or _has_label_column(source) or spreadsheet.is_label_given(source):
        return False
    if source.options.label_column or source.options.columns:
        return False
    columns = spreadsheet.header_columns(source)
    others = other_columns(source.table, columns, source.options)
    if _is_opensoundscape(source) and others and not any(holds_text(source.table, i) for i in others):
        return True  # its scores are logits
    shares = [i for i in others if _all(source, i, lambda target: 0 <= target <= 1)]
    if len(shares) != 1 or any(holds_text(source.table, i) for i in others if i not in shares):
        return len(shares) > 1
    return _all(source, shares[0], lambda target: target in (0, 1))


def ask(source: Source) -> InputError:
    advise, titles = source.options.advise, source.table.titles
    shown = [repr(titles[i]) for i in _classes(source, spreadsheet.header_columns(source))[:5]]
    if source.table.has("onset", "offset") and source.table.columns.name is None:
        return InputError(
            f"{source.path}: looks like frame scores, with the classes {', '.join(shown)}. Those are read as "
            "detections only, from a folder of .tsv files. Each needs onset and offset as its first columns, "
            "a number in every cell, and its rows in the order of time, from 0 s. "
            f"If the values are labels that say which classes are present, use {advise('label-format', 'presence')}. "
            f"If the events have no classes, use {advise('label-column', NO_COLUMN)}."
        )
    return InputError(
        f"{source.path}: cannot tell whether the values under {', '.join(shown)} "
        f"say which classes are present. If they do, use {advise('label-format', 'presence')}. "
        f"If the events have no classes, use {advise('label-column', NO_COLUMN)}, or else name their column there."
    )


def read(source: Source) -> LabelFile:
    table = source.table
    columns = spreadsheet.header_columns(source)
    classes = {i: to_text(table.titles[i]) for i in _classes(source, columns)}
    targets = {value: _target(value) for i in classes for value in table.values(i)} | {"": 0.0}
    file = spreadsheet.open_rows(source, columns)
    file.classes = tuple(classes.values())
    file.soft = any(target is not None and 0 < target < 1 for target in targets.values())
    clips = []

    def read_row(number: int, cells: list[str]) -> None:
        name = read_name(cells, columns, source.stem)
        onset, offset = read_times(cells, columns) if file.has_times else (math.nan, math.nan)
        clips.append(Row(name, onset, offset, None, math.nan, number))
        for position, label in classes.items():
            if (target := targets[cells[position].strip()]) == 0:
                continue
            if target is None:
                raise InputError(
                    f"{cells[position][:40]!r} doesn't say whether {label!r} is present. "
                    "Write 1 or 0, or POS, NEG or UNK."
                )
            if target > 0:
                file.rows.append(Row(name, onset, offset, label, target if file.soft else math.nan, number))
            else:
                file.unknown.append(
                    Row(name, *((onset, offset) if file.has_times else _WHOLE), label, target, number)
                )

    spreadsheet.each_row(source, columns, file, read_row)
    if file.has_times and not fits_few_shot(source):
        _declare_clips(file, clips)
    file.list_recordings({clip.filename: clip.line for clip in clips})
    return file


def _declare_clips(file: LabelFile, clips: list[Row]) -> None:
    """A table of equal clips that lists the empty ones too says nothing of audio that it doesn't list."""
    lengths = {round(clip.offset - clip.onset, 3) for clip in clips}
    if len(lengths) == 1 and len({row.line for row in file.rows}) < len(clips):
        for name, onset, offset, _, _, line in sorted(clips):
            file.declare_labelled(name, onset, offset, line)


def _classes(source: Source, columns: Columns) -> list[int]:
    """Any titled column without a role, be it called `call` or `note`, unless it describes the recording."""
    table = source.table
    taken = columns.taken | {find_column(source.options.group_column or "", table.titles, table.width)}
    return [
        i
        for i, key in enumerate(table.keys)
        if i not in taken
        and key not in _NO_CLASSES
        and not (NEVER_LABEL.fullmatch(key) and None in map(_target, table.values(i)))
    ]


def _has_label_column(source: Source) -> bool:
    """`call` or `song` can be a class among others, but `label` and `species` are not."""
    table = source.table
    named = [i for i, title in enumerate(table.titles) if names_labels(title)]
    return any(table.keys[i] not in ("call", "song") or holds_text(table, i) for i in named)


def _is_opensoundscape(source: Source) -> bool:
    return [title.strip() for title in source.table.titles[:3]] == ["file", "start_time", "end_time"]


def _all(source: Source, position: int, holds: Callable[[float], bool]) -> bool:
    targets = map(_target, source.table.values(position))
    return all(target is not None and (math.isnan(target) or holds(target)) for target in targets)


def _target(cell: str) -> float | None:
    """From 0 to 1, NaN where it is unknown, and None for a cell that says neither."""
    if cell.lower() in _WORDS:
        return _WORDS[cell.lower()]
    if is_blank(cell):
        return 0.0 if cell == "-" else math.nan
    value = to_number(cell)
    return value if value is not None and 0 <= value <= 1 else None
