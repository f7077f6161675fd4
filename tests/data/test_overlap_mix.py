from collections import Counter

import numpy as np
import pytest
from dcase2016_folders import RATE, write_task2

from earmark.corpus.layouts import read_layout
from earmark.data.material import Material
from earmark.data.mixer import Mixer
from earmark.data.overlap_mix import OverlapMix
from earmark.data.scene import Scene

MIX = OverlapMix(kind="overlap_mix", ratios=(-6, 0, 6), offset=2, partners=10)


@pytest.fixture(scope="module")
def material(tmp_path_factory):
    return Material(
        read_layout("dcase2016_task2", write_task2(tmp_path_factory.mktemp("task2"))), RATE, False
    )


def test_each_class_gets_the_papers_training_set(material):
    lessons = MIX.lessons(material, None, np.random.default_rng(0))
    kinds = Counter(tuple(mark.label for mark in scene.events) for scene, classes in lessons if 0 in classes)
    # Three events at three ratios: alone, with each other class, and the others alone and in pairs without it.
    assert kinds == dict.fromkeys([(0,), (0, 1), (0, 2), (1,), (2,), (1, 2), (2, 1)], 9)
    for scene, _ in lessons:
        assert all(2 * (mark.stop - mark.start) >= scene.length for mark in scene.events)


@pytest.mark.parametrize("context", [None, 400])
def test_events_lie_at_the_ratios(material, context):
    lessons = MIX.model_copy(update={"partners": 0}).lessons(material, context, np.random.default_rng(0))
    for (scene, _), ratio in zip(lessons, MIX.ratios * 9, strict=True):
        audio, (_, start, stop) = Mixer(material.store, 3)([scene]).waveforms[0], scene.events[0]
        power = 0.01**2 * (10 ** ((ratio + 2) / 10) + bool(context))
        assert audio[start:stop].square().mean() == pytest.approx(power, rel=0.15)
        assert start == scene.length - stop == (context or 0)


def test_a_networks_crop_gets_a_partner_of_another_class(material):
    rng, mixed = np.random.default_rng(0), 0
    for _ in range(100):
        scene = Scene(2 * RATE)
        material.place(scene, material.isolated[1][0], RATE // 2)
        MIX.apply(scene, material, rng)
        own, *partners = scene.events
        for partner in partners:
            assert partner.label != 1
            assert 2 * (min(own.stop, partner.stop) - max(own.start, partner.start)) >= own.stop - own.start
        mixed += len(partners)
    assert 80 < mixed < 100
