"""Files whose headers are wrong about their length, or that hold more than audio."""

import struct

import numpy as np
import pytest
import soundfile

from earmark.errors import InputError
from earmark.formats.audio import probe, read_audio
from earmark.formats.pipe import open_pipe

RATE = 16000
NOISE = np.random.default_rng(0).uniform(-0.4, 0.4, 3 * RATE).astype(np.float32)


def encoded(path, samples=NOISE, **options):
    soundfile.write(path, samples, RATE, **options)
    return path.read_bytes()


@pytest.mark.parametrize("counted", [0, RATE // 2, 3 * RATE - 400])
@pytest.mark.parametrize(
    "options",
    [
        dict(format="WAV"),
        dict(format="WAV", subtype="PCM_U8"),
        dict(format="WAVEX", subtype="PCM_24"),
        dict(format="WAV", endian="BIG"),
        dict(format="RF64"),
        dict(format="W64"),
        dict(format="AIFF"),
        dict(format="AU"),
    ],
)
def test_samples_past_a_stale_header_are_read(tmp_path, options, counted):
    path, stereo = tmp_path / "a", np.stack([NOISE, NOISE], 1)
    stale, whole = encoded(path, stereo[:counted], **options), encoded(path, stereo, **options)
    expected, header = read_audio(path, RATE), len(encoded(path, stereo[:0], **options))
    path.write_bytes(stale[:header] + whole[header:])
    assert probe(path).duration == 3
    np.testing.assert_array_equal(read_audio(path, RATE), expected)


@pytest.mark.parametrize(
    "ending",
    [b"guan" + struct.pack("<I", 900) + b"x" * 900, b"ID3\4" + b"\1" * 900, bytes(100_000), b"\xff" * 100],
    ids=["chunk", "tag", "zeros", "stray"],
)
@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_U8"])
def test_what_follows_the_samples_is_not_taken_for_more(tmp_path, ending, subtype):
    path = tmp_path / "a.wav"
    path.write_bytes(encoded(path, NOISE[1:], subtype=subtype) + ending)
    assert len(read_audio(path, RATE)) == len(NOISE) - 1


def test_wav_files_joined_end_to_end_are_named(tmp_path):
    (path := tmp_path / "a.wav").write_bytes(2 * encoded(path))
    with pytest.raises(InputError, match=r"a\.wav: holds several files"):
        probe(path)


@pytest.mark.parametrize("kind", ["WAV", "RF64", "AIFF"])
def test_a_cut_is_seen_behind_a_long_comment(tmp_path, kind):
    with soundfile.SoundFile(path := tmp_path / "a", "w", RATE, 1, format=kind) as file:
        file.comment, file.title = "a" * 1500, "b" * 1500
        file.write(NOISE)
    assert probe(path).duration == 3
    path.write_bytes(path.read_bytes()[:-1000])
    with pytest.raises(InputError, match="cut off"):
        probe(path)


@pytest.mark.parametrize("excess", [8, 36, 44])
def test_a_size_that_counts_the_header_is_no_cut(tmp_path, excess):
    data = bytearray(encoded(path := tmp_path / "a.wav"))
    data[40:44] = struct.pack("<I", 2 * len(NOISE) + excess)
    path.write_bytes(data)
    assert len(read_audio(path, RATE)) == len(NOISE)


def id3(size):
    """A tag with a picture, whose random bytes often look like the start of a frame."""
    return b"ID3\3\0\0" + bytes(size >> shift & 127 for shift in (21, 14, 7, 0)) + picture(size)


def picture(size):
    return np.random.default_rng(size).bytes(size)


def ape(size):
    header = b"APETAGEX" + struct.pack("<3I", 2000, size + 32, 1)
    return header + b"\0\0\0\xa0" + bytes(8) + picture(size) + header + b"\0\0\0\x80" + bytes(8)


FILLERS = {
    "nothing": b"",
    "zeros": bytes(3000),
    "id3v1": b"TAG" + b"x" * 125,
    "id3v2": id3(40),
    "cover": id3(60_000),
    "both": b"TAG" + b"x" * 125 + id3(9000),
    "ape": ape(30_000),
}


@pytest.mark.parametrize("filler", [*FILLERS.values(), picture(20_000)], ids=[*FILLERS, "junk"])
def test_what_follows_an_mp3_is_no_audio(tmp_path, filler):
    data = encoded(path := tmp_path / "a.mp3")
    expected = read_audio(path, RATE)
    path.write_bytes(data + filler)
    assert probe(path).duration == 3
    np.testing.assert_array_equal(read_audio(path, RATE), expected)


@pytest.mark.parametrize("filler", FILLERS.values(), ids=FILLERS)
@pytest.mark.parametrize(("first", "second"), [(1, 1), (20, 1)])
def test_joined_mp3_files_are_read_whole(tmp_path, filler, first, second):
    path = tmp_path / "a.mp3"
    parts = [encoded(path, np.tile(NOISE, count)) for count in (first, second)]
    path.write_bytes(filler.join(parts) + filler)
    seconds = len(read_audio(path, RATE)) / RATE
    assert seconds == pytest.approx(3 * (first + second) + 0.1, abs=0.15)
    assert probe(path).duration == pytest.approx(seconds, abs=0.1)


@pytest.mark.parametrize("damage", [bytes(4000), b"x" * 4000], ids=["zeros", "text"])
def test_damage_inside_an_mp3_is_named(tmp_path, damage):
    data = encoded(path := tmp_path / "a.mp3")
    path.write_bytes(data[:3000] + damage + data[7000:])
    with pytest.raises(InputError, match="damaged"):
        read_audio(path, RATE)


@pytest.mark.filterwarnings("error")
def test_joined_mp3_files_come_whole_through_a_pipe(tmp_path, monkeypatch):
    data = encoded(path := tmp_path / "a.mp3")
    path.write_bytes(data + FILLERS["both"] + data + FILLERS["zeros"])
    with path.open("rb") as file:
        monkeypatch.setattr("sys.stdin", file)
        rate, blocks = open_pipe(None)
        assert sum(map(len, blocks)) / rate == pytest.approx(6.1, abs=0.15)
