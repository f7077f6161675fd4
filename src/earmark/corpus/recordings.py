"""Audio files and their labels, joined into recordings. Every layout reads through a `CorpusReader`:

reader = CorpusReader()
strong = reader.part(root / "audio", [root / "labels.tsv"]).strong
return reader.finish(Corpus(strong=strong))
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from earmark.corpus.corpus import PARTS, Corpus, Event, Part, Recording, taught_classes
from earmark.corpus.label_rows import Labels, Source, with_labels
from earmark.corpus.label_settings import LabelSettings, data_settings
from earmark.corpus.notes import CorpusError, Note, Remarks, count
from earmark.corpus.probing import probe_all
from earmark.corpus.relabelling import Declared, relabelled
from earmark.corpus.soft_labels import PRESENT
from earmark.errors import InputError
from earmark.formats import limits
from earmark.formats.audio import open_audio
from earmark.formats.label_file import LabelFile
from earmark.formats.labels import read_label_file
from earmark.formats.names import AUDIO_SUFFIXES, KnownNames
from earmark.formats.walk import find_files

_OVERLAPS = "Recordings in which events of one class overlap, merged for training and PSDS"
_CONFIDENCES = (
    f"Label files with confidences under {PRESENT}, whose rows all count as certain "
    "(data.label_format=maestro makes soft labels of a plain table's)"
)


class Joined(NamedTuple):
    strong: Part
    weak: Part
    unlabelled: Part

    @property
    def tagged(self) -> Part:
        """Another name for `weak`."""
        return self.weak


class CorpusReader(Remarks):
    """Reads recordings and gathers all that is wrong with them, so that users learn of it at once.

    `settings` are those under `data.` that concern labels, such as `labelled`, `rename` or `encoding`.
    """

    def __init__(self, label_column: str | None = None, **settings: Any) -> None:
        super().__init__()
        self.settings = data_settings(LabelSettings, {"label_column": label_column} | settings)
        self.declared = Declared()
        self._formats: dict[str, str] = {}
        self._unreadable: list[str] = []

    def refuse(self, path: Path, error: InputError) -> None:
        """Record a problem with a label file."""
        self.problems.append(str(error) if str(error).startswith(str(path)) else f"{path}: {error}")

    def read(self, path: Path, name: str) -> LabelFile:
        return read_label_file(path, name, self.settings.options)

    def part(self, folder: Path, label_files: Iterable[Path] = (), *, clip_length: float = 0) -> Joined:
        """A folder's audio with its labels: tables, or files named after their recordings."""
        audio = find_files(folder, AUDIO_SUFFIXES) if folder.is_dir() else {}
        known = KnownNames(audio)
        labels: Labels = defaultdict(list)
        for path in label_files:
            try:
                file = self.read(path, path.name)
                self.assign(file, known.match(named_in(file), distinct=True), labels)
            except InputError as error:
                self.refuse(path, error)
        return self.join(audio, labels, clip_length=clip_length)

    def assign(self, file: LabelFile, matches: Mapping[str, str], labels: Labels) -> None:
        """Enter a file's rows under the recordings that their names mean, and note those without audio."""
        self.problems += file.problems
        for remark in file.notes:
            self.note(
                "Remarks on label files", remark if str(file.path) in remark else f"{file.path}: {remark}"
            )
        if not file.soft and any(row.confidence < PRESENT for row in file.rows):
            self.note(_CONFIDENCES, str(file.path))
        self._formats[str(file.path)] = file.format
        self.declared.classes += file.classes
        names = named_in(file)
        sources = {
            matches[name]: Source(file, [], [], [], file.groups.get(name))
            for name in names
            if name in matches
        }
        for kind in ("rows", "unknown", "labelled"):
            for row in getattr(file, kind):
                if row.filename in matches:
                    getattr(sources[matches[row.filename]], kind).append(row)
        missing = [name for name in names if name not in matches]
        if missing and file.has_names:
            listed = len(sources) + len(missing)
            coverage = (
                f"{len(sources):,} of {count(listed, 'listed recording')} ({len(sources) / listed:.1%})"
            )
            self.notes.append(Note(f"{file.path}: audio covers {coverage}. Missing", missing))
        elif missing:
            self.note("Label files whose audio is missing", str(file.path))
        for name, source in sources.items():
            labels[name].append(source)

    def join(self, audio: Mapping[str, Path], labels: Labels, *, clip_length: float = 0) -> Joined:
        """Recordings by how they are labelled. Labels may run to `clip_length` even if the audio is shorter."""
        kinds: dict[str, list[Recording]] = {kind: [] for kind in Joined._fields}
        for (name, path), info in zip(audio.items(), probe_all(audio.values()), strict=True):
            if isinstance(info, InputError):
                self._unreadable.append(str(info))
                continue
            recording, kind = Recording(name, path, info.duration, info.sample_rate), "unlabelled"
            if sources := self._without_birdnet_results(labels.get(name, []), name):
                recording = with_labels(recording, sources, clip_length, self.problems, self.note)
                self.declared.enter(path, sources)
                labelling = [source.file for source in sources if source.file.has_labels]
                only_tags = recording.tags and not (recording.events or recording.soft or recording.unknown)
                timed = any(file.has_times for file in labelling) and not only_tags
                kind = "strong" if timed else "weak" if labelling else "unlabelled"
            kinds[kind].append(recording)
        return Joined(*map(tuple, kinds.values()))

    def _without_birdnet_results(self, sources: list[Source], name: str) -> list[Source]:
        """BirdNET writes its results beside the audio. They are labels only where nobody has given others."""
        others = [source for source in sources if source.file.format != "birdnet"]
        labelled = any(file.has_times and file.format != "uem" for file, *_ in others)
        if not labelled or len(others) == len(sources):
            return sources
        self.note("Recordings with labels of their own, whose BirdNET results are left out", name)
        return others

    def finish(self, corpus: Corpus, labels_elsewhere: Collection[str] = ()) -> Corpus:
        """The corpus under the settings, with its class list and its notes; or its problems.

        The settings may also name `labels_elsewhere`, those of other corpora in the same run.
        """
        corpus = self._on_channel(relabelled(corpus, self.settings, self.declared, self, labels_elsewhere))
        classes = taught_classes(corpus)
        for part in ("validation", "test"):
            for label in sorted({e.label for r in getattr(corpus, part) for e in r.events} - set(classes)):
                if label not in labels_elsewhere:
                    self.note(f"Classes that occur in {part} and not in training, and will score 0", label)
        for recording in (*corpus.strong, *corpus.validation, *corpus.test):
            if label := _overlapping(recording.events):
                self.note(_OVERLAPS, f"{label!r} in {recording.path}")
        if len(classes) > limits.CLASSES:
            self.problems.append(
                f"More than the limit of {limits.CLASSES:,} classes. Check the label column."
            )
        notes = [*corpus.notes, *self.all_notes()]
        if self._unreadable:
            headline = f"Unreadable audio, left out ({len(self._unreadable):,})"
            notes.append(Note(headline, self._unreadable, fault=True))
        formats = (*corpus.formats, *self._formats.items())
        corpus = replace(corpus, classes=classes, notes=tuple(notes), formats=formats)
        if self.problems:
            raise CorpusError(self.problems, corpus)
        return corpus

    def _on_channel(self, corpus: Corpus) -> Corpus:
        if (channel := self.settings.channel) is None:
            return corpus
        for path in dict.fromkeys(r.path for part in PARTS for r in getattr(corpus, part) if channel > 1):
            try:
                open_audio(path, channel)
            except InputError as error:
                self.problems.append(f"{error} Change data.channel, or move the file to a corpus of its own.")
        return corpus.mapped(lambda recording: replace(recording, channel=channel))


Survey = CorpusReader  # its other public name


def named_in(file: LabelFile) -> list[str]:
    """The recordings that a file speaks of, each once."""
    return list(dict.fromkeys(row.filename for row in (*file.rows, *file.unknown, *file.labelled)))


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
