from collections import Counter

import numpy as np
import pytest
from dcase2016_folders import RATE, write_task2

from earmark.corpus.layouts import read_layout
from earmark.data.bank import SourceBank
from earmark.data.mixer import Mixer
from earmark.data.mixture import Mixture
from earmark.forest.overlap_mix import OverlapMix

MIX = OverlapMix(kind="overlap_mix", ratios=(-6, 0, 6), offset=2, partners=10)


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    return SourceBank(
        read_layout("dcase2016_task2", write_task2(tmp_path_factory.mktemp("task2"))), RATE, False
    )


def test_each_class_gets_the_papers_training_set(bank):
    mixtures = MIX.mixtures(bank, None, np.random.default_rng(0))
    kinds = Counter(
        tuple(mark.label for mark in mixture.events) for mixture, classes in mixtures if 0 in classes
    )
    # Three events at three ratios: alone, with each other class, and the others alone and in pairs without it.
    assert kinds == dict.fromkeys([(0,), (0, 1), (0, 2), (1,), (2,), (1, 2), (2, 1)], 9)
    for mixture, _ in mixtures:
        assert all(2 * (mark.stop - mark.start) >= mixture.length for mark in mixture.events)


@pytest.mark.parametrize("context", [None, 400])
def test_events_lie_at_the_ratios(bank, context):
    mixtures = MIX.model_copy(update={"partners": 0}).mixtures(bank, context, np.random.default_rng(0))
    for (mixture, _), ratio in zip(mixtures, MIX.ratios * 9, strict=True):
        audio, (_, start, stop) = Mixer(bank.store, 3)([mixture]).waveforms[0], mixture.events[0]
        power = 0.01**2 * (10 ** ((ratio + 2) / 10) + bool(context))
        assert audio[start:stop].square().mean() == pytest.approx(power, rel=0.15)
        assert start == mixture.length - stop == (context or 0)


def test_a_networks_crop_gets_a_partner_of_another_class(bank):
    rng, mixed = np.random.default_rng(0), 0
    for _ in range(100):
        mixture = Mixture(2 * RATE)
        bank.place(mixture, bank.isolated[1][0], RATE // 2)
        MIX.apply(mixture, bank, rng)
        own, *partners = mixture.events
        for partner in partners:
            assert partner.label != 1
            assert 2 * (min(own.stop, partner.stop) - max(own.start, partner.start)) >= own.stop - own.start
        mixed += len(partners)
    assert 80 < mixed < 100
