"""Time detection with each kind of model: start-up, folders, long recordings and streams.

The plain loop reads each clip with librosa, takes librosa's log-mel, runs the same network on that clip alone,
and thresholds a median filter.
"""

import argparse
import sys
from contextlib import redirect_stdout
from functools import partial
from io import StringIO
from pathlib import Path

import librosa
import numpy as np
import scipy.ndimage
import soundfile
import torch
from timing import EARMARK, command, show, timed
from workshop import MODELS, SAMPLE_RATE, SECONDS, SIZES, corpus, detector, recording

import earmark
from earmark.cli.main import run


def plain_loop(folder: Path, files: list[Path]) -> list[tuple[str, int, int, int]]:
    network, events = earmark.load(folder, "cpu").model, []
    own = network.settings.features
    sizes = {"n_fft": len(network.log_mel.window), "hop_length": network.feature_hop, "n_mels": own.bands}
    for file in files:
        samples, rate = librosa.load(file, sr=own.sample_rate)
        mel = librosa.feature.melspectrogram(y=samples, sr=rate, fmin=own.low, fmax=own.high, **sizes)
        frames = mel.shape[1] // network.shape.time_pooling
        bands = torch.from_numpy(
            librosa.power_to_db(mel, top_db=None).T[: frames * network.shape.time_pooling]
        )
        with torch.no_grad():
            scores = network.predict(bands[None], torch.ones(1, frames, dtype=torch.bool)).frames[0].numpy()
        for label, active in enumerate(scipy.ndimage.median_filter(scores, (5, 1)).T > 0.5):
            edges = np.flatnonzero(np.diff(active, prepend=False, append=False))
            events += [(file.name, label, *pair) for pair in edges.reshape(-1, 2)]
    return events


def detect(*words: object) -> None:
    with redirect_stdout(StringIO()):
        assert run(["detect", *map(str, words)]) == 0


def streamed(folder: Path, samples: np.ndarray) -> None:
    stream = earmark.load(folder).stream(SAMPLE_RATE)
    for start in range(0, len(samples), SAMPLE_RATE // 10):
        stream.push(samples[start : start + SAMPLE_RATE // 10])
    stream.finish()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=[*MODELS, "fusion"], help="names, or folders of runs")
    parser.add_argument(
        "--hours", type=int, help="only compare the memory for ten minutes and this many hours"
    )
    args = parser.parse_args()
    folders = {name: Path(name) if Path(name).is_dir() else detector(name) for name in args.models}
    if args.hours:
        for name, folder in folders.items():
            for minutes in 10, 60 * args.hours:
                whole = command(*EARMARK, "detect", folder, recording(minutes))
                show(f"{name}: earmark detect, {minutes} minutes", whole, audio=60 * minutes)
        return
    show("earmark --help", command(*EARMARK, "--help", repeats=3))
    bare = {"importing torch": command(sys.executable, "-c", "import torch", repeats=2)}
    for name, folder in folders.items():
        loaded = earmark.load(folder)
        show(
            f"{name}: earmark detect, one clip",
            command(*EARMARK, "detect", folder, corpus(SIZES[0]) / "train/0.wav", repeats=2),
            bare,
        )
        for clips in SIZES:
            audio, peers = corpus(clips) / "validation", {}
            if clips == SIZES[0] and loaded.models[-1].settings.kind == "network":
                peers["plain loop"] = timed(partial(plain_loop, folder, list(audio.glob("*.wav"))), 1)
            show(
                f"{name}: detect, {clips:,} clips",
                timed(partial(detect, folder, audio), clips == SIZES[0]),
                peers,
                clips * SECONDS,
            )
        for minutes in 3, 30:
            whole = timed(partial(loaded.detect, recording(minutes)), 0)
            show(f"{name}: Detector.detect, {minutes} minutes", whole, audio=60 * minutes)
            live = timed(partial(streamed, folder, soundfile.read(recording(minutes), dtype="float32")[0]), 0)
            show(
                f"{name}: a stream of 0.1 s blocks, {minutes} minutes",
                live,
                {"the whole file": whole},
                60 * minutes,
            )


if __name__ == "__main__":
    main()
