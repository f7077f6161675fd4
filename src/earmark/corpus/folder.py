"""A user's own folder: audio with labels beside it."""

from pathlib import Path

from earmark.corpus.corpus import Corpus, Part
from earmark.corpus.folder_labels import gather_labels
from earmark.corpus.folder_parts import DEVELOPMENT, SPELLINGS, SPLITS, part_of, parts_of_tables
from earmark.corpus.label_rows import Labels
from earmark.corpus.recordings import CorpusReader, Joined, as_isolated
from earmark.errors import InputError
from earmark.formats.names import AUDIO_SUFFIXES
from earmark.formats.walk import find_files


def read_folder(root: Path, reader: CorpusReader) -> Corpus:
    if not root.is_dir():
        raise InputError(f"{root}: there is no such folder.")
    audio = find_files(root, AUDIO_SUFFIXES)
    if not audio:
        raise InputError(f"{root}: holds no audio files. Give the folder with the recordings and labels.")
    labels = gather_labels(reader, root, audio)
    parts = _read_parts(reader, audio, labels)
    train, validation, test, background = (parts[part] for part in (*SPLITS, "background"))
    for recording in train.unlabelled:
        reader.note("Recordings without labels, used as unlabelled and not as free of events", recording.name)
    for recording in (*validation.weak, *validation.unlabelled, *test.weak, *test.unlabelled):
        reader.note("Validation and test recordings without timed labels, left out", str(recording.path))
    for recording in background.weak:
        reader.note("Background recordings with tags, left out", recording.name)
    return Corpus(
        strong=train.strong,
        weak=train.weak,
        unlabelled=train.unlabelled + parts["unlabelled"].unlabelled,
        isolated=_isolated(reader, parts["events"].unlabelled),
        background=background.strong + background.unlabelled,
        validation=validation.strong,
        test=test.strong,
    )


def _read_parts(reader: CorpusReader, audio: dict[str, Path], labels: Labels) -> dict[str, Joined]:
    members: dict[str, dict[str, Path]] = {part: {} for part in SPELLINGS}
    places = {name: part_of(name) for name in audio}
    has_train = "train" in places.values()
    if has_train and "validation" not in places.values():
        # Beside train/, a development set validates. Alone, as in DCASE, it is what one trains on.
        places |= {name: "validation" for name in audio if not places[name] and _top(name) in DEVELOPMENT}
    tables = parts_of_tables(
        {s.file.stem for sources in labels.values() for s in sources if s.file.has_names}
    )
    for name, path in audio.items():
        # Tables such as train.csv and test.csv can split one folder of audio.
        named = {tables.get(source.file.stem) for source in labels.get(name, []) if source.file.has_names}
        part = places[name] or next((part for part in reversed(SPLITS) if part in named), None)
        if part is None and has_train:
            reader.note("Recordings outside the parts' folders, left out", name)
        else:
            members[part or "train"][name] = path
    parts = {}
    for part, files in members.items():
        # Names start below the part's folder, as those do that `earmark detect` gives for it.
        tops = {name.partition("/")[0] + "/" for name in files}
        top = tops.pop() if len(tops) == 1 and part in SPLITS else ""
        if part_of(top) != part and not (part == "validation" and _top(top) in DEVELOPMENT):
            top = ""
        parts[part] = reader.join(
            {name.removeprefix(top): path for name, path in files.items()},
            {name.removeprefix(top): labels[name] for name in files if name in labels},
        )
    return parts


def _isolated(reader: CorpusReader, recordings: Part) -> Part:
    isolated = []
    for recording in recordings:
        _, label, *rest = recording.name.split("/")
        if rest:
            isolated.append(as_isolated(recording, label))
        else:
            reader.problems.append(f"{recording.path}: has no class. Move it to events/<class>/.")
    return tuple(isolated)


def _top(name: str) -> str | None:
    """The first folder of a name, in lower case."""
    return name.partition("/")[0].lower() if "/" in name else None
