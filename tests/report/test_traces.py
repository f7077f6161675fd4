import numpy as np
import pytest

from earmark.report.traces import COLUMNS, ROWS, Spectrogram, Trace


@pytest.mark.parametrize("seed", range(10))
def test_a_trace_has_each_column_s_maximum_however_it_is_fed(seed):
    rng = np.random.default_rng(seed)
    frames = rng.random((rng.integers(5, 9000), 2), np.float32)
    times = 7 + (np.arange(len(frames)) + 0.5) * 0.01
    start, end = np.sort(rng.uniform(7, times[-1], 2))
    trace = Trace(0.01, 7, start, end)
    for chunk in np.split(frames, np.sort(rng.integers(len(frames), size=6))):
        trace.push(chunk)
    assert trace.edges[0] <= start < end <= trace.edges[-1] and len(trace.values) <= COLUMNS
    for column, left, right in zip(trace.values, trace.edges[:-1], trace.edges[1:], strict=True):
        assert (column == frames[(left < times) & (times < right)].max(0)).all()


@pytest.mark.parametrize(
    ("rate", "seconds", "hertz"), [(16000, 0.5, 3000), (8000, 600, 1000), (384000, 1, 90000)]
)
def test_a_brief_tone_shows_at_its_time_and_frequency(rate, seconds, hertz):
    time = np.arange(round(rate * seconds)) / rate
    samples = np.sin(2 * np.pi * hertz * time) * np.exp(-(((time - 0.7 * seconds) / 0.005) ** 2))
    spectrogram = Spectrogram(rate, 100, 100 + seconds)
    for number, block in enumerate(np.array_split(samples.astype(np.float32), 7)):
        spectrogram.push(block, last=number == 6)
    power = spectrogram.power
    column, row = np.unravel_index(power.values.argmax(), power.values.shape)
    assert power.edges[column : column + 2].mean() - 100 == pytest.approx(0.7 * seconds, abs=seconds / 300)
    assert row + 0.5 == pytest.approx(spectrogram.height(hertz) * ROWS, abs=1.5)
