"""Audio files as mono float32 blocks.

libsndfile reads what it reads well. MP3, whose length it misjudges, and M4A go to FFmpeg.
"""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import soundfile
import soxr

from earmark.errors import InputError
from earmark.formats import limits
from earmark.formats.atomic import atomic
from earmark.formats.audio_headers import Corrected, checked_size, cut_off
from earmark.formats.channels import Downmix

_SNDFILE_MAGIC = (b"RIFF", b"RIFX", b"RF64", b"riff", b"FORM", b"caff", b".snd", b"NIST", b"fLaC")
_UNKNOWN_LENGTH = 2**62
_BLOCK_VALUES = 2**18  # stays in the processor's cache
_BLOCK_SECONDS = 16  # bounds a block after upsampling
_LONGEST_OGG_PAGE = 65_307


class AudioInfo(NamedTuple):
    sample_rate: int
    duration: float


def probe(path: Path) -> AudioInfo:
    """A file's rate and length, without decoding it."""
    if (file := _open_sndfile(path)) is not None:
        with file:
            return _checked(path, file.samplerate, file.frames)
    from earmark.formats import ffmpeg

    return _checked(path, *ffmpeg.measure(path)[:2])


def open_audio(path: Path, channel: int | None = None) -> tuple[int, Iterator[np.ndarray]]:
    """A file's own rate, and its samples in mono blocks. Damage may show only while iterating.

    `channel` counts from 1. Without it, the channels are mixed as `Downmix` does.
    """
    downmix, blocks = open_channels(path, channel)
    return downmix.rate, downmix.all(blocks)


def open_channels(path: Path, channel: int | None = None) -> tuple[Downmix, Iterator[np.ndarray]]:
    """The Downmix for a file, and the blocks (frames, channels) that it is to mix."""
    if (file := _open_sndfile(path)) is not None:
        rate, frames, channels = file.samplerate, file.frames, file.channels
        blocks, slack = _decode(path, file), 0
    else:
        from earmark.formats import ffmpeg

        rate, frames, channels = ffmpeg.measure(path)
        blocks, slack = ffmpeg.decode(path, frames), ffmpeg.SLACK
    _checked(path, rate, frames)
    downmix = Downmix(rate, channel, path)
    downmix.expect(channels)
    return downmix, _checked_blocks(path, blocks, rate, frames - slack)


class Resampler:
    """Converts consecutive blocks to another rate, with the same result as for all of them at once."""

    def __init__(self, from_rate: int, to_rate: int) -> None:
        self._stream = None if from_rate == to_rate else soxr.ResampleStream(from_rate, to_rate, 1)

    def push(self, block: np.ndarray, last: bool = False) -> np.ndarray:
        block = np.ascontiguousarray(block, np.float32)
        return block if self._stream is None else self._stream.resample_chunk(block, last)


@cache
def resampling_lag(from_rate: int, to_rate: int) -> float:
    """The most seconds that a Resampler holds back. It depends on the filters that soxr picks, so it is measured."""
    if from_rate == to_rate:
        return 0
    # It holds some 1,000 samples of the lower rate, so blocks of 16 of those show its cycle closely.
    size = math.ceil(16 * from_rate / min(from_rate, to_rate))
    resampler, block = Resampler(from_rate, to_rate), np.zeros(size, np.float32)
    returned = np.cumsum([len(resampler.push(block)) for _ in range(600)]) / to_rate
    # Between two blocks, and in a rare phase of its stages, it can hold a little more than is seen here.
    return float((np.arange(3, 603) * size / from_rate - returned).max())


def read_audio(path: Path, sample_rate: int, channel: int | None = None) -> np.ndarray:
    """A whole file at the given rate, (samples,)."""
    rate, blocks = open_audio(path, channel)
    resampler = Resampler(rate, sample_rate)
    return np.concatenate([*map(resampler.push, blocks), resampler.push(np.empty(0), last=True)])


class _ForwardFile(soundfile.SoundFile):
    """soundfile seeks after every read, which is slow and, in compressed audio, can change samples."""

    def seekable(self) -> bool:
        return False

    def close(self) -> None:
        super().close()
        if isinstance(self.name, Corrected):
            self.name.close()


def _open_sndfile(path: Path) -> soundfile.SoundFile | None:
    """The open file, or None if it is one for FFmpeg."""
    try:
        with path.open("rb") as raw:
            size = os.fstat(raw.fileno()).st_size
            if not _suits_sndfile(path, raw, size):
                return None
            correction = checked_size(path, raw, size)
    except OSError as error:
        raise InputError(f"{path}: cannot open it ({error.strerror}).") from None
    try:
        name = str(path) if os.name == "nt" else bytes(path)  # which needn't be UTF-8
        file = _ForwardFile(Corrected(path, correction) if correction else name)
    except soundfile.LibsndfileError:
        return None
    if not 0 < file.frames < _UNKNOWN_LENGTH:  # written to a pipe, so the header was never completed
        file.close()
        return None
    return file


def _suits_sndfile(path: Path, raw: BinaryIO, size: int) -> bool:
    """Also catches where it would stop early without a word: in cut or joined Oggs, and at 4 GB of a WAV."""
    head = raw.read(18)
    if not head:
        raise InputError(f"{path}: the file is empty. Replace or remove it.")
    if head.startswith(b"OggS"):
        raw.seek(max(0, size - _LONGEST_OGG_PAGE))
        page = b"OggS" + raw.read().rpartition(b"OggS")[2]
        if len(page) < 27 or len(page) < 27 + page[26] + sum(page[27 : 27 + page[26]]):
            raise cut_off(path)
        return page[14:18] == head[14:18]  # the stream's serial number
    if head.startswith(b"RIFF") and size > 2**32 + 8:
        raise InputError(f"{path}: holds more than the 4 GB that a WAV header can count. Save it as RF64.")
    return head.startswith(_SNDFILE_MAGIC)


def _decode(path: Path, file: soundfile.SoundFile) -> Iterator[np.ndarray]:
    """Blocks (frames, channels). 16-bit samples stay integers, which numpy converts faster."""
    dtype = "int16" if file.subtype == "PCM_16" else "float32"
    size = min(_BLOCK_VALUES // file.channels, _BLOCK_SECONDS * file.samplerate, file.frames)
    with file:
        try:
            while len(block := file.read(size, dtype, always_2d=True)):
                yield block
        except soundfile.LibsndfileError:
            raise cut_off(path) from None


def _checked_blocks(
    path: Path, blocks: Iterator[np.ndarray], rate: int, expected: int
) -> Iterator[np.ndarray]:
    """The same blocks, as long as they are finite and as many as expected."""
    done = 0
    for block in blocks:
        if block.dtype != np.int16 and not (finite := np.isfinite(block)).all():
            second = (done + finite.all(1).argmin()) / rate
            raise InputError(f"{path}: the sample at {second:.3f} s is NaN or infinite. Export it again.")
        done += len(block)
        yield block
    if done < max(expected, 1):
        raise cut_off(path)


def _checked(path: Path, rate: int, frames: int) -> AudioInfo:
    lowest, highest = limits.SAMPLE_RATES
    if frames <= 0:
        raise InputError(f"{path}: the file is empty of samples. Replace or remove it.")
    if not lowest <= rate <= highest:
        raise InputError(f"{path}: its rate of {rate} Hz is outside {lowest} to {highest:,} Hz. Resample it.")
    if frames / rate > limits.RECORDING_SECONDS:
        raise InputError(f"{path}: longer than the limit of {limits.RECORDING_HOURS:,} hours. Split it.")
    return AudioInfo(rate, frames / rate)


@contextmanager
def writing_audio(path: Path, rate: int) -> Iterator[soundfile.SoundFile]:
    """A mono float32 WAV file of any length, which appears only when whole."""
    try:
        with (
            atomic(path) as partial,
            soundfile.SoundFile(partial, "w", rate, 1, "FLOAT", format="RF64") as out,
        ):
            yield out
    except soundfile.LibsndfileError:  # it says only "System error"
        raise OSError(f"{path} could not be written. Is its disk full or read-only?") from None
