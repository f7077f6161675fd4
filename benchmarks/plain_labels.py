"""Reading a `folder` corpus and scoring it, as the plain versions do: with the standard library and sed_eval."""

import sys
from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

Event = tuple[Any, float, float]  # label, onset, offset


def labelled(folder: Path, classes: Sequence[str]) -> dict[Path, list[Event]]:
    """Each file's events, with their classes' numbers."""
    found = {}
    for file in sorted(folder.glob("*.wav")):
        rows = (line.split("\t") for line in file.with_suffix(".txt").read_text().splitlines())
        found[file] = [(classes.index(label), float(onset), float(offset)) for onset, offset, label in rows]
    return found


def sed_eval(
    reference: Iterable[list[Event]], detections: Iterable[list[Event]], labels: Iterable, events: bool = True
) -> Any:
    """Its event metrics with DCASE 2019's collars, or else its segment metrics, over all recordings."""
    if "pkg_resources" not in sys.modules and not find_spec("pkg_resources"):
        sys.modules["pkg_resources"] = ModuleType("pkg_resources")  # imported by a dependency, and never used
    from sed_eval.sound_event import EventBasedMetrics, SegmentBasedMetrics

    names = list(map(str, labels))
    metrics = EventBasedMetrics(names, percentage_of_length=0.2) if events else SegmentBasedMetrics(names)
    for pair in zip(reference, detections, strict=True):
        metrics.evaluate(
            *([{"event_label": str(c), "onset": a, "offset": b} for c, a, b in side] for side in pair)
        )
    return metrics


def class_f1(
    reference: Iterable[list[Event]], detections: Iterable[list[Event]], classes: int
) -> list[float]:
    counts = sed_eval(reference, detections, range(classes)).class_wise.values()
    return [2 * own["Ntp"] / max(own["Nref"] + own["Nsys"], 1) for own in counts]
