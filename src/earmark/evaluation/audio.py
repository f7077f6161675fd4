"""The audio of a reference's recordings."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from earmark.corpus.notes import Note
from earmark.corpus.probing import probe_all
from earmark.errors import InputError
from earmark.evaluation.labels import Labels
from earmark.formats.names import match_names
from earmark.formats.walk import named_recordings


class Audio(NamedTuple):
    """By the reference's names."""

    files: dict[str, Path]
    durations: dict[str, float]


def with_audio(reference: Labels, folder: Path) -> tuple[Labels, Audio]:
    """The reference without the recordings whose audio is missing or unreadable, as in training, and the audio."""
    unreadable: list[str] = []
    found = named_recordings([folder], lambda _, error: unreadable.append(str(error)))
    names = reference.names
    if reference.nameless and len(found) == 1 and not folder.is_dir():
        matches = dict(zip(names, found, strict=True))
    else:
        matches = match_names(names, found, distinct=True)
    if not matches:
        raise InputError(
            f"{folder} holds none of the reference's recordings, such as {names[0]!r}. "
            f"Its files have names such as {next(iter(found))!r}."
        )
    audio = Audio({}, {})
    paths = [found[file] for file in matches.values()]
    for name, path, info in zip(matches, paths, probe_all(paths), strict=True):
        if isinstance(info, InputError):
            unreadable.append(str(info))
        else:
            audio.files[name], audio.durations[name] = path, info.duration
    if not audio.files:
        raise InputError(f"None of the reference's recordings could be read. {unreadable[0]}")
    cases = {
        "Recordings of the reference without audio, left out": [n for n in names if n not in matches],
        "Unreadable audio, left out": unreadable,
        "Audio that the reference does not list, left out": sorted(found.keys() - matches.values()),
    }
    notes = (str(Note(f"{headline} ({len(own):,})", own)) for headline, own in cases.items() if own)
    events, unknown, labelled = (
        table[table["filename"].astype(str).isin(list(audio.files))]
        for table in (reference.events, reference.unknown, reference.labelled)
    )
    kept = replace(reference, events=events, unknown=unknown, labelled=labelled)
    return replace(kept, notes=(*reference.notes, *notes)), audio
