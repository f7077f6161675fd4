"""Where results may be written."""

from pathlib import Path, PureWindowsPath
from typing import TextIO

from earmark.errors import InputError


def refuse_existing(path: Path, overwrite: bool) -> None:
    if not overwrite and path.is_file():
        raise InputError(f"{path} exists already. Choose another place, or replace it with --overwrite.")


def create(path: Path, overwrite: bool) -> TextIO:
    """Open a text file for writing, in a folder that is made if need be."""
    refuse_existing(path, overwrite)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        return path.open("w", encoding="utf-8", errors="surrogateescape", newline="")
    except OSError as error:
        raise InputError(f"{path}: cannot write it ({error.strerror}). Choose another place.") from None


def inside(folder: Path, name: str) -> Path:
    """The place for a recording's result. An absolute name, or one with `..`, stays in the folder too."""
    path = PureWindowsPath(name)  # knows both kinds of slash
    return folder.joinpath(*(step for step in path.parts if step not in (path.anchor, "..")))
