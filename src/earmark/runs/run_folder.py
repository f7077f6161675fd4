"""A run's folder: its files, and what they say about the run."""

import json
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from earmark.detector.file import FILE_NAME
from earmark.errors import InputError
from earmark.formats.atomic import atomic
from earmark.fusion.members import HELD_OUT_FILE

CONFIG, METRICS, CURVES, CHECKPOINT = "config.yaml", "metrics.json", "curves.tsv", "checkpoints/last.ckpt"
TABLES = ("thresholds.tsv", "fusion.tsv")  # of CaR-Forest and of a fusion, which their reports show


def write_json(path: Path, content: Any) -> None:
    with atomic(path) as partial:
        partial.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", "utf-8")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_text("utf-8"))
    except ValueError:
        raise InputError(f"{path} is damaged. Copy it again, or delete it and resume the run.") from None


def read_curves(folder: Path) -> pd.DataFrame | None:
    """None for a forest or a fusion, which have no loss."""
    return pd.read_csv(folder / CURVES, sep="\t") if (folder / CURVES).is_file() else None


def stored_config(run: Path) -> dict[str, Any]:
    """The settings of a run, given as its folder or its config file."""
    file = run if run.suffix == ".yaml" and not run.is_dir() else run / CONFIG
    if not file.is_file():
        raise InputError(f"{file.parent} has no {file.name}. Name the folder of a run.")
    try:
        settings = yaml.safe_load(file.read_text("utf-8"))
    except (yaml.YAMLError, UnicodeError):
        settings = None
    if not isinstance(settings, dict) or not {"data", "scoring"} <= settings.keys():
        raise InputError(f"{file} does not hold a run's settings. Name the folder of a run.")
    return settings


def folder_of(detector: Path) -> Path | None:
    """The run that a detector belongs to, which may be given as its file or as the run's folder."""
    folder = detector.parent if detector.name in (FILE_NAME, HELD_OUT_FILE) else detector
    return folder if (folder / CONFIG).is_file() else None
