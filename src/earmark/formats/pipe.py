"""Audio from standard input, as it arrives."""

import sys
import warnings
from collections.abc import Iterator

import numpy as np

from earmark.errors import InputError

FORMATS = "wav,w64,flac,ogg,mp3,aac,aiff,au,caf,matroska,s16le"


def open_pipe(raw_rate: int | None) -> tuple[int, Iterator[np.ndarray]]:
    """The rate, and blocks (samples, channels). With `raw_rate`, the bytes are mono 16-bit samples and no header."""
    import av

    from earmark.formats.ffmpeg import decoded

    # FFmpeg would wait for seconds of audio to guess from, and a recorder cannot know the length for its header.
    options = {"format_whitelist": FORMATS, "probesize": "4096", "ignore_length": "1"}
    options |= {"sample_rate": str(raw_rate)} if raw_rate else {}
    try:
        with warnings.catch_warnings(action="ignore"):  # that formats other than WAV have no ignore_length
            container = av.open(
                f"pipe:{sys.stdin.fileno()}", format="s16le" if raw_rate else None, container_options=options
            )
        rate = container.streams.audio[0].codec_context.rate
    except (av.FFmpegError, IndexError):
        raise InputError(
            "Standard input is no audio that can be piped. Send WAV, or raw samples with --rate."
        ) from None

    def blocks() -> Iterator[np.ndarray]:
        floats = av.AudioResampler("flt")
        with container:
            try:
                for frame in decoded(container):
                    yield from (
                        block.to_ndarray().reshape(block.samples, -1) for block in floats.resample(frame)
                    )
            except (av.FFmpegError, ValueError):
                raise InputError("The audio on standard input is cut off or damaged.") from None

    return rate, blocks()
