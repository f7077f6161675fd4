"""The counts that a run leaves for each recording, and the paired bootstrap that they allow."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self
from zipfile import BadZipFile

import numpy as np

from earmark.errors import InputError
from earmark.events import Spans
from earmark.formats.atomic import atomic
from earmark.metrics import measures
from earmark.metrics.comparison import Comparison
from earmark.metrics.psds import Changes, Truth
from earmark.metrics.scoring import SCENARIOS, Scoring

if TYPE_CHECKING:
    from earmark.detector.predictions import Predictions

COUNTS = "counts.npz"
PARTS = ("test", "validation")
RESAMPLES = 2000
AT_ONCE = 250  # resamples, which bounds the memory of PSDS's curves


def save_counts(
    predictions_by_part: Mapping[str, "Predictions | None"], scoring: Scoring, folder: Path
) -> None:
    """Store what `earmark compare` resamples. The keys are those of metrics.json."""
    arrays = {
        f"{part}/{name}": array
        for part, predictions in predictions_by_part.items()
        if predictions and part in PARTS
        for name, array in PartCounts.of(predictions.comparison(), scoring).arrays.items()
    }
    with atomic(folder / COUNTS) as partial:
        np.savez_compressed(partial, allow_pickle=False, **arrays)


@dataclass(frozen=True)
class PartCounts:
    """One run's counts on one part, from which its scores follow under any weighting of the recordings."""

    arrays: Mapping[str, np.ndarray]

    @classmethod
    def of(cls, comparison: Comparison, scoring: Scoring) -> Self:
        assert comparison.detections is not None
        # Two runs may list the same recordings in other orders.
        rank = np.argsort(np.argsort(comparison.names))
        counted = measures.recording_counts(comparison, comparison.detections, scoring)
        errors = measures.recording_errors(comparison, comparison.detections, scoring)
        arrays = {kind: each.astype(np.int32) for kind, each in counted.items()}
        arrays |= {f"errors/{kind}": each for kind, each in errors.items()}
        arrays |= {"rank": rank, "fingerprint": np.array(_fingerprint(comparison, rank))}
        if truth := comparison.truth:
            arrays |= {
                "durations": truth.durations,
                "events": np.array(truth.events),
                "unknown": np.array(truth.unknown),
            }
            for name, scenario in SCENARIOS.items():
                each = measures.psds_changes(comparison, truth, scenario)
                arrays[name] = np.hstack([_packed(own, n) for n, own in enumerate(each)])
        return cls(arrays)

    @classmethod
    def load(cls, folder: Path, part: str) -> Self | None:
        """None if the run has none."""
        if not (file := folder / COUNTS).is_file():
            return None
        try:
            with file.open("rb") as opened, np.load(opened) as stored:
                arrays = {k.partition("/")[2]: stored[k] for k in stored if k.startswith(f"{part}/")}
        except (BadZipFile, EOFError, ValueError):
            raise InputError(
                f"{file} is damaged. Copy it again, or delete it to compare without it."
            ) from None
        return cls(arrays) if arrays else None

    @property
    def recordings(self) -> int:
        return len(self.arrays["rank"])

    @property
    def fingerprint(self) -> str:
        """Equal for runs that were scored on the same recordings and labels."""
        return str(self.arrays["fingerprint"])

    def scores(self, metric: str, weights: np.ndarray) -> np.ndarray | None:
        """The metric for each row of `weights` (samples, recordings by name). None if the counts do not give it."""
        weights = weights[:, self.arrays["rank"]]
        if metric in SCENARIOS:
            return self._psds(metric, weights) if metric in self.arrays else None
        kind = metric.partition("_")[0]
        if kind not in measures.KINDS:
            return None
        errors = {key.removeprefix("errors/"): each for key, each in self.arrays.items() if "errors/" in key}
        return measures.count_measures({kind: self.arrays[kind]}, errors, weights)[0][metric]

    def _psds(self, name: str, weights: np.ndarray) -> np.ndarray:
        events, unknown = (
            Spans(*table[:2].astype(int), *table[2:])
            for table in (self.arrays["events"], self.arrays["unknown"])
        )
        truth = Truth(events, self.arrays["durations"], self.arrays["event"].shape[1], unknown)
        number, point, recording, found, alarms = self.arrays[name]
        changes = [
            Changes(-point[own], recording[own].astype(int), found[own], alarms[own])
            for own in (number == n for n in range(len(truth.occurring)))
        ]
        return np.array(
            [
                curve.area(curve.effective) if curve else np.nan
                for some in np.split(weights, range(AT_ONCE, len(weights), AT_ONCE))
                for curve in truth.curves(changes, SCENARIOS[name], some)
            ]
        )


class Difference(NamedTuple):
    low: float  # this and `high` bound the middle 95 % of the resampled differences
    high: float
    p: float  # two-sided


def draws(size: int, resamples: int, seed: int) -> np.ndarray:
    """How often each of `size` things is drawn, with replacement, in each resample: (resamples, size)."""
    return np.random.default_rng(seed).multinomial(size, np.full(size, 1 / size), resamples).astype(float)


def group_means(scores: Sequence[np.ndarray], seed: int) -> np.ndarray:
    """A group's mean score in each resample of the recordings, (resamples,), from each of its runs' scores.

    The runs are resampled too, or a lucky seed would pass for an effect. Drawing n of n runs would understate the
    variance of their mean by (n - 1) / n, which matters with a few seeds, so one fewer is drawn.
    """
    table = np.transpose(scores)
    drawn = np.random.default_rng(seed).integers(len(scores), size=(len(table), max(len(scores) - 1, 1)))
    return np.take_along_axis(table, drawn, 1).mean(1)


def difference(means: np.ndarray, baseline: np.ndarray, recordings: int) -> Difference:
    """From two groups' means in the same resamples."""
    differences = (means - baseline).round(12)  # so that equal scores tie
    differences = differences[np.isfinite(differences)]  # a resample may hold no event
    tail = min((differences <= 0).sum(), (differences >= 0).sum())
    # Even between equal systems, n recordings all favour the same one with a chance of 2 in 2^n.
    p = max(2 * (tail + 1) / (len(differences) + 1), 0.5 ** (recordings - 1))
    low, high = np.percentile(differences, [2.5, 97.5])
    return Difference(float(low), float(high), min(float(p), 1))


def _packed(changes: Changes, number: int) -> np.ndarray:
    """The rows `number`, point, recording, found and alarms, summed for each operating point and recording."""
    point, recording, *gains = changes.front()
    width = recording.max(initial=0) + 1
    cells, index = np.unique(point * width + recording, return_inverse=True)
    sums = [np.bincount(index, gain, len(cells)) for gain in gains]
    return np.array([np.full(len(cells), number), *np.divmod(cells, width), *sums])


def _fingerprint(comparison: Comparison, rank: np.ndarray) -> str:
    """A digest of the recordings' names, their labels and their unknown stretches, in no particular order."""
    # A class that is only detected in one run changes the numbers of the others, so labels go by name.
    labelled = np.unique(comparison.reference.label)
    digest = hashlib.sha256(
        ascii([sorted(comparison.names), [comparison.classes[c] for c in labelled]]).encode()
    )
    for spans in comparison.reference, comparison.unknown:
        own = spans.take(np.isin(spans.label, labelled))
        rows = np.array([rank[own.recording], np.searchsorted(labelled, own.label), own.onset, own.offset])
        rows = np.nan_to_num(rows, nan=-1, posinf=-2).round(6)
        digest.update(rows[:, np.lexsort(rows)].astype("<f8").tobytes() + b"|")
    return digest.hexdigest()
