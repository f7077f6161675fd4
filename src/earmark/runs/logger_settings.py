"""The loggers that a run can name."""

from typing import Annotated, Literal

from pydantic import Discriminator, Field, Tag

from earmark.parts import Part, is_part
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
    Annotated[CsvLogging | TensorBoardLogging | WandbLogging, Field(discriminator="kind"), Tag("built in")]
    | Annotated[Part, Tag("own part")],
    Discriminator(lambda value: "own part" if is_part(value) else "built in"),
]
