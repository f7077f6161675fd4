"""What `model=forest` is told."""

from typing import Annotated, Literal

from pydantic import Field

from earmark.errors import InputError
from earmark.features.gammatone import GammatoneSettings
from earmark.features.silence import Handling
from earmark.forest.forest import ForestSettings, Shape, Smoothing


class ForestRecipe(Shape):
    kind: Literal["forest"]
    gamma: int = Field(ge=0)
    tests: int = Field(ge=1, le=1_000_000)
    subset: float = Field(gt=0, le=1)
    min_segments: int = Field(ge=1)
    alpha: Annotated[float, Field(ge=0, le=1)] | None
    beta: Annotated[float, Field(ge=0)] | None
    smoothing: Smoothing | dict[str, Smoothing]
    silence: Handling = "kept"

    def stored(self, features: GammatoneSettings, scene: str | None) -> ForestSettings:
        """The settings that detection needs."""
        smoothing = self.smoothing
        if isinstance(smoothing, dict):
            if scene is None or scene not in smoothing:
                raise InputError(f"model.smoothing has no value for the scene {scene}. Give one, in seconds.")
            smoothing = smoothing[scene]
        return ForestSettings(
            kind="forest",
            trees=self.trees,
            depth=self.depth,
            smoothing=smoothing,
            features=features,
            silence=self.silence,
        )
