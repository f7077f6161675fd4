"""Which format a label file is read as: the one that the user names, or else the one that it fits."""

from dataclasses import replace

from earmark.errors import InputError
from earmark.formats.ambiguity import ask_for_columns
from earmark.formats.cells import SEPARATORS, to_key
from earmark.formats.label_file import LabelFile
from earmark.formats.label_formats import maestro, presence, rttm, spreadsheet
from earmark.formats.label_formats.registry import DOCUMENTS, FORMATS, PLAIN, SPREADSHEET, Format, format_name
from earmark.formats.label_formats.source import Source

_FIXED_TIMES = ("audition", "audioset", "das", "elan")  # whose readers take no other columns for them
_SUGGESTED = ("audacity", "dcase", "elan", "sonic-visualiser")  # those without a header to know them by


def read_source(source: Source) -> LabelFile:
    wanted = source.options.label_format and format_name(source.options.label_format)
    if not source.text.strip(SEPARATORS + "\n") or not (_is_document(source) or source.table.width):
        # A recording without events. An empty UEM, though, only declares no stretch.
        return replace(source.new_file(has_names=rttm.fits_uem(source)), format="empty")
    if (wanted or source.options.columns) and _needs_no_telling(source, wanted):
        source.options, wanted = replace(source.options, label_format=None, columns=None), None
    format = _as_told(source, wanted) if wanted else _recognise(source)
    file = format.read(source)
    file.format = format.name
    if file.has_times and (wanted == "maestro" or (not wanted and format in PLAIN and maestro.fits(file))):
        maestro.soften(file)
    return file


def _is_document(source: Source) -> bool:
    return any(format.fits(source) for format in DOCUMENTS)


def _needs_no_telling(source: Source, wanted: str | None) -> bool:
    """The options serve all files of a folder, among which may be a UEM, or a table in DESED's own columns."""
    if _is_document(source):
        return False
    given = (source.options.columns or {}).values()
    is_meant = wanted == "maestro" or (given and all(source.table.has(to_key(title)) for title in given))
    return rttm.fits_uem(source) or (spreadsheet.is_desed(source) and not is_meant)


def _candidates(source: Source) -> tuple[Format, ...]:
    """Columns that the user names are all that counts in a table without a header."""
    given = source.options.columns
    if not given or _is_document(source):
        return FORMATS
    if not source.table.titles:
        return (SPREADSHEET,)
    names_times = bool(given.keys() & {"onset", "offset", "duration"})
    return tuple(format for format in FORMATS if not (names_times and format.name in _FIXED_TIMES))


def _recognise(source: Source) -> Format:
    for format in _candidates(source):
        if format.fits(source):
            if format in PLAIN and presence.is_possible(source):
                raise presence.ask(source)
            return format
    possible = [f.name for f in FORMATS if f.name in _SUGGESTED and f.accepts and f.accepts(source)]
    possible += ["presence"] * presence.is_possible(source)
    raise ask_for_columns(source.path, source.table, source.options, possible)


def _as_told(source: Source, name: str) -> Format:
    for format in _candidates(source):
        is_named = format in PLAIN if name == "maestro" else format.name == name
        if is_named and (format.accepts or format.fits)(source):
            return format
    actual = _recognise(source)
    if source.options.columns and actual is SPREADSHEET:
        return actual
    raise InputError(
        f"{source.path}: is not in the format {name}, but in {actual.name}. "
        f"Leave the format out, or use {source.options.advise('label-format', actual.name)}."
    )
