"""Small data folders for tests."""

import zlib

import numpy as np
import soundfile

HEADER = "filename\tonset\toffset\tevent_label\n"


def make(root, files):
    """Write text where given; for a number, that many seconds of noise, different in each file."""
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            path.write_text(content, encoding="utf-8")
        else:
            noise = np.random.default_rng(zlib.crc32(name.encode())).integers(
                -9999, 9999, 1000 * content, np.int16
            )
            soundfile.write(path, noise, 1000)
    return root


def labelled(*stems, text="1\t2\tdog\n"):
    return {stem + suffix: content for stem in stems for suffix, content in [(".wav", 10), (".txt", text)]}


def names(part):
    return [recording.name for recording in part]
