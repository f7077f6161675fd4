"""Audio decoded and resampled once, then mapped into memory."""

import os
import sys
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from earmark.corpus.corpus import Recording
from earmark.formats.atomic import atomic
from earmark.formats.audio import Resampler, open_audio
from earmark.formats.cache import cache_path, stamp

END = b"\xff\xff\xff\x7fwhole\n\0\0"  # starts as NaN, which no decoded audio holds
# Samples. A map that can be written to counts against the page file, on Windows always. One that cannot keeps a
# file open, and other systems allow few of those.
READ_ONLY_FROM = 1 if sys.platform == "win32" else 2**26


class Store:
    """The recordings as mono float32 at one rate, one cache file each.

    A file appears only when whole and is named after its source's stamp, so parallel jobs need no lock and
    replaced audio is decoded anew. The system pages the files in and out, so they may exceed the memory.
    """

    def __init__(self, recordings: Sequence[Recording], sample_rate: int) -> None:
        self.sample_rate = sample_rate
        self.files = [cache_path("audio", stamp(r.path), r.channel, sample_rate) for r in recordings]
        missing = {file: r for file, r in zip(self.files, recordings, strict=True) if not _is_whole(file)}
        if missing:
            with ThreadPoolExecutor(torch.get_num_threads()) as pool:
                done = pool.map(self._decode, missing.values(), missing)
                list(tqdm(done, "Decoding", len(missing), unit="file", leave=False, delay=1))
        self.lengths = [(file.stat().st_size - len(END)) // 4 for file in self.files]

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, source: int) -> Tensor:
        return _mapped(self.files[source], self.lengths[source])

    def _decode(self, recording: Recording, file: Path) -> None:
        rate, blocks = open_audio(recording.path, recording.channel)
        resampler = Resampler(rate, self.sample_rate)
        with atomic(file) as partial, partial.open("wb") as out:
            for block in blocks:
                out.write(resampler.push(block, last=False).tobytes())
            out.write(resampler.push(block[:0], last=True).tobytes())
            out.write(END)


def _is_whole(file: Path) -> bool:
    """A copy, a crash or a full disk may have cut a file short since it was written."""
    try:
        with file.open("rb", buffering=0) as stored:
            stored.seek(-len(END), os.SEEK_END)
            return stored.read() == END
    except OSError:
        return False


@lru_cache(maxsize=8192)  # well under the system's limit on mappings
def _mapped(file: Path, length: int) -> Tensor:
    if length >= READ_ONLY_FROM:
        with warnings.catch_warnings(action="ignore"):  # that a tensor cannot be marked read-only
            return torch.from_numpy(np.memmap(file, np.float32, "r", shape=length))
    return torch.from_file(str(file), size=length, dtype=torch.float32)
