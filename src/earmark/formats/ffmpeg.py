"""MP3, M4A and other audio that FFmpeg reads better than libsndfile. Slow to import."""

import math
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
_TAG = re.compile(rb"ID3[\2-\4]\0.[\0-\x7f]{4}|APETAGEX.{16}|TAG", re.DOTALL)
# A playlist with an audio file's name must not make FFmpeg open what it lists.
_FORMATS = "mp3,mov,aac,matroska,ogg,flac,wav,w64,aiff,caf,asf,amr,wv"


def measure(path: Path) -> tuple[int, int, int]:
    """The rate, the number of samples that the file should hold, and the number of channels."""
    with _opened(path) as container:
        stream, kind = container.streams.audio[0], container.format.name
        # Elsewhere FFmpeg's duration is a guess from the bit rate of the first frames.
        if stream.duration and (kind.startswith(("mov", "caf")) or (kind == "mp3" and _stated_end(path))):
            # In a cut-off CAF file, only the frames are as declared.
            ticks = max(stream.duration, stream.frames)
        else:
            ticks = _count_ticks(container)
        codec = stream.codec_context
        return codec.rate, round(ticks * (stream.time_base or 0) * codec.rate), codec.channels


def decode(path: Path, frames: int) -> Iterator[np.ndarray]:
    """Float32 blocks (frames, channels), without the padding after the first `frames`."""
    with _opened(path) as container:
        gather, left = av.AudioResampler("flt", frame_size=2**16), frames
        for piece in chain(decoded(container, frames), [None]):
            for block in gather.resample(piece):
                samples = block.to_ndarray().reshape(block.samples, -1)[:left]
                left -= len(samples)
                if len(samples):
                    yield samples


def decoded(container: InputContainer, enough: float = math.inf) -> Iterator[av.AudioFrame]:
    for packet in _audio_packets(container):
        for frame in packet.decode():
            yield frame
            if (enough := enough - frame.samples) <= 0:
                return


@contextmanager
def _opened(path: Path) -> Iterator[InputContainer]:
    options, url = {"format_whitelist": _FORMATS, "protocol_whitelist": "file,subfile"}, f"file:{path}"
    # FFmpeg distrusts the header of an MP3 with much padding or a large tag at its end, so it is not shown those.
    if (end := _stated_end(path)) and path.stat().st_size - end > min(1024, end / 32):
        url = f"subfile,,start,0,end,{end},,:{url}"
    try:
        with av.open(url, container_options=options) as container:
            if not container.streams.audio or container.streams.audio[0].codec_context is None:
                raise ValueError("no sound track")
            yield container
    except (av.FFmpegError, ValueError):
        raise InputError(f"{path}: not audio, or cut off or damaged. Replace or remove it.") from None


def _audio_packets(container: InputContainer) -> Iterator[av.Packet]:
    """Without the tags and padding between or after MP3 files, which FFmpeg takes for packets too."""
    packets = container.demux(audio=0)
    if container.format.name != "mp3":
        yield from packets
        return
    tag_end, unexplained = 0, False
    for packet in packets:
        if packet.pos is None:  # the last one, which flushes the decoder
            yield packet
        elif packet.pos < tag_end:
            continue
        elif (data := bytes(packet)).lstrip(b"\0")[:1] == b"\xff" and not data.startswith(b"\xff\xff\xff"):
            if unexplained:
                raise ValueError("damage between its frames")
            yield packet
        elif tags := list(_TAG.finditer(data)):
            tag_end = packet.pos + max(tag.start() + _tag_size(tag[0]) for tag in tags)
        else:
            unexplained = True


def _tag_size(header: bytes) -> int:
    if header.startswith(b"ID3"):
        return 10 + sum(byte << 7 * (3 - i) for i, byte in enumerate(header[6:10]))
    if header.startswith(b"APETAGEX"):  # as a footer, it ends the tag
        return 32 + int.from_bytes(header[12:16], "little") * bool(header[23] & 0x20)
    return 128


def _stated_end(path: Path) -> int | None:
    """The byte at which an MP3's frames end, if its header says so and no other file is joined on."""
    with path.open("rb") as file:
        head = file.read(10)
        start = file.seek(_tag_size(head) if head.startswith(b"ID3") else 0)
        frame = file.read(64)
        if not (xing := re.search(rb"(?:Xing|Info)\0\0\0[\3\7\13\17]....(....)", frame, re.DOTALL)):
            return None
        end = start + int.from_bytes(xing[1])
        file.seek(max(end, path.stat().st_size - 2**20))
        rest = file.read()
    # Every frame begins with the same two bytes, far more often than they occur by chance in a tag's picture.
    return end if rest.count(frame[:2]) < 4 + len(rest) / 2**14 else None


def _count_ticks(container: InputContainer) -> int:
    packets = (packet for packet in _audio_packets(container) if packet.pts is not None)
    if container.format.name == "mp3":  # whose times count what was no audio as well
        return sum(packet.duration or 0 for packet in packets)
    first = last = next(packets, None)
    for packet in packets:
        last = packet
    if first is None or last is None:
        return 0
    return (last.pts or 0) + (last.duration or 0) - (first.pts or 0)
