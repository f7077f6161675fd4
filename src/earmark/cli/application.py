"""What `train` and `fuse` share as Hydra applications."""

import argparse
import gc
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf

from earmark.errors import InputError
from earmark.formats.bulk import uncollected
from earmark.runs.overrides import forced, typed_values

if TYPE_CHECKING:
    from earmark.runs.request import Run

MULTIRUN = {"-m", "--multirun"}
PATH_KEYS = ("data.root", "resume", "rerun", "init_from", "hydra.run.dir", "hydra.sweep.dir")


def launch(name: str, task: Callable[[DictConfig], Any], argv: list[str]) -> None:
    """Run Hydra on conf/`name`.yaml. A user's mistake comes out as it is, without Hydra's traceback."""
    for argument in argv:
        require_quoting(argument)
    mistakes: list[Exception] = []

    def job(config: DictConfig) -> Any:
        try:
            return task(config)
        except (InputError, OSError) as error:
            mistakes.append(error)

    before, sys.argv = sys.argv, [f"earmark {name}", *_for_hydra(argv)]
    try:
        hydra.main("pkg://earmark.conf", name, version_base="1.3")(job)()
    finally:
        sys.argv = before
    if mistakes:
        raise mistakes[0]


def output_folder() -> Path:
    return Path(HydraConfig.get().runtime.output_dir)


def typed() -> dict[str, str]:
    return typed_values(HydraConfig.get().overrides.task)


@contextmanager
def importing_training() -> Iterator[None]:
    """Import the training code inside this.

    That makes half a million objects that live to the end, which the garbage collector is told to pass over.
    """
    first_time = "earmark.runs.results" not in sys.modules
    with uncollected():
        yield
        if first_time:
            gc.freeze()


def show(run: "Run") -> None:
    from earmark.detector.file import FILE_NAME
    from earmark.metrics.printing import format_scores
    from earmark.report.page import REPORT
    from earmark.runs.results import MEMORY

    for part in ("validation", "test"):
        if scores := run.metrics.get(part):
            title = "Memory, not validation" if scores["method"].startswith(MEMORY) else part.capitalize()
            print(f"\n{title} ({scores['method']})\n{format_scores(scores)}")
    print(f"\nDetector: {run.folder / FILE_NAME}")
    if (run.folder / REPORT).is_file():
        print(f"Report: {run.folder / REPORT}")


def require_quoting(argument: str) -> None:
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
    raise InputError(f"Hydra needs this path in quotes of its own. Write: {shlex.quote(_quoted(key, value))}")


def among_overrides(override: str, words: list[str]) -> list[str]:
    """The words with one more override, before the others. Hydra's parser wants them all side by side."""
    first = next((n for n, word in enumerate(words) if "=" in word and not word.startswith("-")), len(words))
    return [*words[:first], override, *words[first:]]


def _quoted(key: str, path: object) -> str:
    return '{}="{}"'.format(key, str(path).replace('"', '\\"'))


def _for_hydra(argv: list[str]) -> list[str]:
    """The arguments, with any key allowed, and with a run's config.yaml as `rerun` rather than as Hydra's config.

    That file has neither config groups nor Hydra's own settings.
    """
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    for names in ("--config-path", "-cp"), ("--config-name", "-cn"), ("--config-dir", "-cd"):
        parser.add_argument(*names)
    try:
        named, words = parser.parse_known_args(argv)
    except argparse.ArgumentError:
        return argv  # Hydra's parser says what is wrong
    words.sort(key=lambda word: word not in MULTIRUN)  # Hydra's parser takes no flag between overrides
    flags = {
        "config-name": named.config_name,
        "config-dir": named.config_dir,
        "config-path": named.config_path,
    }
    folders = [Path(folder).absolute() for folder in (named.config_dir, named.config_path) if folder]
    if named.config_path and "://" not in named.config_path:
        flags["config-path"] = folders[-1]  # Hydra would look beside Earmark's source
        file = folders[-1] / f"{(named.config_name or 'config').removesuffix('.yaml')}.yaml"
        with suppress(OSError):
            if "defaults" not in OmegaConf.load(file):
                flags = {"config-dir": named.config_dir}
                words = among_overrides(_quoted("rerun", file), words)
    return [*(f"--{flag}={value}" for flag, value in flags.items() if value), *forced(words, folders)]
