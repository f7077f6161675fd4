"""Earmark trains and runs sound event detectors."""

from importlib import import_module
from typing import Any

# Imported on first use, so that scoring never waits for torch and `--help` for nothing.
_HOMES = {
    "Corpus": "earmark.corpus.corpus",
    "FrameScores": "earmark.events",
    "Augmentation": "earmark.data.augmentation",
    "Batch": "earmark.data.batch",
    "DataModule": "earmark.data.datamodule",
    "InputError": "earmark.errors",
    "Run": "earmark.runs.request",
    "compare": "earmark.runs.comparing",
    "detect_files": "earmark.detector.job",
    "evaluate": "earmark.evaluation.evaluate",
    "fuse": "earmark.runs.calls",
    "load": "earmark.detector.loading",
    "read_corpus": "earmark.corpus.layouts",
    "plot": "earmark.report.plotting",
    "read_events": "earmark.formats.labels",
    "train": "earmark.runs.calls",
    "write_events": "earmark.formats.writers",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'earmark' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
