"""report.html: one file that holds its own pictures and sounds."""

from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from earmark.corpus.corpus import reference
from earmark.detector.detector import Detector
from earmark.detector.predictions import CROSS_FITTED, HELD_OUT, TUNED, Predictions
from earmark.formats.atomic import atomic
from earmark.metrics.comparison import Comparison
from earmark.metrics.measures import psd_roc
from earmark.metrics.printing import OVERALL
from earmark.metrics.psds import PsdRoc
from earmark.metrics.scoring import SCENARIOS, Scoring
from earmark.metrics.summary import summarise
from earmark.report import charts, excerpts, picture
from earmark.report.mistakes import Mistake, confusions, worst
from earmark.report.scene import voters
from earmark.report.style import encoded, style

REPORT = "report.html"
EXAMPLES = 6  # misses, and as many false alarms
WIDTH, LANES = 6.0, 5  # of their pictures
MOST_ROWS, MOST_CELLS = 1000, 5000  # of the classes' scores, and of any other table
MATRIX_CLASSES, MOST_PAIRS = 20, 8
# Past these, the PSD-ROC of frame scores and the 1,000 curves behind PSDS's interval would take many seconds.
ROC_SCORES = 15_000_000
RESAMPLED_SCORES, RESAMPLED_CLASSES = 4_000_000, 20
METHODS = {
    HELD_OUT: "Nothing was trained, tuned or chosen on these recordings.",
    CROSS_FITTED: "Each recording is decoded with settings that were tuned on the other recordings.",
    TUNED: "The detector was tuned on these recordings, so the scores are optimistic.",
}


class Picture(NamedTuple):
    caption: str
    jpeg: bytes


class Example(NamedTuple):
    mistake: Mistake
    name: str  # of the class
    recording: str
    picture: Picture
    flac: bytes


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
    predictions = run.predictions
    durations = {recording.name: recording.duration for recording in predictions.part}
    comparison = Comparison.of(
        reference(predictions.part), predictions.events, (), predictions.frame_scores, durations
    )
    assert comparison.detections is not None
    classes, both = comparison.classes, (comparison.in_time(comparison.reference), comparison.detections)
    size = _size(comparison)
    rocs = _rocs(comparison if size <= ROC_SCORES else replace(comparison, frame_scores=[]))
    rate = max(model.sample_rate for model in run.detector.models)
    drawn = {}
    with style():
        if run.curves is not None:
            drawn["training"] = Picture("Training curves", encoded(charts.training(run.curves), "jpeg"))
        if rocs:
            drawn["psd_roc"] = Picture("PSD-ROC", encoded(charts.psd_roc(rocs, classes), "jpeg"))
        misses, alarms = (
            [_example(run, mistake, classes[mistake.label], rate) for mistake in mistakes]
            for mistakes in worst(*both, len(classes), run.scoring, EXAMPLES)
        )
    scores = run.metrics[run.part]
    page = _TEMPLATES.get_template("page.html").render(
        run=run,
        scores=scores,
        intervals=_intervals(comparison, run.scoring),
        method=METHODS.get(predictions.method, ""),
        seconds=sum(durations.values()),
        titles=OVERALL,
        most_rows=MOST_ROWS,
        most_cells=MOST_CELLS,
        by_class=sorted(scores["classes"].items(), key=lambda item: -item[1]["reference_events"]),
        drawn=drawn,
        roc_of_events=size > ROC_SCORES,
        matrix=_matrix(confusions(*both, len(classes)), classes),
        misses=misses,
        alarms=alarms,
        has_votes=bool(voters(run.detector)),
        cross_fitted=predictions.method == CROSS_FITTED,
        slowing=excerpts.slowing(rate),
        margins=(picture.LEFT / WIDTH, picture.RIGHT / WIDTH),
    )
    with atomic(path) as partial:
        partial.write_text(page, "utf-8", "replace")  # a file's name need not be valid text
    shown = {"misses": [e.picture for e in misses], "false_alarms": [e.picture for e in alarms]}
    return {name: [one] for name, one in drawn.items()} | {name: some for name, some in shown.items() if some}


def _size(comparison: Comparison) -> float:
    """A measure of PSDS's work: each frame score is also held against the other classes' events."""
    scores = sum(own.values.size for own in comparison.frame_scores if own)
    return scores * (1 + len(comparison.classes) / 100)


def _rocs(comparison: Comparison) -> dict[str, PsdRoc]:
    return {name: curve for name, scenario in SCENARIOS.items() if (curve := psd_roc(comparison, scenario))}


def _intervals(comparison: Comparison, scoring: Scoring) -> dict[str, Any]:
    """Scores with their intervals. A large part goes without those of PSDS and mAP."""
    if _size(comparison) > RESAMPLED_SCORES or len(comparison.classes) > RESAMPLED_CLASSES:
        comparison = replace(comparison, frame_scores=[], durations=None, has_confidences=False)
    return summarise(comparison, scoring, intervals=True)


def _example(run: Run, mistake: Mistake, name: str, rate: int) -> Example:
    recording, forests = run.predictions.part[mistake.recording], voters(run.detector)
    scene, samples = excerpts.excerpt(run.predictions, mistake, name, rate, run.scoring.collar)
    voting = {shown: forests[shown] for shown in scene.ranked()[:LANES] if shown in forests}
    scene.votes = excerpts.votes(recording, voting, scene.start, scene.end)
    caption = f"{name} in {recording.name}, {mistake.onset:.2f} to {mistake.offset:.2f} s"
    drawn = Picture(caption, encoded(picture.draw(scene, WIDTH, LANES), "jpeg"))
    return Example(mistake, name, recording.name, drawn, excerpts.playable(samples, rate))


def _matrix(counts: np.ndarray, classes: list[str]) -> dict[str, Any]:
    """The confusions among the classes that have most, each with its share of its row."""
    between = counts[:-1, :-1] * ~np.eye(len(classes), dtype=bool)
    order = np.lexsort((-counts[:-1, -1], -between.sum(0) - between.sum(1)))
    kept = [*np.sort(order[:MATRIX_CLASSES]), len(classes)]
    shares = counts[kept] / np.maximum(counts[kept].sum(1, keepdims=True), 1)
    most = np.argsort(-between, axis=None, kind="stable")[: min(MOST_PAIRS, np.count_nonzero(between))]
    return {
        "pairs": [
            (classes[a], classes[b], between[a, b])
            for a, b in zip(*np.divmod(most, len(classes)), strict=True)
        ],
        "names": [classes[label] for label in kept[:-1]],
        "counts": counts[np.ix_(kept, kept)].tolist(),
        "shares": shares[:, kept].tolist(),
        "hidden": len(classes) + 1 - len(kept),
    }


_TEMPLATES = Environment(
    loader=PackageLoader("earmark.report", "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["base64"] = lambda content: b64encode(content).decode()
