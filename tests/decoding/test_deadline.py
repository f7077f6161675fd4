import numpy as np
import pytest

from earmark.decoding.deadline import Deadline
from earmark.events import NO_SPANS, Spans


def spans(times):
    onset, offset = np.array(times, float).reshape(-1, 2).T
    return Spans(*np.zeros((2, len(onset)), int), onset, offset, np.ones(len(onset)))


def given(*views):
    """What is returned, and when, if the views are the provisional events at 1 s, 2 s and so on."""
    deadline = Deadline(1, wait=0.5)
    pushes = ((now, deadline.push(NO_SPANS, spans(view), now)[0]) for now, view in enumerate(views, 1))
    return [(now, *times) for now, due in pushes for times in zip(due.onset, due.offset, strict=True)]


@pytest.mark.parametrize(
    ("views", "expected"),
    [
        pytest.param([[(0.2, 1)], [(0.1, 1.6)], [(0.3, 1.7)], [(0.3, 1.7)]], [(3, 0.3, 1.7)], id="revised"),
        pytest.param([[(0.2, 1)], [], []], [], id="retracted"),
        pytest.param([[(0.1, 0.4)], [(0.1, 0.7)], [(0.1, 0.7)]], [(1, 0.1, 0.4)], id="grown a little"),
        pytest.param([[(0.1, 0.4)], [(0.1, 1.4)]], [(1, 0.1, 0.4), (2, 0.4, 1.4)], id="gone on"),
        pytest.param([[(0.1, 0.4), (0.6, 0.8)], [(0.1, 0.8)]], [(1, 0.1, 0.4), (2, 0.6, 0.8)], id="merged"),
        pytest.param([[], [(0.1, 0.3)]], [], id="found too late"),
        pytest.param([[(0.1, 1)], [(0.1, 0.3)]], [(2, 0.1, 0.5)], id="ended earlier than it seemed"),
    ],
)
def test_an_event_that_changes_is_given_once(views, expected):
    assert given(*views) == expected


@pytest.mark.parametrize("seed", range(5))
def test_whatever_the_revisions_events_come_in_time_and_never_overlap(seed):
    rng = np.random.default_rng(seed)
    views = [np.sort(rng.uniform(max(0, now - 4), now, 2 * rng.integers(4))) for now in range(1, 200)]
    now, onset, offset = np.array(given(*views)).T
    assert len(now) > 30
    assert (now - offset <= 1.5).all() and (onset < offset).all() and (offset[:-1] <= onset[1:]).all()
