"""Names for audio files that follow from their content, and so survive a copy or a move."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from earmark.formats.atomic import atomic
from earmark.formats.cache import cache_path, stamp

STRETCH = 4096  # bytes
LETTERS = 16


def fingerprints(whole: Iterable[Path], sampled: Iterable[Path] = ()) -> dict[Path, str]:
    """Each file's fingerprint: a hash of a few stretches and then, for those in `whole`, a hash of all of it.

    Unlabelled audio is only sampled, since there may be terabytes of it that the run never reads. The results
    are cached by folder, so a file is read again only when it has changed.
    """
    folders: dict[tuple[Path, bool], list[Path]] = defaultdict(list)
    for path, complete in (dict.fromkeys(sampled, False) | dict.fromkeys(whole, True)).items():
        folders[path.parent, complete].append(path)
    found: dict[Path, str] = {}
    with ThreadPoolExecutor(4) as pool:
        for (folder, complete), paths in folders.items():
            place, known = cache_path("fingerprints", str(folder.resolve()), complete), {}
            with suppress(OSError, ValueError):
                known = json.loads(place.read_bytes())
            keys = {path: ascii(stamp(path)) for path in paths}
            if new := [path for path in paths if keys[path] not in known]:
                known |= zip(
                    map(keys.get, new), pool.map(_fingerprint, new, [complete] * len(new)), strict=True
                )
                with suppress(OSError), atomic(place) as partial:
                    partial.write_text(json.dumps(known))
            found |= {path: known[key] for path, key in keys.items()}
    return found


def is_among(fingerprint: str, others: frozenset[str]) -> bool:
    """Whether one of the others, whole or sampled, is of the same audio."""
    return fingerprint in others or fingerprint[:LETTERS] in others


def _fingerprint(path: Path, complete: bool) -> str:
    with path.open("rb") as file:
        head = file.read(STRETCH)
        # A WAV file's header may hold the time at which it was written.
        start = max(head.find(b"data"), 0) if head.startswith((b"RIFF", b"RF64")) else 0
        size = file.seek(0, 2) - start
        glimpse = hashlib.sha256(str(size).encode())
        for quarter in range(4):
            file.seek(start + size * quarter // 4)
            glimpse.update(file.read(STRETCH))
        file.seek(start)
        digest = hashlib.file_digest(file, "sha256").hexdigest()[:LETTERS] if complete else ""
    return glimpse.hexdigest()[:LETTERS] + digest
