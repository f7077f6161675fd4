import torch
from hypothesis import given
from hypothesis import strategies as st

from earmark.data.batch import Batch
from earmark.data.mixture import Mark, Mixture
from earmark.data.targets import frame_values, parted, widened

events = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 99), st.integers(1, 60)), max_size=6)


@given(events)
def test_targets_equal_a_loop_over_frames(drawn):
    marks = [(label, start, min(start + length, 100)) for label, start, length in drawn]
    expected = torch.zeros(10, 3)
    for label, start, stop in marks:
        centres = [frame for frame in range(10) if start <= 10 * frame + 5 < stop]
        expected[centres or [(start + stop - 1) // 20], label] = 1
    assert torch.equal(frame_values(torch.tensor([[*marks, (0, 0, 0)]]), 10, 3, 10)[0], expected)


@given(st.integers(1, 40), st.integers(0, 500), st.integers(1, 1000))
def test_any_number_of_frames_shares_out_the_waveforms(frames, start, filled):
    mixture = Mixture(1000, events=[Mark(1, start, start + 500)], filled=filled)
    targets, weights = Batch.of(torch.zeros(1, 1000), [mixture], 2).targets(frames)
    centres = [start * frames <= 1000 * i + 500 < (start + 500) * frames for i in range(frames)]
    assert targets[0, :, 1].tolist() == (centres if any(centres) else [1])
    assert weights[0, :, 0].tolist() == [1000 * i < filled * frames for i in range(frames)]


def test_only_close_events_of_one_class_are_parted():
    marks = torch.tensor([[(0, 0, 100), (0, 102, 200), (1, 200, 300), (0, 260, 300), (0, 0, 0)]])
    assert parted(marks, 20)[0, :, 2].tolist() == [82, 200, 300, 300, 0]


def test_a_point_starts_an_event_that_ends_with_the_audio_at_the_latest():
    marks = torch.tensor([[(0, 10, 11), (0, 20, 22), (1, 95, 96), (0, 0, 0)]])
    assert widened(marks, 30, torch.tensor([100]))[0, :, 2].tolist() == [40, 22, 100, 0]
