"""Whether a WAV, RF64, Wave64, AIFF or AU file holds as many samples as its header says.

libsndfile takes the smaller of the two without a word. But a file with fewer is cut off, and one with more comes
from a recorder that lost power before it could bring the header up to date.
"""

import io
import re
from functools import partial
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

from earmark.errors import InputError

_MOST_CHUNKS = 10_000
_STRAY_BYTES = 512  # fewer than this after the samples are taken for padding
_TAGS = (b"ID3", b"TAG", b"APETAGEX")


class _Layout(NamedTuple):
    first: int  # where the first chunk begins
    samples: bytes  # the name of the chunk with the samples
    name: int = 4  # bytes in a chunk's name
    width: int = 4  # and in its size
    order: Literal["little", "big"] = "little"
    counted: int = 0  # bytes of its own name and size that a chunk's size includes
    aligned: int = 2


_LAYOUTS = {
    b"RIFF": _Layout(12, b"data"),
    b"RF64": _Layout(12, b"data"),
    b"RIFX": _Layout(12, b"data", order="big"),
    b"FORM": _Layout(12, b"SSND", order="big"),
    b".snd": _Layout(0, b".snd", order="big"),  # which has no chunks
    b"riff": _Layout(40, b"data", name=16, width=8, counted=24, aligned=8),
}


class Correction(NamedTuple):
    """Bytes that put a stale size right."""

    position: int
    size: bytes


def cut_off(path: Path) -> InputError:
    return InputError(f"{path}: the audio is cut off or damaged. Copy it again, or export what is left anew.")


def checked_size(path: Path, raw: BinaryIO, end: int) -> Correction | None:
    """Refuse a file of `end` bytes that lacks samples, and say how to correct a header that counts too few."""
    raw.seek(0)
    head = raw.read(36)
    if not (layout := _LAYOUTS.get(head[:4])) or not (chunk := _sample_chunk(raw, layout)):
        return None
    start, declared = chunk
    field, width = start - layout.width, layout.width
    whole = int.from_bytes(head[layout.name : layout.name + width], layout.order) + 8 * (not layout.counted)
    if head.startswith(b"RF64"):  # whose sizes are in its first chunk
        field, width = 28, 8
        whole, declared = int.from_bytes(head[20:28], "little") + 8, int.from_bytes(head[28:], "little")
    elif head.startswith(b".snd"):
        field, start, declared, whole = 8, int.from_bytes(head[4:8]), int.from_bytes(head[8:12]), 0
    missing = start + declared - end
    if missing > 1:
        counts_header = missing in (start, start - 8) or (missing <= start and whole == end)
        # Programs that write to a pipe put a number just under 2**31 or 2**32 for "unknown", or under 2**63.
        unknown = -declared % 2 ** (8 * width - 1) <= 2**13
        if not counts_header and not unknown:
            raise cut_off(path)
    elif -missing >= _STRAY_BYTES and _samples_follow(path, raw, layout, start + declared, end, whole):
        if end - start + layout.counted >= 256**width:
            raise InputError(f"{path}: holds more than the 4 GB that its header can count. Save it as RF64.")
        return Correction(field, (end - start + layout.counted).to_bytes(width, layout.order))
    return None


def _chunk(raw: BinaryIO, layout: _Layout, position: int) -> tuple[bytes, int, int]:
    """A chunk's name, where its content starts, and the size of that."""
    raw.seek(position)
    head = raw.read(layout.name + layout.width)
    size = max(0, int.from_bytes(head[layout.name :], layout.order) - layout.counted)
    return head[:4], position + len(head), size


def _sample_chunk(raw: BinaryIO, layout: _Layout) -> tuple[int, int] | None:
    position = layout.first
    for _ in range(_MOST_CHUNKS):
        name, start, size = _chunk(raw, layout, position)
        if name == layout.samples:
            return start, size
        if not name or size > 2**40:
            break
        position = start + size + -size % layout.aligned
    return None


def _samples_follow(path: Path, raw: BinaryIO, layout: _Layout, position: int, end: int, whole: int) -> bool:
    """Whether what comes after the counted samples is neither a chunk, a tag nor padding."""
    for place in position, position + -position % layout.aligned:  # not every writer pads a chunk
        name, start, size = _chunk(raw, layout, place)
        if name in _LAYOUTS:
            raise InputError(
                f"{path}: holds several files, each with its header. Join them with an audio editor."
            )
        is_chunk = re.fullmatch(rb"[ -~]{4}", name) and start + size <= max(end, whole) + 1
        raw.seek(place)
        if is_chunk or raw.read(8).startswith(_TAGS):
            return False
    raw.seek(position)
    return any(block.strip(b"\0") for block in iter(partial(raw.read, 2**16), b""))


class Corrected(io.FileIO):
    """Reads a file as if its header were right. The file itself stays as it is."""

    def __init__(self, path: Path, correction: Correction) -> None:
        super().__init__(path)
        self.correction = correction

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        first, count = self.tell(), super().readinto(buffer) or 0
        for position, byte in enumerate(self.correction.size, self.correction.position):
            if first <= position < first + count:
                buffer[position - first : position - first + 1] = bytes([byte])
        return count
