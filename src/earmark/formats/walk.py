"""Finding a user's files in a folder."""

import os
from collections.abc import Collection
from pathlib import Path

from earmark.errors import InputError

# Hidden files, the lock files of Office, and the folders of macOS archives, Windows and Synology.
_LITTER = (".", "~$", "__MACOSX", "$RECYCLE.BIN", "System Volume Information", "@eaDir")


def find_files(folder: Path, suffixes: Collection[str]) -> dict[str, Path]:
    """The files at any depth with one of these suffixes in any case, by their relative names, sorted."""
    found = {}

    def visit(here: Path, prefix: str, above: frozenset[Path]) -> None:
        try:
            entries = list(os.scandir(here))
        except OSError as error:
            raise InputError(f"{here}: cannot list this folder ({error.strerror}).") from None
        above |= {here.resolve()}
        for entry in entries:
            if entry.name.startswith(_LITTER):
                continue
            if entry.is_dir():
                if (here / entry.name).resolve() not in above:  # a link may lead in a circle
                    visit(here / entry.name, f"{prefix}{entry.name}/", above)
            elif entry.name[entry.name.rfind(".") :].lower() in suffixes:
                found[prefix + entry.name] = here / entry.name

    visit(folder, "", frozenset())
    return dict(sorted(found.items()))
