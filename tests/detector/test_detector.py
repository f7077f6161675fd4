import tracemalloc

import numpy as np
import pandas as pd
import pytest
import soundfile
import torch
from builders import RATE, box_decoder, bursts, detector, threshold_decoder

from earmark.detector.detector import Single
from earmark.detector.fused import Fused
from earmark.errors import InputError
from earmark.windows import WindowStream, outputs_of


class Loudness(torch.nn.Module):
    """Scores each frame by its own samples, but is wrong at a window's edges."""

    sample_rate, hop, window, overlap, margin = RATE, 80, 100, 24, 4

    def __init__(self, edge=None):
        super().__init__()
        self.edge = edge
        self.register_buffer("anchor", torch.zeros(()))

    def forward(self, waveforms):
        scores = torch.nn.functional.max_pool1d(waveforms.abs()[:, None], self.hop, ceil_mode=True)[:, 0]
        if self.edge is not None:
            scores[:, :4] = scores[:, -4:] = self.edge
        return scores[..., None, None].expand(-1, -1, 2, 1).clone()


def fusions():
    members = [
        detector(("a", "b")),
        detector(("b", "c"), seed=1, window=1.3, features={"sample_rate": 11025, "hop": 0.011}),
    ]
    return [
        Fused(members, np.array([[1, 0, 0], [0, 1, 1.0]]), None, "abc"),
        Fused(members, np.array([[1, 0.4, 0], [0, 0.6, 1]]), threshold_decoder(), "abc"),
    ]


@pytest.mark.parametrize("samples", [1, 400, 8000, 8001, 14080, 14081, 50_000])
def test_windows_cover_every_frame_once_and_drop_their_margins(samples):
    sound = bursts(7)[:samples]
    (merged,) = outputs_of(Loudness(edge=9), [sound])
    expected = Loudness()(torch.from_numpy(sound)[None])[0].numpy()
    assert merged.shape == expected.shape
    np.testing.assert_allclose(merged[4:-4], expected[4:-4], atol=1e-6)


def test_recordings_of_several_windows_share_batches_and_keep_their_own_outputs():
    model, batches = Loudness(), []
    sounds = [bursts(seconds, seed) for seed, seconds in enumerate([1.5, 0.3, 1.5, 2.9, 0.3])]
    expected = [model(torch.from_numpy(sound)[None])[0].numpy() for sound in sounds]
    model.register_forward_pre_hook(lambda _, given: batches.append(len(given[0])))
    for found, own in zip(outputs_of(model, sounds), expected, strict=True):
        np.testing.assert_allclose(found, own, atol=1e-6)
    assert sorted(batches) == [1, 2, 2, 5]


def test_events_across_window_edges_come_out_once():
    sound, spans = np.zeros(200 * RATE, np.float32), [(0.7, 1.1), (1.5, 1.52), (30, 140), (199.5, 200)]
    for onset, offset in spans:
        sound[round(onset * RATE) : round(offset * RATE)] = 0.9
    found = Single(Loudness(), threshold_decoder(1, median=0, shortest=0), "a").detect((sound, RATE))
    assert list(zip(found["onset"], found["offset"], strict=True)) == spans


@pytest.mark.parametrize("kind", range(4))
@pytest.mark.parametrize("rate", [RATE, 22050])
def test_a_stream_gives_the_files_events_within_its_delay(kind, rate):
    made = [detector(), detector(decoder=box_decoder()), *fusions()][kind]
    sound, stream, pushed, tables = bursts(14, rate=rate), made.stream(rate, "audio"), 0, []
    for block in np.split(sound, np.sort(np.random.default_rng(kind).integers(0, len(sound), 150))):
        tables.append(stream.push(block))
        assert (pushed / rate - tables[-1]["offset"] <= stream.delay).all()
        pushed += len(block)
    tables.append(stream.finish())
    assert (14 - tables[-1]["offset"] <= stream.delay).all()
    assert sum(map(len, tables[:-1])) > 5
    streamed = pd.concat(tables).sort_values(["onset", "event_label"], ignore_index=True)
    pd.testing.assert_frame_equal(streamed, made.detect((sound, rate)), atol=1e-4, check_dtype=False)
    with pytest.raises(InputError, match="finished"):
        stream.push(sound)


def test_a_streams_empty_tables_are_the_callers_to_change():
    stream = detector().stream(RATE)
    first = stream.push(np.zeros(10, np.float32))
    columns = list(first)
    first["site"] = "north"
    second = stream.push(np.zeros(10, np.float32))
    assert second.empty and list(second) == columns == list(stream.finish())


def test_a_fusion_keeps_its_winners_events_and_weights_their_scores():
    (best, weighted), audio = fusions(), (bursts(70), RATE)
    first, second = (member.detect(audio) for member in best.members)
    expected = pd.concat([first[first["event_label"] == "a"], second]).sort_values(
        ["onset", "event_label"], ignore_index=True
    )
    pd.testing.assert_frame_equal(best.detect(audio), expected)
    first, second = (member.scores(audio) for member in best.members)
    coarse = first.values[
        np.searchsorted(first.edges, (second.edges[:-1] + second.hop / 2).clip(max=69.999), "right") - 1
    ]
    blended = Fused(weighted.members, weighted.weights, None, "abc").scores(audio).values
    assert np.isclose(blended[:, 1], 0.4 * coarse[:, 1] + 0.6 * second.values[:, 0], atol=1e-6).mean() > 0.999


def test_files_arrays_tensors_and_integers_agree(tmp_path):
    made, sound = detector(), (bursts(5) * 2**15).astype(np.int16)
    soundfile.write(tmp_path / "audio", sound, RATE, format="WAV")
    expected, stereo = made.detect(tmp_path / "audio"), np.stack([sound, sound]) / 2**15
    assert len(expected) > 3
    for samples in sound, stereo, stereo.T, torch.from_numpy(stereo):
        pd.testing.assert_frame_equal(made.detect((samples, RATE)), expected)


def test_silence_has_no_events_and_a_blip_works():
    made = detector(decoder=threshold_decoder(threshold=0, peak=0))
    assert made.detect((np.zeros(5 * RATE), RATE)).empty
    assert not made.scores((np.zeros(5 * RATE), RATE)).values.any()
    assert made.scores((bursts(0.05, rate=44100), 44100)).edges.tolist() == [0, 0.032, 0.05]


@pytest.mark.parametrize(
    "audio",
    [np.zeros(9), (np.zeros(0), RATE), (np.full(9, np.nan), RATE), (np.zeros(9), 0), (RATE, np.zeros(9))],
)
def test_bad_samples_are_refused(audio):
    with pytest.raises(InputError):
        detector().detect(audio)


def test_memory_does_not_grow_with_the_recording():
    made, minute, peaks = Single(Loudness(), box_decoder(1), "a"), bursts(60), []
    for minutes in 3, 30:
        tracemalloc.start()
        stream = made.stream(RATE)
        for _ in range(minutes):
            stream.push(minute)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]


def test_windows_wait_for_the_audio_that_they_need():
    stream = WindowStream(Loudness())
    assert stream.push(bursts(1), last=False) is None
    assert len(stream.push(bursts(1)[:1], last=False)) == 76


@pytest.mark.parametrize("kind", [torch.bfloat16, torch.float16])
def test_tensors_of_half_precision_give_events(kind):
    made, sound = detector(), torch.from_numpy(bursts(5)).to(kind).requires_grad_()
    expected, stream = made.detect((sound.detach().float().numpy(), RATE)), made.stream(RATE)
    assert len(expected) > 3
    pd.testing.assert_frame_equal(made.detect((sound, RATE)), expected)
    assert len(stream.push(sound)) + len(stream.finish()) == len(expected)


def test_the_delay_counts_what_resampling_to_a_low_rate_holds_back():
    model = Loudness()
    model.sample_rate, model.hop, model.window, model.overlap, model.margin = 2000, 20, 8, 2, 0
    stream = Single(model, threshold_decoder(1, median=0, gap=0, shortest=0), "a").stream(48000)
    time, waits = np.arange(8 * 48000) / 48000, []
    for count, block in enumerate(np.split(0.9 * (time % 0.11 < 0.05), 800)):
        waits += list(count / 100 - stream.push(block)["offset"])
    assert 0.8 * stream.delay < max(waits) <= stream.delay


def test_channels_that_cancel_are_added_and_one_can_be_chosen(tmp_path):
    made, sound, other = detector(), bursts(5), bursts(5, seed=1)
    expected = made.detect((sound, RATE))
    soundfile.write(tmp_path / "audio", np.stack([sound, -sound], 1), RATE, "FLOAT", format="WAV")
    pd.testing.assert_frame_equal(made.detect(tmp_path / "audio"), expected)
    for stereo, channel in (np.stack([sound, -sound], 1), None), (np.stack([other, sound], 1), 2):
        pd.testing.assert_frame_equal(made.detect((stereo, RATE), channel=channel), expected)
        stream = made.stream(RATE, channel=channel)
        offsets = [*stream.push(stereo)["offset"], *stream.finish()["offset"]]
        assert sorted(offsets) == sorted(expected["offset"])


@pytest.mark.parametrize("decoder", [threshold_decoder(), box_decoder()], ids=["threshold", "boxes"])
def test_raw_scores_are_the_networks_own(decoder):
    made, sound = detector(decoder=decoder), bursts(2)
    with torch.no_grad():
        expected = made.model(torch.from_numpy(sound)[None])[0, :, 0].numpy()
    np.testing.assert_allclose(made.scores((sound, RATE), raw=True).values, expected, atol=1e-6)
    assert np.abs(made.scores((sound, RATE)).values - expected).max() > 0.05


def test_a_fusions_raw_scores_are_its_members_weighted():
    members, audio = [detector(), detector(seed=1)], (bursts(70), RATE)
    weights = np.array([[1, 0.4, 0], [0, 0.6, 1]])
    first, second = (member.scores(audio, raw=True).values for member in members)
    found = Fused(members, weights, threshold_decoder(), "abc").scores(audio, raw=True).values
    np.testing.assert_allclose(found, weights[0] * first + weights[1] * second, atol=1e-6)
