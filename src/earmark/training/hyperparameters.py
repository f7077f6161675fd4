"""What a LightningModule is told."""

from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from earmark.data.augmentation import (
    BackgroundMix,
    EventAddition,
    EventMix,
    SyntheticTags,
    UnlabelledBackground,
)
from earmark.data.crops import BatchSettings
from earmark.data.distortions import Channel, Masks, Warp
from earmark.decoding.tuning import BoxDecoding, ThresholdDecoding
from earmark.decoding.viterbi_tuning import ViterbiDecoding
from earmark.features.gammatone import GammatoneSettings
from earmark.features.log_mel import LogMelSettings
from earmark.forest.overlap_mix import OverlapMix
from earmark.forest.peak_search import PeakDecoding
from earmark.forest.recipe import ForestRecipe, Growth, QuickForestRecipe
from earmark.metrics.scoring import Scoring
from earmark.neural.pretrained_families import OwnFeatures
from earmark.neural.recipe import NetworkRecipe, PretrainedRecipe
from earmark.neural.teacher import TeacherSettings
from earmark.parts import BUILT_IN, OWN, WHOSE, Part
from earmark.settings import Settings, Text


class PseudoLabelSettings(Settings):
    threshold: float = Field(ge=0, le=1)
    tagger_steps: int = Field(ge=1)
    tagger: Text | None = None  # a trained detector, which spares training one

    @property
    def steps(self) -> int:
        return 0 if self.tagger else self.tagger_steps


class TrainerSettings(Settings):
    """Any further key is an argument of Lightning's Trainer."""

    model_config = ConfigDict(extra="allow")

    max_steps: int = Field(ge=1)
    epochs: int = Field(ge=1)
    refit_steps: int = Field(0, ge=0)  # on the validation part too, once that has been scored
    minutes: float | None = Field(None, gt=0)  # for the whole run
    end_early: bool = False
    accelerator: Literal["auto", "cpu", "gpu", "cuda", "mps"]
    devices: int | list[int]
    num_nodes: int = Field(ge=1)
    precision: Literal["auto", "bf16-mixed", "16-mixed", "32-true", 32]
    compile: bool | Literal["auto"]
    progress: bool

    @property
    def arguments(self) -> dict[str, Any]:
        return self.model_extra or {}


AnyModel = Annotated[
    NetworkRecipe | PretrainedRecipe | ForestRecipe | QuickForestRecipe, Field(discriminator="kind")
]
AnyFeatures = Annotated[LogMelSettings | OwnFeatures | GammatoneSettings, Field(discriminator="kind")]
AnyDecoding = Annotated[
    ThresholdDecoding | BoxDecoding | ViterbiDecoding | PeakDecoding, Field(discriminator="kind")
]
AnyAugmentation = Annotated[
    EventAddition
    | EventMix
    | BackgroundMix
    | Warp
    | Channel
    | Masks
    | UnlabelledBackground
    | SyntheticTags
    | OverlapMix,
    Field(discriminator="kind"),
]


class Hyperparameters(Settings):
    seed: int = Field(ge=0, lt=2**32)
    model: AnyModel
    features: Annotated[Annotated[AnyFeatures, BUILT_IN] | Annotated[Part, OWN], WHOSE]
    augmentation: dict[str, Annotated[Annotated[AnyAugmentation, BUILT_IN] | Annotated[Part, OWN], WHOSE]]
    batch: BatchSettings
    decoding: AnyDecoding
    scoring: Scoring
    pseudo_labels: PseudoLabelSettings | None
    teacher: TeacherSettings | None
    trainer: TrainerSettings
    callbacks: dict[str, Part] = Field(default_factory=dict)
    allow: tuple[str, ...] = ()  # packages whose code a loaded detector's parts may run

    @property
    def runs_own_code(self) -> bool:
        """Whether a training step runs code other than Earmark's."""
        steps = (self.features, *self.augmentation.values(), self.model)
        return bool(self.callbacks) or any(settings.parts for settings in steps)

    @property
    def is_forest(self) -> bool:
        return isinstance(self.model, Growth)

    @property
    def taught(self) -> bool:
        """Whether a teacher's labels count."""
        return bool(self.teacher and self.teacher.weight)

    @model_validator(mode="after")
    def _parts_fit_the_model(self) -> Self:
        published, quick = self.model.kind == "forest", self.model.kind == "quick_forest"
        if (
            isinstance(self.features, GammatoneSettings) != published
            or (self.decoding.kind == "peaks") != published
        ):
            raise ValueError(
                "features=gammatone and decoding=peaks go with model=car_forest, and only they do"
            )
        if isinstance(self.features, OwnFeatures) != (self.model.kind == "pretrained") and not quick:
            raise ValueError("features=own goes with model=pretrained, and only it does")
        if self.trainer.minutes and self.pseudo_labels and self.pseudo_labels.steps:
            raise ValueError(
                "trainer.minutes times one network. Train the tagger first, for pseudo_labels.tagger"
            )
        if self.is_forest and (self.pseudo_labels or self.teacher):
            raise ValueError("a forest takes no pseudo_labels or teacher")
        if quick and self.batch.labels != "strong":
            raise ValueError("a forest learns from timed labels only, so batch.labels must be strong")
        if published and not all(isinstance(a, OverlapMix) for a in self.augmentation.values()):
            raise ValueError("model=car_forest takes augmentation=overlap_mix or none")
        return self
