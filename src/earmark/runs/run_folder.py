"""A run's folder: who may write there, and what it says about the run."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from filelock import FileLock, Timeout

from earmark.detector.file import FILE_NAME
from earmark.errors import InputError
from earmark.formats.atomic import atomic
from earmark.fusion.members import VALIDATION_EVENTS
from earmark.report.page import REPORT
from earmark.runs.config import FuseConfig

CONFIG, METRICS, CURVES, CHECKPOINT = "config.yaml", "metrics.json", "curves.tsv", "checkpoints/last.ckpt"
RESULTS = (METRICS, FILE_NAME, CHECKPOINT, VALIDATION_EVENTS, REPORT, CURVES)
# How and where a run goes on may change when it resumes; what it learns from may not.
FREE = {
    "logger": True,
    "overwrite": True,
    "trainer": {"accelerator", "devices", "num_nodes", "precision", "compile", "progress"},
}


def write_json(path: Path, content: Any) -> None:
    with atomic(path) as partial:
        partial.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", "utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_text("utf-8"))


def read_curves(folder: Path) -> pd.DataFrame | None:
    """None for a forest or a fusion, which have no loss."""
    return pd.read_csv(folder / CURVES, sep="\t") if (folder / CURVES).is_file() else None


def stored_config(folder: Path) -> dict[str, Any]:
    if not (folder / CONFIG).is_file():
        raise InputError(f"{folder} has no {CONFIG}. Name the folder of a run.")
    return dict(yaml.safe_load((folder / CONFIG).read_text("utf-8")))


@contextmanager
def claimed(folder: Path, config: FuseConfig) -> Iterator[None]:
    """Take a folder that is new or holds this same run. Anything else stays, unless `overwrite` is set."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another run is at work in {folder}. Choose another hydra.run.dir.") from None
    with lock:
        if config.overwrite:
            for name in RESULTS:
                (folder / name).unlink(missing_ok=True)
        elif changed := _changed(folder, config):
            raise InputError(
                f"{folder} holds another run ({changed}). Choose another hydra.run.dir, or add overwrite=true."
            )
        with atomic(folder / CONFIG) as partial:
            fields = config.model_dump(mode="json") | {"overwrite": False}
            partial.write_text(yaml.safe_dump(fields, sort_keys=False, allow_unicode=True), "utf-8")
        yield


def _changed(folder: Path, config: FuseConfig) -> str | None:
    has_results = any((folder / name).exists() for name in RESULTS)
    try:
        stored = type(config).model_validate(stored_config(folder))
    except (ValueError, TypeError, yaml.YAMLError):
        return "its settings are unknown" if has_results or (folder / CONFIG).exists() else None
    before, now = (c.model_dump(exclude=FREE) for c in (stored, config))  # type: ignore[arg-type]
    keys = [key for key in now if before[key] != now[key]]
    return f"{', '.join(keys)} differed" if keys and has_results else None
