"""Where Earmark keeps what it can make again."""

import hashlib
import os
import re
import shutil
import tempfile
import time
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Literal, get_args

from platformdirs import user_cache_path

from earmark.errors import InputError

Kind = Literal["audio", "composed", "demo", "fingerprints", "lengths", "noise", "outputs", "pieces"]
KEPT_DAYS = 14  # since an entry was last asked for; longer than any run
ENTRY = re.compile(r"\.?[0-9a-f]{32}")  # whole, or left half-written by a killed job


def _root() -> Path:
    if named := os.environ.get("EARMARK_CACHE"):
        return Path(named).absolute()
    return _first_writable(user_cache_path("earmark").absolute())


@lru_cache
def _first_writable(usual: Path) -> Path:
    """The user's cache folder or, where the home folder is read-only, a private one among the temporary files."""
    with suppress(OSError):
        usual.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=usual).close()
        return usual
    # Windows gives each user a temporary folder, and owner 0.
    user = os.getuid() if hasattr(os, "getuid") else 0
    spare = Path(tempfile.gettempdir(), f"earmark-{user}")
    spare.mkdir(0o700, exist_ok=True)
    if spare.lstat().st_uid != user:
        raise InputError(
            f"{usual} is read-only, and {spare} is another user's. Set EARMARK_CACHE to a folder."
        )
    return spare


def cache_path(kind: Kind, *key: object) -> Path:
    """The place of the one result that `key` determines."""
    folder = _root() / kind
    folder.mkdir(parents=True, exist_ok=True)
    place = folder / hashlib.sha256(repr(key).encode()).hexdigest()[:32]
    with suppress(OSError):
        os.utime(place)
    return place


def drop_unused() -> None:
    """Delete the entries that no run has asked for lately, and nothing that Earmark did not name."""
    oldest = time.time() - KEPT_DAYS * 86_400
    for place in (place for kind in get_args(Kind) for place in _root().glob(f"{kind}/*")):
        with suppress(OSError):  # another job was first, or it is another user's
            if ENTRY.fullmatch(place.name) and place.lstat().st_mtime < oldest:
                if place.is_dir():
                    # Renamed first, so that half a folder is never taken for a whole one.
                    shutil.rmtree(place.rename(place.with_name("." + place.name.lstrip("."))))
                else:
                    place.unlink()


def stamp(path: Path) -> tuple[str, int, int, int]:
    """Changes whenever the file does: copying tools can set the modification time, but not the change time."""
    status = path.stat()
    folder, name = os.path.split(path.absolute())
    return _resolved(folder) + name, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@lru_cache(maxsize=1024)
def _resolved(folder: str) -> str:
    """One name for a folder, however it is reached. Following its links takes a system call for each level."""
    return os.path.realpath(folder) + os.sep
