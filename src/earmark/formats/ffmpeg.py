"""MP3, M4A and other audio that FFmpeg reads better than libsndfile. Slow to import."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from earmark.errors import InputError

SLACK = 4096  # samples by which a codec's padding can make a whole file shorter than it says
# A playlist with an audio file's name must not make FFmpeg open what it lists.
_FORMATS = "mp3,mov,aac,matroska,ogg,flac,wav,w64,aiff,caf,asf,amr,wv"


def measure(path: Path) -> tuple[int, int, int]:
    """The rate, the number of samples that the file should hold, and the number of channels."""
    with _opened(path) as container:
        stream = container.streams.audio[0]
        if stream.duration and _states_length(path, container):
            # In a cut-off CAF file, only the frames are as declared.
            ticks = max(stream.duration, stream.frames)
        else:
            ticks = _count_ticks(container)
        return stream.rate, round(ticks * (stream.time_base or 0) * stream.rate), stream.channels


def decode(path: Path, frames: int) -> Iterator[np.ndarray]:
    """Float32 blocks (frames, channels), without the padding after the first `frames`."""
    with _opened(path) as container:
        gather = av.AudioResampler("flt", frame_size=2**16)
        for piece in chain(container.decode(audio=0), [None]):
            for block in gather.resample(piece):
                samples = block.to_ndarray().reshape(block.samples, -1)[:frames]
                frames -= len(samples)
                if len(samples):
                    yield samples


@contextmanager
def _opened(path: Path) -> Iterator[InputContainer]:
    options = {"format_whitelist": _FORMATS, "protocol_whitelist": "file"}
    try:
        with av.open(f"file:{path}", container_options=options, metadata_errors="ignore") as container:
            if not container.streams.audio or container.streams.audio[0].codec_context is None:
                raise ValueError("no sound track")
            yield container
    except (av.FFmpegError, ValueError):
        raise InputError(f"{path}: not audio, or cut off or damaged. Replace or remove it.") from None


def _states_length(path: Path, container: InputContainer) -> bool:
    """Elsewhere FFmpeg's duration is a guess from the bit rate of the first frames."""
    if container.format.name != "mp3":
        return container.format.name.startswith(("mov", "caf"))
    with path.open("rb") as file:
        head = file.read(10)
        tag = 10 + sum(byte << 7 * (3 - i) for i, byte in enumerate(head[6:])) if head[:3] == b"ID3" else 0
        file.seek(tag)
        xing = re.search(rb"(?:Xing|Info)\0\0\0[\3\7\13\17]....(....)", file.read(64), re.DOTALL)
    # Files that were joined end to end keep the first one's header.
    return xing is not None and path.stat().st_size - tag < int.from_bytes(xing[1]) * 17 / 16


def _count_ticks(container: InputContainer) -> int:
    packets = (packet for packet in container.demux(audio=0) if packet.pts is not None)
    first = last = next(packets, None)
    for packet in packets:
        last = packet
    if first is None or last is None:
        return 0
    return (last.pts or 0) + (last.duration or 0) - (first.pts or 0)
