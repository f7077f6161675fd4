"""The corpora of DCASE 2016: task 2's synthetic offices, and task 3's TUT Sound Events."""

import re
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from earmark.corpus.corpus import Corpus, Part
from earmark.corpus.recordings import CorpusReader, as_isolated
from earmark.errors import InputError
from earmark.formats.walk import find_files

TUT_FOLDS = 4
_ANNOTATED_AS = {"keysDrop": "keys"}


def read_task2(root: Path, reader: CorpusReader) -> Corpus:
    """Isolated events to train on; development mixtures, for validation and as background; any test mixtures."""
    events, development = (_find(root, f"dcase2016_task2_{name}") for name in ("train", "dev"))
    if not events or not development:
        raise InputError(
            f"{root}: lacks dcase2016_task2_train/ or dcase2016_task2_dev/. "
            "Give the folder that holds dcase2016_task2_train_dev/."
        )
    isolated = []
    for recording in reader.part(events).unlabelled:
        label = re.sub(r"\d+$", "", recording.path.stem)
        isolated.append(as_isolated(recording, _ANNOTATED_AS.get(label, label)))
    mixtures = _labelled(reader, development / "sound", development / "annotation", ".txt")
    folder = _find(root, "dcase2016_task2_test_public")
    test = _labelled(reader, folder / "sound", folder / "annotation", ".txt") if folder else ()
    if not isolated:
        reader.problems.append(f"{events}: holds no audio. Unpack the training events there.")
    return Corpus(
        (),
        isolated=tuple(isolated),
        background=mixtures,
        validation=mixtures,
        test=test,
        validation_repeats_training=True,
    )


def read_tut2016(root: Path, reader: CorpusReader, scene: str, fold: int | None) -> Corpus:
    """One scene. With a fold, that fold is the validation part; without, `folds` holds all four."""
    development = _find(root, "TUT-sound-events-2016-development") or root
    if not (development / "audio" / scene).is_dir():
        scenes = ", ".join(sorted(path.name for path in development.glob("audio/*") if path.is_dir()))
        remedy = (
            f"Set data.scene to one of: {scenes}."
            if scenes
            else "Give the folder that holds audio/ and meta/."
        )
        raise InputError(f"{development}: lacks audio/{scene}/. {remedy}")
    strong = _labelled(reader, development / "audio" / scene, development / "meta" / scene, ".ann")
    names = {recording.name for recording in strong}
    lists = [development / "evaluation_setup" / f"{scene}_fold{n + 1}_test.txt" for n in range(TUT_FOLDS)]
    folds = tuple(_listed(path) & names for path in lists)
    for path, own in zip(lists, folds, strict=True):
        if not own or sum(bool(own & other) for other in folds) > 1:
            reader.problems.append(
                f"{path}: must name labelled recordings that no other fold names. Restore it."
            )
    folder = _find(root, "TUT-sound-events-2016-evaluation")
    test = _labelled(reader, folder / "audio" / scene, folder / "meta" / scene, ".ann") if folder else ()
    corpus = Corpus((), strong, test=test, folds=folds)
    if fold:
        held = tuple(recording for recording in strong if recording.name in folds[fold - 1])
        corpus = replace(corpus, strong=tuple(r for r in strong if r not in held), validation=held, folds=())
    return corpus


def _find(root: Path, name: str) -> Path | None:
    """The folder of this name, wherever unpacking has put it: the innermost, down to three levels."""
    if not root.is_dir():
        raise InputError(f"{root}: there is no such folder.")
    return next((path for above in ("*/*/", "*/", "") for path in sorted(root.glob(f"{above}{name}/"))), None)


def _labelled(reader: CorpusReader, audio: Path, labels: Path, suffix: str) -> Part:
    joined = reader.part(audio, find_files(labels, [suffix]).values() if labels.is_dir() else ())
    for recording in (*joined.weak, *joined.unlabelled):
        reader.note(f"Recordings without times in {labels}, left out", recording.name)
    if not joined.strong:
        reader.problems.append(f"{audio}: holds no recording with labels in {labels}. Unpack both.")
    return joined.strong


def _listed(path: Path) -> frozenset[str]:
    """The file names in the first column of a fold's list."""
    if not path.is_file():
        raise InputError(f"{path}: is missing. It comes with the development set, in its meta archive.")
    lines = path.read_text("utf-8-sig", "replace").splitlines()
    return frozenset(PureWindowsPath(line.split("\t")[0].strip()).name for line in lines)
