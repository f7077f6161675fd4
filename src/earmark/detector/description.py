"""What a stored detector says about itself in JSON. The detector file and the ONNX export differ only in `model`."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Generic, Literal, Self, TypeVar

import numpy as np
from pydantic import Field, ValidationError, model_validator

from earmark.decoding.boxes import BoxDecoder
from earmark.decoding.threshold import ThresholdDecoder
from earmark.decoding.viterbi import ViterbiDecoder
from earmark.detector.bands import Bands
from earmark.detector.detector import Detector, Single
from earmark.detector.fused import Fused
from earmark.errors import InputError
from earmark.forest.peaks import PeakDecoder
from earmark.formats import limits
from earmark.settings import Settings
from earmark.windows import Model

FORMAT = 4
KEY = "earmark"  # of the JSON in a file's metadata
MOST_MEMBERS = 1000

AnyDecoder = Annotated[
    ThresholdDecoder | BoxDecoder | ViterbiDecoder | PeakDecoder, Field(discriminator="kind")
]
M = TypeVar("M")  # a model's settings


class _Description(Settings):
    classes: tuple[str, ...] = Field(min_length=1, max_length=limits.CLASSES)

    @model_validator(mode="after")
    def _one_value_a_class(self) -> Self:
        lists = [value for _, value in getattr(self, "decoder", None) or () if isinstance(value, tuple)]
        lists += filter(None, [getattr(self, "bands", None)])
        if any(
            len(values) != len(set(self.classes))
            for values in [self.classes, *lists, *getattr(self, "weights", ())]
        ):
            raise ValueError("a list does not have one value for each class")
        return self


class _Single(_Description, Generic[M]):
    kind: Literal["single"]
    model: M
    decoder: AnyDecoder
    bands: Bands | None = None


class _Fused(_Description, Generic[M]):
    kind: Literal["fused"]
    members: "tuple[Annotated[_Single[M] | _Fused[M], Field(discriminator='kind')], ...]" = Field(
        max_length=MOST_MEMBERS
    )
    weights: tuple[tuple[Annotated[float, Field(ge=0, le=1)], ...], ...]
    decoder: ThresholdDecoder | BoxDecoder | None


class Header(Settings, Generic[M]):
    format: int
    detector: _Single[M] | _Fused[M] = Field(discriminator="kind")

    @classmethod
    def of(cls, detector: Detector, settings_of: Callable[[Model], M], **others: object) -> Self:
        return cls.model_validate({"format": FORMAT, "detector": _fields(detector, settings_of), **others})

    @classmethod
    def parsed(cls, text: str, file: Path) -> Self:
        fields = json.loads(text)
        if fields["format"] > FORMAT:
            raise InputError(f"{file} has format {fields['format']}, from a later Earmark. Upgrade Earmark.")
        return cls.model_validate(fields)

    def built(self, model_of: Callable[[M, int], Model]) -> Detector:
        """`model_of` gets each model's settings and its number of classes, in the order of `Detector.models`."""
        return _built(self.detector, model_of)


@contextmanager
def naming_damage(file: Path, remedy: str, other: type[Exception]) -> Iterator[None]:
    """Turns what goes wrong in reading a stored detector, with the error of its library, into an error for the user."""
    try:
        yield
    except InputError:
        raise
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{file} is damaged: {'.'.join(map(str, first['loc']))}: {first['msg']}.") from None
    except (KeyError, TypeError, ValueError, RuntimeError, StopIteration, other) as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"{file} is no Earmark detector, or is damaged ({cause}). {remedy}") from None


def _fields(detector: Detector, settings_of: Callable[[Model], Any]) -> dict[str, object]:
    fields: dict[str, object] = {"classes": detector.classes, "decoder": detector.decoder}
    if isinstance(detector, Single):
        return fields | {"kind": "single", "model": settings_of(detector.model), "bands": detector.bands}
    assert isinstance(detector, Fused)
    members = [_fields(member, settings_of) for member in detector.members]
    return fields | {"kind": "fused", "members": members, "weights": detector.weights.tolist()}


def _built(description: _Single[M] | _Fused[M], model_of: Callable[[M, int], Model]) -> Detector:
    if isinstance(description, _Fused):
        members = [_built(member, model_of) for member in description.members]
        return Fused(members, np.array(description.weights), description.decoder, description.classes)
    model = model_of(description.model, len(description.classes))
    return Single(model, description.decoder, description.classes, description.bands)
