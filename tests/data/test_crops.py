import numpy as np
import pytest
import torch
from builders import RATE

from earmark.data.augmentation import (
    BackgroundMix,
    EventAddition,
    EventMix,
    SyntheticTags,
    UnlabelledBackground,
)
from earmark.data.crops import BatchSettings, Crops
from earmark.data.mixer import Mixer, ResidentMixer

ORIGINAL = EventAddition(kind="event_addition", probability=1, seconds=None)
ONE_SECOND = EventAddition(kind="event_addition", probability=1, seconds=1)
UNLABELLED = UnlabelledBackground(kind="unlabelled_background", probability=1, share=0.5)
EVENT_MIX = EventMix(kind="event_mix", events=2, levels=(-3, 9))
BACKGROUND_MIX = BackgroundMix(kind="background_mix", probability=1, levels=(-20, -5))


def draw(material, *augmentations, labels="both", unlabelled=False, seed=0):
    crops = Crops(material, BatchSettings(size=48, seconds=3, labels=labels), augmentations, unlabelled)
    return crops.draw(np.random.default_rng(seed))


def sounding(scene, material):
    """(2, samples): where each class can be heard, read from the stored samples alone."""
    heard = np.zeros((2, scene.length), bool)
    for (source, start, stop), at, _ in scene.pieces:
        samples = material.store[source][start:stop].numpy().round()
        heard[:, at : at + stop - start] |= [samples % 1000 > 0, samples >= 1000]
    return heard


@pytest.mark.parametrize(
    "augmentations", [[], [ORIGINAL], [ONE_SECOND, UNLABELLED], [EVENT_MIX, BACKGROUND_MIX]]
)
def test_labels_follow_the_audio_to_the_sample(material, augmentations):
    scenes = draw(material, *augmentations)
    batch = Mixer(material.store, 2)(scenes)
    for scene, events, tags in zip(scenes, batch.events, batch.tags, strict=True):
        labelled = np.zeros((2, scene.length), bool)
        for label, start, stop in events:
            labelled[label, start:stop] = True
        assert (labelled == sounding(scene, material)).all()
        assert tags.tolist() == [labelled[0].any(), labelled[1].any() or scene.tagged]


def test_both_mixers_equal_a_plain_sum(material):
    scenes = draw(material, ORIGINAL, EVENT_MIX, BACKGROUND_MIX)
    expected = np.zeros((len(scenes), 3 * RATE))
    for row, scene in enumerate(scenes):
        for (source, start, stop), at, gain in scene.pieces:
            expected[row, at : at + stop - start] += gain * material.store[source][start:stop].numpy()
    for mixer in Mixer(material.store, 2), ResidentMixer(material.store, 2, torch.device("cpu")):
        np.testing.assert_allclose(mixer(scenes).waveforms, expected, rtol=1e-5)


def test_event_addition_is_equation_1_inside_a_labelled_interval(material):
    alphas = []
    for plain, added in zip(draw(material), draw(material, ORIGINAL), strict=True):
        *own, (excerpt, at, gain) = added.pieces
        alphas.append(1 - gain)
        assert [piece.gain for piece in own] == pytest.approx(
            [piece.gain * (1 - gain) for piece in plain.pieces]
        )
        if plain.strong and plain.events:
            assert any(event.start <= at and at + excerpt.length <= event.stop for event in plain.events)
    assert min(alphas) < 0.1 and max(alphas) > 0.9


def test_events_keep_their_length_or_are_cut_to_a_second(material):
    def lengths(addition):
        return {scene.pieces[-1].excerpt.length / RATE for scene in draw(material, addition, labels="tags")}

    assert lengths(ORIGINAL) == {0.2, 0.3, 1, 2, 3}
    assert lengths(ONE_SECOND) == {0.2, 0.3, 1}


def test_unlabelled_background_changes_the_audio_and_not_the_labels(material):
    for plain, mixed in zip(draw(material), draw(material, UNLABELLED), strict=True):
        assert (mixed.events, mixed.tags) == (plain.events, plain.tags)
        assert mixed.pieces[-1].excerpt.source == material.unlabelled[0].source


def test_synthetic_clips_join_with_their_tags_only(material):
    def sources(scenes):
        assert all(scene.tagged and not scene.strong for scene in scenes)
        return {scene.pieces[0].excerpt.source for scene in scenes}

    assert sources(draw(material, labels="tags")) == {3}
    assert sources(draw(material, SyntheticTags(kind="synthetic_tags"), labels="tags")) == {0, 1, 2, 3}


def test_batches_share_their_rows_among_the_kinds(material):
    kinds = [(scene.strong, scene.tagged) for scene in draw(material, unlabelled=True)]
    assert [kinds.count(kind) for kind in [(True, False), (False, True), (False, False)]] == [24, 12, 12]
    assert all(scene.strong for scene in draw(material, labels="strong"))


def test_mixed_events_stay_within_their_levels(material):
    for scene in draw(material, EVENT_MIX, labels="tags"):
        for excerpt, _, gain in scene.pieces[1:]:
            assert -3.01 < 20 * np.log10(gain * material.level(excerpt) / 1e-6) < 9.01
