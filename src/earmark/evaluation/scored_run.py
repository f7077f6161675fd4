"""What the folder of a detector's run says about scoring it."""

import json
from pathlib import Path
from typing import Any

from earmark.errors import InputError
from earmark.formats.output import is_onnx
from earmark.metrics.scoring import Scoring

PROTOCOL = "dcase2019"
CONFIG, METRICS = "config.yaml", "metrics.json"


def names_a_detector(path: Path) -> bool:
    """A run's folder, finished or not, an export, or a safetensors file by its suffix or its start."""
    if is_onnx(path):
        return True
    if path.is_dir():
        is_run = (path / CONFIG).is_file() and (path / "data.json").is_file()
        return is_run or any(path.glob("*.safetensors"))
    if path.suffix == ".safetensors" or not path.is_file():
        return path.suffix == ".safetensors"
    with path.open("rb") as file:
        return file.read(10)[4:] == b'\0\0\0\0{"'  # a length, then JSON


def run_of(detector: Path) -> Path | None:
    """The folder of the finished run that is named, or whose own detector file is."""
    folder = detector.parent if detector.name == "detector.safetensors" else detector
    return folder if (folder / METRICS).is_file() else None


def scoring_rules(protocol: str | None, collar: float | None, run: Path | None) -> tuple[Scoring, list[str]]:
    """The rules, and a note if they are a run's: its detector was tuned for them."""
    if protocol is not None or run is None:
        return Scoring.of(protocol or PROTOCOL, collar=collar), []
    try:
        stored = json.loads((run / METRICS).read_bytes())["validation"]
        metric = "event_f1_macro" if stored.get("mpauc") is None else "mpauc"
        scoring = Scoring.model_validate(stored["scoring"] | {"metric": metric})
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError(f"{run / METRICS} is damaged. Name the rules with --protocol.") from None
    scoring = scoring.changed(collar=collar)
    usual = scoring == Scoring.of(PROTOCOL, collar=collar)
    return scoring, [] if usual else [f"The scoring rules are those of {run}. --protocol names others."]


def label_notes(run: Path, options: dict[str, Any]) -> list[str]:
    """Name the run's `data` settings that these options lack. They describe its corpus, so none is taken over."""
    import yaml  # which tables are scored without

    try:
        data = dict(yaml.safe_load((run / CONFIG).read_bytes())["data"])
    except (OSError, yaml.YAMLError, LookupError, TypeError, ValueError):
        return []
    lacking = [
        key for key, value in options.items() if not value and data.get(key) not in (None, False, "all")
    ]
    if not lacking:
        return []
    theirs = ", ".join(f"data.{key}={data[key]}" for key in lacking)
    flags = ", ".join(f"--{key.replace('_', '-')}" for key in lacking)
    return [f"The run was trained with {theirs}. If that applies to this reference too, add {flags}."]
