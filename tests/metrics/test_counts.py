import numpy as np
import pytest

from earmark.errors import InputError
from earmark.events import Spans
from earmark.metrics import counts
from earmark.metrics.comparison import Comparison
from earmark.metrics.official import official_scores, psds_evaluator, psds_tables, sed_eval_metrics
from earmark.metrics.scoring import INTERSECTION_F1, Scoring
from earmark.metrics.summary import summarise

DCASE2019 = Scoring.of("dcase2019")


def spans(onset, offset):
    zeros = np.zeros(len(onset), int)
    return Spans(zeros, zeros, np.array(onset, float), np.array(offset, float), np.ones(len(onset)))


@pytest.mark.parametrize("seed", range(15))
@pytest.mark.parametrize("protocol", ["dcase2019", "dcase2016"])
def test_counts_and_scores_equal_sed_eval(random_tables, protocol, seed):
    scoring = Scoring.of(protocol, collar=[0.2, 0.05, 0.5][seed % 3], segment=[1.0, 0.2][seed % 2])
    comparison = Comparison.of(*random_tables(seed, seconds=[8, 2, 1, 30][seed % 4]))
    ours = summarise(comparison, scoring)
    for kind, metrics in sed_eval_metrics(comparison, comparison.detections, scoring).items():
        for name, theirs in metrics.class_wise.items():
            expected = {"tp": theirs["Ntp"], "fp": theirs["Nfp"], "fn": theirs["Nfn"]}
            assert ours["classes"][name]["counts"][kind] == expected
        results = metrics.results()
        assert ours[f"{kind}_er"] == pytest.approx(results["overall"]["error_rate"]["error_rate"])
        assert ours[f"{kind}_f1_micro"] == pytest.approx(results["overall"]["f_measure"]["f_measure"])
        macro = results["class_wise_average"]["f_measure"]["f_measure"]
        assert ours[f"{kind}_f1_macro"] == pytest.approx(macro)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.filterwarnings("ignore:::psds_eval.psds")
def test_intersection_f1_equals_psds_eval(random_tables, seed):
    reference, detections = random_tables(seed, events=45)
    comparison = Comparison.of(reference, detections, durations=dict.fromkeys(reference.filename, 20.0))
    (table,) = psds_tables(comparison, [comparison.detections])
    expected, _ = psds_evaluator(comparison, INTERSECTION_F1).compute_macro_f_score(table)
    assert summarise(comparison, DCASE2019)["intersection_f1_macro"] == pytest.approx(expected)


def test_official_scores_count_a_class_that_is_never_detected(table):
    reference = table(("x", 0, 1, "a"), ("x", 2, 3, "b"))
    half, nothing = (official_scores(Comparison.of(reference, reference[:n]), DCASE2019)[0] for n in (1, 0))
    assert half["event_f1_macro"] == half["segment_f1_macro"] == 0.5
    assert nothing["event_f1_micro"] == 0


def test_official_psds_keeps_the_tools_quirk_with_one_class(table):
    reference = table(("x", 0, 1, "a"))
    alone = Comparison.of(reference, reference, durations={"x": 10})
    assert official_scores(alone, DCASE2019)[0]["psds1"] == 0


def test_matching_is_optimal_where_first_come_is_not():
    reference, detections = spans([1.0, 1.3], [2, 2]), spans([1.15, 0.9], [2, 2])
    assert counts.event_counts(reference, detections, (1, 1), DCASE2019).tolist() == [[[2, 0, 0]]]


def test_one_long_chain_of_contested_events():
    rng = np.random.default_rng(0)
    onset = np.arange(20_000) * 0.1
    reference, detections = (
        spans(t, t + 0.05) for t in (rng.permutation(onset), rng.permutation(onset) + 0.03)
    )
    assert counts.event_counts(reference, detections, (1, 1), DCASE2019).tolist() == [[[20_000, 0, 0]]]


def test_too_many_coinciding_events_are_refused():
    pile = spans(np.zeros(8000), np.ones(8000))
    with pytest.raises(InputError, match="coincide"):
        counts.event_counts(pile, pile, (1, 1), DCASE2019)


@pytest.mark.parametrize(
    ("metric", "merit"),
    [
        ("event_f1_macro", 1 / 2),
        ("event_er", -1),
        ("segment_f1_micro", 2 / 3),
        ("segment_er", -1 / 2),
        ("psds1", 2 / 3),
        ("psds2", 1),
    ],
)
def test_class_merit(metric, merit):
    scoring = Scoring.of("dcase2019", metric=metric)
    reference, detections = spans([0, 4], [1, 9]), spans([0, 4], [1, 6])
    counted = counts.class_counts(reference, detections, (2, 2), scoring)
    assert counts.class_merit(counted.sum(0), scoring) == pytest.approx([merit, 0])
    assert not counts.class_counts(Spans.join([]), Spans.join([]), (2, 2), scoring).any()
