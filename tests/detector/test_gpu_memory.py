"""Batches on a GPU, played by a model on torch's meta device, whose tensors have shapes and no values."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch
from builders import RATE, recording, threshold_decoder

from earmark import torch_runtime, windows
from earmark.detector import batches
from earmark.detector.detector import Single
from earmark.errors import InputError

SECOND = torch_runtime.BYTES_PER_SAMPLE * RATE  # bytes


class OnCard(torch.nn.Module):
    sample_rate, hop, window, overlap, margin = RATE, RATE, 10, 2, 0

    def __init__(self, most=1000):
        super().__init__()
        self.most, self.seconds = most, []
        self.register_buffer("anchor", torch.zeros((), device="meta"))

    def forward(self, waveforms):
        if len(waveforms) > self.most:
            raise torch.OutOfMemoryError
        self.seconds.append(waveforms.numel() / RATE)
        return torch.ones(len(waveforms), -(-waveforms.shape[1] // RATE), 2, 1)


@pytest.fixture
def free(monkeypatch):
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())  # which knows no meta device
    return lambda size: monkeypatch.setattr(torch_runtime, "free_memory", lambda device: size)


@pytest.mark.parametrize(("room", "expected"), [(10_000, 640), (500, 320), (100, 40), (0, 10)])
def test_a_batch_follows_the_free_memory(free, room, expected):
    free(room * SECOND)
    outputs = list(windows.outputs_of(model := OnCard(), [np.zeros(10 * RATE, np.float32)] * 70))
    assert len(outputs) == 70
    assert max(model.seconds) == expected


@pytest.mark.parametrize(("room", "workers"), [(100_000, 2), (1000, 8), (330, 3), (60, 1)])
def test_the_batches_in_flight_fit_together(free, monkeypatch, tmp_path, room, workers):
    free(room * SECOND)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 16)
    monkeypatch.setattr(torch, "set_num_threads", lambda count: None)
    pools, pool = [], batches.ThreadPoolExecutor
    monkeypatch.setattr(
        batches, "ThreadPoolExecutor", lambda size, **options: pools.append(size) or pool(size, **options)
    )
    first = recording(tmp_path / "0.wav", np.zeros(10 * RATE)).path
    for number in range(1, 100):
        (tmp_path / f"{number}.wav").hardlink_to(first)
    found = Single(model := OnCard(), threshold_decoder(1), "a").detect(tmp_path)
    assert found["offset"].tolist() == [10] * 100
    assert pools == [workers]
    assert workers * max(model.seconds) <= room


def test_a_batch_that_does_not_fit_after_all_is_split(free):
    free(10_000 * SECOND)
    audio = np.zeros(300 * RATE, np.float32)
    (outputs,) = windows.outputs_of(model := OnCard(most=3), [audio])
    assert outputs.shape == (300, 2, 1)
    assert max(model.seconds) == 30
    with pytest.raises(InputError, match="too little free memory"):
        list(windows.outputs_of(OnCard(most=0), [audio]))
