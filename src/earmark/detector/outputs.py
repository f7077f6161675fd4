"""Models' outputs for a part of a corpus, kept in the cache."""

import zlib
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from earmark.corpus.corpus import Part
from earmark.data.store import Store
from earmark.detector.detector import Outputs
from earmark.detector.file import checksum
from earmark.formats.atomic import atomic
from earmark.formats.cache import cache_path, stamp
from earmark.windows import Model, outputs_of


def part_outputs(models: Iterable[Model], part: Part) -> list[Outputs]:
    """Every model's outputs for each recording. They are cached, so fusing finished runs needs no audio."""
    sources = [(stamp(recording.path), recording.channel) for recording in part]
    outputs = {model: _cached(model, part, sources) for model in models}
    return [{model: own[number] for model, own in outputs.items()} for number in range(len(part))]


def _cached(model: Model, part: Part, sources: object) -> list[np.ndarray]:
    if model.settings.parts:  # the key cannot tell when their code has changed
        return _computed(model, part)
    file = cache_path("outputs", _code(), model.settings, checksum(model.state_dict()), sources)
    # The archive has checksums, so an entry that was cut short or damaged raises.
    with suppress(OSError, EOFError, ValueError, KeyError, BadZipFile), file.open("rb") as entry:
        stored = np.load(entry)
        return np.split(stored["outputs"], stored["ends"][:-1])
    outputs = _computed(model, part)
    with atomic(file) as partial, partial.open("wb") as out:
        np.savez(out, outputs=np.concatenate(outputs), ends=np.cumsum([len(o) for o in outputs]))
    return outputs


def _computed(model: Model, part: Part) -> list[np.ndarray]:
    store = Store(part, model.sample_rate)
    return list(outputs_of(model, (store[source].numpy() for source in range(len(store)))))


@cache
def _code() -> list[int]:
    """Changes with any edit to what lies between audio and a model's outputs."""
    package = Path(__file__).parents[1]
    folders = "detector", "features", "forest", "neural"
    files = [
        package / "windows.py",
        *(file for name in folders for file in sorted(package.glob(f"{name}/*.py"))),
    ]
    return [zlib.crc32(file.read_bytes()) for file in files]
