"""What `train` and `fuse` share as Hydra applications."""

import gc
import logging
import shlex
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from earmark.errors import InputError
from earmark.formats.bulk import uncollected

PATH_KEYS = ("data.root", "resume", "hydra.run.dir", "hydra.sweep.dir")


def launch(name: str, task: Callable[[DictConfig], Any], argv: list[str]) -> None:
    """Run Hydra on conf/`name`.yaml. A user's mistake comes out as it is, without Hydra's traceback."""
    for argument in argv:
        _require_quoting(argument)
    mistakes: list[Exception] = []

    def job(config: DictConfig) -> Any:
        try:
            return task(config)
        except (InputError, OSError) as error:
            mistakes.append(error)

    before, sys.argv = sys.argv, [f"earmark {name}", *argv]
    try:
        hydra.main("pkg://earmark.conf", name, version_base="1.3")(job)()
    finally:
        sys.argv = before
    if mistakes:
        raise mistakes[0]


def plain(config: DictConfig) -> dict[str, Any]:
    try:
        return cast(dict[str, Any], OmegaConf.to_container(config, resolve=True, throw_on_missing=True))
    except MissingMandatoryValue as error:
        raise InputError(f"{error.full_key} is not set. Add {error.full_key}=... to the command.") from None
    except OmegaConfBaseException as error:
        raise InputError(f"{error.full_key}: {str(error).splitlines()[0]}") from None


def output_folder() -> Path:
    return Path(HydraConfig.get().runtime.output_dir)


@contextmanager
def importing_training() -> Iterator[None]:
    """Import the training code inside this.

    That makes half a million objects that live to the end, which the garbage collector is told to pass over.
    Lightning's advice is left out: it is about choices that Earmark has made on purpose.
    """
    first_time = "earmark.runs.results" not in sys.modules
    with uncollected():
        yield
        if first_time:
            gc.freeze()
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")


def show(metrics: dict[str, Any], folder: Path) -> None:
    from earmark.detector.file import FILE_NAME
    from earmark.metrics.printing import format_scores
    from earmark.report.page import REPORT

    for part in ("validation", "test"):
        if part in metrics:
            print(f"\n{part.capitalize()} ({metrics[part]['method']})\n{format_scores(metrics[part])}")
    print(f"\nDetector: {folder / FILE_NAME}")
    if (folder / REPORT).is_file():
        print(f"Report: {folder / REPORT}")


def _require_quoting(argument: str) -> None:
    key, _, value = argument.partition("=")
    if key.lstrip("+") not in PATH_KEYS:
        return
    try:
        override = OverridesParser.create().parse_override(argument)
        misread = override.is_sweep_override() or not isinstance(override.value(), str | int)
        if not (misread and Path(value).exists()):
            return
    except HydraException:
        pass
    quoted = shlex.quote('{}="{}"'.format(key, value.replace('"', '\\"')))
    raise InputError(f"Hydra needs this path in quotes of its own. Write: {quoted}")
