import numpy as np
import soundfile

from earmark.corpus.corpus import Corpus, Event, Recording
from earmark.features.event_spectra import measure

RATE = 8000


def test_a_measurement_is_kept_until_the_audio_or_the_labels_change(tmp_path):
    def write(hertz):
        samples = np.random.default_rng(0).normal(0, 0.001, 4 * RATE)
        samples[RATE : 2 * RATE] += 0.1 * np.sin(2 * np.pi * hertz * np.arange(RATE) / RATE)
        soundfile.write(tmp_path / "a.wav", samples, RATE)

    def measured(onset):
        recording = Recording("a.wav", tmp_path / "a.wav", 4.0, RATE, (Event(onset, onset + 1, "tone"),))
        return measure(Corpus(("tone",), (recording,)))

    write(500)
    assert measured(1) is measured(1)
    assert measured(1).band("tone")[1] < 600
    write(2000)
    assert measured(1).band("tone")[0] > 1800
    assert measured(2.5).band("tone") is None
