from itertools import pairwise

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


def draw(bank, *augmentations, labels="both", unlabelled=False, seed=0):
    crops = Crops(bank, BatchSettings(size=48, seconds=3, labels=labels), augmentations, unlabelled)
    return crops.draw(np.random.default_rng(seed))


def sounding(mixture, bank):
    """(2, samples): where each class sounds, read from the stored samples alone."""
    sounds = np.zeros((2, mixture.length), bool)
    for (source, start, stop), at, _ in mixture.pieces:
        samples = bank.store[source][start:stop].numpy().round()
        sounds[:, at : at + stop - start] |= [samples % 1000 > 0, samples >= 1000]
    return sounds


@pytest.mark.parametrize(
    "augmentations", [[], [ORIGINAL], [ONE_SECOND, UNLABELLED], [EVENT_MIX, BACKGROUND_MIX]]
)
def test_labels_follow_the_audio_to_the_sample(bank, augmentations):
    mixtures = draw(bank, *augmentations)
    batch = Mixer(bank.store, 2)(mixtures)
    for mixture, events, tags in zip(mixtures, batch.events, batch.tags, strict=True):
        labelled = np.zeros((2, mixture.length), bool)
        for label, start, stop in events:
            labelled[label, start:stop] = True
        assert (labelled == sounding(mixture, bank)).all()
        assert tags.tolist() == [labelled[0].any(), labelled[1].any() or mixture.weak]


def test_both_mixers_equal_a_plain_sum(bank):
    mixtures = draw(bank, ORIGINAL, EVENT_MIX, BACKGROUND_MIX)
    expected = np.zeros((len(mixtures), 3 * RATE))
    for row, mixture in enumerate(mixtures):
        for (source, start, stop), at, gain in mixture.pieces:
            expected[row, at : at + stop - start] += gain * bank.store[source][start:stop].numpy()
    for mixer in Mixer(bank.store, 2), ResidentMixer(bank.store, 2, torch.device("cpu")):
        np.testing.assert_allclose(mixer(mixtures).waveforms, expected, rtol=1e-5)


def test_event_addition_is_equation_1_inside_a_labelled_interval(bank):
    alphas = []
    for plain, added in zip(draw(bank), draw(bank, ORIGINAL), strict=True):
        *own, (excerpt, at, gain) = added.pieces
        alphas.append(1 - gain)
        assert [piece.gain for piece in own] == pytest.approx(
            [piece.gain * (1 - gain) for piece in plain.pieces]
        )
        if plain.strong and plain.events:
            assert any(event.start <= at and at + excerpt.length <= event.stop for event in plain.events)
    assert min(alphas) < 0.1 and max(alphas) > 0.9


def test_events_keep_their_length_or_are_cut_to_a_second(bank):
    def lengths(addition):
        return {mixture.pieces[-1].excerpt.length / RATE for mixture in draw(bank, addition, labels="tags")}

    assert lengths(ORIGINAL) == {0.2, 0.3, 1, 2, 3}
    assert lengths(ONE_SECOND) == {0.2, 0.3, 1}


def test_unlabelled_background_changes_the_audio_and_not_the_labels(bank):
    for plain, mixed in zip(draw(bank), draw(bank, UNLABELLED), strict=True):
        assert (mixed.events, mixed.tags) == (plain.events, plain.tags)
        assert mixed.pieces[-1].excerpt.source == bank.unlabelled[0].source


def test_synthetic_clips_join_with_their_tags_only(bank):
    def sources(mixtures):
        assert all(mixture.weak and not mixture.strong for mixture in mixtures)
        return {mixture.pieces[0].excerpt.source for mixture in mixtures}

    assert sources(draw(bank, labels="tags")) == {3}
    assert sources(draw(bank, SyntheticTags(kind="synthetic_tags"), labels="tags")) == {0, 1, 2, 3}


def test_batches_share_their_rows_among_the_kinds(bank):
    kinds = [(mixture.strong, mixture.weak) for mixture in draw(bank, unlabelled=True)]
    assert [kinds.count(kind) for kind in [(True, False), (False, True), (False, False)]] == [24, 12, 12]
    assert all(mixture.strong for mixture in draw(bank, labels="strong"))


def test_mixed_events_stay_within_their_levels(bank):
    for mixture in draw(bank, EVENT_MIX, labels="tags"):
        for excerpt, _, gain in mixture.pieces[1:]:
            assert -3.01 < 20 * np.log10(gain * bank.level(excerpt) / 1e-6) < 9.01


def test_balanced_crops_show_each_class_often(bank):
    def share_with_b(balance):
        crops = Crops(bank, BatchSettings(size=400, seconds=0.5, labels="strong", balance=balance), [], False)
        mixtures = crops.draw(np.random.default_rng(0))
        return np.mean([sounding(mixture, bank)[1].any() for mixture in mixtures])

    # Half of the batch is composed from isolated events, and b has none.
    assert share_with_b(0) < 0.1 < 0.2 < share_with_b(1) < 0.3


def test_added_events_can_be_kept_off_their_own_class(bank):
    def overlaps(apart):
        mixtures = draw(bank, EVENT_MIX.model_copy(update={"apart": apart}), labels="strong")
        crops = [
            sorted(m.events) for m in mixtures if m.pieces[0].excerpt.source < 3 and m.pieces[0].gain == 1
        ]
        return sum(a.label == b.label and b.start < a.stop - 1 for own in crops for a, b in pairwise(own))

    assert overlaps(apart=True) < overlaps(apart=False) / 4
