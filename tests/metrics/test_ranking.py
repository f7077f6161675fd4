import numpy as np
import pytest

from earmark import evaluate
from earmark.metrics import ranking


def slow_partial_auc(scores, actual):
    points = [(0, 0)] + [((scores[~actual] >= t).mean(), (scores[actual] >= t).mean()) for t in set(scores)]
    rates = sorted({min(rate, 0.1) for rate, _ in points} | {0.1})
    return np.diff(rates) @ [max(y for x, y in points if x <= rate) for rate in rates[:-1]] / 0.1


@pytest.mark.parametrize("seed", range(4))
def test_partial_auc_with_ties_and_repeats(seed, monkeypatch):
    monkeypatch.setattr(ranking, "SUMS_AT_ONCE", 50)
    rng = np.random.default_rng(seed)
    actual, recording, weights = (
        rng.random(400) < 0.3,
        rng.integers(8, size=400),
        rng.integers(3, size=(3, 8)),
    )
    scores = rng.integers(40, size=400) + 15 * actual
    expected = [slow_partial_auc(scores.repeat(w[recording]), actual.repeat(w[recording])) for w in weights]
    assert ranking.partial_auc(scores, actual, recording, weights) == pytest.approx(expected)


def test_mpauc_of_a_table_needs_durations_and_the_protocol(table):
    reference = table(("a", 0, 4, "dog"))
    found = table(
        ("a", 0, 2, "dog", 0.9), ("a", 10, 11, "dog", 0.8), ("a", 2, 3, "dog", 0.7), extra=["confidence"]
    )
    # Half is found at once, and another quarter after one false segment of the twenty.
    scores = evaluate(reference, found, protocol="dcase2024", durations={"a": 24})
    assert scores["mpauc"] == pytest.approx(0.5 + 0.25 / 2)
    assert evaluate(reference, found, durations={"a": 24})["mpauc"] is None
    assert "no mpAUC" in " ".join(evaluate(reference, found, protocol="dcase2024")["notes"])
