"""Sweep folders from before jobs kept their settings in job.json."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Transformer
from hydra.errors import HydraException

from earmark.errors import InputError
from earmark.runs.jobs import JOB, STOPPED, Job
from earmark.runs.overrides import setting, typed_values
from earmark.runs.run_folder import CONFIG, METRICS, stored_config


def adopt(sweep: Path, composed: Callable[[list[str]], dict[str, Any]]) -> None:
    """Give each such job the settings that its overrides compose today, so that repeating them finds it.

    The overrides come from Hydra's multirun.yaml, which the sweep that is about to start will replace.
    """
    folders = [
        f.parent
        for f in sweep.glob(f"*/{CONFIG}")
        if f.parent.name.isdigit() and not f.with_name(JOB).exists()
    ]
    if not folders or not (sweep / "multirun.yaml").is_file():
        return
    hydra = yaml.safe_load((sweep / "multirun.yaml").read_text("utf-8"))["hydra"]
    listed = [f"{key}={value}" for key, value in (hydra["sweeper"].get("params") or {}).items()]
    parsed = OverridesParser.create().parse_overrides([*listed, *hydra["overrides"]["task"]])
    overrides = list({override.get_key_element(): override for override in parsed}.values())
    for folder in folders:
        with suppress(InputError, HydraException, ValueError):  # the folder is then left as it is
            own = _overrides_of(folder, overrides)
            error = None if (folder / METRICS).exists() else STOPPED
            Job(folder, typed_values(own), composed(own), launch="", error=error).write()


def _overrides_of(folder: Path, overrides: list[Override]) -> list[str]:
    """A swept value is read from the job's own config. A swept group's choice follows from the job's number."""
    stored, own = stored_config(folder), []
    sweeps = [override for override in overrides if override.is_sweep_override()]
    for override in overrides:
        key, value = override.get_key_element(), setting(stored, override.key_or_group)
        if override not in sweeps:
            own.append(str(override.input_line))
        elif isinstance(value, int | float):
            own.append(f"{key}={str(value).lower()}")
        else:
            choices = [list(sweep.sweep_iterator(Transformer.str)) for sweep in sweeps]
            places = np.unravel_index(int(folder.name), list(map(len, choices)))
            own.append(f"{key}={choices[sweeps.index(override)][places[sweeps.index(override)]]}")
    return own
