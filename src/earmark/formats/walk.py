"""Finding a user's files in a folder."""

import os
import warnings
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from earmark.errors import InputError
from earmark.formats.names import AUDIO_SUFFIXES

# Hidden files, the lock files of Office, and the folders of macOS archives, Windows, Synology and Linux disks.
_LITTER = (".", "~$", "__MACOSX", "$RECYCLE.BIN", "System Volume Information", "@eaDir", "lost+found")

OnError = Callable[[Path, InputError], object]


def find_files(folder: Path, suffixes: Collection[str], on_error: OnError | None = None) -> dict[str, Path]:
    """The files at any depth with one of these suffixes in any case, by their relative names, sorted.

    Links are followed, except those that could lead in a circle, which a warning names. A subfolder that cannot
    be listed is an error, or goes to `on_error`.
    """
    found: dict[str, Path] = {}
    links: deque[tuple[Path, Path, str]] = deque()  # each as found, where it really lies, and its name
    has_links: dict[Path, bool] = {}  # for each real folder that was searched: at any depth
    skipped: list[Path] = []

    def visit(here: Path, real: Path, prefix: str) -> None:
        waiting = len(links)
        try:
            entries = sorted(os.scandir(here), key=lambda entry: entry.name)
        except OSError as error:
            failure = InputError(f"{here}: cannot list this folder ({error.strerror}).")
            if on_error is None or here == folder:
                raise failure from None
            on_error(here, failure)
            return
        for entry in (entry for entry in entries if not entry.name.startswith(_LITTER)):
            try:
                is_folder = entry.is_dir()
            except OSError:  # a link to itself, or into a folder that is closed to this user
                skipped.append(here / entry.name)
                continue
            if is_folder and entry.is_symlink():
                links.append((here / entry.name, real, f"{prefix}{entry.name}/"))
            elif is_folder:
                visit(here / entry.name, real / entry.name, f"{prefix}{entry.name}/")
            elif entry.name[entry.name.rfind(".") :].lower() in suffixes:
                found[prefix + entry.name] = here / entry.name
        has_links[real] = len(links) > waiting

    visit(folder, Path(os.path.realpath(folder)), "")
    # Links wait until the real folders are done, so that files are known by their own names.
    while links:
        link, parent, prefix = links.popleft()
        target = link.resolve()
        if has_links.get(target) or parent.is_relative_to(target):
            skipped.append(link)
        else:
            visit(link, target, prefix)
    if skipped:
        more = f" and {len(skipped) - 5} more" * (len(skipped) > 5)
        warnings.warn(
            "These links are not followed, since they loop, are out of reach or lead to a folder that is "
            f"searched already: {', '.join(map(str, skipped[:5]))}{more}.",
            stacklevel=2,
        )
    return dict(sorted(found.items()))


def named_recordings(given: Iterable[Path], on_error: OnError) -> dict[str, Path]:
    """Audio files by their names in results: relative to the folder given, or as typed where those would clash."""
    names: dict[Path, str] = {}
    for path in given:
        if not os.path.lexists(path):
            raise InputError(f"{path} does not exist.")
        found = find_files(path, AUDIO_SUFFIXES, on_error) if path.is_dir() else {path.name: path}
        if not found:
            raise InputError(f"There is no audio in {path}.")
        names |= {file: name for name, file in found.items()}
    if not names:
        raise InputError("No audio was given.")
    clash = max(Counter(names.values()).values()) > 1
    return {file.as_posix() if clash else name: file for file, name in names.items()}
