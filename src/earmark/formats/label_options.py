"""What a user says about label files whose content doesn't tell."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from earmark.errors import InputError

ROLES = ("filename", "onset", "offset", "duration", "label", "confidence")
NO_COLUMN = "none"  # for a role that no column has
_SYNONYMS = {"file": "filename", "start": "onset", "end": "offset", "event_label": "label"}


@dataclass(frozen=True)
class LabelOptions:
    """How to read label files. Whatever is None is told from each file's content."""

    label_format: str | None = None
    columns: Mapping[str, str] | None = None  # for each role, a title or a column's number from 1
    label_column: str | None = None
    encoding: str | None = None
    group_column: str | None = None  # the column whose values fill `LabelFile.groups`
    prefix: str = field(default="", compare=False)  # of the command's options for these files, for messages

    def __post_init__(self) -> None:
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise InputError(
                f"There is no encoding {self.encoding!r}. Name one such as cp1250, cp1251 or shift_jis."
            ) from None

    def advise(self, option: str, value: str) -> str:
        """What to type to set an option, in a command and in training."""
        setting = f"data.{option.replace('-', '_')}={value}"
        if option == "columns":
            setting = f"'data.columns={{{value.replace('=', ':')}}}'"
        return f"--{self.prefix}{option} {value} (in training, {setting})"


def parse_columns(columns: str | Mapping[str, object]) -> dict[str, str]:
    """The title or number of each role's column, from `onset=Begin,label=3` or from such a mapping."""
    if isinstance(columns, str):
        pairs = [(role, title) for role, _, title in (part.partition("=") for part in columns.split(","))]
    else:
        pairs = [(str(role), str(title)) for role, title in columns.items()]
    parsed: dict[str, str] = {}
    for given, title in pairs:
        role = _SYNONYMS.get(given.strip().lower(), given.strip().lower())
        if role not in ROLES or not title.strip():
            raise InputError(
                f"cannot read {given.strip()!r} among the columns. Write them as in onset=Begin,offset=End,label=3, "
                f"with titles or numbers from 1, for any of {', '.join(ROLES)}."
            )
        if role in parsed:
            raise InputError(f"the columns give {role} twice. Keep one.")
        parsed[role] = title.strip()
    return parsed
