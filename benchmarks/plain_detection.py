"""Detection as one would write it with librosa, numpy and eager torch, on a detector's own weights.

    python benchmarks/plain_detection.py DETECTOR AUDIO [PICTURE]

Audio is read whole with librosa and scored one window at a time, with the model's own window and overlap. A network
gets librosa's log-mel, and torch's ordinary layers. A forest walks all its trees at once in numpy, adds each vote's
Gaussian, pairs scipy's peaks and marks the frames between them. A fusion is the members' mean. Events are
where a median filter passes 0.5.
"""

import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import librosa
import numpy as np
import scipy.ndimage
import soxr
import torch
from threadpoolctl import threadpool_limits

import earmark
from earmark.neural.encoders import Layers

threadpool_limits(1, "blas")  # numpy's idle threads would spin on the cores that torch needs


def log_mel(network: Any, samples: np.ndarray) -> torch.Tensor:
    """(frames, bands), cut to whole output frames."""
    own = getattr(network, "front_end", None) or network.encoder.log_mel
    power = np.abs(librosa.stft(samples, n_fft=len(own.window), hop_length=own.hop)) ** 2
    bands = librosa.power_to_db(power.T @ own.bank.numpy(), top_db=None)
    return torch.from_numpy(bands[: len(samples) // network.hop * network.architecture.time_pooling])


def predict(network: Any, bands: torch.Tensor) -> torch.Tensor:
    if isinstance(layers := getattr(network.encoder, "layers", None), Layers):
        network.encoder.layers = torch.nn.Sequential(*layers).train(layers.training)
    valid = torch.ones(len(bands), bands.shape[1] // network.architecture.time_pooling, dtype=torch.bool)
    return network.predict(bands, valid).frames


def cepstra(forest: Any, samples: np.ndarray) -> np.ndarray:
    own = forest.cepstra
    bands = np.abs(librosa.stft(samples, n_fft=len(own.window), hop_length=own.hop)).T @ own.bank.numpy()
    return np.log(bands[:-1] + 1e-6) @ own.dct.numpy()


@cache
def gaussian(mean: float, variance: float) -> tuple[int, np.ndarray]:
    at = np.arange(round(mean - 4 * variance**0.5), round(mean + 4 * variance**0.5) + 1)
    return int(at[0]), np.exp(-((at - mean) ** 2) / (2 * variance)) / np.sqrt(2 * np.pi * variance)


def votes(forest: Any, label: int, x: np.ndarray) -> np.ndarray:
    """Smoothed onset and offset votes (2, frames), before they are scaled."""
    tests, share, mean, variance = (tensor.numpy() for tensor in forest.trees(label))
    trees, frames = np.arange(len(tests))[:, None], np.arange(len(x))
    nodes = np.ones((len(tests), len(x)), int)
    for _ in range(forest.settings.depth):
        r, q, threshold = tests[trees, nodes].transpose(2, 0, 1)
        nodes = 2 * nodes + (x[frames, r] - x[frames, q] > threshold / 128)  # it is stored in 128ths
    leaves, spare = nodes - tests.shape[1], 2 * forest.margin
    shares, total = share[trees, leaves], np.zeros((2, len(x) + 2 * spare))
    for tree, frame in np.argwhere((shares > 0) & (shares >= float(forest.alpha[label]))).tolist():
        leaf = tree, leaves[tree, frame]
        for side, sign in enumerate((-1, 1)):
            first, values = gaussian(sign * mean[leaf].item(side), variance[leaf].item(side))
            total[side, spare + frame + first :][: len(values)] += shares[tree, frame] * values
    return scipy.ndimage.uniform_filter1d(total[:, spare:-spare], 2 * forest.half_width + 1) / len(tests)


def pairs(own: np.ndarray, beta: float, longest: float) -> Iterator[tuple[int, int]]:
    """Each peak of offset votes, with the last peak of onset votes since the one before."""
    from scipy.signal import find_peaks

    onsets, offsets = (find_peaks(curve, beta)[0] for curve in own)
    previous = -1
    for offset in offsets:
        if len(near := onsets[(onsets > previous) & (onsets <= offset) & (onsets > offset - longest)]):
            yield near[-1], offset + 1
        previous = offset


def window_scores(member: Any, samples: np.ndarray) -> np.ndarray:
    """(frames, classes)"""
    model = member.model
    if model.settings.kind != "forest":
        with torch.no_grad():
            return predict(model, log_mel(model, samples)[None])[0].numpy()
    x = cepstra(model, samples)
    scores = np.zeros((len(x), len(member.classes)), np.float32)
    for label, (beta, longest) in enumerate(zip(member.decoder.beta, member.decoder.longest, strict=True)):
        own = votes(model, label, x) / model.scale[:, label, None].numpy()
        for onset, offset in pairs(own, np.inf if beta is None else beta, longest / member.hop):
            scores[onset:offset, label] = 1
    return scores


class Buffer:
    """One member's buffer. Each window gives up half of the overlap at either inner edge."""

    def __init__(self, member: Any, rate: int, hop: float) -> None:
        self.member, self.model, self.hop = member, member.model, hop
        same = rate == self.model.sample_rate
        self.resampler = None if same else soxr.ResampleStream(rate, self.model.sample_rate, 1)
        self.samples, self.skip, self.frames = np.empty(0, np.float32), 0, 0
        self.scores = np.empty((0, len(member.classes)), np.float32)

    def push(self, block: np.ndarray, last: bool) -> None:
        model, length = self.model, self.model.window * self.model.hop
        block = self.resampler.resample_chunk(block, last) if self.resampler else block
        self.samples, new = np.concatenate([self.samples, block]), []
        stride = model.window - model.overlap
        while len(self.samples) > length:
            new.append(
                window_scores(self.member, self.samples[:length])[self.skip : stride + model.overlap // 2]
            )
            self.samples, self.skip = self.samples[stride * model.hop :], model.overlap // 2
        if last:
            padded = np.pad(self.samples, (0, -len(self.samples) % model.hop))
            new.append(window_scores(self.member, padded)[self.skip :])
        if new:  # on the frames of the finest member
            scores = np.concatenate(new)
            edges = np.round((self.frames + np.arange(len(scores) + 1)) * self.member.hop / self.hop)
            self.scores = np.concatenate([self.scores, scores.repeat(np.diff(edges).astype(int), 0)])
            self.frames += len(scores)


def streamed(detector: Any, blocks: list[np.ndarray], rate: int) -> Iterator[np.ndarray]:
    """Frame scores, as soon as every member has them."""
    buffers = [Buffer(m, rate, detector.hop) for m in getattr(detector, "members", [detector])]
    for number, block in enumerate(blocks, 1):
        for buffer in buffers:
            buffer.push(block, number == len(blocks))
        if ready := min(len(buffer.scores) for buffer in buffers):
            yield np.mean([buffer.scores[:ready] for buffer in buffers], 0)
            for buffer in buffers:
                buffer.scores = buffer.scores[ready:]


def frame_scores(detector: Any, file: Path) -> np.ndarray:
    samples, rate = librosa.load(file, sr=None)
    return next(streamed(detector, [samples], rate))


def events(scores: np.ndarray, hop: float, median: int = 5, threshold: float = 0.5) -> list[tuple]:
    """Rows of label, onset and offset."""
    active = threshold < scipy.ndimage.median_filter(scores, (median, 1)).T
    labels, edges = np.nonzero(np.diff(active, prepend=False, append=False))
    return list(zip(labels[::2].tolist(), *(edges.reshape(-1, 2).T * hop).tolist(), strict=True))


def detect(detector: Any, files: Iterable[Path]) -> list[list[tuple]]:
    return [events(frame_scores(detector, file), detector.hop) for file in files]


def draw(file: Path, scores: np.ndarray, found: list[tuple], out: Any, kind: str = "png") -> None:
    """librosa's mel spectrogram over the frame scores and the events."""
    from matplotlib.figure import Figure

    samples, rate = librosa.load(file, sr=None)
    bands = librosa.power_to_db(librosa.feature.melspectrogram(y=samples, sr=rate, hop_length=1024))
    figure, seconds = Figure((8, 5)), len(samples) / rate
    above, middle, below = figure.subplots(3, sharex=True)
    above.imshow(bands, aspect="auto", origin="lower", extent=(0, seconds, 0, len(bands)))
    middle.plot(np.linspace(0, seconds, len(scores)), scores)
    below.hlines(*np.reshape(found, (-1, 3)).T, linewidth=4)
    figure.savefig(out, format=kind)


if __name__ == "__main__":
    loaded, audio = earmark.load(sys.argv[1], "cpu"), Path(sys.argv[2])
    scored = frame_scores(loaded, audio)
    if sys.argv[3:]:
        draw(audio, scored, events(scored, loaded.hop), sys.argv[3])
    else:
        print(*events(scored, loaded.hop), sep="\n")
