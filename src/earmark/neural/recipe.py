"""How a network learns."""

from typing import Annotated, Literal

from pydantic import Field

from earmark.neural.loss import F1Bce
from earmark.neural.network import Architecture
from earmark.neural.pretrained import PretrainedArchitecture
from earmark.parts import BUILT_IN, OWN, WHOSE, Part
from earmark.settings import Settings


class Learning(Settings):
    loss: Annotated[Annotated[Literal["f1_bce"], BUILT_IN] | Annotated[Part, OWN], WHOSE] = "f1_bce"
    beta: float = Field(ge=0, le=1)
    prior: float = Field(gt=0, lt=1)
    learning_rate: float = Field(gt=0)
    schedule: Literal["steps", "one_cycle"]
    optimiser: Annotated[
        Annotated[Literal["adam", "amsgrad", "muon"], BUILT_IN] | Annotated[Part, OWN], WHOSE
    ]
    weight_decay: float = Field(ge=0)
    gap: float = Field(ge=0)

    @property
    def loss_part(self) -> Part:
        return self.loss if isinstance(self.loss, Part) else Part.named(F1Bce, beta=self.beta)


class NetworkRecipe(Architecture, Learning):
    embedding_learning_rate: float = Field(1e-4, gt=0)


class PretrainedRecipe(PretrainedArchitecture, Learning):
    encoder_learning_rate: float = Field(gt=0)
