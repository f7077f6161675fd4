"""The events that soft labels amount to."""

from collections.abc import Iterable

from earmark.corpus.corpus import Event
from earmark.corpus.stretches import ROUNDING

PRESENT = 0.5


def is_present(target: float) -> bool:
    """Exactly 0.5 is absent, as in the DCASE 2024 baseline. A row without a value (NaN) is certain."""
    return not target <= PRESENT


def joined(steps: Iterable[Event]) -> list[Event]:
    """Soft labels come a step at a time, and steps of one class that follow each other are one event."""
    runs: list[Event] = []
    for step in sorted(steps, key=lambda step: (step.label, step.onset)):
        if runs and step.label == runs[-1].label and step.onset <= runs[-1].offset + ROUNDING:
            runs[-1] = runs[-1]._replace(offset=max(step.offset, runs[-1].offset))
        else:
            runs.append(step)
    return runs
