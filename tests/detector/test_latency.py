import re
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
import torch
from builders import RATE, box_decoder, bursts, detector, recording, threshold_decoder, viterbi_decoder

import earmark
from earmark.cli.main import run
from earmark.detector.detector import Single
from earmark.detector.file import save
from earmark.detector.fused import Fused
from earmark.forest.peaks import PeakDecoder

STORED = Path(__file__).parents[1] / "stored/format_2"
EVENTS = [(0.7, 1.1), (1.5, 1.54), (3, 19), (20.2, 20.8), (21.7, 22)]


class Level(torch.nn.Module):
    """Scores each frame by its own samples or, as a forest does, votes where they rise and fall."""

    sample_rate, hop, window, overlap, margin = RATE, 80, 300, 74, 4

    def __init__(self, votes=False):
        super().__init__()
        self.votes = votes
        self.register_buffer("anchor", torch.zeros(()))

    def forward(self, waveforms):
        level = torch.nn.functional.max_pool1d(waveforms.abs()[:, None], self.hop, ceil_mode=True)[:, 0]
        changes = level.diff(prepend=level[:, :1], append=level[:, -1:])
        return torch.stack([changes[:, :-1], -changes[:, 1:]] if self.votes else [level, level], 2)[..., None]


def exact(kind):
    threshold = Single(Level(), threshold_decoder(1, median=0, shortest=0), "a")
    return {
        "threshold": threshold,
        "peaks": Single(Level(votes=True), PeakDecoder(kind="peaks", beta=(0.5,), longest=(20,)), "a"),
        "fusion": Fused([threshold], np.ones((1, 1)), threshold.decoder, "a"),
    }[kind]


def steps():
    sound = np.zeros(24 * RATE, np.float32)
    for onset, offset in EVENTS:
        sound[round(onset * RATE) : round(offset * RATE)] = 0.9
    return sound


def streamed(made, sound, rate, latency, block=0.05):
    """The events in order, with the time at which each `came`."""
    stream, size = made.stream(rate, "audio", latency=latency), round(block * rate)
    tables = [
        table.assign(came=min(start + size, len(sound)) / rate)
        for start in range(0, len(sound), size)
        if len(table := stream.push(sound[start : start + size]))
    ]
    events = pd.concat([*tables, stream.finish().assign(came=len(sound) / rate)])
    return events.sort_values(["onset", "event_label"], ignore_index=True)


@pytest.mark.parametrize("kind", ["threshold", "peaks", "fusion"])
def test_known_events_come_exactly_and_are_told_of_while_they_sound(kind):
    told, returned, now = [], [], 0
    stream = exact(kind).stream(
        RATE, latency=1, on_onset=lambda label, onset: told.append((label, onset, now))
    )
    for now, block in zip(np.arange(1, 241) / 10, np.split(steps(), 240), strict=True):
        returned += [(row.onset, row.offset, now) for row in stream.push(block).itertuples()]
        if 4 <= now < 19:  # far longer than a window
            (row,) = stream.sounding.itertuples()
            assert row.onset == 3 and now - 1 < row.offset <= now
    assert stream.finish().empty and stream.sounding.empty and stream.delay == 1
    assert [(onset, offset) for onset, offset, _ in returned] == EVENTS
    assert all(0 < came - offset <= 1 for _, offset, came in returned)
    assert [(label, onset) for label, onset, _ in told] == [("a", onset) for onset, _ in EVENTS]
    assert all(0 < came - onset <= 1 for _, onset, came in told)


@pytest.fixture(scope="module", params=["network", "boxes", "viterbi", "forest", "fusion", "quick_forest"])
def case(request):
    if request.param in ("forest", "fusion", "quick_forest"):
        folder = STORED.with_name("format_4") if request.param == "quick_forest" else STORED
        sound, rate = soundfile.read(folder / "sound.flac", dtype="float32")
        return earmark.load(folder / f"{request.param}.safetensors", "cpu"), np.tile(sound, 2), rate
    options = {
        "boxes": dict(decoder=box_decoder()),
        "viterbi": dict(decoder=viterbi_decoder(), encoder="compact", upsampling=2, boundaries=True),
    }
    return detector(**options.get(request.param, {})), bursts(9, rate=11025), 11025


def test_every_kind_of_detector_is_in_time_with_any_blocks(case):
    found = streamed(*case, latency=1)
    assert len(found) > 2 and (found["came"] - found["offset"] <= 1).all()
    pd.testing.assert_frame_equal(found.iloc[:, :5], streamed(*case, latency=1, block=3.3).iloc[:, :5])


def test_a_long_latency_gives_the_files_events(case):
    made, sound, rate = case
    found = streamed(*case, latency=2 * made.stream(rate).delay, block=1)
    pd.testing.assert_frame_equal(found.iloc[:, :5], made.detect((sound, rate)), atol=1e-4, check_dtype=False)


@pytest.mark.parametrize("rate", [RATE, 44100])
def test_a_refusal_names_the_least_latency_which_is_then_met(rate):
    made = detector()
    with pytest.raises(earmark.InputError, match="cannot meet") as refusal:
        made.stream(rate, latency=0.01)
    least = float(re.search(r"can is (.*) s", str(refusal.value))[1])
    found = streamed(made, bursts(3, rate=rate), rate, least, block=0.01)
    assert len(found) > 2 and (found["came"] - found["offset"] <= least).all()
    for latency in least - 0.01, -1, np.nan, np.inf, "1":
        with pytest.raises(earmark.InputError, match="latency"):
            made.stream(rate, latency=latency)
    with pytest.raises(earmark.InputError, match="Give a latency"):
        made.stream(rate, on_onset=print)


def test_channels_do_not_hold_events_back():
    """Without a latency, mixing them takes half a second, and a noisy one makes the start wait for longer."""
    noise = np.random.default_rng(0).standard_normal((2, 24 * RATE)) * [[0.0001], [0.01]]
    stereo = (noise + 2 * steps() * [[1], [0]]).T
    found = streamed(exact("threshold"), stereo, RATE, 0.3, block=0.02)
    assert list(zip(found["onset"], found["offset"], strict=True)) == EVENTS
    assert (found["came"] - found["offset"] <= 0.3).all()


def test_memory_does_not_grow_with_the_stream():
    stream, sound, used = Single(Level(), box_decoder(1), "a").stream(RATE, latency=2), steps(), []
    tracemalloc.start()
    for _ in range(4):
        tracemalloc.reset_peak()
        for _ in range(3):
            stream.push(sound)
        used.append(tracemalloc.get_traced_memory()[1])
    tracemalloc.stop()
    assert used[-1] < 1.1 * used[1]


def test_the_command_takes_a_latency_and_names_onsets(tmp_path, monkeypatch, capsys):
    save(made := detector(), tmp_path / "detector.safetensors")
    command = ["detect", str(tmp_path), "-", "-o", str(tmp_path / "events.tsv"), "--onsets", "--latency"]
    for latency, status in ("0.01", 1), ("1", 0):
        with recording(tmp_path / "a.wav", bursts(6)).path.open("rb") as pipe:
            monkeypatch.setattr(sys, "stdin", pipe)
            assert run([*command, latency]) == status
    found, said = earmark.read_events(tmp_path / "events.tsv"), capsys.readouterr().err
    assert sorted(found["offset"]) == sorted(streamed(made, bursts(6), RATE, 1)["offset"])
    assert "The least" in said and "within 1 s" in said and said.count("\nonset\t") >= len(found) / 2
    with pytest.raises(SystemExit):
        run(["detect", str(tmp_path), str(tmp_path / "a.wav"), "--latency", "1"])
