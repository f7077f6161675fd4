"""The detector file: safetensors, with every setting in JSON. Loading runs only code that the user allows."""

import zlib
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Annotated

import torch
from pydantic import Field
from safetensors import SafetensorError, safe_open
from safetensors.torch import save as serialise
from torch import Tensor

from earmark.detector.description import KEY, Header, naming_damage
from earmark.detector.detector import Detector
from earmark.detector.migrations import migrated_weights
from earmark.errors import InputError
from earmark.forest.forest import Forest, ForestSettings
from earmark.forest.quick import QuickForest, QuickForestSettings
from earmark.formats.atomic import atomic
from earmark.machine import device_type
from earmark.neural.network import MelNetwork, NetworkSettings
from earmark.neural.pretrained import PretrainedNetwork, PretrainedSettings
from earmark.parts import Allowed
from earmark.windows import Model

FILE_NAME = "detector.safetensors"

MODELS = {
    "network": MelNetwork,
    "pretrained": PretrainedNetwork,
    "forest": Forest,
    "quick_forest": QuickForest,
}
AnyModel = Annotated[
    NetworkSettings | PretrainedSettings | ForestSettings | QuickForestSettings, Field(discriminator="kind")
]


class _Header(Header[AnyModel]):
    checksum: int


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
    header = _Header.of(detector, lambda model: model.settings, checksum=checksum(tensors))
    with atomic(path) as temporary:
        temporary.write_bytes(serialise(tensors, {KEY: header.model_dump_json()}))


def load(
    path: str | PathLike[str], device: str | torch.device | None = None, allow: Iterable[Allowed] = ()
) -> Detector:
    """`earmark.load` for a detector file or a run's folder, whose models can be trained further, fused and exported."""
    allowed: list[Allowed] = [allow] if isinstance(allow, str) else list(allow)
    file = Path(path) / FILE_NAME if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise InputError(f"{file} does not exist. Name a detector file, or the folder of a finished run.")
    with naming_damage(file, f"Use a run's {FILE_NAME}.", SafetensorError):
        with safe_open(file, "pt") as stored:
            header = _Header.parsed((stored.metadata() or {})[KEY], file)
            tensors = {name: stored.get_tensor(name) for name in stored.keys()}  # noqa: SIM118 (no mapping)
        if checksum(tensors) != header.checksum or any(tensor.isnan().any() for tensor in tensors.values()):
            raise ValueError("its weights are damaged")
        detector = header.built(partial(_model, _states(migrated_weights(tensors).items()), allowed))
    try:
        return detector.to(device or device_type())
    except (RuntimeError, AssertionError) as error:
        raise InputError(
            f"The device {device} cannot be used ({str(error).splitlines()[0]}). Try cpu."
        ) from None


def _states(tensors: Iterable[tuple[str, Tensor]]) -> Iterator[dict[str, Tensor]]:
    states: dict[int, dict[str, Tensor]] = {}
    for key, tensor in tensors:
        number, name = key.split(".", 1)
        states.setdefault(int(number), {})[name] = tensor
    return (states[number] for number in sorted(states))


def _model(
    states: Iterator[dict[str, Tensor]], allow: list[Allowed], settings: AnyModel, classes: int
) -> Model:
    for part in settings.parts:
        part.admit(allow)
    with torch.random.fork_rng([]):  # drawing initial weights must not disturb the caller's seed
        module = MODELS[settings.kind](settings, classes)
    try:
        module.load_state_dict(next(states))
    except RuntimeError as error:
        if not settings.parts:
            raise
        names = " or ".join(part.target for part in settings.parts)
        cause = " ".join(str(error).split())[:300]
        raise InputError(f"{names} has changed since this detector was trained ({cause}).") from None
    return module.eval()
