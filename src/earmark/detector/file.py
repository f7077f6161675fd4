"""The detector file: safetensors, with every setting in JSON. Loading runs only code that the user allows."""

import json
import zlib
from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
import torch
from pydantic import Field, ValidationError, model_validator
from safetensors import SafetensorError, safe_open
from safetensors.torch import save as serialise
from torch import Tensor

from earmark.decoding.boxes import BoxDecoder
from earmark.decoding.threshold import ThresholdDecoder
from earmark.detector.bands import Bands
from earmark.detector.detector import Detector, Single
from earmark.detector.fused import Fused
from earmark.detector.migrations import migrated_weights
from earmark.errors import InputError
from earmark.forest.forest import Forest, ForestSettings
from earmark.forest.peaks import PeakDecoder
from earmark.formats import limits
from earmark.formats.atomic import atomic
from earmark.machine import device_type
from earmark.neural.network import MelNetwork, NetworkSettings
from earmark.neural.pretrained import PretrainedNetwork, PretrainedSettings
from earmark.parts import Allowed
from earmark.settings import Settings
from earmark.windows import Model

FORMAT = 2
FILE_NAME = "detector.safetensors"
MOST_MEMBERS = 1000

MODELS = {"network": MelNetwork, "pretrained": PretrainedNetwork, "forest": Forest}
AnyModel = Annotated[NetworkSettings | PretrainedSettings | ForestSettings, Field(discriminator="kind")]
AnyDecoder = Annotated[ThresholdDecoder | BoxDecoder | PeakDecoder, Field(discriminator="kind")]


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


class _Single(_Description):
    kind: Literal["single"]
    model: AnyModel
    decoder: AnyDecoder
    bands: Bands | None = None


class _Fused(_Description):
    kind: Literal["fused"]
    members: "tuple[Annotated[_Single | _Fused, Field(discriminator='kind')], ...]" = Field(
        max_length=MOST_MEMBERS
    )
    weights: tuple[tuple[Annotated[float, Field(ge=0, le=1)], ...], ...]
    decoder: ThresholdDecoder | BoxDecoder | None


class _Header(Settings):
    format: int
    checksum: int
    detector: _Single | _Fused = Field(discriminator="kind")


def checksum(tensors: Mapping[str, Tensor]) -> int:
    total = 0
    for name in sorted(tensors):
        total = zlib.crc32(tensors[name].cpu().contiguous().view(-1).view(torch.uint8).numpy().data, total)
    return total


def save(detector: Detector, path: Path) -> None:
    tensors = {
        f"{number}.{name}": tensor.cpu().clone(memory_format=torch.contiguous_format)
        for number, model in enumerate(detector.models)
        for name, tensor in model.state_dict().items()
    }
    header = _Header(format=FORMAT, checksum=checksum(tensors), detector=_describe(detector))
    with atomic(path) as partial:
        partial.write_bytes(serialise(tensors, {"earmark": header.model_dump_json()}))


def load(
    path: str | PathLike[str], device: str | torch.device | None = None, allow: Iterable[Allowed] = ()
) -> Detector:
    """The detector in a file or a run's folder, on `device` (by default a CUDA device if there is one).

    A detector with parts of one's own needs `allow`: the names of their packages, or their classes or instances.
    """
    allowed: list[Allowed] = [allow] if isinstance(allow, str) else list(allow)
    file = Path(path) / FILE_NAME if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise InputError(f"{file} does not exist. Name a detector file, or the folder of a finished run.")
    try:
        with safe_open(file, "pt") as stored:
            fields = json.loads((stored.metadata() or {})["earmark"])
            if fields["format"] > FORMAT:
                raise InputError(
                    f"{file} has format {fields['format']}, from a later Earmark. Upgrade Earmark."
                )
            header = _Header.model_validate(fields)
            tensors = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118 (no mapping)
        if checksum(tensors) != header.checksum or any(tensor.isnan().any() for tensor in tensors.values()):
            raise ValueError("its weights are damaged")
        detector = _build(header.detector, _states(migrated_weights(tensors).items()), allowed)
    except InputError:
        raise
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{file} is damaged: {'.'.join(map(str, first['loc']))}: {first['msg']}.") from None
    except (SafetensorError, KeyError, TypeError, ValueError, RuntimeError, StopIteration) as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(
            f"{file} is no Earmark detector, or is damaged ({cause}). Use a run's {FILE_NAME}."
        ) from None
    try:
        return detector.to(device or device_type())
    except (RuntimeError, AssertionError) as error:
        raise InputError(
            f"The device {device} cannot be used ({str(error).splitlines()[0]}). Try cpu."
        ) from None


def _describe(detector: Detector) -> _Single | _Fused:
    fields: dict[str, object] = {"classes": detector.classes, "decoder": detector.decoder}
    if isinstance(detector, Single):
        return _Single.model_validate(
            fields | {"kind": "single", "model": detector.model.settings, "bands": detector.bands}
        )
    assert isinstance(detector, Fused)
    members = [_describe(member) for member in detector.members]
    return _Fused.model_validate(
        fields | {"kind": "fused", "members": members, "weights": detector.weights.tolist()}
    )


def _states(tensors: Iterable[tuple[str, Tensor]]) -> Iterator[dict[str, Tensor]]:
    states: dict[int, dict[str, Tensor]] = {}
    for key, tensor in tensors:
        number, name = key.split(".", 1)
        states.setdefault(int(number), {})[name] = tensor
    return (states[number] for number in sorted(states))


def _build(
    description: _Single | _Fused, states: Iterator[dict[str, Tensor]], allow: list[Allowed]
) -> Detector:
    if isinstance(description, _Fused):
        members = [_build(member, states, allow) for member in description.members]
        return Fused(members, np.array(description.weights), description.decoder, description.classes)
    for part in description.model.parts:
        part.admit(allow)
    with torch.random.fork_rng([]):  # drawing initial weights must not disturb the caller's seed
        module = MODELS[description.model.kind](description.model, len(description.classes))
    try:
        module.load_state_dict(next(states))
    except RuntimeError as error:
        if not description.model.parts:
            raise
        names = " or ".join(part.target for part in description.model.parts)
        cause = " ".join(str(error).split())[:300]
        raise InputError(f"{names} has changed since this detector was trained ({cause}).") from None
    model: Model = module.eval()
    return Single(model, description.decoder, description.classes, description.bands)
