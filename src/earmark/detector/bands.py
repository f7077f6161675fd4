"""Naming the classes whose frequencies lie above what a recording's rate can hold."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

if TYPE_CHECKING:
    from earmark.detector.detector import Detector

Bands = tuple[tuple[float, float], ...]
# Python forgets the warnings that it has shown whenever a library touches the filters, as pandas often does.
_SAID: WeakKeyDictionary[Detector, set[str]] = WeakKeyDictionary()


def warn_of_lacking_bands(detector: Detector, sample_rate: int) -> None:
    """Warn once for each detector and finding, however many recordings share it."""
    finding = _finding(detector, sample_rate / 2)
    if finding and finding not in (said := _SAID.setdefault(detector, set())):
        said.add(finding)
        warnings.warn(
            f"Audio at {sample_rate:,} Hz holds nothing above {sample_rate / 2:,.0f} Hz. {finding}",
            stacklevel=4,
        )


def _finding(detector: Detector, limit: float) -> str:
    if detector.bands is None:
        features = (getattr(getattr(model, "settings", None), "features", None) for model in detector.models)
        highest = max(
            min(getattr(own, "high", None) or model.sample_rate, model.sample_rate / 2)
            for model, own in zip(detector.models, features, strict=True)
        )
        return (highest > limit) * (
            f"The detector uses frequencies up to {highest:,.0f} Hz and does not record which class needs them, "
            f"so any of these may be missed: {', '.join(detector.classes)}."
        )
    above: list[str] = []
    partly: list[str] = []
    for name, (low, high) in zip(detector.classes, detector.bands, strict=True):
        if high > limit:
            (above if low >= limit else partly).append(f"{name} ({low:,.0f} to {high:,.0f} Hz)")
    sentences = [f"These classes lie above that and cannot be found: {', '.join(above)}."] * bool(above)
    sentences += [f"These classes lie partly above that and may be missed: {', '.join(partly)}."] * bool(
        partly
    )
    return " ".join(sentences)
