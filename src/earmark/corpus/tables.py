"""A corpus from event tables in memory or on disk."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from pydantic import Field

from earmark.corpus.corpus import Corpus, Folder, Part, Recording, Tables
from earmark.corpus.label_rows import Labels
from earmark.corpus.label_settings import LabelSettings, data_settings
from earmark.corpus.plans import Plan, read_planned
from earmark.corpus.preparing import VALIDATION_SHARE, checked
from earmark.corpus.recordings import CorpusReader, Joined, named_in
from earmark.errors import InputError
from earmark.formats.label_file import LabelFile
from earmark.formats.labels import find_labels, read_label_file
from earmark.formats.names import AUDIO_SUFFIXES, KnownNames
from earmark.formats.walk import find_files


class _TableSettings(LabelSettings):
    validation_share: float = Field(VALIDATION_SHARE, gt=0, lt=1)
    seed: int = Field(0, ge=0)


def corpus_from_tables(
    audio: Folder | Mapping[str, Folder], tables: Mapping[str, Tables], given: dict[str, Any]
) -> Corpus:
    settings = data_settings(_TableSettings, given)
    folders = dict(audio) if isinstance(audio, Mapping) else dict.fromkeys(tables, audio)
    if lacking := [part for part in tables if part not in folders and part != "unlabelled"]:
        raise InputError(f"`audio` has no folder for the {lacking[0]} part. Add the key {lacking[0]!r}.")
    if unused := [part for part in folders if part not in tables and part != "unlabelled"]:
        raise InputError(f"`audio` has a folder for {unused[0]!r}, but no table of that name is given.")
    if not folders:
        raise InputError("Give a table of events as `strong`, or one of tags as `weak`.")
    roots = {part: Path(folder).expanduser().absolute() for part, folder in folders.items()}
    reader = CorpusReader(**settings.model_dump(include=set(LabelSettings.model_fields)))
    plan = Plan(
        next(iter(roots.values())),
        reader,
        lambda *_: _TableReader(reader, roots, tables).corpus(),
        settings.validation_share,
        settings.seed,
        held_back=0,
    )
    return checked(read_planned([plan], complete=True))


class _TableReader:
    def __init__(self, reader: CorpusReader, roots: dict[str, Path], tables: Mapping[str, Tables]) -> None:
        self.reader, self.roots, self.tables = reader, roots, tables
        self.audio_in = cache(_audio_in)

    def corpus(self) -> Corpus:
        # Times and tags in one folder are read together, since a recording may have both.
        together = self.roots.get("strong") == self.roots.get("weak")
        train = (
            [self._joined("strong", "weak")] if together else [self._joined("strong"), self._joined("weak")]
        )
        validation, test = self._joined("validation"), self._joined("test")
        for recording in (*validation.weak, *validation.unlabelled, *test.weak, *test.unlabelled):
            self.reader.note(
                "Validation and test recordings without timed labels, left out", str(recording.path)
            )
        strong, weak, unlabelled = (sum(parts, ()) for parts in zip(*train, strict=True))
        taken = {recording.path for recording in (*strong, *weak, *unlabelled)}
        unlabelled += tuple(recording for recording in self._unlabelled() if recording.path not in taken)
        return Corpus((), strong, weak, unlabelled, validation=validation.strong, test=test.strong)

    def _joined(self, *parts: str) -> Joined:
        """The recordings that these parts' tables name."""
        labels: Labels = defaultdict(list)
        audio: dict[str, Path] = {}
        for part in (part for part in parts if part in self.tables):
            audio = self.audio_in(self.roots[part])
            known = KnownNames(audio)
            for file in self._files(part):
                try:
                    self.reader.assign(file, known.match(named_in(file), distinct=True), labels)
                except InputError as error:
                    self.reader.refuse(file.path, error)
        joined = self.reader.join({name: path for name, path in audio.items() if name in labels}, labels)
        if audio and not labels and not self.reader.problems:
            root = self.roots[parts[0]]
            self.reader.problems.append(f"{root}: holds none of the recordings of the {parts[0]} table.")
        return joined

    def _unlabelled(self) -> Part:
        given = self.tables.get("unlabelled", self.roots.get("unlabelled"))
        if isinstance(given, str | Path) and Path(given).expanduser().is_dir():
            return self.reader.join(self.audio_in(Path(given).expanduser().absolute()), {}).unlabelled
        if given is not None and "unlabelled" not in self.roots:
            raise InputError("`unlabelled` is no folder, and `audio` has no key 'unlabelled' for its names.")
        return tuple(
            Recording(r.name, r.path, r.duration, r.sample_rate)
            for part in self._joined("unlabelled")
            for r in part
        )

    def _files(self, part: str) -> Iterator[LabelFile]:
        given = self.tables[part]
        for table in given if isinstance(given, Sequence) and not isinstance(given, str) else [given]:
            if isinstance(table, pd.DataFrame):
                yield self._from_frame(table, part)
                continue
            path = Path(table).expanduser()
            for name, file in (find_labels(path) if path.is_dir() else {path.name: path}).items():
                try:
                    yield self.reader.read(file, name)
                except InputError as error:
                    self.reader.refuse(file, error)

    def _from_frame(self, table: pd.DataFrame, part: str) -> LabelFile:
        """Read as the file that it would be saved to, so that the same rules hold. Its first row is line 2."""
        shown = f"the {part} DataFrame"
        table = table.reset_index(drop=not any(table.index.names))
        if part == "weak" and {"onset", "offset"} <= set(table) and table["onset"].isna().all():
            table = table.drop(columns=["onset", "offset"])  # as in an event table of tags
        for column in table.columns[table.dtypes == "object"]:  # tags may come as lists
            table[column] = [
                ",".join(map(str, v)) if isinstance(v, list | tuple | set) else v for v in table[column]
            ]
        with TemporaryDirectory() as folder:
            path = Path(folder, f"{part}.tsv")
            # One missing value makes floats of a column of numbered classes.
            table.convert_dtypes().to_csv(path, sep="\t", index=False)
            try:
                file = read_label_file(path, path.name, replace(self.reader.settings.options, encoding=None))
            except InputError as error:
                raise InputError(str(error).replace(str(path), shown)) from None
        file.path = Path(shown)
        file.problems = [problem.replace(str(path), shown) for problem in file.problems]
        file.notes = [note.replace(str(path), shown) for note in file.notes]
        return file


def _audio_in(folder: Path) -> dict[str, Path]:
    if not folder.is_dir():
        raise InputError(f"{folder}: there is no such folder.")
    if audio := find_files(folder, AUDIO_SUFFIXES):
        return audio
    raise InputError(f"{folder}: holds no audio files. Give the folder with the recordings.")
