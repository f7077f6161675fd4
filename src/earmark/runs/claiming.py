"""Who may write into a run's folder: the same run, on the same data, and one process at a time."""

import logging
import shlex
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from earmark.detector.file import FILE_NAME
from earmark.errors import InputError
from earmark.formats.atomic import atomic
from earmark.fusion.members import HELD_OUT_FILE, VALIDATION_EVENTS
from earmark.metrics.scoring import Scoring
from earmark.parts import Part
from earmark.report.page import REPORT
from earmark.runs.bootstrap import COUNTS
from earmark.runs.config import FuseConfig
from earmark.runs.data_record import RECORD, DataRecord
from earmark.runs.groups import MACHINE
from earmark.runs.overrides import flattened, overlaid, setting
from earmark.runs.own_code import edited_parts, record_code
from earmark.runs.run_folder import CHECKPOINT, CONFIG, CURVES, METRICS, TABLES, stored_config
from earmark.settings import checked

RESULTS = (METRICS, FILE_NAME, HELD_OUT_FILE, CHECKPOINT, VALIDATION_EVENTS, REPORT)
# How and where a run goes on may change when it resumes; what it learns from may not.
FREE = (
    *("logger", "overwrite", "allow"),
    *(f"trainer.{key}" for key in (*MACHINE, "max_time", "minutes", "strategy")),
)
FUSING = ("fusion", "members")  # what becomes of a detector after its training
ELSEWHERE = "another folder (hydra.run.dir, or out in Python)"
log = logging.getLogger(__name__)


def is_under(key: str, groups: tuple[str, ...]) -> bool:
    return any(f"{key}.".startswith(f"{group}.") for group in groups)


def has_results(folder: Path) -> bool:
    return any((folder / name).exists() for name in RESULTS)


def continued(folder: Path, given: dict[str, Any]) -> dict[str, Any]:
    """The folder's own settings, with those of `given` that may change when a run resumes."""
    free = [key for key in (*FREE, *FUSING) if setting(given, key) is not None]
    return overlaid(stored_config(folder), given, free) | {"data": given["data"]}


def from_earlier_release(folder: Path, given: dict[str, Any], typed: Collection[str]) -> bool:
    """Whether the folder holds this run from before records, when `auto` chose otherwise and keys were fewer."""
    if given["overwrite"] or (folder / RECORD).exists() or not has_results(folder):
        return False
    try:
        scoring = checked(Scoring, given["scoring"]).model_dump(mode="json")  # with numbers for `official`
        before = flattened(stored_config(folder))
        now = flattened({"callbacks": {}} | given | {"scoring": scoring})
    except InputError:
        return False
    # A key that the run lacks is a newer default, unless it was typed or belongs to a typed augmentation.
    own = tuple(key for key in typed if "." in key or key in ("augmentation", "callbacks"))
    binding = [key for key in before | now if key in before or is_under(key, own)]
    return all(
        key in now and key in before and now[key] in ("auto", before[key])
        for key in binding
        if not is_under(key, (*FREE, *FUSING, "data"))
    )


@contextmanager
def claimed(folder: Path, config: FuseConfig, record: DataRecord) -> Iterator[None]:
    """Take a folder that is new or holds this same run. Anything else stays, unless `overwrite` is set."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another run is at work in {folder}. Choose {ELSEWHERE}.") from None
    with lock:
        require_same_run(folder, config, record)
        if config.overwrite:
            for file in (
                *(folder / name for name in (*RESULTS, *TABLES, CURVES, COUNTS)),
                *folder.glob("checkpoints/*.ckpt"),
            ):
                file.unlink(missing_ok=True)
        if has_results(folder) and not (folder / RECORD).exists():
            log.warning(
                f"{folder} has no record of its data, so it could not be checked that the recordings, their "
                "labels and the split are still the same."
            )
        else:
            record.write(folder)
        record_code(folder, _training_parts(config))
        with atomic(folder / CONFIG) as partial:
            fields = config.model_dump(mode="json") | {"overwrite": False}
            partial.write_text(yaml.safe_dump(fields, sort_keys=False, allow_unicode=True), "utf-8")
        yield


def require_same_run(folder: Path, config: FuseConfig, record: DataRecord) -> None:
    if config.overwrite or not (has_results(folder) or (folder / CONFIG).exists()):
        return
    try:
        stored = type(config).model_validate(stored_config(folder))
    except ValueError:
        raise InputError(
            f"{folder} holds another run (its settings are unknown). Choose {ELSEWHERE}, or add overwrite=true."
        ) from None
    if not has_results(folder):
        return
    earlier = DataRecord.read(folder)
    if earlier and (changes := record.changes(earlier)):
        raise InputError(
            f"The data has changed since the run in {folder}:\n"
            + "".join(f"  {change}\n" for change in changes)
            + f"Choose {ELSEWHERE} to keep that run, add overwrite=true to replace it, or restore its data."
        )
    # The record has vouched for the data, wherever it lies now.
    free = (*FREE, *(("data",) if earlier else ()), *(FUSING if hasattr(config, "model") else ()))
    before, now = (flattened(settings.model_dump(mode="json")) for settings in (stored, config))
    if keys := [key for key in now | before if before.get(key) != now.get(key) and not is_under(key, free)]:
        raise InputError(_refusal(folder, {key: (before.get(key), now.get(key)) for key in keys}))
    if edited := " and ".join(edited_parts(folder, _training_parts(config))):
        problem = f"The code of {edited} has changed since the run in {folder}"
        if (folder / METRICS).exists():
            raise InputError(f"{problem}. Choose {ELSEWHERE} to keep that run, or add overwrite=true.")
        log.warning(f"{problem} was stopped. It goes on with the new code.")  # perhaps the edit mends a crash


def _training_parts(config: FuseConfig) -> list[Part]:
    others = [part for settings in (config.logger, config.data) for part in settings.parts]
    return [part for part in config.parts if not any(part is other for other in others)]


def _refusal(folder: Path, differences: dict[str, tuple[Any, Any]]) -> str:
    groups = ", ".join(dict.fromkeys(key.partition(".")[0] for key in differences))
    key, (before, now) = next(iter(differences.items()))
    problem = f"{folder} holds another run ({groups} differed): {key} was {before} and is now {now}."
    resume, init_from = (shlex.quote(f'{name}="{folder}"') for name in ("resume", "init_from"))
    steps = {"trainer.max_steps", "trainer.refit_steps", "pseudo_labels.tagger_steps"}
    if "trainer.max_steps" in differences and differences.keys() <= steps:
        first = "" if (folder / FILE_NAME).exists() else f"finish it with {resume} alone, and then "
        return (
            f"{problem} Its learning rate was scheduled for that length. "
            f"To train on from its weights, {first}start a new run with {init_from}."
        )
    return f"{problem} Go on with it by {resume} alone, choose {ELSEWHERE}, or add overwrite=true."
