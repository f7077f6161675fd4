import numpy as np
import pytest
from builders import RATE, recording

from earmark.corpus.corpus import Corpus
from earmark.data.bank import SourceBank


def spelled(seconds, events):
    """Audio that spells out its labels: class a is a level of 1, b of 1000, over a hum of 1e-6."""
    samples = np.full(round(seconds * RATE), 1e-6, np.float32)
    for onset, offset, label in events:
        samples[round(onset * RATE) : round(offset * RATE)] += {"a": 1, "b": 1000}[label]
    return samples


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spelled")
    strong = {
        "one": (5, [(0.5, 2.5, "a"), (2, 3, "b")]),
        "short": (1, [(0.2, 0.4, "b")]),
        "long": (20, [(9, 12, "a")]),
    }
    corpus = Corpus(
        ("a", "b"),
        strong=tuple(
            recording(folder / f"{name}.wav", spelled(*both), both[1]) for name, both in strong.items()
        ),
        weak=(recording(folder / "tagged.wav", spelled(3, []), tags=["b"]),),
        unlabelled=(recording(folder / "unlabelled.wav", spelled(4, [])),),
        isolated=(recording(folder / "alone.wav", spelled(0.3, [(0, 0.3, "a")]), [(0, 0.3, "a")]),),
    )
    return SourceBank(corpus, RATE, unlabelled=True)
