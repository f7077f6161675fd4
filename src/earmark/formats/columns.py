"""Which column of a label table holds what, from its header and from what the user says."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from earmark.errors import InputError
from earmark.formats.cells import to_key
from earmark.formats.label_options import NO_COLUMN
from earmark.formats.names import split_suffix

_TIME = r"(?:time)?(?:in)?(?:(?P<unit>s|sec|second|ms|msec|millisecond|min|minute|sample|frame)s?)?"
_TIME += r"(?:h*m+s+(?:ms)?|ssmsec)?"  # as in "Start (mm:ss)" and ELAN's "Begin Time - ss.msec"
# Headers in lower case without punctuation. Where several columns fit a role, the earlier pattern wins.
_ROLES = {
    "name": [
        r"(?:begin|audio|sound|wav|notated)?(?:file)?path|relativepath",
        r"(?:begin|audio|sound|wav|in)?files?(?:name)?s?|fname",
        r"(?:audio|recording|clip|segment|file|wav|video)(?:name|id|file|filename|path)?|ytid",
    ],
    "onset": [rf"(?:event|time|t)?{word}{_TIME}" for word in ("onset", "(?:start|begin)", "(?:from|min)")],
    "offset": [
        rf"(?:event|time|t)?{word}{_TIME}" for word in ("(?:end|stop|finish)", "offset", "(?:to|max)")
    ],
    "duration": [rf"(?:duration|dur|length|delta){_TIME}"],
    "confidence": [r"confidence|conf|soft(?:label|target|value)?s?", r"score|probability|prob"],
    "selection": [r"selection"],
    "file_offset": [r"fileoffsets?"],
    "instant": [rf"(?:time|timestamp|t){_TIME}", r"(?P<unit>frame)"],
}
_UNITS = {"ms": 1e-3, "msec": 1e-3, "millisecond": 1e-3, "min": 60, "minute": 60, "sample": 0, "frame": 0}
# From sure to likely.
LABEL_TITLES = [
    r"eventlabels?",
    r"labels?|class(?:es)?|class(?:name|label)",
    r"(?:species|spp|annotation|category|tag|event|sound|call|song|common|scientific|type)s?(?:type|name|code|class)?",
]


@dataclass
class Columns:
    """Positions in a row. None where the table has no such column."""

    name: int | None = None
    onset: int | None = None
    offset: int | None = None
    duration: int | None = None
    label: int | None = None
    confidence: int | None = None
    selection: int | None = None  # Raven repeats a selection for each view
    file_offset: int | None = None  # Raven's onset within its file, in a table over several
    instant: int | None = None  # "time", which may be an onset or the time of day
    width: int = 0
    units: Mapping[int, float] = field(default_factory=dict)  # in seconds; 0 for samples and frames
    explained: int = 0  # how many of the header's titles are known ones

    @property
    def end(self) -> int | None:
        return self.duration if self.offset is None else self.offset

    @property
    def taken(self) -> set[int]:
        """The positions that have a role other than the label's."""
        return {position for role in _ROLES if (position := getattr(self, role)) is not None}


@lru_cache(maxsize=256)
def from_header(titles: tuple[str, ...]) -> Columns:
    """The columns that these titles name, but for the label. The result is shared: change a copy."""
    keys = [to_key(title) for title in titles]
    columns = Columns(width=max((i + 1 for i, key in enumerate(keys) if key), default=0))
    for role, patterns in _ROLES.items():
        fits = [(i, fit) for p in patterns for i, key in enumerate(keys) if (fit := re.fullmatch(p, key))]
        if role == "offset" and columns.onset is not None and "onset" in keys[columns.onset]:
            fits.sort(key=lambda fit: "offset" not in keys[fit[0]])  # beside these, "end" is the clip's
        units = {i: _UNITS.get(fit.groupdict().get("unit") or "s", 1) for i, fit in fits}
        if units:
            setattr(columns, role, min(units, key=lambda i: units[i] == 0))
            columns.units = {**columns.units, **units}
    lone_offset = columns.onset is None and columns.offset is not None and "offset" in keys[columns.offset]
    if lone_offset and columns.duration is not None:
        # An offset into the file, which is where the event starts.
        columns.onset, columns.offset = columns.offset, None
    columns.explained = len(columns.taken) + any(map(names_labels, titles))
    return columns


def names_labels(title: str) -> bool:
    """Whether a column of this name usually holds labels."""
    return bool(re.fullmatch("|".join(LABEL_TITLES), to_key(title)))


def find_name(titles: Sequence[str], first: Sequence[str]) -> int | None:
    """The recordings' column under a title that we don't know. Missing it would merge them all into one."""
    for position, (title, cell) in enumerate(zip(titles, first, strict=False)):
        if split_suffix(cell.strip())[1] and to_key(title) != "endfile":
            return position
    keys = [to_key(title) for title in titles]
    return keys.index("name") if "name" in keys and any(map(names_labels, titles)) else None


def find_column(wanted: str, titles: Sequence[str], width: int) -> int | None:
    """The position of a column given by its title, or by its number from 1."""
    if wanted.isdecimal():
        return int(wanted) - 1 if 1 <= int(wanted) <= width else None
    for spell in (str.strip, to_key):
        if spell(wanted) and spell(wanted) in (spelt := [spell(title) for title in titles]):
            return spelt.index(spell(wanted))
    return None


def assign(columns: Columns, given: Mapping[str, str], titles: Sequence[str]) -> None:
    """Give columns the roles that the user named, in place of those that their titles suggest."""
    positions = {}
    for role, wanted in given.items():
        position = find_column(wanted, titles, columns.width)
        if position is None and wanted.lower() != NO_COLUMN:
            choices = [*filter(None, titles), f"the numbers 1 to {columns.width}"]
            raise InputError(
                f"there is no column {wanted!r} for the {role}. Choose from {', '.join(choices)}."
            )
        positions["name" if role == "filename" else role] = position
    for role in _ROLES:
        if getattr(columns, role) in positions.values():
            setattr(columns, role, None)
    if "duration" in positions and positions["duration"] is not None:
        columns.offset = None
    if "onset" in positions:
        columns.file_offset = None
    for role, position in positions.items():
        setattr(columns, role, position)
    if "onset" in positions and columns.end is None:
        columns.offset = columns.onset  # point labels
    for position in {columns.onset, columns.end} - {None, *columns.units}:
        if position is not None and position < len(titles):
            unit = re.search(r"[\W_](\w+?)s?\W*$", titles[position].lower().replace("ms", "msec"))
            columns.units = {**columns.units, position: _UNITS.get(unit[1], 1) if unit else 1}
