"""A user's own folder: audio with labels beside it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from earmark.corpus.corpus import Corpus, Event, Part
from earmark.corpus.recordings import Joined, Labels, Survey
from earmark.corpus.split import split
from earmark.errors import InputError
from earmark.formats.bulk import uncollected
from earmark.formats.cells import NotLabelsError
from earmark.formats.labels import LabelFile, Row, find_labels, label_stem, read_label_file
from earmark.formats.names import AUDIO_SUFFIXES, KnownNames
from earmark.formats.walk import find_files

_SPELLINGS = {
    "train": ("train", "training"),
    "validation": ("validation", "valid", "val"),
    "test": ("test", "testing"),
    "unlabelled": ("unlabelled", "unlabeled"),
    "background": ("background", "backgrounds"),
    "events": ("events",),
}
_PARTS = {spelling: part for part, spellings in _SPELLINGS.items() for spelling in spellings}
_SPLITS = ("train", "validation", "test")
_RUNS = ("outputs/", "multirun/")  # of training started in the data folder: their tables are no labels


@uncollected()
def read_folder(root: Path, *, validation_share: float, seed: int, label_column: str | None) -> Corpus:
    if not root.is_dir():
        raise InputError(f"{root}: there is no such folder.")
    if not 0 <= validation_share < 1:
        raise InputError(f"The validation share is {validation_share}. Give one from 0 to under 1.")
    audio = find_files(root, AUDIO_SUFFIXES)
    if not audio:
        raise InputError(f"{root}: holds no audio files. Give the folder with the recordings and labels.")
    survey = Survey(label_column)
    labels = _read_labels(survey, root, audio)
    parts = _read_parts(survey, audio, labels)
    train, validation, test, background = (parts[part] for part in (*_SPLITS, "background"))
    for recording in train.unlabelled:
        survey.note("Recordings without labels, used as unlabelled and not as free of events", recording.name)
    for recording in (*validation.tagged, *validation.unlabelled, *test.tagged, *test.unlabelled):
        survey.note("Validation and test recordings without timed labels, left out", str(recording.path))
    for recording in background.tagged:
        survey.note("Background recordings with tags, left out", recording.name)
    corpus = Corpus(
        classes=(),
        strong=train.strong,
        tagged=train.tagged,
        unlabelled=train.unlabelled + parts["unlabelled"].unlabelled,
        isolated=_isolated(survey, parts["events"].unlabelled),
        background=background.strong + background.unlabelled,
        validation=validation.strong,
        test=test.strong,
    )
    if not corpus.validation:
        corpus = _hold_back(survey, survey.unify(corpus), validation_share, seed)
    if not survey.problems and not any(
        r.events or r.tags for r in train.strong + train.tagged + corpus.isolated
    ):
        survey.problems.append(
            f"{root}: found no labelled events to train on. Put a label file beside each recording "
            "(a.wav, a.txt), add a CSV table of filename, onset, offset and event_label, "
            "or put isolated events in events/<class>/."
        )
    return survey.finish(corpus)


def _part_of(name: str) -> str | None:
    """The part that a file's folders put it in. Those of the split may lie deeper, as in audio/train/."""
    parts = [_PARTS.get(folder) for folder in name.lower().split("/")[:-1]]
    return next((part for depth, part in enumerate(parts) if part in _SPLITS or (part and not depth)), None)


def _read_parts(survey: Survey, audio: dict[str, Path], labels: Labels) -> dict[str, Joined]:
    members: dict[str, dict[str, Path]] = {part: {} for part in _SPELLINGS}
    places = {name: _part_of(name) for name in audio}
    has_train = "train" in places.values()
    for name, path in audio.items():
        # Tables such as train.csv and test.csv can split one folder of audio.
        named = {_part_of(f"{file.stem}/") for file, _ in labels.get(name, []) if file.has_names}
        part = places[name] or next((part for part in reversed(_SPLITS) if part in named), None)
        if part is None and has_train:
            survey.note("Recordings outside the parts' folders, left out", name)
        else:
            members[part or "train"][name] = path
    parts = {}
    for part, files in members.items():
        tops = {name.partition("/")[0] + "/" for name in files}
        top = tops.pop() if len(tops) == 1 and part in _SPLITS and _part_of(min(tops)) == part else ""
        parts[part] = survey.join(  # names as `earmark detect` gives them for the part's folder
            {name.removeprefix(top): path for name, path in files.items()},
            {name.removeprefix(top): labels[name] for name in files if name in labels},
        )
    return parts


def _isolated(survey: Survey, recordings: Part) -> Part:
    isolated = []
    for recording in recordings:
        _, label, *rest = recording.name.split("/")
        if rest:
            isolated.append(replace(recording, events=(Event(0.0, recording.duration, label),)))
        else:
            survey.problems.append(f"{recording.path}: has no class. Move it to events/<class>/.")
    return tuple(isolated)


def _hold_back(survey: Survey, corpus: Corpus, share: float, seed: int) -> Corpus:
    strong, validation = split(corpus.strong, share, seed)
    if validation:
        survey.notes.append(
            f"There is no labelled validation/ folder, so {len(validation):,} of the "
            f"{len(corpus.strong):,} recordings with timed labels are held back for validation."
        )
        trained, checked = ({e.label for r in part for e in r.events} for part in (strong, validation))
        for label in sorted(trained - checked):
            survey.note("Classes in too few recordings to be in validation too", label)
    return replace(corpus, strong=strong, validation=validation)


def _read_labels(survey: Survey, root: Path, audio: dict[str, Path]) -> Labels:
    labels: Labels = defaultdict(list)
    # These parts take no labels. Without audio, a folder called events/ can be where the labels are.
    exempt = {"events", "unlabelled"} & set(map(_part_of, audio))
    tree = _Tree(name for name in audio if not exempt or _part_of(name) not in exempt)
    strangers, elsewhere = {}, []
    for name, path in find_labels(root).items():
        if _part_of(name) in exempt or (name.startswith(_RUNS) and not tree.around(name)):
            continue
        beside = None
        try:
            beside = tree.known("").at(label_stem(name))
            file = read_label_file(path, name, survey.label_column)
            if beside and (not file.has_names or not file.rows):
                file.rows = file.rows or [Row.empty(file.stem)]
                survey.assign(file, {file.stem: beside}, labels)
            elif file.has_names:
                survey.assign(file, tree.match_table(file), labels)
            else:
                elsewhere.append(file)
        except InputError as error:
            if isinstance(error, NotLabelsError) and not beside and not tree.match_stem(label_stem(name)):
                strangers[name] = str(error)
            else:
                survey.refuse(path, error)
    claimed = {name for name, sources in labels.items() if any(not file.has_names for file, _ in sources)}
    for file in elsewhere:
        try:
            found = tree.match_stem(file.stem)
            survey.assign(file, {file.stem: found} if found and found not in claimed else {}, labels)
        except InputError as error:
            survey.refuse(file.path, error)
    for name, reason in strangers.items():
        # Among audio without any labels, it is most likely the label table.
        if (near := tree.below[tree.around(name)]) and not any(other in labels for other in near):
            survey.problems.append(reason)
        else:
            survey.note("Files that are no label tables, ignored", name)
    return labels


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
        if part := _part_of(f"{file.stem}/"):  # train.csv is about train/
            homes = [home for home in self.below if home.startswith(folder) and _part_of(home) == part]
            if homes and all(home.startswith(min(homes)) for home in homes):
                folder = min(homes)
        names = [row.filename for row in file.rows]
        return {
            name: folder + found for name, found in self.known(folder).match(names, distinct=True).items()
        }

    def match_stem(self, stem: str) -> str | None:
        """The recording of a label file in a folder of its own, such as labels/a.txt for audio/a.wav."""
        folder = self.around(stem)
        steps = stem[len(folder) :].split("/")
        for start in range(len(steps)):
            for found in self.known(folder).match(["/".join(steps[start:])]).values():
                return (
                    folder + found if _part_of(stem) in (None, _part_of(folder + found), "events") else None
                )
        return None


def _folders(name: str) -> list[str]:
    """The folders above a file, nearest first."""
    return [name[: end + 1] for end in range(len(name) - 1, -1, -1) if name[end] == "/"] + [""]
