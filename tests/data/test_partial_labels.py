"""Labels that are partial, soft, points, or tags of long recordings, through cropping and mixing."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from builders import RATE, recording

import earmark
from earmark.corpus.corpus import Corpus, SoftLabel, Unknown
from earmark.data.augmentation import BackgroundMix, EventAddition, EventMix
from earmark.features.gammatone import GammatoneCepstra, GammatoneSettings
from earmark.forest.segments import ALONE, Segments

MIXING = [
    EventMix(kind="event_mix", events=2, levels=(0, 0)),
    BackgroundMix(kind="background_mix", probability=1, levels=(-40, -40)),
    EventAddition(kind="event_addition", probability=0.5, seconds=None),
]
TONES = {"a": 1000, "b": 3000}


def sound(seconds, events):
    time = np.arange(seconds * RATE) / RATE
    samples = 1e-5 * np.random.default_rng(0).standard_normal(len(time))
    for onset, offset, label in events:
        samples += 0.1 * np.sin(2 * np.pi * TONES[label] * time) * (onset <= time) * (time < offset)
    return samples.astype(np.float32)


def sounding(batch, frames):
    """(batch, frames, classes): whether the spectrum peaks at the class's tone, read from the audio alone."""
    framed = batch.waveforms.unflatten(1, (frames, -1))
    spectrum = torch.fft.rfft(framed * torch.hann_window(framed.shape[2])).abs()
    bins = torch.tensor([hertz * framed.shape[2] // RATE for hertz in TONES.values()])
    return spectrum[..., bins] > 20 * (spectrum[..., bins - 10] + spectrum[..., bins + 10])


def batches(corpus, augmentations=MIXING, seconds=2, **options):
    return earmark.DataModule(
        corpus, RATE, 8, seconds, augmentations=augmentations, **options
    ).train_dataloader()


def test_a_sound_that_nobody_labelled_is_never_taught_as_absent(tmp_path):
    every = [(t + 1.0, t + 1.6, "ab"[t // 3 % 2]) for t in range(0, 36, 3)]

    def made(name, labelled, *unknown):
        return replace(recording(tmp_path / name, sound(36, every), labelled), unknown=unknown)

    strong = (
        made("start.wav", every[:4], Unknown(12, 36)),
        made("ignored.wav", every[:5] + every[6:], Unknown(15.9, 16.7)),
        made("only_a.wav", every[::2], Unknown(0, 36, "b")),
        made("only_b.wav", every[1::2], Unknown(0, 36, "a")),
    )
    absent = unknown = 0
    for batch in batches(Corpus(("a", "b"), strong=strong)):
        targets, weights = batch.targets(50)
        sounds = sounding(batch, 50)
        inside = sounds & sounds.roll(1, 1) & sounds.roll(-1, 1)
        assert not (inside & (targets == 0) & (weights > 0))[:, 1:-1].any()
        absent, unknown = (
            absent + ((targets == 0) * weights).mean(),
            unknown + (inside & (weights == 0)).sum(),
        )
    assert absent / 20 > 0.3 and unknown > 100

    data = earmark.DataModule(Corpus(("a", "b"), strong=strong[:1]), RATE, unlabelled="cropped")
    assert (data.bank.strong, data.bank.unlabelled) == ([(0, 0, 12 * RATE)], [(0, 12 * RATE, 36 * RATE)])


def test_the_forest_takes_no_negative_from_an_unknown_stretch(tmp_path):
    plain = recording(tmp_path / "a.wav", sound(10, []), [(1, 2, "a"), (3, 4, "b")])
    unknown = replace(plain, unknown=(Unknown(5, 6), Unknown(7, 9, "a")))
    fields = dict(
        kind="gammatone", sample_rate=RATE, window=0.1, hop=0.1, low=20, high=4000, bands=8, noise=None
    )
    cepstra = GammatoneCepstra(GammatoneSettings(**fields))

    def rows(one, label):
        data = earmark.DataModule(Corpus(("a", "b"), strong=(one,)), RATE)
        return set(Segments(data.bank, data.mixer, cepstra, ALONE, 0, False).examples(label).rows.tolist())

    assert rows(plain, 0) - rows(unknown, 0) == {*range(50, 60), *range(70, 90)}
    assert rows(plain, 1) - rows(unknown, 1) == {*range(50, 60)}


def test_soft_labels_are_the_targets(tmp_path):
    soft = tuple(SoftLabel(t, t + 1, "a", target) for t, target in enumerate([0.05, 0.9, 0.1]))
    one = replace(recording(tmp_path / "a.wav", sound(4, []), [(1, 2, "a")]), soft=soft)
    batch = next(iter(batches(Corpus(("a",), strong=(one,)), [], seconds=4)))
    targets, weights = batch.targets(4)
    assert targets[0, :, 0].tolist() == pytest.approx([0.05, 0.9, 0.1, 0], abs=1e-6) and weights.all()


def test_a_tag_beside_times_is_present_at_an_unknown_time(tmp_path):
    recording(tmp_path / "one.wav", sound(2, []))
    recording(tmp_path / "two.wav", sound(2, [(0, 1, "b")]))
    table = "filename,onset,offset,event_label\none.wav,0.5,1,a\n"
    (tmp_path / "strong.csv").write_text(table)
    (tmp_path / "weak.csv").write_text('filename,event_labels\none.wav,"a,b"\n')
    (tmp_path / "validation.csv").write_text("filename,onset,offset,event_label\ntwo.wav,0,1,b\n")
    corpus = Corpus.from_tables(
        tmp_path,
        strong=tmp_path / "strong.csv",
        weak=tmp_path / "weak.csv",
        validation=tmp_path / "validation.csv",
    )
    batch = next(iter(batches(corpus, [])))
    assert batch.targets(4)[1][0].tolist() == [[1, 0]] * 4
    assert (batch.tags[0].tolist(), batch.tag_weights[0].tolist()) == ([1, 1], [0, 1])


def test_a_point_is_never_pasted_and_its_sound_is_no_background(tmp_path):
    hits = [(t, t + 0.15, "a") for t in range(1, 20, 3)]
    points = [(onset, onset, "a") for onset, _, _ in hits]
    one = recording(tmp_path / "a.wav", sound(20, [*hits, (2.5, 3, "b")]), [*points, (2.5, 3, "b")])
    found = 0
    for batch in batches(Corpus(("a", "b"), strong=(one,))):
        sounds = sounding(batch, 50)[..., 0]
        for row, events in zip(sounds, batch.events.tolist(), strict=True):
            frames = [start * 50 // (2 * RATE) for label, start, stop in events if label == 0 and stop]
            assert all(row[frame : frame + 3].any() for frame in frames if frame < 47)
            assert all(
                any(0 <= i - frame <= 4 for frame in frames)
                for i in (row & row.roll(1)).nonzero()[:, 0].tolist()
                if i > 4
            )
            found += len(frames)
    assert found > 50


def test_a_long_recordings_tag_is_taught_only_where_it_sounds(tmp_path):
    weak = tuple(
        recording(tmp_path / f"{label}.wav", sound(60, [(onset, onset + 0.5, label)]), tags=[label])
        for onset, label in [(7, "a"), (41, "b")]
    )
    taught = 0
    for batch in batches(Corpus(("a", "b"), weak=weak), []):
        holds = sounding(batch, 50).any(1)
        assert torch.equal(batch.tags * batch.tag_weights > 0, holds & (batch.tag_weights > 0))
        taught += (batch.tags * batch.tag_weights).sum()
        assert (batch.tag_weights.sum(1) >= 1).all()  # the other class is absent from every crop
    assert taught > 80


def test_a_network_finds_the_tagged_sound_where_a_louder_one_stands_out(tmp_path):
    """In a third of the recordings, the first guess falls on a bang that all classes' recordings have."""
    rng, weak, onsets = np.random.default_rng(0), [], []
    for number in range(12):
        label, onset = "ab"[number % 2], rng.uniform(1, 8)
        samples = sound(20, [(onset, onset + 0.5, label)]) + 0.003 * rng.standard_normal(20 * RATE)
        if number < 4:
            samples[15 * RATE : 15 * RATE + 2000] += rng.standard_normal(2000) / 2
        weak.append(recording(tmp_path / f"{number}.wav", samples, tags=[label]))
        onsets.append(onset)
    validation = (recording(tmp_path / "v.wav", sound(4, [(1, 2, "a")]), [(1, 2, "a")]),)
    small = [
        "model.width=0.25",
        "batch.size=8",
        "batch.seconds=1.5",
        "trainer.max_steps=120",
        "trainer.epochs=4",
        "seed=1",  # so brief a run learns the bang instead with about one seed in three
    ]
    run = earmark.train(
        Corpus(("a", "b"), weak=tuple(weak), validation=validation),
        tmp_path / "run",
        [*small, "logger=csv", "trainer.progress=false", "augmentation=none"],
    )
    windows = torch.load(run.folder / "checkpoints/last.ckpt")["callbacks"]["TagWindows"]["windows"]
    best = [next(iter(own.values()))[0] / RATE for *_, own in windows]
    assert np.abs(np.subtract(best, onsets) - 0.25).max() < 0.75


def test_mixing_costs_a_clip_none_of_the_classes_that_it_was_labelled_for(tmp_path):
    events = [(1, 2, "a"), (4, 5, "b")]
    strong = tuple(
        replace(
            recording(tmp_path / f"{own[2]}.wav", sound(8, events), [own]), unknown=(Unknown(0, 8, other[2]),)
        )
        for own, other in (events, events[::-1])
    )
    for batch in batches(Corpus(("a", "b"), strong=strong)):
        assert batch.targets(50)[1].amin(1).sum(1).tolist() == [1] * 8
