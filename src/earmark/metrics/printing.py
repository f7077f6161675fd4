"""Scores as text for a terminal."""

from collections.abc import Mapping
from typing import Any

from earmark.formats.terminal import aligned, printable

OVERALL = {
    "event_f1_macro": "Event F1, macro",
    "event_f1_micro": "Event F1, micro",
    "event_er": "Event error rate",
    "segment_f1_macro": "Segment F1, macro",
    "segment_f1_micro": "Segment F1, micro",
    "segment_er": "Segment error rate",
    "intersection_f1_macro": "Intersection F1, macro",
    "tagging_f1_macro": "Tagging F1, macro",
    "map": "Tagging mAP",
    "psds1": "PSDS1",
    "psds2": "PSDS2",
    "mpauc": "Segment mpAUC",
}
BY_CLASS = {
    "reference_events": "events",
    "detected_events": "detected",
    "event_f1": "event F1",
    "event_precision": "precision",
    "event_recall": "recall",
    "segment_f1": "segment F1",
    "segment_er": "segment ER",
    "tagging_f1": "tagging F1",
    "psds1": "PSDS1",
    "psds2": "PSDS2",
    "pauc": "pAUC",
}


def format_scores(scores: Mapping[str, Any]) -> str:
    """The result of `evaluate` as two tables and its notes. Undefined rows and columns are left out."""
    rules, classes = scores["scoring"], scores["classes"]
    offsets = (
        "ignored"
        if rules["offset_share"] is None
        else f"within that or {rules['offset_share']:.0%} of the length"
    )
    heading = (
        f"Files: {scores['files']}. Protocol {rules['protocol']}: onsets within {rules['collar']:g} s, "
        f"offsets {offsets}, segments of {rules['segment']:g} s."
    )
    intervals = {
        k: f"95 %: {low:.4f} to {high:.4f}" for k, (low, high) in scores.get("intervals", {}).items()
    }
    overall = [
        [title, _cell(scores[k]), intervals.get(k, "")]
        for k, title in OVERALL.items()
        if scores.get(k) is not None
    ]
    columns = [key for key in BY_CLASS if any(row.get(key) is not None for row in classes.values())]
    by_class = [[name, *(_cell(row[key]) for key in columns)] for name, row in classes.items()]
    header = [["class", *(BY_CLASS[key] for key in columns)]] if classes else []
    blocks = heading, aligned(overall), aligned(header + by_class), format_notes(scores["notes"])
    return "\n\n".join(block for block in blocks if block)


def format_notes(notes: list[str]) -> str:
    return "\n".join(map(printable, notes))


def _cell(value: float | None) -> str:
    return "-" if value is None else str(value) if isinstance(value, int) else f"{value:.4f}"
