"""Everything that a run is told, checked: a key that nothing reads is an error."""

from typing import Any, Self

from pydantic import model_validator

from earmark.corpus.corpus import Corpus
from earmark.corpus.layouts import corpus_from_settings
from earmark.errors import InputError
from earmark.fusion.methods import AnyFusion
from earmark.metrics.scoring import Scoring
from earmark.runs.data_record import RECORDED, AnyData
from earmark.runs.logger_settings import Logging
from earmark.settings import Settings, Text, checked
from earmark.training.hyperparameters import Hyperparameters


class DataConfig(Settings):
    data: AnyData


class LoggerConfig(Settings):
    logger: Logging


class ScoringConfig(Settings):
    scoring: Scoring


class FuseConfig(DataConfig, LoggerConfig, ScoringConfig):
    fusion: AnyFusion
    members: list[Text]
    overwrite: bool
    allow: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _members_are_used(self) -> Self:
        if self.members and self.fusion.kind == "none":
            raise ValueError("members are given, but fusion is none. Add fusion=classwise_best, or another")
        return self


class TrainConfig(Hyperparameters, FuseConfig):
    init_from: Text | None


def read_corpus(given: dict[str, Any], corpus: Corpus | None = None) -> Corpus:
    """The corpus that `data` describes, unless it is at hand."""
    data = checked(DataConfig, {"data": given.get("data")}).data.model_dump(mode="json")
    if corpus is None and data == RECORDED:
        raise InputError("data.layout=recorded stands for a corpus from Python. Give that to earmark.train.")
    corpus = corpus or corpus_from_settings(data)
    if not corpus.validation and corpus.folds:
        if given.get("model", {}).get("kind") != "forest" or given["fusion"]["kind"] != "none":
            raise InputError(
                "Only model=car_forest alone pools the official folds. Validate on one: data.fold=1."
            )
    elif not corpus.validation:
        raise InputError(
            "The corpus has too few labelled recordings to validate on. Add some in validation/."
        )
    return corpus
