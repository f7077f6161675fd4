"""A fusion's run. It trains nothing, so it does not wait for Lightning to load."""

from pathlib import Path
from typing import Any

from earmark.errors import InputError
from earmark.fusion.members import find_members
from earmark.training.config import FuseConfig, checked, read_corpus
from earmark.training.folder import claimed
from earmark.training.logbook import logbook
from earmark.training.results import publish


def fuse(given: dict[str, Any], folder: Path, group: str | None = None) -> dict[str, Any]:
    config = checked(FuseConfig, given)
    members = find_members(config.members)
    if config.fusion.kind == "none" or not members:
        raise InputError("Name a fusion and its members: fusion=classwise_best 'members=[RUN,SWEEP]'.")
    corpus = read_corpus(given)
    with claimed(folder, config), logbook(config.model_dump(mode="json"), folder, group) as book:
        return publish(
            config.fusion.fuse(members, corpus.validation, config.scoring), corpus, config, folder, book
        )


def fuse_runs(given: dict[str, Any], runs: list[Path], folder: Path, group: str | None) -> dict[str, Any]:
    """Fuse finished runs, and the `members` that they name, as their own settings say."""
    settings = {key: given[key] for key in FuseConfig.model_fields}
    return fuse(settings | {"members": [*map(str, runs), *given["members"]]}, folder, group)
