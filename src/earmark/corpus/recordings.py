"""Audio files and their labels, joined into recordings. Every layout reads through a `CorpusReader`:

reader = CorpusReader()
strong = reader.part(root / "audio", [root / "labels.tsv"]).strong
return reader.finish(Corpus((), strong=strong))
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from earmark.corpus.corpus import PARTS, TRAINING_PARTS, Corpus, Event, Part, Recording
from earmark.corpus.notes import CorpusError, Note, count
from earmark.corpus.probing import probe_all
from earmark.errors import InputError
from earmark.formats import limits
from earmark.formats.labels import LabelFile, read_label_file
from earmark.formats.names import AUDIO_SUFFIXES, KnownNames, unify_labels
from earmark.formats.rows import UNNAMED, Row
from earmark.formats.walk import find_files

# An offset is a little past the end within the larger of these: seconds, and a share of the recording.
_OVERRUN_SECONDS, _OVERRUN_SHARE = 2.0, 0.05
_OVERLAPS = "Recordings in which events of one class overlap, merged for training and PSDS"

Labels = dict[str, list[tuple[LabelFile, list[Row]]]]  # by recording: the files that name it, and their rows


class Joined(NamedTuple):
    strong: Part
    weak: Part
    unlabelled: Part

    @property
    def tagged(self) -> Part:
        """Another name for `weak`."""
        return self.weak


class CorpusReader:
    """Reads recordings and gathers all that is wrong with them, so that users hear of it at once."""

    def __init__(self, label_column: str | None = None) -> None:
        self.label_column = label_column
        self.problems: list[str] = []
        self.notes: list[str] = []
        self._lists: dict[str, list[str]] = defaultdict(list)
        self._unreadable: list[str] = []

    def note(self, headline: str, detail: str) -> None:
        """Add a case to a note."""
        self._lists[headline].append(detail)

    def refuse(self, path: Path, error: InputError) -> None:
        """Record a problem with a label file."""
        self.problems.append(str(error) if str(error).startswith(str(path)) else f"{path}: {error}")

    def part(self, folder: Path, label_files: Iterable[Path] = (), *, clip_length: float = 0) -> Joined:
        """A folder's audio with its labels: tables, or files named after their recordings."""
        audio = find_files(folder, AUDIO_SUFFIXES) if folder.is_dir() else {}
        known = KnownNames(audio)
        labels: Labels = defaultdict(list)
        for path in label_files:
            try:
                file = read_label_file(path, path.name, self.label_column)
                self.assign(file, known.match((row.filename for row in file.rows), distinct=True), labels)
            except InputError as error:
                self.refuse(path, error)
        return self.join(audio, labels, clip_length=clip_length)

    def assign(self, file: LabelFile, matches: Mapping[str, str], labels: Labels) -> None:
        """Enter a file's rows under the recordings that their names mean, and note those without audio."""
        self.problems += file.problems
        rows = defaultdict(list)
        for row in file.rows:
            rows[matches.get(row.filename)].append(row)
        missing = list(dict.fromkeys(row.filename for row in rows.pop(None, [])))
        if missing and file.has_names:
            listed = len(rows) + len(missing)
            coverage = f"{len(rows):,} of {count(listed, 'listed recording')} ({len(rows) / listed:.1%})"
            self.notes.append(Note(f"{file.path}: audio covers {coverage}. Missing", missing))
        elif missing:
            self.note("Label files whose audio is missing", str(file.path))
        if file.has_labels:
            for name, found in rows.items():
                labels[str(name)].append((file, found))

    def join(self, audio: Mapping[str, Path], labels: Labels, *, clip_length: float = 0) -> Joined:
        """Recordings by how they are labelled. Labels may run to `clip_length` even if the audio is shorter."""
        kinds: dict[str, list[Recording]] = {kind: [] for kind in Joined._fields}
        for (name, path), info in zip(audio.items(), probe_all(audio.values()), strict=True):
            if isinstance(info, InputError):
                self._unreadable.append(str(info))
                continue
            sources = labels.get(name, [])
            timed = [source for source in sources if source[0].has_times]
            events = self._events(path, info.duration, timed, clip_length)
            labelled = (row.event_label for _, rows in sources for row in rows if row.event_label)
            tags = () if events else tuple(dict.fromkeys(labelled))
            kind = "strong" if timed and not tags else "weak" if sources else "unlabelled"
            kinds[kind].append(Recording(name, path, info.duration, info.sample_rate, events, tags))
        return Joined(*map(tuple, kinds.values()))

    def finish(self, corpus: Corpus) -> Corpus:
        """The corpus with one spelling for each class, its class list and its notes; or its problems."""
        corpus = self.unify(corpus)
        taught = (r for part in TRAINING_PARTS for r in getattr(corpus, part))
        classes = tuple(sorted({label for recording in taught for label in recording.labels}))
        for part in ("validation", "test"):
            for label in sorted({e.label for r in getattr(corpus, part) for e in r.events} - set(classes)):
                self.note(f"Classes that occur in {part} and not in training, and will score 0", label)
        for recording in (*corpus.strong, *corpus.validation, *corpus.test):
            if label := _overlapping(recording.events):
                self.note(_OVERLAPS, f"{label!r} in {recording.path}")
        if len(classes) > limits.CLASSES:
            self.problems.append(
                f"More than the limit of {limits.CLASSES:,} classes. Check the label column."
            )
        notes = [*corpus.notes, *self.notes]
        notes += [Note(f"{headline} ({len(cases):,})", cases) for headline, cases in self._lists.items()]
        if self._unreadable:
            headline = f"Unreadable audio, left out ({len(self._unreadable):,})"
            notes.append(Note(headline, self._unreadable, fault=True))
        corpus = replace(corpus, classes=classes, notes=tuple(notes))
        if self.problems:
            raise CorpusError(self.problems, corpus)
        return corpus

    def unify(self, corpus: Corpus) -> Corpus:
        """The corpus with one spelling for each class."""
        found = (label for part in PARTS for r in getattr(corpus, part) for label in r.labels)
        spelling = unify_labels(found)
        changed = {old: new for old, new in spelling.items() if old != new}
        if not changed:
            return corpus
        for old, new in changed.items():
            self.note("Spellings merged into one class", f"{old!r} is read as {new!r}")

        def respelt(recording: Recording) -> Recording:
            events = tuple(Event(onset, offset, spelling[label]) for onset, offset, label in recording.events)
            tags = tuple(dict.fromkeys(spelling[tag] for tag in recording.tags))
            return replace(recording, events=events, tags=tags)

        parts: dict[str, Any] = {part: tuple(map(respelt, getattr(corpus, part))) for part in PARTS}
        return replace(corpus, **parts)

    def _events(
        self, path: Path, end: float, sources: Sequence[tuple[LabelFile, list[Row]]], clip_length: float
    ) -> tuple[Event, ...]:
        limit = max(end, clip_length) + max(_OVERRUN_SECONDS, _OVERRUN_SHARE * end)
        classes: dict[str, tuple[Path, list[Event]]] = {}
        for file, rows in sources:
            found = defaultdict(list)
            for _, onset, offset, label, _, line in rows:
                if label is None:
                    continue
                place = f"{file.path}, line {line}"
                if offset > limit:
                    self.problems.append(
                        f"{place}: the event ends at {offset:g}, but {path.name} lasts {end:g} s. "
                        "Write times in seconds, not in milliseconds or samples."
                    )
                    continue
                if offset > end + 1e-3:
                    self.note("Events that run past the audio's end, clipped for training", place)
                if onset == offset:
                    self.note("Point labels, which have no length to learn from", place)
                if label == UNNAMED:
                    self.note(f"Events without a label, read as the class {UNNAMED!r}", place)
                found[label].append(Event(onset, offset, label))
            for label, events in found.items():
                other, earlier = classes.setdefault(label, (file.path, events))
                if earlier is not events and sorted(earlier) != sorted(events):
                    self.problems.append(
                        f"{file.path}: gives other times for {label!r} in {path.name} than {other}. "
                        "Keep one of the two files in this folder, or merge them."
                    )
        return tuple(sorted(event for _, events in classes.values() for event in events))


Survey = CorpusReader  # its other public name


def as_isolated(recording: Recording, label: str) -> Recording:
    """The recording as one event that fills it."""
    return replace(recording, events=(Event(0.0, recording.duration, label),))


def _overlapping(events: Iterable[Event]) -> str | None:
    """A class that occurs twice at once."""
    ends: dict[str, float] = {}
    for onset, offset, label in sorted(events):
        if onset < ends.get(label, 0):
            return label
        ends[label] = offset
    return None
