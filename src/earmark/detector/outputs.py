"""Models' outputs for a part of a corpus, kept in the cache."""

import zlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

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
    stamps = [stamp(recording.path) for recording in part]
    heard = {}
    for model in models:
        file = cache_path("outputs", _code(), model.settings, checksum(model.state_dict()), stamps)
        if not file.exists():
            store = Store(part, model.sample_rate)
            outputs = list(outputs_of(model, (store[source].numpy() for source in range(len(store)))))
            with atomic(file) as partial, partial.open("wb") as out:
                np.savez(out, outputs=np.concatenate(outputs), ends=np.cumsum([len(o) for o in outputs]))
        with np.load(file) as stored:
            heard[model] = np.split(stored["outputs"], stored["ends"][:-1])
    return [{model: outputs[number] for model, outputs in heard.items()} for number in range(len(part))]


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
