"""DESED, the corpus of DCASE's task 4, as laid out in 2019 and from 2021 on."""

from dataclasses import replace
from pathlib import Path

from earmark.corpus.corpus import Corpus
from earmark.corpus.recordings import CorpusReader, Joined
from earmark.errors import InputError

_CLIP_SECONDS = 10  # labels cover this much even where the download came out shorter
_SYNTHETIC21 = "train/synthetic21_train/soundscapes"
# Each source's table, and its audio in the first of these folders that exists.
_SOURCES = {
    "synthetic": ("metadata/train/synthetic", "audio/train/synthetic"),
    "synthetic21": (f"dcase_synth/metadata/{_SYNTHETIC21}", f"dcase_synth/audio/{_SYNTHETIC21}"),
    "strong_label_real": ("metadata/train/audioset_strong", "audio/train/strong_label_real"),
    "weak": ("metadata/train/weak", "audio/train/weak"),
    "unlabel_in_domain": ("metadata/train/unlabel_in_domain", "audio/train/unlabel_in_domain"),
    "validation": ("metadata/validation/validation", "audio/validation/validation", "audio/validation"),
    "public": ("metadata/eval/public", "audio/eval/public"),
}
_HELD_OUT = ("validation", "public")


def read_desed(root: Path, reader: CorpusReader) -> Corpus:
    if not root.is_dir():
        raise InputError(f"{root}: there is no such folder.")
    if not _table(root / _SOURCES["validation"][0]):
        raise InputError(
            f"{root}: lacks metadata/validation/validation.tsv. "
            "Give the folder that holds DESED's audio/ and metadata/."
        )
    found = {source: _read(reader, root, source) for source in _SOURCES}
    # Sources name their clips alike (10.wav), so in training the source is part of the name.
    strong, weak, unlabelled = (
        tuple(
            replace(recording, name=f"{source}/{recording.name}")
            for source, joined in found.items()
            if source not in _HELD_OUT
            for recording in getattr(joined, kind)
        )
        for kind in Joined._fields
    )
    validation, test = (found[source].strong for source in _HELD_OUT)
    if not validation:
        reader.problems.append(
            f"{root}: none of the validation clips is in audio/validation/. Download them."
        )
    if not strong and not weak:
        reader.problems.append(f"{root}: none of the labelled clips is in audio/train/. Download them.")
    return Corpus((), strong, weak, unlabelled, validation=validation, test=test)


def _read(reader: CorpusReader, root: Path, source: str) -> Joined:
    table, *folders = (root / place for place in _SOURCES[source])
    folder = next(filter(Path.is_dir, folders), folders[0])
    joined = reader.part(folder, _table(table), clip_length=_CLIP_SECONDS)
    if source in _HELD_OUT:
        for recording in (*joined.weak, *joined.unlabelled):
            reader.note(f"Clips without times in {table}.tsv, left out", recording.name)
    elif source != "unlabel_in_domain":
        for recording in joined.unlabelled:
            reader.note(f"Clips that {table}.tsv doesn't list, used as unlabelled", recording.name)
    return joined


def _table(stem: Path) -> list[Path]:
    """The table, if there is one. Older copies end in .csv."""
    return [path for path in (stem.with_suffix(".tsv"), stem.with_suffix(".csv")) if path.is_file()][:1]
