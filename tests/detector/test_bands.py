import warnings

import numpy as np
import pytest
from builders import bursts, detector, network, recording, threshold_decoder, train

import earmark
from earmark.detector.detector import Single
from earmark.detector.file import load
from earmark.detector.fused import Fused

CLASSES, BANDS = ("hum", "call", "whistle"), ((50, 300), (800, 1500), (2500, 3500))


def banded(bands=BANDS):
    return Single(network(), threshold_decoder(), CLASSES, bands)


def warned(call):
    with warnings.catch_warnings(record=True, action="always") as caught:
        call()
    return [str(warning.message) for warning in caught]


@pytest.mark.parametrize("way", ["samples", "scores", "stream", "folder", "job"])
def test_classes_above_the_audios_band_are_named_once(tmp_path, way):
    made, sound = banded(), bursts(1, rate=2000)
    for name in "a.wav", "b.wav":
        recording(tmp_path / name, sound, rate=2000)
    calls = {
        "samples": lambda: made.detect((sound, 2000)),
        "scores": lambda: made.scores(tmp_path / "a.wav"),
        "stream": lambda: made.stream(2000),
        "folder": lambda: made.detect(tmp_path),
        "job": lambda: earmark.detect_files(made, tmp_path, tmp_path / "events.tsv"),
    }
    (message,) = warned(calls[way])
    assert "cannot be found: whistle (2,500 to 3,500 Hz)." in message
    assert "may be missed: call (800 to 1,500 Hz)." in message
    assert "hum" not in message
    assert not warned(calls[way])


def test_a_low_rate_that_holds_every_class_is_no_cause_for_a_warning():
    assert not warned(lambda: banded().stream(7000))
    assert not warned(lambda: detector().stream(8000))


def test_a_detector_without_bands_names_all_its_classes():
    (message,) = warned(lambda: detector(CLASSES).stream(4000))
    assert "up to 4,000 Hz" in message and "hum, call, whistle" in message


def test_a_fusions_bands_are_those_of_the_members_with_a_say():
    members = [banded(), banded(((20, 100), (900, 3000), (100, 200)))]
    fused = Fused(members, np.array([[0.5, 1, 1], [0.5, 0, 0]]), threshold_decoder(), CLASSES)
    assert fused.bands == ((20, 300), (800, 1500), (2500, 3500))


def test_a_trained_detector_knows_where_its_classes_lie(tmp_path):
    train(tmp_path)
    with pytest.warns(UserWarning, match="Audio at 4,000 Hz") as caught:
        load(tmp_path).detect((bursts(1, rate=4000), 4000))
    message = str(caught[0].message)
    assert "bird (" in message
    assert "spray (" in message
    assert "engine" not in message
