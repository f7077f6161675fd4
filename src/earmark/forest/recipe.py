"""What `model=car_forest` and `model=forest` are told."""

from typing import Annotated, Literal

from pydantic import Field

from earmark.errors import InputError
from earmark.features.gammatone import GammatoneSettings
from earmark.features.silence import Handling
from earmark.forest.forest import ForestSettings, Shape, Smoothing
from earmark.neural.levels import Levels
from earmark.neural.network import AnyEmbedding, Architecture
from earmark.settings import checked


class Growth(Shape):
    gamma: int = Field(ge=0)
    tests: int = Field(ge=1, le=1_000_000)
    min_segments: int = Field(ge=1)


class ForestRecipe(Growth):
    kind: Literal["forest"]
    subset: float = Field(gt=0, le=1)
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


class QuickForestRecipe(Growth):
    kind: Literal["quick_forest"]
    levels: Levels
    silence: Handling
    time_pooling: int = Field(ge=1)
    embedding: AnyEmbedding
    clips: int = Field(ge=1)
    positives: int = Field(ge=1, le=1_000_000)
    alpha: float = Field(ge=0, le=1)
    beta: Annotated[float, Field(ge=0, le=1)] | None
    smoothing: Smoothing
    refit: bool

    @property
    def context(self) -> Architecture:
        """The network that gives the cepstra and their context. It has nothing to learn."""
        own = {name: getattr(self, name) for name in ("levels", "silence", "time_pooling", "embedding")}
        unused = {"width": 1, "pooling": "max", "recurrent": "gru", "residual": False, "clip_pooling": "max"}
        fields = {"kind": "network", "encoder": "context", "recurrent_layers": 0, "dropout": 0} | own | unused
        return checked(Architecture, fields)
