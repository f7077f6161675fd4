"""The base of every group of settings, and their check: a key that nothing reads is an error."""

from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from earmark.errors import InputError, did_you_mean

Text = Annotated[str, Field(coerce_numbers_to_str=True)]  # a folder or class called 2016 arrives as a number


class Settings(BaseModel):
    """Checked, immutable values. Their defaults live in conf/, so a stored detector never picks one up."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @property
    def parts(self) -> list[Any]:
        """Every `Part` within these settings. Handed to `load` as `allow`, they admit the same parts again."""
        values = [v for _, value in self for v in (value.values() if isinstance(value, dict) else [value])]
        return [part for value in values if isinstance(value, Settings) for part in value.parts]


S = TypeVar("S", bound=Settings)


def checked(schema: type[S], given: dict[str, Any]) -> S:
    try:
        return schema.model_validate(given)
    except ValidationError as error:
        # An `auto` that is left over follows from another, bad value.
        first = min(
            error.errors(), key=lambda found: isinstance(found["input"], str) and found["input"] == "auto"
        )
        raise InputError(_explain(given, first)) from None


def _explain(given: Any, error: Any) -> str:
    path, known = [], {}
    for step in error["loc"]:  # it also names the members of unions, which are no keys
        if isinstance(given, dict) and step in given:
            path.append(str(step))
            given, known = given[step], given
    key, message = ".".join(path), error["msg"].removeprefix("Value error, ")
    if error["type"] == "extra_forbidden":
        return f"Nothing reads {key}. {did_you_mean(path[-1], known, key.removesuffix(path[-1]))}"
    if error["type"] == "missing":
        return f"{'.'.join([*path, error['loc'][-1]])} is not set."
    if error["type"] == "literal_error" and "built in" in error["loc"]:
        message += ", or a part of your own, written as {_target_:package.Name}"
    return f"{key or 'The config'}: {message}." if isinstance(given, dict) else f"{key}={given}: {message}."
