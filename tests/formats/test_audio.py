import struct
import tracemalloc

import av
import numpy as np
import pytest
import soundfile
import soxr

from earmark.errors import InputError
from earmark.formats.audio import Resampler, open_audio, probe, read_audio, resampling_lag
from earmark.formats.names import AUDIO_SUFFIXES
from earmark.formats.walk import find_files


def chirp(rate, seconds=2.0):
    """A sweep, so that any shift in time shows."""
    t = np.arange(round(rate * seconds)) / rate
    return (0.5 * np.sin(2 * np.pi * (200 + 150 * t) * t)).astype(np.float32)


def encode(path, samples, rate, codec, layout="mono", variable=False, **options):
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate=rate, layout=layout)
        if variable:
            stream.codec_context.qscale = True
        planes = np.tile(samples, (stream.codec_context.channels, 1))
        frame = av.AudioFrame.from_ndarray(planes.T.reshape(1, -1), format="flt", layout=layout)
        frame.rate, frame.pts = rate, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])


def assert_holds_chirp(path, rate, error):
    assert probe(path) == (rate, pytest.approx(2.0, abs=1e-3))
    samples = read_audio(path, 8000)
    assert samples.dtype == np.float32
    assert len(samples) == 16000
    assert np.std(samples - chirp(8000)) < error


@pytest.mark.parametrize(
    ("name", "rate", "channels", "options", "error"),
    [
        ("a.wav", 8000, 1, {"subtype": "PCM_U8"}, 1e-2),
        ("a.WAV", 44100, 2, {"subtype": "PCM_16"}, 1e-3),
        ("a.wav", 384000, 1, {"subtype": "PCM_24"}, 1e-3),
        ("a.wav", 48000, 8, {"subtype": "PCM_32", "format": "WAVEX"}, 1e-3),
        ("a.wav", 16000, 3, {"subtype": "FLOAT"}, 1e-3),
        ("a.wav", 16000, 1, {"subtype": "DOUBLE"}, 1e-3),
        ("a.wav", 16000, 1, {"format": "RF64"}, 1e-3),
        ("a.aiff", 22050, 2, {}, 1e-3),
        ("a.flac", 96000, 2, {"subtype": "PCM_24"}, 1e-3),
        ("a.ogg", 32000, 2, {}, 2e-2),
        ("a.opus", 48000, 1, {"format": "OGG", "subtype": "OPUS"}, 3e-2),
        ("a.mp3", 44100, 2, {}, 2e-2),
        ("latin-1 \udce9.wav", 16000, 1, {}, 1e-3),
        ("latin-1 \udce9.mp3", 16000, 1, {}, 2e-2),
        ("is really flac.mp3", 16000, 1, {"format": "FLAC"}, 1e-3),
        ("夜 [1], a=b: é.mp3", 16000, 1, {}, 2e-2),
    ],
)
def test_formats_give_the_same_samples(tmp_path, name, rate, channels, options, error):
    soundfile.write(bytes(tmp_path / name), np.tile(chirp(rate)[:, None], channels), rate, **options)
    assert_holds_chirp(tmp_path / name, rate, error)


@pytest.mark.parametrize(
    ("codec", "layout"), [("aac", "mono"), ("aac", "stereo"), ("aac", "7.1"), ("alac", "mono")]
)
def test_m4a(tmp_path, codec, layout):
    encode(tmp_path / "a.m4a", chirp(44100), 44100, codec, layout)
    assert_holds_chirp(tmp_path / "a.m4a", 44100, 0.06 if layout == "7.1" else 0.02)


@pytest.mark.parametrize("name", ["a.mp3", "a.m4a"])
def test_a_title_that_is_not_utf8_does_not_matter(tmp_path, name):
    encode(path := tmp_path / name, chirp(44100), 44100, "mp3" if name == "a.mp3" else "aac")
    data = path.read_bytes()
    assert b"Lavf" in data  # the encoder's name, in the tags
    path.write_bytes(data.replace(b"Lavf", b"L\xe9\xff\xe8", 1))
    assert_holds_chirp(path, 44100, 0.03)


def test_channels_are_averaged(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.tile([0.5, 0.25, -0.375], (10, 1)), 8000)
    assert read_audio(tmp_path / "a.wav", 8000).tolist() == [0.125] * 10


def test_mp3_without_a_length_is_read_whole(tmp_path):
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, 44100).astype(np.float32)
    encode(tmp_path / "a.mp3", np.pad(noise, (0, 5 * 44100)), 44100, "mp3", variable=True, write_xing="0")
    duration = probe(tmp_path / "a.mp3").duration
    assert duration == pytest.approx(6, abs=0.1)
    assert len(read_audio(tmp_path / "a.mp3", 44100)) == round(duration * 44100)


@pytest.mark.parametrize("name", ["a.mp3", "a.ogg"])
def test_joined_files_are_read_whole(tmp_path, name):
    path, joined = tmp_path / name, b""
    for _ in range(3):
        soundfile.write(path, chirp(16000), 16000)
        joined += path.read_bytes()
    path.write_bytes(joined)
    assert len(read_audio(path, 8000)) / 8000 == pytest.approx(6, abs=0.4)


def test_wav_past_what_its_header_can_count(tmp_path):
    path, size = tmp_path / "a.wav", 2**32 + 64_000_000
    soundfile.write(path, np.zeros(0), 8000)
    with path.open("r+b") as file:
        file.seek(40)
        file.write(struct.pack("<I", size % 2**32))
        file.truncate(44 + size)
    with pytest.raises(InputError, match="RF64"):
        probe(path)


@pytest.mark.parametrize("size", [0, 0x7FFFF000, 0xFFFFFFFF])
def test_wav_written_to_a_pipe_is_whole(tmp_path, size):
    soundfile.write(tmp_path / "a.wav", chirp(8000), 8000)
    data = bytearray((tmp_path / "a.wav").read_bytes())
    data[4:8] = data[40:44] = struct.pack("<I", size)
    (tmp_path / "a.wav").write_bytes(data)
    assert_holds_chirp(tmp_path / "a.wav", 8000, 1e-3)


@pytest.mark.parametrize("kept", [0.002, 0.6, 0.93])
@pytest.mark.parametrize(
    "kind", ["wav", "rf64", "w64", "aiff", "caf", "au", "flac", "ogg", "opus", "mp3", "m4a"]
)
def test_cut_off_files_are_named(tmp_path, kind, kept, capfd):
    path = tmp_path / f"cut.{kind}"
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, 80000).astype(np.float32)
    if kind == "m4a":
        encode(path, noise, 16000, "aac", movflags="faststart")
    else:
        soundfile.write(
            path, noise, 16000, **({"format": "OGG", "subtype": "OPUS"} if kind == "opus" else {})
        )
    assert len(read_audio(path, 16000)) == 80000
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match=f"cut.{kind}.*cut off"):
        read_audio(path, 16000)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("name", ["a.wav", "a.mp3", "a.m4a", "a.flac"])
@pytest.mark.parametrize(
    ("content", "reason"),
    [(b"", "empty"), (b"<html>" * 500, "not audio"), (b"RIFF" + bytes(99), "not audio")],
)
def test_what_is_no_audio_is_named(tmp_path, name, content, reason):
    (tmp_path / name).write_bytes(content)
    for read in (probe, open_audio):
        with pytest.raises(InputError, match=f"{name}.*({reason}|empty of samples)"):
            read(tmp_path / name)


def test_a_playlist_is_not_followed(tmp_path):
    soundfile.write(tmp_path / "real.wav", chirp(8000), 8000)
    (tmp_path / "list.m4a").write_text("ffconcat version 1.0\nfile real.wav\n")
    with pytest.raises(InputError, match="not audio"):
        probe(tmp_path / "list.m4a")


@pytest.mark.parametrize(
    ("samples", "rate", "reason"),
    [
        ([], 8000, "empty"),
        ([0] * 4000 + [np.nan], 8000, "0.500 s is NaN"),
        ([np.inf], 8000, "infinite"),
        ([0] * 10, 1, "1 Hz is outside"),
    ],
)
def test_unusable_samples_are_named(tmp_path, samples, rate, reason):
    soundfile.write(tmp_path / "a.wav", np.array(samples, float), rate, "FLOAT")
    with pytest.raises(InputError, match=f"a.wav.*{reason}"):
        read_audio(tmp_path / "a.wav", 8000)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"gone\.wav"):
        probe(tmp_path / "gone.wav")


@pytest.mark.parametrize("name", ["a.wav", "a.ogg", "a.mp3"])
def test_short_silence_stays_silent(tmp_path, name):
    soundfile.write(tmp_path / name, np.zeros(2205), 44100)
    assert read_audio(tmp_path / name, 32000).tolist() == [0] * 1600


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.ogg"])
def test_blocks_join_without_a_seam(tmp_path, name):
    soundfile.write(tmp_path / name, chirp(1000 * 8, 32 + 1 / 8000), 8000)
    blocks = list(open_audio(tmp_path / name)[1])
    assert len(blocks) == 3
    np.testing.assert_array_equal(np.concatenate(blocks), soundfile.read(tmp_path / name, dtype="float32")[0])


def test_ten_hours_are_read_in_flat_memory(tmp_path):
    path, frames = tmp_path / "night.wav", 10 * 3600 * 1000
    soundfile.write(path, np.zeros(0), 1000)
    with path.open("r+b") as file:
        file.seek(40)
        file.write(struct.pack("<I", 2 * frames))
        file.truncate(44 + 2 * frames)
    tracemalloc.start()
    total = sum(map(len, open_audio(path)[1]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert total == frames
    assert peak < 5e6


@pytest.mark.parametrize("to_rate", [16000, 44100, 48000])
def test_resampling_in_blocks_equals_resampling_at_once(to_rate):
    samples = chirp(44100)
    blocks = np.split(samples, np.sort(np.random.default_rng(0).integers(0, len(samples), 20)))
    resampler = Resampler(44100, to_rate)
    found = np.concatenate([resampler.push(block, block is blocks[-1]) for block in blocks])
    np.testing.assert_allclose(found, soxr.resample(samples, 44100, to_rate), atol=1e-6)


@pytest.mark.parametrize(
    ("from_rate", "to_rate"), [(48000, 2000), (44100, 16000), (8000, 32000), (22050, 500), (250_000, 96000)]
)
def test_the_resampling_lag_is_a_close_bound(from_rate, to_rate):
    sizes = np.random.default_rng(0).integers(1, 20 * from_rate // min(from_rate, to_rate), 8000)
    resampler = Resampler(from_rate, to_rate)
    returned = np.cumsum([len(resampler.push(np.zeros(size))) for size in sizes])
    held = (np.cumsum(sizes) / from_rate - returned / to_rate).max()
    assert held <= resampling_lag(from_rate, to_rate) <= 1.1 * held


def find_audio(folder):
    return list(find_files(folder, AUDIO_SUFFIXES).values())


def test_finding_audio_skips_litter_and_survives_circular_links(tmp_path):
    wanted = ["a.WAV", "b/a.flac", "b/c.d.m4a"]
    for name in [*wanted, "._a.wav", ".git/x.wav", "__MACOSX/y.wav", "a.txt", "wav"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "b/up").symlink_to(tmp_path)
    (tmp_path / "self.wav").symlink_to("self.wav")
    with pytest.warns(UserWarning, match=r"not followed.*self\.wav.*b/up"):
        assert find_audio(tmp_path) == [tmp_path / name for name in wanted]


def test_folders_that_link_to_each_other_are_searched_once(tmp_path):
    folders = [tmp_path / f"site{number:02}" for number in range(30)]
    for folder in folders:
        folder.mkdir()
        (folder / "a.wav").touch()
        for other in folders:
            (folder / other.name).symlink_to(other)
    with pytest.warns(UserWarning, match="site00/site01.* and 895 more"):
        assert find_audio(tmp_path) == [folder / "a.wav" for folder in folders]
    with pytest.warns(UserWarning):
        assert len(find_audio(folders[0])) == 30


def test_links_that_do_not_loop_are_followed(tmp_path):
    for folder in "disk", "corpus":
        (tmp_path / folder).mkdir()
    (tmp_path / "disk/a.wav").touch()
    for name in "train", "test":
        (tmp_path / "corpus" / name).symlink_to(tmp_path / "disk")
    assert find_audio(tmp_path / "corpus") == [tmp_path / "corpus" / n / "a.wav" for n in ("test", "train")]
