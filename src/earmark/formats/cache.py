"""Where Earmark keeps what it can make again."""

import hashlib
import os
from functools import lru_cache
from pathlib import Path

from platformdirs import user_cache_path


def cache_path(kind: str, *key: object) -> Path:
    """The place of the one result that `key` determines."""
    folder = Path(os.environ.get("EARMARK_CACHE") or user_cache_path("earmark")).absolute() / kind
    folder.mkdir(parents=True, exist_ok=True)
    return folder / hashlib.sha256(repr(key).encode()).hexdigest()[:32]


def stamp(path: Path) -> tuple[str, int, int, int]:
    """Changes whenever the file does: copying tools can set the modification time, but not the change time."""
    status = path.stat()
    folder, name = os.path.split(path.absolute())
    return _resolved(folder) + name, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@lru_cache(maxsize=1024)
def _resolved(folder: str) -> str:
    """One name for a folder, however it is reached. Following its links takes a system call for each level."""
    return os.path.realpath(folder) + os.sep
