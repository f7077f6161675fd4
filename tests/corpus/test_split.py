from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from earmark.corpus.corpus import Event, Recording
from earmark.corpus.split import split


def recordings(classes):
    return tuple(
        Recording(str(i), Path(), 1, 8000, tuple(Event(0, 1, label) for label in labels))
        for i, labels in enumerate(classes)
    )


def classes_in(part):
    return {event.label for recording in part for event in recording.events}


@given(st.lists(st.sets(st.sampled_from("abcde")), min_size=1), st.floats(0.01, 0.99), st.integers(0, 9))
def test_training_keeps_every_class_whatever_the_order(classes, share, seed):
    whole = recordings(classes)
    train, validation = split(whole, share, seed)
    assert sorted(r.name for r in train + validation) == sorted(r.name for r in whole)
    assert train
    assert classes_in(train) == classes_in(whole)
    assert split(whole[::-1], share, seed)[1] == validation[::-1]


@given(st.text("abcde", min_size=1), st.integers(0, 9))
def test_validation_has_every_class_that_can_be_spared(classes, seed):
    spare = {label for label in classes if classes.count(label) > 1}
    assert classes_in(split(recordings(classes), 0.1, seed)[1]) == spare


def test_the_seed_decides():
    whole = recordings("a" * 50)
    assert split(whole, 0.2, 0) != split(whole, 0.2, 1)


@given(st.integers(0, 99))
def test_counting_events_adds_recordings_until_validation_has_enough(seed):
    whole = recordings(["a"] * 10 + ["a" * 20] * 10)
    by_recordings, by_events = (split(whole, 0.2, seed, counted)[1] for counted in (False, True))
    assert set(by_recordings) <= set(by_events)
    assert 0.1 * 210 <= sum(len(r.events) for r in by_events) <= 0.4 * 210
