"""Everything that a run is told, checked: a key that nothing reads is an error."""

from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import Field, ValidationError, model_validator

from earmark.corpus.corpus import Corpus
from earmark.corpus.layouts import corpus_from_settings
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
from earmark.errors import InputError
from earmark.features.gammatone import GammatoneSettings
from earmark.features.log_mel import LogMelSettings
from earmark.forest.overlap_mix import OverlapMix
from earmark.forest.peak_search import PeakDecoding
from earmark.forest.recipe import ForestRecipe
from earmark.fusion.methods import AnyFusion
from earmark.metrics.scoring import Scoring
from earmark.neural.network import Architecture
from earmark.neural.pretrained import PretrainedArchitecture
from earmark.neural.pretrained_families import OwnFeatures
from earmark.neural.teacher import TeacherSettings
from earmark.runs.data_record import RECORDED, AnyData
from earmark.runs.logger_settings import Logging
from earmark.settings import Settings, Text


class Learning(Settings):
    beta: float = Field(ge=0, le=1)
    prior: float = Field(gt=0, lt=1)
    learning_rate: float = Field(gt=0)
    schedule: Literal["steps", "one_cycle"]
    optimiser: Literal["adam", "amsgrad", "muon"]
    weight_decay: float = Field(ge=0)
    gap: float = Field(ge=0)


class NetworkRecipe(Architecture, Learning):
    pass


class PretrainedRecipe(PretrainedArchitecture, Learning):
    encoder_learning_rate: float = Field(gt=0)


class PseudoLabelSettings(Settings):
    threshold: float = Field(ge=0, le=1)
    tagger_steps: int = Field(ge=1)


class TrainerSettings(Settings):
    max_steps: int = Field(ge=1)
    epochs: int = Field(ge=1)
    accelerator: Literal["auto", "cpu", "gpu", "cuda", "mps"]
    devices: int | list[int]
    num_nodes: int = Field(ge=1)
    precision: Literal["auto", "bf16-mixed", "32-true", 32]
    compile: bool | Literal["auto"]
    progress: bool


AnyModel = Annotated[NetworkRecipe | PretrainedRecipe | ForestRecipe, Field(discriminator="kind")]
AnyFeatures = Annotated[LogMelSettings | OwnFeatures | GammatoneSettings, Field(discriminator="kind")]
AnyDecoding = Annotated[ThresholdDecoding | BoxDecoding | PeakDecoding, Field(discriminator="kind")]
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


class DataConfig(Settings):
    data: AnyData


class LoggerConfig(Settings):
    logger: Logging


class FuseConfig(DataConfig, LoggerConfig):
    scoring: Scoring
    fusion: AnyFusion
    members: list[Text]
    overwrite: bool
    allow: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _members_are_used(self) -> Self:
        if self.members and self.fusion.kind == "none":
            raise ValueError("members are given, but fusion is none. Add fusion=classwise_best, or another")
        return self


class TrainConfig(FuseConfig):
    seed: int = Field(ge=0, lt=2**32)
    init_from: Text | None
    model: AnyModel
    features: AnyFeatures
    augmentation: dict[str, AnyAugmentation]
    batch: BatchSettings
    decoding: AnyDecoding
    pseudo_labels: PseudoLabelSettings | None
    teacher: TeacherSettings | None
    trainer: TrainerSettings

    @property
    def taught(self) -> bool:
        """Whether a teacher's labels count."""
        return bool(self.teacher and self.teacher.weight)

    @model_validator(mode="after")
    def _parts_fit_the_model(self) -> Self:
        forest = self.model.kind == "forest"
        if (self.features.kind == "gammatone") != forest or (self.decoding.kind == "peaks") != forest:
            raise ValueError("features=gammatone and decoding=peaks go with model=forest, and only they do")
        if (self.features.kind == "own") != (self.model.kind == "pretrained"):
            raise ValueError("features=own goes with model=pretrained, and only it does")
        if forest and (
            self.pseudo_labels
            or self.teacher
            or any(a.kind != "overlap_mix" for a in self.augmentation.values())
        ):
            raise ValueError(
                "model=forest takes augmentation=overlap_mix or none, and no pseudo_labels or teacher"
            )
        return self


S = TypeVar("S", bound=Settings)


def checked(schema: type[S], given: dict[str, Any]) -> S:
    try:
        return schema.model_validate(given)
    except ValidationError as error:
        # An `auto` that is left over follows from another, bad value.
        first = min(error.errors(), key=lambda found: found["input"] == "auto")
        raise InputError(_explain(given, first)) from None


def read_corpus(given: dict[str, Any], corpus: Corpus | None = None) -> Corpus:
    """The corpus that `data` describes, unless it is at hand."""
    data = checked(DataConfig, {"data": given.get("data")}).data.model_dump(mode="json")
    if corpus is None and data == RECORDED:
        raise InputError("data.layout=recorded stands for a corpus from Python. Give that to earmark.train.")
    corpus = corpus or corpus_from_settings(data)
    if not corpus.validation and corpus.folds:
        if given.get("model", {}).get("kind") != "forest" or given["fusion"]["kind"] != "none":
            raise InputError("Only a forest alone pools the official folds. Validate on one: data.fold=1.")
    elif not corpus.validation:
        raise InputError(
            "The corpus has too few labelled recordings to validate on. Add some in validation/."
        )
    return corpus


def _explain(given: Any, error: Any) -> str:
    path, known = [], {}
    for step in error["loc"]:  # it also names the members of unions, which are no keys
        if isinstance(given, dict) and step in given:
            path.append(str(step))
            given, known = given[step], given
    key, message = ".".join(path), error["msg"].removeprefix("Value error, ")
    if error["type"] == "extra_forbidden":
        return f"Nothing reads {key}. Beside it are: {', '.join(name for name in known if name != path[-1])}."
    if error["type"] == "missing":
        return f"{'.'.join([*path, error['loc'][-1]])} is not set."
    return f"{key or 'The config'}: {message}." if isinstance(given, dict) else f"{key}={given}: {message}."
