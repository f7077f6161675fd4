"""Finding the label files in a user's own folder, and the audio that each one means."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from earmark.corpus.folder_parts import part_of
from earmark.corpus.label_rows import Labels
from earmark.corpus.recordings import CorpusReader, named_in
from earmark.errors import InputError
from earmark.formats.cells import NotLabelsError
from earmark.formats.label_file import LabelFile
from earmark.formats.labels import find_labels
from earmark.formats.names import KnownNames, label_stem
from earmark.formats.rows import Row

_RUNS = ("outputs/", "multirun/")  # of training started in the data folder: their tables are no labels


def gather_labels(reader: CorpusReader, root: Path, audio: dict[str, Path]) -> Labels:
    """Each recording's labels: from the file beside it, from tables, or else from a file of its name elsewhere."""
    labels: Labels = defaultdict(list)
    # These parts take no labels. Without audio, a folder called events/ can be where the labels are.
    exempt = {"events", "unlabelled"} & set(map(part_of, audio))
    tree = _Tree(name for name in audio if not exempt or part_of(name) not in exempt)
    not_labels = {}  # with the reason
    elsewhere = []  # files about one recording, which is not beside them
    for name, path in find_labels(root).items():
        if part_of(name) in exempt or (name.startswith(_RUNS) and not tree.around(name)):
            continue
        beside = None
        try:
            beside = tree.known("").at(label_stem(name))
            file = reader.read(path, name)
            if beside and (not file.has_names or not named_in(file)):
                file.rows = file.rows or [Row.empty(file.stem)]
                reader.assign(file, {file.stem: beside}, labels)
            elif file.has_names:
                reader.assign(file, tree.match_table(file), labels)
            else:
                elsewhere.append(file)
        except InputError as error:
            if isinstance(error, NotLabelsError) and not beside and not tree.match_stem(label_stem(name)):
                not_labels[name] = str(error)
            else:
                reader.refuse(path, error)
    claimed = {name for name, found in labels.items() if any(_is_own(source.file) for source in found)}
    for file in elsewhere:
        try:
            found = tree.match_stem(file.stem)
            taken = found in claimed and file.has_labels
            reader.assign(file, {file.stem: found} if found and not taken else {}, labels)
        except InputError as error:
            reader.refuse(file.path, error)
    for name, reason in not_labels.items():
        # Among audio without any labels, it is most likely the label table.
        if (near := tree.below[tree.around(name)]) and not any(other in labels for other in near):
            reader.problems.append(reason)
        else:
            reader.note("Files that are no label tables, ignored", name)
    return labels


def _is_own(file: LabelFile) -> bool:
    """Whether it holds the labels of one recording, which it is named after."""
    return file.has_labels and not file.has_names


class _Tree:
    """Finds the audio that a label file can mean: that below the nearest folder which holds any."""

    def __init__(self, names: Iterable[str]) -> None:
        self.below: dict[str, list[str]] = defaultdict(list, {"": []})  # by folder, which ends in a slash
        self._known: dict[str, KnownNames] = {}
        for name in names:
            for folder in _folders(name):
                self.below[folder].append(name)

    def known(self, folder: str) -> KnownNames:
        if folder not in self._known:
            self._known[folder] = KnownNames(name[len(folder) :] for name in self.below[folder])
        return self._known[folder]

    def around(self, name: str) -> str:
        return next(folder for folder in _folders(name) if folder in self.below)

    def match_table(self, file: LabelFile) -> dict[str, str]:
        folder = self.around(file.stem)
        if part := part_of(f"{file.stem}/"):  # train.csv is about train/
            homes = [home for home in self.below if home.startswith(folder) and part_of(home) == part]
            if homes and all(home.startswith(min(homes)) for home in homes):
                folder = min(homes)
        names = named_in(file)
        return {
            name: folder + found for name, found in self.known(folder).match(names, distinct=True).items()
        }

    def match_stem(self, stem: str) -> str | None:
        """The recording of a label file in a folder of its own, such as labels/a.txt for audio/a.wav."""
        folder = self.around(stem)
        steps = stem[len(folder) :].split("/")
        for start in range(len(steps)):
            for found in self.known(folder).match(["/".join(steps[start:])]).values():
                return folder + found if part_of(stem) in (None, part_of(folder + found), "events") else None
        return None


def _folders(name: str) -> list[str]:
    """The folders above a file, nearest first."""
    return [name[: end + 1] for end in range(len(name) - 1, -1, -1) if name[end] == "/"] + [""]
