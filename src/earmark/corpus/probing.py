"""The rates and lengths of many files, kept between runs: an MP3 or M4A file takes a millisecond to open."""

import json
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from earmark.errors import InputError
from earmark.formats.atomic import atomic
from earmark.formats.audio import AudioInfo, probe
from earmark.formats.cache import cache_path, stamp

_VERSION = 2  # goes up whenever `probe` gives another length for some file


def probe_all(paths: Collection[Path]) -> list[AudioInfo | InputError]:
    """Each file's rate and length, or why it is unreadable. Unreadable files are tried again every time."""
    if not paths:
        return []
    place, known = None, None
    with suppress(OSError, ValueError):
        place = cache_path("lengths", _VERSION, *map(stamp, paths))
        known = json.loads(place.read_bytes())
    infos = known or [None] * len(paths)
    found = [AudioInfo(*info) if info else _probe(path) for path, info in zip(paths, infos, strict=True)]
    if place is not None and known is None:
        with suppress(OSError), atomic(place) as temporary:
            temporary.write_text(
                json.dumps([info if isinstance(info, AudioInfo) else None for info in found])
            )
    return found


def _probe(path: Path) -> AudioInfo | InputError:
    try:
        return probe(path)
    except InputError as error:
        return error
