"""Naming the classes whose frequencies lie above what a recording's rate can hold."""

from __future__ import annotations

import math
import warnings
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

if TYPE_CHECKING:
    from earmark.detector.detector import Detector
    from earmark.windows import Model

Bands = tuple[tuple[float, float], ...]
# Python forgets the warnings that it has shown whenever a library touches the filters, as pandas often does.
_SAID: WeakKeyDictionary[Detector, set[str]] = WeakKeyDictionary()


def warn_of_lacking_bands(detector: Detector, sample_rate: int) -> None:
    """Warn once for each detector and set of classes, however many recordings share it."""
    lacking = _classes_above(detector, sample_rate / 2)
    if lacking and lacking not in (said := _SAID.setdefault(detector, set())):
        said.add(lacking)
        warnings.warn(
            f"Audio at {sample_rate:,} Hz holds nothing above {sample_rate / 2:,.0f} Hz. {lacking}",
            stacklevel=4,
        )


def _classes_above(detector: Detector, limit: float) -> str:
    """Sentences on the classes that need frequencies above the limit. Empty if there are none."""
    if detector.bands is None:
        highest = max(map(highest_frequency, detector.models))
        if highest <= limit:
            return ""
        return (
            f"The detector uses frequencies up to {highest:,.0f} Hz and does not record which class needs them, "
            f"so any of these may be missed: {', '.join(detector.classes)}."
        )
    above: list[str] = []
    partly: list[str] = []
    for name, (low, high) in zip(detector.classes, detector.bands, strict=True):
        if high > limit:
            (above if low >= limit else partly).append(f"{name} ({low:,.0f} to {high:,.0f} Hz)")
    groups = {"above that and cannot be found": above, "partly above that and may be missed": partly}
    return " ".join(f"These classes lie {how}: {', '.join(names)}." for how, names in groups.items() if names)


def highest_frequency(model: Model) -> float:
    """The top of the front end's bands where its settings give one, and otherwise half the model's rate."""
    settings = getattr(model, "settings", None)
    features = getattr(settings, "features", settings)  # an export keeps only `high` of them
    return min(getattr(features, "high", None) or math.inf, model.sample_rate / 2)
