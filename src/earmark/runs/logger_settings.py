"""The loggers that a run can name."""

from typing import Annotated, Literal

from pydantic import Field

from earmark.parts import BUILT_IN, OWN, WHOSE, Part
from earmark.settings import Settings, Text


class CsvLogging(Settings):
    kind: Literal["csv"]


class TensorBoardLogging(Settings):
    kind: Literal["tensorboard"]


class WandbLogging(Settings):
    kind: Literal["wandb"]
    mode: Literal["offline", "online"]
    project: Text
    entity: Text | None


Logging = Annotated[
    Annotated[CsvLogging | TensorBoardLogging | WandbLogging, Field(discriminator="kind"), BUILT_IN]
    | Annotated[Part, OWN],
    WHOSE,
]
