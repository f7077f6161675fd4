"""The base of every group of settings."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

Text = Annotated[str, Field(coerce_numbers_to_str=True)]  # a folder or class called 2016 arrives as a number


class Settings(BaseModel):
    """Checked, immutable values. Their defaults live in conf/, so a stored detector never picks one up."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)
