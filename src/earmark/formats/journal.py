"""What a detection job has done so far, in a file that only ever grows by whole lines of JSON.

A recording's line holds its events. An output file's line holds its size and time, by which the file is known
again, and the recordings whose results it has. A line that a crash cut short counts as not written.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from earmark.formats.atomic import naming


class Entry(NamedTuple):
    """One recording's result."""

    name: str
    stamp: tuple[Any, ...]  # of its audio, beginning with the path


class Journal:
    """`job` stands for all that decides the results. Without a path, nothing is kept."""

    def __init__(self, path: Path | None, job: object) -> None:
        self.path, self._header = path, (json.dumps({"job": job}) + "\n").encode()
        self.entries: dict[Entry, int] = {}  # where each line starts
        self.files: dict[tuple[str, int, int], list[int]] = {}
        self.displaces_work = False  # whether the file belongs to another job, which has not finished
        self._size, self.ended = 0, False
        self._writer: BinaryIO | None = None
        if path and path.is_file():
            self._read(path)

    def _read(self, path: Path) -> None:
        with path.open("rb") as file, suppress(ValueError, KeyError, TypeError):
            if file.readline() != self._header:
                for line in file:
                    self.displaces_work = line != b'{"ended": true}\n'
                return
            self._size = len(self._header)
            for line in file:
                if not line.endswith(b"\n"):
                    break
                self._note(json.loads(line), len(line))

    def _note(self, fields: dict[str, Any], size: int) -> None:
        if "recording" in fields:
            self.entries[Entry(fields["recording"], tuple(fields["stamp"]))] = self._size
        elif "file" in fields:
            self.files[fields["file"], fields["size"], fields["time"]] = fields["holds"]
        self._size, self.ended = self._size + size, "ended" in fields

    def _append(self, **fields: object) -> None:
        if self.path is None:
            return
        with naming(self.path):
            if self._writer is None:
                self._writer = self.path.open("ab")
                self._writer.truncate(self._size)
                if not self._size:
                    self._size = self._writer.write(self._header)
            size = self._writer.write((json.dumps(fields) + "\n").encode())
            self._writer.flush()
        self._note(fields, size)

    def add(self, entry: Entry, events: str) -> None:
        self._append(recording=entry.name, stamp=entry.stamp, events=events)

    def events(self, entries: Iterable[Entry]) -> Iterator[str]:
        assert self.path
        with self.path.open("rb") as file:
            for entry in entries:
                file.seek(self.entries[entry])
                yield json.loads(file.readline())["events"]

    def add_file(self, target: Path, staged: Path, entries: list[Entry]) -> None:
        """Note a whole file that is still to be renamed to `target`. Renaming keeps its size and time."""
        status, holds = staged.stat(), [self.entries[entry] for entry in entries]
        self._append(file=str(target), size=status.st_size, time=status.st_mtime_ns, holds=holds)

    def held(self, target: Path, file: Path) -> list[int] | None:
        """Where the lines of a file's recordings start, if this job wrote it for `target` and it is unchanged."""
        try:
            status = file.stat()
        except OSError:
            return None
        return self.files.get((str(target), status.st_size, status.st_mtime_ns))

    def holds(self, target: Path, file: Path, entries: list[Entry]) -> bool:
        """Whether the file has exactly these results."""
        return self.held(target, file) == [self.entries.get(entry) for entry in entries]

    def end(self) -> None:
        if not self.ended:
            self._append(ended=True)

    def restart(self) -> None:
        """Forget all that was done. The file is emptied when the next line is written."""
        self.entries, self.files, self._size, self.ended = {}, {}, 0, False

    def remove(self) -> None:
        self.close()
        if self.path:
            self.path.unlink(missing_ok=True)

    def close(self) -> None:
        with suppress(OSError):  # what a full disk refused is refused again, and was reported
            if self._writer:
                self._writer.close()
