from dataclasses import replace

import numpy as np
from builders import RATE, recording

from earmark.corpus.composed import hold_back
from earmark.corpus.corpus import Corpus, SoftLabel, Unknown
from earmark.corpus.demo import demo
from earmark.formats.audio import read_audio


def test_held_back_events_sound_in_validation_where_labelled_and_never_in_training(tmp_path):
    time, pitches = np.arange(RATE // 2) / RATE, range(400, 2400, 200)
    isolated = tuple(
        recording(tmp_path / f"{hz}.wav", np.sin(2 * np.pi * hz * time), [(0, 0.5, "ab"[i % 2])])
        for i, hz in enumerate(pitches)
    )
    noise = 0.01 * np.random.default_rng(0).standard_normal(3 * RATE)
    noise[:RATE] = 9  # an event, which is no background
    corpus = hold_back(
        Corpus(
            ("a", "b"), isolated=isolated, background=(recording(tmp_path / "bed.wav", noise, [(0, 1, "a")]),)
        ),
        0.4,
    )
    held = {f"{int(r.path.stem)}": r.events[0].label for r in set(isolated) - set(corpus.isolated)}
    assert sorted(held.values()) == ["a", "a", "b", "b"]
    for mixture in corpus.validation[:5]:
        audio = read_audio(mixture.path, RATE)
        assert abs(audio.mean()) < 0.001
        for onset, offset, label in mixture.events:
            spectrum = np.abs(np.fft.rfft(audio[round(onset * RATE) : round(offset * RATE)]))
            assert max(spectrum[int(hz) // 2] for hz, own in held.items() if own == label) > 15
            assert max(spectrum[int(r.path.stem) // 2] for r in corpus.isolated) < 5


def test_the_demo_corpus_follows_its_seed_and_has_overlapping_classes_in_every_part():
    corpus, other = demo(0, 0.1), demo(1, 0.1)
    assert corpus == demo(0, 0.1)
    assert corpus.test[0].events != other.test[0].events
    for part in corpus.strong, corpus.isolated, corpus.validation, corpus.test:
        assert {event.label for r in part for event in r.events} == set(corpus.classes)
    assert all(r.tags and not r.events for r in corpus.weak)
    assert corpus.unlabelled and not any(r.tags or r.events for r in corpus.unlabelled)
    assert any(
        a.offset > b.onset for r in corpus.strong for a, b in zip(r.events, r.events[1:], strict=False)
    )


def test_mixtures_take_their_background_only_from_where_nothing_can_be(tmp_path):
    isolated = tuple(
        recording(tmp_path / f"{n}.wav", (-1.0) ** np.arange(80), [(0, 0.01, "a")]) for n in range(2)
    )
    noise = 0.01 * np.random.default_rng(0).standard_normal(5 * RATE)
    noise[: 3 * RATE] = noise[4 * RATE : 4 * RATE + 800] = 9
    bed = replace(
        recording(tmp_path / "bed.wav", noise, [(4, 4, "a")]),
        unknown=(Unknown(0, 1), Unknown(1, 2, "a")),
        soft=(SoftLabel(2, 3, "a", 0.2),),
    )
    for mixture in hold_back(Corpus(("a",), (bed,), isolated=isolated), 0.5).validation:
        assert np.abs(read_audio(mixture.path, RATE)).max() < 0.2
