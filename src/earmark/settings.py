"""The base of every group of settings."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

Text = Annotated[str, Field(coerce_numbers_to_str=True)]  # a folder or class called 2016 arrives as a number


class Settings(BaseModel):
    """Checked, immutable values. Their defaults live in conf/, so a stored detector never picks one up."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @property
    def parts(self) -> list[Any]:
        """Every `Part` within these settings. Handed to `load` as `allow`, they admit the same parts again."""
        values = [v for _, value in self for v in (value.values() if isinstance(value, dict) else [value])]
        return [part for value in values if isinstance(value, Settings) for part in value.parts]
