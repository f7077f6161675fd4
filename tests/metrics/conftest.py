import numpy as np
import pandas as pd
import pytest

from earmark.events import COLUMNS, FrameScores


@pytest.fixture
def table():
    def make(*rows, extra=()):
        columns = [*COLUMNS, *extra]
        return pd.DataFrame([(*row, *[None] * (len(columns) - len(row))) for row in rows], columns=columns)

    return make


@pytest.fixture
def random_tables():
    """Random, crowded references and detections that are near them, in no order and with times that tie."""

    def make(seed, files=3, events=24, seconds=8.0, step=0.05, slower=1):
        rng = np.random.default_rng(seed)

        def rows(name, onset, length, label):
            onset = np.maximum(np.round(onset / step), 0)
            offset = onset + np.maximum(np.round(length / step), 1)
            times = np.round(onset * step * slower, 3), np.round(offset * step * slower, 3)
            return pd.DataFrame(dict(zip(COLUMNS, (name, *times, label), strict=True)))

        name = np.array([f"{i % files}.wav" for i in range(events)])
        label = np.array(["abc"[i // files % 3] for i in range(events)])
        onset, length = rng.uniform(0, seconds, events), rng.exponential(0.6, events)
        reference = rows(name, onset, length, label)
        like = rng.integers(events, size=events * 3 // 2)
        label = np.where(rng.random(len(like)) < 0.7, label[like], rng.choice(list("abc"), len(like)))
        jitter = rng.normal(0, 0.15, (2, len(like)))
        return reference, rows(name[like], onset[like] + jitter[0], length[like] + jitter[1], label)

    return make


@pytest.fixture
def noisy_scores():
    """Frame scores that follow a reference, rounded to `levels` values if given."""

    def make(reference, seed, seconds=12.0, hop=0.25, levels=None, noise=0.12):
        rng = np.random.default_rng(seed)
        scores, middle = {}, (np.arange(int(np.ceil(seconds / hop))) + 0.5) * hop
        for name, events in reference.groupby("filename"):
            values = rng.normal(0.35, noise, (len(middle), 3))
            for _, onset, offset, label in events[COLUMNS].itertuples(index=False):
                values[(onset < middle) & (middle < offset), "abc".index(label)] += 0.35
                values[(onset < middle) & (middle < offset)] += 0.08
            values = np.clip(np.round(values * levels) / levels if levels else values, 0, 1)
            scores[name] = FrameScores(values.astype(np.float32), hop, seconds, tuple("abc"))
        return scores

    return make
