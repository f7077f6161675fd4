"""Which column of a label table holds what, from its header or else from its rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from earmark.errors import InputError
from earmark.formats.cells import to_number
from earmark.formats.names import split_suffix

_TIME = r"(?:time)?(?:in)?(?:(?P<unit>s|sec|second|ms|msec|millisecond|min|minute|sample|frame)s?)?"
_TIME += r"(?:h*m+s+)?"  # as in "Start (mm:ss)"
# Headers in lower case without punctuation. Where several columns fit a role, the earlier pattern wins.
_ROLES = {
    "name": [
        r"(?:begin|audio|sound|wav)?(?:file)?path|relativepath",
        r"(?:begin|audio|sound|wav|in)?files?(?:name)?s?|fname",
        r"(?:audio|recording|clip|segment|file|wav|video)(?:name|id|file|filename)?|ytid",
    ],
    "onset": [rf"(?:event|time|t)?{word}{_TIME}" for word in ("onset", "(?:start|begin)", "(?:from|min)")],
    "offset": [
        rf"(?:event|time|t)?{word}{_TIME}" for word in ("(?:end|stop|finish)", "offset", "(?:to|max)")
    ],
    "duration": [rf"(?:duration|dur|length|delta){_TIME}"],
    "confidence": [r"confidence|conf", r"score|probability|prob"],
    "selection": [r"selection"],
    "file_offset": [r"fileoffsets?"],
}
_UNITS = {"ms": 1e-3, "msec": 1e-3, "millisecond": 1e-3, "min": 60, "minute": 60, "sample": 0, "frame": 0}
# From sure to likely. Any other column with text in it comes last.
_LABELS = [
    r"eventlabels?",
    r"labels?|class(?:es)?|class(?:name|label)",
    r"(?:species|annotation|category|tag|event|sound|call|song|common|scientific|type)s?(?:type|name|code|class)?",
]
_NEVER_LABEL = re.compile(
    r"|view|channel|index|id|unnamed\d*|(?:note|comment|remark)s?|annotator|scene(?:label)?"
    r"|(?:begin|end|beg)(?:file|path|date|clock|hour).*|(?:low|high|min|max|peak|center|delta)freq.*"
)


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
    width: int = 0
    units: dict[int, float] = field(default_factory=dict)  # in seconds; 0 for samples and frames
    explained: int = 0  # how many of the header's titles are known ones

    @property
    def end(self) -> int | None:
        return self.duration if self.offset is None else self.offset


def _key(title: str) -> str:
    return re.sub(r"[\W_]", "", title.casefold())


@lru_cache(maxsize=256)
def from_header(titles: tuple[str, ...]) -> Columns | None:
    """The columns, but for the label, if this row is a header."""
    keys = [_key(title) for title in titles]
    if any(split_suffix(title.strip())[1] for title in titles):
        return None
    columns = Columns(width=max((i + 1 for i, key in enumerate(keys) if key), default=0))
    for role, patterns in _ROLES.items():
        fits = [(i, fit) for p in patterns for i, key in enumerate(keys) if (fit := re.fullmatch(p, key))]
        if role == "offset" and columns.onset is not None and "onset" in keys[columns.onset]:
            fits.sort(key=lambda fit: "offset" not in keys[fit[0]])  # beside these, "end" is the clip's
        units = {i: _UNITS.get(fit.groupdict().get("unit") or "s", 1) for i, fit in fits}
        if units:
            setattr(columns, role, min(units, key=lambda i: units[i] == 0))
            columns.units |= units
    columns.explained = sum(getattr(columns, role) is not None for role in _ROLES)
    columns.explained += any(map(names_labels, titles))
    if columns.name is None:
        return columns if columns.onset is not None and columns.explained > 1 else None
    return columns if columns.explained > 1 or sum(map(bool, keys)) == 1 else None


def names_labels(title: str) -> bool:
    """Whether a column of this name usually holds labels."""
    return bool(re.fullmatch("|".join(_LABELS), _key(title)))


def find_name(titles: Sequence[str], rows: Sequence[list[str]]) -> int | None:
    """The recordings' column under a title that we don't know. Missing it would merge them all into one."""
    for position, cell in enumerate(rows[0] if rows else []):
        if split_suffix(cell.strip())[1] and position < len(titles) and _key(titles[position]) != "endfile":
            return position
    keys = [_key(title) for title in titles]
    return keys.index("name") if "name" in keys and any(map(names_labels, titles)) else None


def find_label(
    titles: Sequence[str], columns: Columns, rows: Sequence[list[str]], wanted: str | None
) -> int | None:
    """The column that the user named or, if there is none, the only one that can be the label."""
    keys = [_key(title) for title in titles]
    if wanted is not None and _key(wanted) in keys:
        return keys.index(_key(wanted))

    def values(position: int) -> list[str]:
        return [cell for row in rows if position < len(row) and (cell := row[position].strip())]

    def could_be_label(position: int) -> bool:
        if position in [getattr(columns, role) for role in _ROLES]:
            return False
        if columns.onset is None or _NEVER_LABEL.fullmatch(keys[position]):
            return False
        measured = titles[position].rstrip().endswith(")") and all(map(_is_number, values(position)))
        return not measured and bool(values(position))

    for pattern in _LABELS:
        if candidates := [i for i, key in enumerate(keys) if re.fullmatch(pattern, key)]:
            if len(candidates) > 1:
                candidates = [i for i in candidates if values(i)] or candidates[:1]
            break
    else:
        candidates = list(filter(could_be_label, range(len(keys))))
        candidates = [i for i in candidates if not all(map(_is_number, values(i)))] or candidates
    # One option serves reference and detections, so a table with a plain label column needn't have it.
    if wanted is not None and rows and candidates and not re.fullmatch(_LABELS[0], keys[candidates[0]]):
        raise InputError(f"there is no column {wanted!r}. Choose from {', '.join(filter(None, titles))}.")
    if len(candidates) > 1:
        options = [titles[i].strip() for i in candidates]
        raise InputError(
            f"the label could be in {' or '.join(map(repr, options))}. "
            "Choose with --label-column NAME or, in training, data.label_column=NAME."
        )
    return candidates[0] if candidates else None


def _is_number(cell: str) -> bool:
    return any(map(str.isdigit, cell)) and to_number(cell) is not None


def from_row(cells: list[str]) -> Columns | None:
    """The columns of a table without a header, if this row is an event.

    Audacity and DCASE write `[name, [scene,]] onset, offset, label`.
    """
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    match [_is_number(cell) for cell in cells[:5]]:
        case [True, True] | [True, True, _] | [True, True, False, False, *_]:
            return Columns(onset=0, offset=1, label=2, width=3)
        case [True, True, False, True]:
            return Columns(onset=0, offset=1, label=2, confidence=3, width=4)
        case [False, False, True, True]:
            return Columns(name=0, label=1, onset=2, offset=3, width=4)
        case [False, False, True, True, _]:
            return Columns(name=0, onset=2, offset=3, label=4, width=max(5, len(cells)))
        case [False, True, True, _] | [True, True, True, False] | [False, True, True, False, False]:
            return Columns(name=0, onset=1, offset=2, label=3, width=4)
        case [False, True, True, _, True] if len(cells) == 5:
            return Columns(name=0, onset=1, offset=2, label=3, confidence=4, width=5)
    return None
