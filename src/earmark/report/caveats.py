"""What a reader must know about a part's scores: how they were obtained, and why some are zero or absent."""

from collections.abc import Mapping
from typing import Any

from earmark.detector.predictions import CROSS_FITTED, HELD_OUT, TUNED
from earmark.metrics.printing import OVERALL
from earmark.metrics.psds import HOUR
from earmark.metrics.scoring import SCENARIOS

ZERO = 0.0005  # less is shown as 0.000
# By how `Predictions.method` begins.
METHODS = {
    HELD_OUT: "Nothing was trained, tuned or chosen on these recordings.",
    CROSS_FITTED: "Each recording is decoded with settings that were tuned on the other recordings.",
    TUNED: "The detector was tuned on these recordings, so the scores are optimistic.",
    "memory": "These recordings hold the events that the detector was trained on, so the scores measure its memory. "
    "Expect far lower ones on new sounds.",
    "chosen on": "Training was stopped, or its best checkpoint chosen, by the scores on these recordings. "
    "They are not held out, so the scores are optimistic.",
}


def method_explained(method: str) -> str:
    return next((text for start, text in METHODS.items() if method.startswith(start)), "")


def is_optimistic(method: str) -> bool:
    return not method.startswith((HELD_OUT, CROSS_FITTED))


def psds_explained(scores: Mapping[str, Any], seconds: float) -> list[str]:
    """Why a PSDS among `scores`, a part of metrics.json, is absent or shows as 0.000.

    That point labels have no PSDS is among the scores' own notes.
    """
    if not scores["reference_events"]:
        return ["There is no PSDS, because the reference has no events with times."]
    areas = {
        name: [own[name] for own in scores["classes"].values() if own[name] is not None]
        for name in SCENARIOS
        if scores[name] is not None and scores[name] < ZERO
    }
    said = []
    if uneven := [name for name in areas if max(areas[name]) >= ZERO]:
        zeros = min(sum(area < ZERO for area in areas[name]) for name in uneven)
        many = f": {zeros} of the {len(areas[uneven[0]])} classes score 0" * bool(zeros)
        said.append(
            f"{_are_zero(uneven)} because PSDS is the classes' mean less their standard deviation, "
            f"and here the deviation is as large as the mean{many}."
        )
    if empty := [name for name in areas if name not in uneven]:
        limit = SCENARIOS[empty[0]].max_rate
        said.append(
            f"{_are_zero(empty)} because no threshold gives detections that overlap the events closely enough "
            f"within the limit of {limit:g} false alarms an hour, which allows each class "
            f"{int(limit * seconds / HOUR) or 'none'} in these {seconds:,.0f} s."
        )
    return said


def _are_zero(names: list[str]) -> str:
    return f"{' and '.join(OVERALL[name] for name in names)} {'are' if names[1:] else 'is'} 0"
