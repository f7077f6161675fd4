"""Tables whose header, or whose user, names the columns. Other programs' tables are read through this too."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from earmark.errors import InputError
from earmark.formats import ambiguity
from earmark.formats.cells import is_blank, is_number, to_text
from earmark.formats.columns import Columns, assign, find_column, find_name
from earmark.formats.label_column import find_label, other_columns
from earmark.formats.label_file import LabelFile
from earmark.formats.label_formats.source import Source
from earmark.formats.rows import padded, parse_row, read_name

_DESED = ({"filename", "onset", "offset", "eventlabel"}, {"filename", "eventlabels"}, {"filename"})


def is_desed(source: Source) -> bool:
    return set(source.table.keys) - {"", "confidence"} in _DESED


def fits(source: Source) -> bool:
    """A header that says more than which column names the recordings, or the user's word."""
    table, options = source.table, source.options
    if options.columns or not table.titles:
        return bool(options.columns)
    columns = table.columns
    named = [title for title in (options.label_column, options.group_column) if title]
    if columns.name is not None and any(find_column(title, table.titles, 0) is not None for title in named):
        return True
    if columns.name is None and columns.onset is None:
        return False
    return columns.explained > 1 or sum(map(bool, table.keys)) == 1


def read(source: Source) -> LabelFile:
    if not source.table.titles:
        return _read_by_numbers(source)
    table, options = source.table, source.options
    columns = header_columns(source)
    choose_label(source, columns)
    with in_file(source):
        if columns.onset is None and columns.label is not None and not options.columns:
            ambiguity.refuse_unnamed_times(table, columns, options)
        if columns.name is None and "filename" not in (options.columns or {}):
            ambiguity.refuse_unnamed_recordings(
                table, columns, other_columns(table, columns, options), options
            )
    return read_rows(source, columns)


def _read_by_numbers(source: Source) -> LabelFile:
    """A table without a header, or with one that we don't know."""
    table = source.table
    columns = Columns(width=table.width)
    with in_file(source):
        assign(columns, source.options.columns or {}, [])
        if columns.onset is None and columns.name is None:
            raise InputError(
                "the table has no header, so the columns must include its onset or its filename."
            )
        start = "".join(table.column(columns.onset)[:1])
        if not is_number(start) and not is_blank(start):
            number, titles = table.lines.pop(0)
            table.skipped.append(number)
            assign(columns, source.options.columns or {}, titles)  # for the units in them
    if (
        table.separator == " "
        and columns.label is not None
        and columns.label >= max(columns.taken, default=0)
    ):
        columns.width = columns.label + 1
    return read_rows(source, columns)


@contextmanager
def in_file(source: Source) -> Iterator[None]:
    """Name the file in an error about the whole of it."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{source.path}: {error}") from None


def header_columns(source: Source, **keys: str | None) -> Columns:
    """The columns by the header, then by the `keys` that a format gives to roles, and then by the user."""
    table = source.table
    columns = replace(table.columns)
    if columns.name is None and (source.options.label_column or "").lower() != "name":
        columns.name = find_name(table.titles, table.lines[0][1] if table.lines else [])
        columns.width = max(columns.width, (columns.name or 0) + 1)  # it may come last, without a title
    for role, key in keys.items():
        setattr(columns, role, None if key is None else table.keys.index(key))
    with in_file(source):
        assign(columns, source.options.columns or {}, table.titles)
    return columns


def is_label_given(source: Source) -> bool:
    """Whether the user chose one of this table's columns as the label."""
    table, options = source.table, source.options
    named = find_column(options.label_column or "", table.titles, table.width)
    return named is not None or "label" in (options.columns or {})


def choose_label(source: Source, columns: Columns, preferred: Sequence[str] = ()) -> None:
    if "label" not in (source.options.columns or {}):
        with in_file(source):
            columns.label = find_label(source.table, columns, source.options, preferred)


def read_rows(source: Source, columns: Columns, *, unnamed: bool = False) -> LabelFile:
    """A table's events or tags. `unnamed` allows events whose label is left empty."""
    file = open_rows(source, columns)
    file.has_labels = file.has_times or columns.label is not None
    rows, stem = file.rows, source.stem
    each_row(source, columns, file, lambda n, cells: rows.extend(parse_row(cells, columns, stem, n, unnamed)))
    wanted, titles = source.options.label_column, source.table.titles
    passed_over = wanted and titles and rows and not (is_label_given(source) or is_desed(source))
    if passed_over and columns.label is not None:
        file.note(f"has no column {wanted!r}, so the label is {titles[columns.label]!r}.")
    return file


def open_rows(source: Source, columns: Columns) -> LabelFile:
    """A file to which a table's rows can be added."""
    table = source.table
    if columns.onset is not None:
        if columns.end is None:
            points = source.options.advise("columns", f"onset={columns.onset + 1}")
            raise InputError(
                f"{source.path}: there are onsets but no offsets. Name that column offset, or duration. "
                f"For point labels, use {points}."
            )
        ambiguity.refuse_thousands(source.path, table, columns)
    file = source.new_file(has_names=columns.name is not None, has_times=columns.onset is not None)
    file.note_lines("skipped as a title, a comment or a total", table.skipped)
    return file


def each_row(
    source: Source, columns: Columns, file: LabelFile, read_row: Callable[[int, list[str]], object]
) -> None:
    """Give each row's line and cells to `read_row`, and record what is wrong with it, and its group."""
    table, last = source.table, columns.width - 1
    group = find_column(source.options.group_column or "", table.titles, columns.width)
    spaced = table.separator == " " and columns.label in (None, last)  # the last cell may hold spaces
    for number, cells in table.lines:
        try:
            cells = padded([*cells[:last], " ".join(cells[last:])] if spaced else cells, columns.width)
            read_row(number, cells)
            if group is not None and (value := to_text(cells[group])):
                name = read_name(cells, columns, source.stem)
                if file.groups.setdefault(name, value) != value:
                    raise InputError(f"{name!r} is in the group {file.groups[name]!r} further up. Keep one.")
        except InputError as error:
            file.refuse(number, error)
