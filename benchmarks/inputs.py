"""Time what comes before a model: loading a corpus, features, and mixing.

A first load checks the corpus, decodes and resamples it, and stores the samples; a second finds them stored. The plain
versions are librosa.load alone, which keeps nothing, and librosa.load with np.save, then np.load with a memory map.
Plain mixing is a Dataset that adds one event to one clip and marks the frames.
"""

import os
import warnings
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import librosa
import numpy as np
import soundfile
import torch
import torchaudio
from nnAudio.features import Gammatonegram, MelSpectrogram
from timing import arguments, run_parts, show, timed
from torch_audiomentations.augmentations.mix import Mix
from workshop import SAMPLE_RATE, SECONDS, SIZES, corpus

import earmark
from earmark.corpus.corpus import Recording
from earmark.data.augmentation import EventAddition
from earmark.detector.allocator import keep_freed_memory
from earmark.features.gammatone import GammatoneCepstra, GammatoneSettings
from earmark.features.log_mel import LogMel, LogMelSettings

ADDITION = EventAddition(kind="event_addition", probability=1, seconds=None)
LENGTH = SECONDS * SAMPLE_RATE


def data(clips: int, rate: int = SAMPLE_RATE, size: int = 32) -> earmark.DataModule:
    return earmark.DataModule(
        earmark.read_corpus(corpus(clips)), rate, size, SECONDS, augmentations=[ADDITION]
    )


def loading() -> None:
    def decoded(files: list[Path], cache: str | None = None) -> None:
        for number, file in enumerate(files):
            samples = librosa.load(file, sr=16_000)[0]
            if cache:
                np.save(f"{cache}/{number}.npy", samples)

    def mapped(files: list[Path], cache: str) -> None:
        for number in range(len(files)):
            np.load(f"{cache}/{number}.npy", mmap_mode="r")

    for clips in SIZES:
        files, turns = list(corpus(clips).glob("*/*.wav")), []
        bare = timed(partial(decoded, files), 1)
        # Writing into memory that the system has never used can take several times as long, so each is taken thrice.
        for _ in range(3):
            with TemporaryDirectory() as cache, patch.dict(os.environ, EARMARK_CACHE=cache):
                turns.append([timed(partial(data, clips, 16_000), 0)._replace(result=None) for _ in range(2)])
            with TemporaryDirectory() as cache:
                turns[-1] += [timed(partial(job, files, cache), 0) for job in (decoded, mapped)]
        first, second, saving, mapping = map(min, zip(*turns, strict=True))
        size = f"{len(files):,} clips"
        show("first load, resampled", first, {"librosa": bare, "with np.save": saving}, size=size)
        show("second load", second, {"librosa": bare, "np.load": mapping}, size=size)


def features() -> None:
    mel = LogMel(
        LogMelSettings(
            kind="log_mel",
            sample_rate=SAMPLE_RATE,
            window=0.032,
            hop=1 / 64,
            bands=64,
            low=50,
            high=14_000,
            floor=-100,
        )
    )
    sizes = {"n_fft": 1024, "hop_length": 500, "n_mels": 64}
    nnaudio = MelSpectrogram(SAMPLE_RATE, fmin=50, fmax=14_000, verbose=False, **sizes)
    audio = torchaudio.transforms.MelSpectrogram(SAMPLE_RATE, f_min=50, f_max=14_000, **sizes)
    mel_peers = {
        "nnAudio": lambda x: nnaudio(x).log10(),
        "torchaudio": lambda x: audio(x).log10(),
        "librosa": lambda x: np.log10(librosa.feature.melspectrogram(y=x.numpy(), sr=SAMPLE_RATE, **sizes)),
    }
    cepstra = GammatoneCepstra(
        GammatoneSettings(
            kind="gammatone",
            sample_rate=16_000,
            window=0.1,
            hop=0.01,
            bands=64,
            low=50,
            high=8000,
            noise=None,
        )
    )
    gammatone = Gammatonegram(
        16_000, 1600, n_bins=64, hop_length=160, fmin=50, fmax=8000, power=1, verbose=False
    )
    front_ends = (
        ("log-mel", mel, LENGTH, mel_peers),
        (
            "gammatone cepstra",
            cepstra,
            LENGTH // 2,
            {"nnAudio": lambda x: gammatone(x).log().mT @ cepstra.dct},
        ),
    )
    for name, ours, length, peers in front_ends:
        for clips in 3, 30:
            x = torch.randn(clips, length)
            show(
                name,
                timed(partial(ours, x), 5),
                {n: timed(partial(f, x), 5) for n, f in peers.items()},
                size=f"{clips} clips",
            )


class PlainMixing(torch.utils.data.Dataset):
    """Eq. 1 clip by clip, with frame labels, from audio that `read` gives."""

    def __init__(self, part: tuple[Recording, ...], classes: tuple[str, ...], in_memory: bool) -> None:
        self.part, self.classes, self.rng = part, classes, np.random.default_rng(0)
        self.memory = {r.path: soundfile.read(r.path, dtype="float32")[0] for r in part} if in_memory else {}

    def read(self, recording: Recording, start: int = 0, stop: int | None = None) -> torch.Tensor:
        if self.memory:
            return torch.from_numpy(self.memory[recording.path][start:stop])
        return torch.from_numpy(soundfile.read(recording.path, start=start, stop=stop, dtype="float32")[0])

    def __getitem__(self, index: int) -> tuple[torch.Tensor, torch.Tensor]:
        own, other = (self.part[i] for i in self.rng.integers(len(self.part), size=2))
        onset, offset, label = other.events[0]
        event = self.read(other, int(onset * SAMPLE_RATE), int(offset * SAMPLE_RATE))
        at, alpha = int(self.rng.integers(LENGTH - len(event))), self.rng.random()
        mixed = alpha * self.read(own)
        mixed[at : at + len(event)] += (1 - alpha) * event
        targets = torch.zeros(640, len(self.classes))
        for start, stop, name in [*own.events, (at / SAMPLE_RATE, (at + len(event)) / SAMPLE_RATE, label)]:
            targets[int(start * 64) : int(stop * 64), self.classes.index(name)] = 1
        return mixed, targets


def mixing() -> None:
    keep_freed_memory()  # as in training; the peers gain from it too
    mix = Mix(p=1, output_type="dict")
    for size in 16, 160:
        module, rng = data(SIZES[0], size=size), np.random.default_rng(0)
        part, classes = module.corpus.strong, module.corpus.classes

        def ours(module: earmark.DataModule = module, rng: np.random.Generator = rng) -> torch.Tensor:
            return module.mixer(module.crops.draw(rng)).targets(640, 500)[0]

        peers = {}
        for name, in_memory in ("Dataset on files", False), ("Dataset in memory", True):
            loader = torch.utils.data.DataLoader(
                PlainMixing(part, classes, in_memory), size, sampler=range(size)
            )
            peers[name] = timed(lambda loader=loader: next(iter(loader)), 5)
        samples, targets = torch.randn(size, 1, LENGTH), torch.zeros(size, 1, 640, len(classes))
        peers["torch-audiomentations"] = timed(partial(mix, samples, SAMPLE_RATE, targets, 64), 5)
        show("mixing with labels", timed(ours, 10), peers, size=f"{size} clips")


def main() -> None:
    warnings.simplefilter("ignore")
    parts = {part.__name__: part for part in (loading, features, mixing)}
    with torch.no_grad():
        run_parts(parts, arguments(__doc__, parts).parse_args().parts)


if __name__ == "__main__":
    main()
