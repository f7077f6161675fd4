"""Where Earmark keeps what it can make again."""

import hashlib
import os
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
    return os.path.realpath(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns
