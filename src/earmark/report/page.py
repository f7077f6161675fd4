"""report.html: one file that holds its own pictures and sounds."""

from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from earmark.detector.detector import Detector
from earmark.detector.predictions import CROSS_FITTED, Predictions
from earmark.formats.atomic import atomic
from earmark.metrics.comparison import Comparison
from earmark.metrics.counts import tally
from earmark.metrics.measures import psd_roc
from earmark.metrics.printing import OVERALL
from earmark.metrics.scoring import SCENARIOS, Scoring
from earmark.metrics.summary import summarise
from earmark.report import caveats, charts, examples, picture, sound
from earmark.report.confusions import Confusions
from earmark.report.mistakes import Mistakes, worst_first
from earmark.report.style import Picture, encoded, style
from earmark.report.votes import voters

REPORT = "report.html"
MOST_ROWS, MOST_CELLS = 1000, 5000  # of the classes' scores, and of any other table
# Past these, the PSD-ROC of frame scores and the 1,000 curves behind PSDS's interval would take many seconds.
ROC_SCORES = 15_000_000
RESAMPLED_SCORES, RESAMPLED_CLASSES = 4_000_000, 20
FEWEST_RECORDINGS = 3  # that an interval rests on: resampling one or two says nothing of a third


@dataclass(frozen=True)
class Run:
    """What a report tells of."""

    title: str
    detector: Detector
    part: str  # the key in `metrics` of what is described
    predictions: Predictions
    metrics: Mapping[str, Any]
    scoring: Scoring
    curves: pd.DataFrame | None
    tables: Mapping[str, pd.DataFrame]
    settings: str


def write_report(run: Run, path: Path) -> dict[str, list[Picture]]:
    """Write the page. Returns its pictures by section."""
    predictions, scores = run.predictions, run.metrics[run.part]
    comparison = predictions.comparison()
    assert comparison.detections is not None
    classes, seconds = comparison.classes, sum(recording.duration for recording in predictions.part)
    both = comparison.in_time(comparison.reference), comparison.in_time(comparison.detections)
    mistakes = Mistakes.of(*both, len(classes), run.scoring)
    maker = examples.Examples(run.detector, predictions, comparison, run.scoring.collar)
    with style():
        drawn = {"training": _training(run.curves), "psd_roc": _psd_rocs(comparison)}
        misses = maker.of(worst_first(mistakes.misses), missed=True)
        false_alarms = maker.of(worst_first(mistakes.false_alarms), missed=False)
    page = _TEMPLATES.get_template("page.html").render(
        run=run,
        scores=scores,
        intervals=_intervals(comparison, run.scoring),
        caveats=caveats,
        seconds=seconds,
        titles=OVERALL,
        most_rows=MOST_ROWS,
        most_cells=MOST_CELLS,
        by_class=sorted(scores["classes"].items(), key=lambda item: -item[1]["reference_events"]),
        drawn=drawn,
        roc_of_events=_size(comparison) > ROC_SCORES,
        matrix=Confusions.of(mistakes.confusions(), classes),
        misses=misses,
        false_alarms=false_alarms,
        has_votes=bool(voters(run.detector)),
        cross_fitted=CROSS_FITTED in predictions.method,
        speed=sound.speed(maker.rate),
        margins=(picture.LEFT / examples.WIDTH, picture.RIGHT / examples.WIDTH),
    )
    with atomic(path) as partial:
        partial.write_text(page, "utf-8", "replace")  # a file's name need not be valid text
    drawn |= {"misses": [e.picture for e in misses], "false_alarms": [e.picture for e in false_alarms]}
    return {section: pictures for section, pictures in drawn.items() if pictures}


def _size(comparison: Comparison) -> float:
    """A measure of PSDS's work: each frame score is also held against the other classes' events."""
    scores = sum(own.values.size for own in comparison.frame_scores if own)
    return scores * (1 + len(comparison.classes) / 100)


def _training(curves: pd.DataFrame | None) -> list[Picture]:
    figures = {} if curves is None else charts.training(curves)
    return [Picture(title, encoded(figure, "jpeg")) for title, figure in figures.items()]


def _psd_rocs(comparison: Comparison) -> list[Picture]:
    if _size(comparison) > ROC_SCORES:
        comparison = replace(comparison, frame_scores=[])
    return [
        Picture(
            f"PSD-ROC of {OVERALL[name]}", encoded(charts.psd_roc(name, curve, comparison.classes), "jpeg")
        )
        for name, scenario in SCENARIOS.items()
        if (curve := psd_roc(comparison, scenario))
    ]


def _intervals(comparison: Comparison, scoring: Scoring) -> dict[str | None, dict[str, list[float]]]:
    """Each class's intervals by score, and the overall ones under None. A large part goes without those of PSDS."""
    occurs = tally(comparison.in_time(comparison.reference), comparison.shape) > 0
    if _size(comparison) > RESAMPLED_SCORES or len(comparison.classes) > RESAMPLED_CLASSES:
        comparison = replace(comparison, frame_scores=[], durations=None, has_confidences=False)
    summary = summarise(comparison, scoring, intervals=True)

    def meaningful(scores: Mapping[str, Any], occurs: np.ndarray) -> dict[str, list[float]]:
        # Where all recordings score alike, an interval of no width would claim certainty.
        wide = {key: ends for key, ends in scores["intervals"].items() if ends[1] - ends[0] > 1e-9}
        return wide if occurs.sum() >= FEWEST_RECORDINGS else {}

    by_class: dict[str | None, dict[str, list[float]]] = {
        name: meaningful(summary["classes"][name], occurs[:, c]) for c, name in enumerate(comparison.classes)
    }
    return {None: meaningful(summary, occurs.sum(1) > 0), **by_class}


_TEMPLATES = Environment(
    loader=PackageLoader("earmark.report", "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["base64"] = lambda content: b64encode(content).decode()
