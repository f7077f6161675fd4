"""A detection job's output files. They are prepared in hidden folders, and take their places when all is done."""

import os
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from earmark.errors import InputError
from earmark.formats.atomic import naming
from earmark.formats.journal import Entry, Journal
from earmark.formats.output import claimed, refuse_existing, refuse_inputs
from earmark.formats.scores import score_file
from earmark.formats.writers import label_files, recording_files, write_file


class Output(NamedTuple):
    path: Path
    staged: Path
    names: list[str]  # of the recordings whose results it holds


class JobOutputs:
    def __init__(self, format: str, journal: Journal, overwrite: bool) -> None:
        self.format, self.journal, self.overwrite = format, journal, overwrite
        self.table: Output | None = None  # where all events share one file
        self.events: list[Output] = []
        self.scores: dict[str, dict[str, Output]] = {}  # by kind and recording
        self.staging: dict[str, Path] = {}  # by kind

    @property
    def all(self) -> list[Output]:
        return self.events + [output for kind in self.scores.values() for output in kind.values()]

    def is_done(self, entry: Entry) -> bool:
        return entry in self.journal.entries and all(
            self.journal.holds(output.path, output.path, [entry])
            or self.journal.holds(output.path, output.staged, [entry])
            for output in (kind[entry.name] for kind in self.scores.values())
        )

    def add(self, entry: Entry, events: str) -> None:
        """Call it when the recording's scores are staged."""
        self.journal.add(entry, events)
        for output in (kind[entry.name] for kind in self.scores.values()):
            self.journal.add_file(output.path, output.staged, [entry])

    def refuse_losses(self, entries: Iterable[Entry], others: Iterable[Path]) -> None:
        """Refuse to replace what this job did not write, or to drop the rows of recordings that are gone."""
        if self.journal.displaces_work:
            raise InputError(
                "This output belongs to an unfinished job with another detector or other options. Repeat that "
                "command to finish it, or discard its work with --overwrite."
            )
        for path in [*others, *(output.path for output in self.all)]:
            if self.journal.held(path, path) is None:
                refuse_existing(path, overwrite=False)
        present = {entry.stamp[0] for entry in entries}
        gone = {line: entry for entry, line in self.journal.entries.items() if entry.stamp[0] not in present}
        for output in self.all if gone else ():
            if lost := [gone[n] for n in self.journal.held(output.path, output.path) or () if n in gone]:
                raise InputError(
                    f"{output.path} holds results for recordings that are not among this audio, such as "
                    f"{lost[0].stamp[0]}. Choose another place, or replace it with --overwrite."
                )

    def at_stake(self, done: Collection[str]) -> Path | None:
        """An existing file that has, or may have, results which those for these recordings do not replace."""
        renewed = {line for entry, line in self.journal.entries.items() if entry.name in done}
        for output in (output for output in self.all if output.path.exists()):
            held = self.journal.held(output.path, output.path)
            if held is None or not renewed.issuperset(held):
                return output.path
        return None

    def publish(self, done: Mapping[str, Entry], forget: bool) -> None:
        """Put the results in their places. With `forget`, the journal goes, unless it knows other recordings."""
        journal, moving = self.journal, []
        for output in self.all:
            entries = [done[name] for name in output.names if name in done]
            # A shard without recordings still leaves its table, as a sign that it has run.
            if (entries or not output.names) and not journal.holds(output.path, output.path, entries):
                if not journal.holds(output.path, output.staged, entries):
                    self._stage(output, entries)
                if journal.held(output.path, output.path) is None:  # it may have appeared during the job
                    refuse_existing(output.path, self.overwrite)
                moving.append(output)
        # If this is cut short, a folder lacks some files, but never has two detectors' results side by side.
        for output in moving:
            output.path.parent.mkdir(parents=True, exist_ok=True)
            if output is not self.table:
                output.path.unlink(missing_ok=True)
        for output in reversed(moving):  # the table comes last
            output.staged.replace(output.path)
        if forget and {entry.name for entry in journal.entries} == set(done):
            journal.remove()
        elif done or moving:
            journal.end()
        for folder in self.staging.values():
            shutil.rmtree(folder, ignore_errors=True)

    def _stage(self, output: Output, entries: list[Entry]) -> None:
        with naming(output.path):
            write_file(output.staged, self.format, self.journal.events(entries) if entries else ())
            if output is self.table:  # so that not even a power cut leaves half of it in the old one's place
                with output.staged.open("ab") as file:
                    os.fsync(file.fileno())
        self.journal.add_file(output.path, output.staged, entries)


@contextmanager
def job_outputs(
    job: object,
    recordings: Mapping[str, Entry],
    out: Path | None,
    in_folder: bool,
    format: str,
    scores: Mapping[str, Path],
    overwrite: bool,
) -> Iterator[JobOutputs]:
    """Claim the outputs, and take up what the same job has left there. `scores` has a folder for each kind.

    With `in_folder`, `out` is a folder that gets a file for each recording.
    """
    if out and not in_folder and out.is_dir():
        raise InputError(f"{out} is a folder, but the {format} format is one file. Name that file.")
    if out and not in_folder and out.resolve() in [folder.resolve() for folder in scores.values()]:
        raise InputError(f"{out} cannot be both the table of events and a folder of scores.")
    with ExitStack() as stack:
        works: dict[str, Path] = {}
        for path, is_folder in [(out, in_folder), *((folder, True) for folder in scores.values())]:
            if path and (place := os.path.realpath(path)) not in works:
                works[place] = stack.enter_context(claimed(path, is_folder))
        journal = Journal(next((work / "journal.jsonl" for work in works.values()), None), job)
        outputs = JobOutputs(format, stack.enter_context(closing(journal)), overwrite)
        for kind, path in [("events", out), *scores.items()]:
            if path is None:
                continue
            path = path.resolve()
            staging = outputs.staging[kind] = works[str(path)] / kind
            for leftover in staging.rglob(".*.tsv"):  # the file that was being written at a crash
                leftover.unlink()
            if kind != "events":
                outputs.scores[kind] = {
                    name: Output(score_file(path, name), score_file(staging, name), [name])
                    for name in recordings
                }
            elif in_folder:
                files = recording_files(path, format, recordings).items()
                outputs.events = [
                    Output(file, staging / file.relative_to(path), held) for file, held in files
                ]
            else:
                outputs.table = Output(path, staging / "table", list(recordings))
                outputs.events = [outputs.table]
        _refuse_twins(outputs.all)
        refuse_inputs((output.path for output in outputs.all), (e.stamp[0] for e in recordings.values()))
        if not overwrite:
            outputs.refuse_losses(
                recordings.values(), label_files(out.resolve()) if out and in_folder else ()
            )
        elif journal.ended and all(map(outputs.is_done, recordings.values())):
            journal.restart()  # with nothing left to do, overwriting can only mean doing it all again
        yield outputs


def _refuse_twins(outputs: list[Output]) -> None:
    seen: dict[Path, Output] = {}
    for output in outputs:
        if (other := seen.setdefault(output.path, output)) is not output:
            twins = other.names != output.names and len(other.names) == 1
            raise InputError(
                f"{other.names[0]} and {output.names[0]} would share one score file. Rename one, or run them apart."
                if twins
                else f"Two kinds of result would share the file {output.path}. Give each a place of its own."
            )
        if output.path.is_dir():
            raise InputError(f"{output.path} is a folder, so no result can take its place. Move it.")
