"""A checksum of the code of a run's own parts, so that a run is not taken for one made before an edit."""

import inspect
import sys
import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from types import CodeType
from typing import Any

from earmark.parts import Part
from earmark.runs.run_folder import read_json, write_json

CODE = "code.json"
PYTHON = sys.implementation.cache_tag  # another version compiles the same source to other bytes


def record_code(folder: Path, parts: Iterable[Part]) -> None:
    if checksums := _checksums(parts):
        write_json(folder / CODE, {PYTHON: checksums})


def edited_parts(folder: Path, parts: Iterable[Part]) -> list[str]:
    before = read_json(folder / CODE).get(PYTHON, {}) if (folder / CODE).is_file() else {}
    return [target for target, now in _checksums(parts).items() if before.get(target, now) != now]


def _checksums(parts: Iterable[Part]) -> dict[str, int]:
    makers = {
        part.target: part.maker.func if isinstance(part.maker, partial) else part.maker for part in parts
    }
    reached = {target: list(_reached(maker, set())) for target, maker in makers.items()}
    return {target: zlib.crc32(repr(code).encode()) for target, code in reached.items() if code}


def _reached(thing: Any, seen: set[int]) -> Iterator[Any]:
    """The bytecode and constants of the user's own classes and functions that this one uses.

    A notebook's class has no source to read. Comments, and edits to other code in the same file, do not count.
    """
    thing = getattr(thing, "fget", getattr(thing, "__func__", thing)) if _is_descriptor(thing) else thing
    thing = inspect.unwrap(thing) if inspect.isfunction(thing) else thing
    if id(thing) in seen or not (inspect.isclass(thing) or inspect.isfunction(thing)) or _is_installed(thing):
        return
    seen.add(id(thing))
    if inspect.isclass(thing):
        used = [
            *thing.__bases__,
            *(value for name, value in vars(thing).items() if not name.startswith("_") or callable(value)),
        ]
    else:
        codes = list(_nested(thing.__code__))
        for code in codes:
            constants = [value for value in code.co_consts if _is_constant(value) and value != thing.__doc__]
            yield code.co_code, code.co_names, constants
        used = [
            *(thing.__defaults__ or ()),
            *(thing.__globals__.get(n) for code in codes for n in code.co_names),
        ]
    for value in used:
        yield from [value] if _is_constant(value) else _reached(value, seen)


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _nested(inner)


def _is_descriptor(thing: Any) -> bool:
    return isinstance(thing, property | staticmethod | classmethod)


def _is_constant(value: Any) -> bool:
    return isinstance(value, int | float | str) or (
        isinstance(value, tuple) and all(map(_is_constant, value))
    )


def _is_installed(thing: Any) -> bool:
    """Upgrading a library does not make another run."""
    package = str(thing.__module__).partition(".")[0]
    file = Path(getattr(sys.modules.get(thing.__module__), "__file__", None) or "")
    library = package in sys.stdlib_module_names or bool({"site-packages", "dist-packages"} & set(file.parts))
    return package != "__main__" and (library or package == "earmark")
