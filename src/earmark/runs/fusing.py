"""A fusion's run. It trains nothing, so it does not wait for Lightning to load."""

from pathlib import Path
from typing import Any

from earmark.detector.file import load
from earmark.errors import InputError
from earmark.fusion.members import find_members
from earmark.runs.config import FuseConfig, checked, read_corpus
from earmark.runs.loggers import run_logger
from earmark.runs.results import publish
from earmark.runs.run_folder import claimed


def fuse(given: dict[str, Any], folder: Path, group: str | None = None) -> dict[str, Any]:
    config = checked(FuseConfig, given)
    members = {file: load(file) for file in find_members(config.members)}
    if config.fusion.kind == "none" or not members:
        raise InputError("Name a fusion and its members: fusion=classwise_best 'members=[RUN,SWEEP]'.")
    corpus = read_corpus(given)
    with claimed(folder, config), run_logger(config.model_dump(mode="json"), folder, group) as book:
        return publish(
            config.fusion.fuse(members, corpus.validation, config.scoring), corpus, config, folder, book
        )


def fuse_runs(given: dict[str, Any], runs: list[Path], folder: Path, group: str | None) -> dict[str, Any]:
    """Fuse finished runs, and the `members` that they name, as their own settings say."""
    settings = {key: given[key] for key in FuseConfig.model_fields}
    return fuse(settings | {"members": [*map(str, runs), *given["members"]]}, folder, group)
