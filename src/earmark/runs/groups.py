"""Finished runs, in groups that differ only in their seed, each named by what sets it apart."""

import json
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import yaml

from earmark.errors import InputError

CONFIG, METRICS = "config.yaml", "metrics.json"  # as in run_folder, which would import torch
MACHINE = ("accelerator", "devices", "num_nodes", "precision", "compile", "progress")  # under `trainer`
LEADING = ("data", "data.root", "model", "model.encoder")  # most other settings follow from these
DEEPEST = 3  # levels of folders in which runs are sought, as in multirun/DATE/TIME/JOB
MOST_NAMED = 4  # settings in a group's name, unless it takes more to tell the groups apart


@dataclass(frozen=True)
class FinishedRun:
    folder: Path
    source: Path  # the folder that was named, such as its sweep's
    config: dict[str, Any]
    metrics: dict[str, Any]

    @classmethod
    def read(cls, folder: Path, source: Path) -> Self:
        return cls(folder, source, _read(folder / CONFIG), _read(folder / METRICS))

    def settings(self, with_machine: bool) -> dict[str, Any]:
        """All that shapes the result but the seed. `with_machine` keeps how and where it ran."""
        # A trained run's `fusion` and `members` say what is done with it afterwards.
        unused = {"logger", "overwrite", "allow"}
        if "model" in self.config:
            unused |= {"seed", "fusion", "members"}
        kept = {key: value for key, value in self.config.items() if key not in unused and value != {}}
        if "trainer" in kept and not with_machine:
            kept["trainer"] = {key: value for key, value in kept["trainer"].items() if key not in MACHINE}
        return kept | {"kind": "run" if "model" in self.config else "fusion"}


class Group(NamedTuple):
    name: str
    runs: list[FinishedRun]


def run_folders(folder: Path, depth: int = DEEPEST) -> list[Path]:
    """The folder if it is a run's, finished or not, and otherwise those of the runs in it."""
    if (folder / CONFIG).is_file():
        return [folder]
    if depth == 0:
        return []
    inner = [path for path in folder.iterdir() if path.is_dir() and not path.name.startswith(".")]
    inner.sort(key=lambda path: (not path.name.isdigit(), path.name.isdigit() and int(path.name), path.name))
    return [found for path in inner for found in run_folders(path, depth - 1)]


def grouped(runs: Sequence[FinishedRun], data: Mapping[Path, object]) -> tuple[list[Group], list[str]]:
    """The groups, and the settings that differ between them but are not in their names.

    `data` tells, for each run's folder, what it was scored on. Runs with the same seed are no independent repeats,
    so they are told apart by how they ran, or else by their folders.
    """
    identities = {run.folder: [run.settings(False), data[run.folder]] for run in runs}
    machines: set[Path] = set()
    for level in "machine", "source", "folder":
        for alike in _alike(runs, identities):
            if len({run.config.get("seed") for run in alike}) < len(alike):
                machines.update(run.folder for run in alike)
                for run in alike:
                    identities[run.folder].append(
                        run.settings(True) if level == "machine" else getattr(run, level)
                    )
    groups = _alike(runs, identities)
    settings = {n: group[0].settings(with_machine=bool(machines)) for n, group in enumerate(groups)}
    differing = dict(_differences("", settings))
    differing.pop("", None)  # runs against fusions, which are named by their kind of fusion anyway
    named = _telling(differing, len(groups))
    names = []
    for number, own in settings.items():
        shown = {"fusion": _shown(own.get("fusion"))} if own["kind"] == "fusion" else {}
        shown |= {key: differing[key][number] for key in named if number in differing[key]}
        names.append(" ".join(f"{key}={value}" for key, value in shown.items()))
    uses = Counter(names)
    names = [
        name if name and uses[name] == 1 else f"{name} {_place(group, runs)}".lstrip()
        for name, group in zip(names, groups, strict=True)
    ]
    return list(map(Group, names, groups)), [key for key in differing if key not in (*named, "members")]


def _read(file: Path) -> dict[str, Any]:
    try:
        text = file.read_text("utf-8-sig")
        content = json.loads(text) if file.suffix == ".json" else yaml.safe_load(text)
    except (ValueError, yaml.YAMLError):
        content = None
    if not isinstance(content, dict):
        raise InputError(f"{file} is damaged. Copy it again, or leave this run out.")
    return content


def _alike(runs: Sequence[FinishedRun], identities: Mapping[Path, object]) -> list[list[FinishedRun]]:
    groups: dict[str, list[FinishedRun]] = {}
    for run in runs:
        groups.setdefault(json.dumps(identities[run.folder], sort_keys=True, default=str), []).append(run)
    return list(groups.values())


def _differences(key: str, values: Mapping[int, Any]) -> Iterator[tuple[str, dict[int, str]]]:
    """Each dotted key whose value differs, with the groups' values. Only sections of one kind are compared inside."""
    shown = {number: _shown(value) for number, value in values.items()}
    if len(set(shown.values())) > 1:
        yield key, shown
    inner: dict[str, dict[int, str]] = {}
    for kind in dict.fromkeys(shown.values()):
        sections = {n: value for n, value in values.items() if shown[n] == kind and isinstance(value, dict)}
        for name in dict.fromkeys(name for section in sections.values() for name in section):
            own = {number: section.get(name) for number, section in sections.items()}
            for found, texts in _differences(f"{key}.{name}" if key else name, own):
                inner.setdefault(found, {}).update(texts)
    yield from inner.items()


def _shown(value: Any) -> str:
    """A value as Hydra takes it. A section goes by its kind."""
    if isinstance(value, dict):
        return str(next((value[key] for key in ("kind", "layout", "_target_") if key in value), "on"))
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _telling(differing: Mapping[str, Mapping[int, str]], groups: int) -> list[str]:
    """The keys to name. One choice, such as model=forest, changes dozens: then only those that tell groups apart."""
    keys = [key for key in differing if key != "members"]  # long paths; a fusion's folder says more
    # A run of an earlier version lacks the settings that were added since, which is no reason to name them.
    common = [key for key in keys if "null" not in differing[key].values()]

    def kinds(chosen: list[str]) -> int:
        return len({tuple(differing[key].get(number) for key in chosen) for number in range(groups)})

    def order(key: str) -> tuple[int, bool, int]:
        return LEADING.index(key) if key in LEADING else len(LEADING), key not in common, key.count(".")

    named = list(common) if len(common) <= MOST_NAMED else []
    for key in sorted(keys, key=order):
        if kinds([*named, key]) > kinds(named):
            named.append(key)
    return named


def _place(group: Sequence[FinishedRun], runs: Sequence[FinishedRun]) -> str:
    """The named folders that hold just this group, or else its runs' folders."""
    sources = dict.fromkeys(run.source for run in group)
    whole = sum(run.source in sources for run in runs) == len(group)
    return ", ".join(map(os.fspath, sources if whole else (run.folder for run in group)))
