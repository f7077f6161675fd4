"""What a user says about a corpus's labels, whatever its layout."""

from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError

from earmark.errors import InputError
from earmark.formats.label_formats.registry import format_name
from earmark.formats.label_options import LabelOptions, parse_columns
from earmark.settings import Settings, Text

Name = Annotated[Text, Field(min_length=1)]
Names = Annotated[
    list[Name], BeforeValidator(lambda given: [given] if isinstance(given, str | int) else given)
]
Columns = Annotated[
    dict[str, Text],
    BeforeValidator(lambda given: parse_columns(given) if isinstance(given, str) else given),
    AfterValidator(parse_columns),
]


class LabelSettings(Settings):
    """Unlike other settings these have defaults, all "not said", so that runs stored without them still open."""

    labelled: Name | None = None  # all, to_last_label, or the label that marks what was labelled
    ignore: Names | None = None
    classes: Annotated[Names, Field(min_length=1)] | None = None
    rename: dict[Name, Name] | None = None
    keep_case: bool = False
    group: Name | None = None
    channel: Annotated[int, Field(ge=1)] | None = None
    label_format: Annotated[Name, AfterValidator(format_name)] | None = None
    columns: Columns | None = None
    label_column: Name | None = None
    encoding: Annotated[Name, AfterValidator(lambda name: LabelOptions(encoding=name).encoding)] | None = None

    @property
    def marker(self) -> str | None:
        """The label that marks the completely labelled stretches, if one does."""
        return None if self.labelled in ("all", "to_last_label") else self.labelled

    @property
    def options(self) -> LabelOptions:
        return LabelOptions(self.label_format, self.columns, self.label_column, self.encoding, self.group)


S = TypeVar("S", bound=Settings)


def data_settings(schema: type[S], given: dict[str, Any], block: str = "data") -> S:
    """The checked settings, or the first mistake in them under the name that the user types."""
    try:
        return schema.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        name, message = str(first["loc"][0]), first["msg"].removeprefix("Value error, ").rstrip(".")
        if first["type"] == "missing":
            raise InputError(f"{block}.{name} is not set.") from None
        if first["type"] == "extra_forbidden":
            raise InputError(
                f"Nothing reads {block}.{name}. Beside it are: {', '.join(schema.model_fields)}."
            ) from None
        raise InputError(f"{block}.{name}={given[name]}: {message}.") from None
