"""Where results may be written."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from os import PathLike
from os.path import realpath
from pathlib import Path, PureWindowsPath
from typing import TextIO

from earmark.errors import InputError
from earmark.formats.names import AUDIO_SUFFIXES

WORK = ".earmark"  # ends the name of the hidden folder in which an output is prepared


def check_output(
    path: Path, overwrite: bool, inputs: Iterable[str | PathLike[str]] = (), exports: bool = False
) -> None:
    """Refuse to replace a file unasked, and ever to replace a recording, a detector or one of the inputs.

    An ONNX file is a detector too, but one that `exports` may write anew.
    """
    refuse_inputs([path], inputs, exports)
    refuse_existing(path, overwrite)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file.")


def refuse_existing(path: Path, overwrite: bool) -> None:
    if not overwrite and path.is_file():
        raise InputError(f"{path} exists already. Choose another place, or replace it with --overwrite.")


def refuse_inputs(
    outputs: Iterable[Path], inputs: Iterable[str | PathLike[str]], exports: bool = False
) -> None:
    """Files are compared by their identity on the disk, which sees through links of both kinds."""
    existing = {_identity(path): path for path in outputs if path.is_file()}
    for path in existing.values():
        with path.open("rb") as file:
            is_detector = file.read(24)[8:] == b'{"__metadata__":'  # how safetensors begins
        is_detector |= is_onnx(path) and not exports
        if is_detector or path.resolve().suffix.lower() in AUDIO_SUFFIXES:
            what = "a detector" if is_detector else "a recording"
            raise InputError(f"{path} is {what}, which no result may replace. Choose another place.")
    for source in map(Path, inputs if existing else ()):
        with suppress(OSError):
            if same := existing.get(_identity(source)):
                raise InputError(
                    f"{same} is the input {source}, which no result may replace. Choose another place."
                )


def is_onnx(path: Path) -> bool:
    """By its own suffix, or that of the file that it links to."""
    return ".onnx" in (path.suffix.lower(), Path(realpath(path)).suffix.lower()) and not path.is_dir()


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def is_stream(path: Path) -> bool:
    """Whether it is a device or a named pipe, which can be written but not replaced."""
    return path.exists() and not path.is_file() and not path.is_dir()


@contextmanager
def claimed(output: Path, is_folder: bool) -> Iterator[Path]:
    """Keep other processes from an output, and yield a hidden folder on its disk, which is removed if left empty.

    The system lifts the lock when the process ends, however it ends.
    """
    from filelock import FileLock, Timeout

    try:
        place = output.resolve()
        work = place / WORK if is_folder else place.with_name(f".{place.name}{WORK}")
        work.mkdir(parents=True, exist_ok=True)
        lock = FileLock(work / "lock")
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"{output} is being written by another detection. Wait for it, or choose another place."
        ) from None
    except (OSError, RuntimeError) as error:  # a link to itself raises the second
        cause = getattr(error, "strerror", error)
        raise InputError(f"{output}: cannot write it ({cause}). Choose another place.") from None
    with ExitStack() as stack:  # whose steps all run, last first, even if Ctrl-C cuts one short
        stack.callback(_try, work.rmdir)
        stack.callback(lock.release)
        stack.callback(_try, (work / "lock").unlink)  # Windows refuses, and removes it on release
        yield work


def _try(removal: Callable[[], None]) -> None:
    with suppress(OSError):
        removal()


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
