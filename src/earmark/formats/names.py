"""When two spellings mean one recording, or one class."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple
from unicodedata import normalize

from earmark.errors import InputError
from earmark.formats.bulk import uncollected

AUDIO_SUFFIXES = frozenset(
    {".wav", ".wave", ".bwf", ".rf64", ".w64", ".aif", ".aiff", ".aifc", ".caf", ".au", ".flac", ".wv"}
    | {".ogg", ".oga", ".opus", ".mp3", ".m4a", ".aac", ".mp4", ".webm", ".wma", ".amr"}
)

# What Raven, BirdNET and DAS add to a recording's name, and then the label file's own suffix.
_LABEL_SUFFIX = re.compile(
    r"((\.Table\.\d+)?(\.selections)?|\.BirdNET\.(selection\.table|results(\.r|\.kaleidoscope)?)"
    r"|(?<=[^/])_annotations(?=\.csv$))\.\w+$",
    re.IGNORECASE,
)
# AudioSet's tables call a clip ID_MILLISECONDS. Its audio is YID, YID_MILLISECONDS or YID_START_END in seconds.
_SEGMENT = re.compile(r"(?P<video>[\w-]{11})_(?P<ms>\d+)", re.ASCII)
_DOWNLOAD = re.compile(r"Y(?P<video>[\w-]{11})(?:_(?P<ms>\d+)|_(?P<s>\d+)(?:\.0+)?_[\d.]+)?", re.ASCII)

Steps = tuple[str, ...]


def split_suffix(name: str) -> tuple[str, str]:
    """A name without its audio suffix, and that suffix in lower case. Other dots belong to the name."""
    dot = name.rfind(".")
    suffix = name[dot:].lower()
    return (name[:dot], suffix) if suffix in AUDIO_SUFFIXES else (name, "")


def without_suffix(names: Iterable[str]) -> list[str]:
    """Those of many names that have no audio suffix."""
    suffixes = tuple(AUDIO_SUFFIXES)
    return [name for name in names if not name.lower().endswith(suffixes)]


def label_stem(name: str) -> str:
    """The recording that a label file of this name belongs to."""
    return _LABEL_SUFFIX.sub("", name, count=1)


def _steps(name: str) -> Steps:
    """The folders and the stem. macOS spells accents in file names differently from a keyboard."""
    stem = split_suffix(normalize("NFC", name).replace("\xa0", " "))[0]
    return tuple(step for step in stem.replace("\\", "/").split("/") if step not in ("", "."))


class _Clip(NamedTuple):
    video: str
    is_download: bool
    milliseconds: int | None


def _clip(steps: Steps) -> _Clip | None:
    """The AudioSet clip that a name stands for, if it has the form of one."""
    stem = steps[-1] if steps else ""
    if segment := _SEGMENT.fullmatch(stem):
        return _Clip(segment["video"], False, int(segment["ms"]))
    if download := _DOWNLOAD.fullmatch(stem):
        start = download["ms"] or (download["s"] and download["s"] + "000")
        return _Clip(download["video"], True, int(start) if start else None)
    return None


class KnownNames:
    """Recordings' names, indexed by every tail of their paths."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = dict.fromkeys(names)

    # Built on demand, because names mostly agree to the letter.
    @cached_property
    def _whole(self) -> dict[Steps, list[str]]:
        whole = defaultdict(list)
        for name in self._names:
            whole[_steps(name)].append(name)
        return whole

    @cached_property
    def _tails(self) -> dict[Steps, list[str]]:
        tails: dict[Steps, list[str]] = defaultdict(list)
        for steps, names in self._whole.items():
            for start in range(1, len(steps)):
                tails[steps[start:]] += names
        return tails

    @cached_property
    def _clips(self) -> dict[_Clip, list[str]]:
        clips: dict[_Clip, list[str]] = defaultdict(list)
        for steps, names in self._whole.items():
            if clip := _clip(steps):
                clips[clip] += names
                if not clip.is_download:
                    clips[clip._replace(milliseconds=None)] += names
        return clips

    def at(self, name: str) -> str | None:
        """The recording with this very path, whatever its suffix."""
        return name if name in self._names else _only(name, self._whole.get(_steps(name), []))

    def match(self, names: Iterable[str], *, distinct: bool = False) -> dict[str, str]:
        """See `match_names`."""
        given = dict.fromkeys(names)
        if given.keys() <= self._names.keys():
            return dict(zip(given, given, strict=True))
        matches = {name: found for name in given if (found := self._find(name))}
        claims = defaultdict(list)
        for name, found in matches.items():
            claims[found].append(name)
        for found, rivals in claims.items():
            if len(rivals) > 1:
                for name in _other_recordings(found, rivals, distinct):
                    del matches[name]
        return matches

    def _find(self, name: str) -> str | None:
        if found := self.at(name):
            return found
        steps = _steps(name)
        if steps in self._tails:
            return _only(name, self._tails[steps])
        tail = next((steps[start:] for start in range(1, len(steps)) if steps[start:] in self._whole), None)
        if tail:
            return _only(name, self._whole[tail])
        if (clip := _clip(steps)) is None:
            return None
        other = clip._replace(is_download=not clip.is_download)
        if other not in self._clips and other.is_download:
            other = other._replace(milliseconds=None)
        return _only(name, self._clips.get(other, []))


def _other_recordings(found: str, rivals: list[str], distinct: bool) -> list[str]:
    """Of several names that could each mean `found`, those that cannot beside the others."""
    paths = {_steps(name) for name in rivals}
    longest = max(paths, key=len)
    if len(paths) == 1 or (not distinct and all(longest[-len(path) :] == path for path in paths)):
        return []
    if _steps(found) not in paths:
        raise InputError(
            f"{found!r} could be {' or '.join(map(repr, rivals[:3]))}. "
            "Name each recording with its folder in all tables."
        )
    return [name for name in rivals if _steps(name) != _steps(found)]


def _only(name: str, candidates: list[str]) -> str | None:
    if len(candidates) > 1:
        suffix = split_suffix(name)[1]
        candidates = [other for other in candidates if split_suffix(other)[1] in (suffix, "")] or candidates
    if len(candidates) > 1:
        raise InputError(
            f"{name!r} could be {' or '.join(map(repr, candidates[:3]))}. Name it with its folder and suffix."
        )
    return candidates[0] if candidates else None


@uncollected()
def match_names(names: Iterable[str], known: Iterable[str], *, distinct: bool = False) -> dict[str, str]:
    """Map each name to the one known recording that it can mean, and leave out those that mean none.

    Two names can mean one recording if, without audio suffixes, one path is the tail of the other.
    `distinct` says that `names` come from one table, where `a.wav` and `x/a.wav` are two recordings.
    """
    return KnownNames(known).match(names, distinct=distinct)


def unify_labels(labels: Iterable[str], keep_case: bool = False) -> dict[str, str]:
    """Map each spelling to its class's most frequent one, or the first of those.

    Spacing may differ, and so may case, unless `keep_case` or the label has only one or two letters:
    `a` and `A`, or `b1` and `B1`, are different syllables of a song.
    """
    counts = Counter(labels)
    keys = {label: _class_key(label, keep_case) for label in counts}
    chosen: dict[str, str] = {}
    for label, _ in counts.most_common():
        chosen.setdefault(keys[label], label.strip())
    return {label: chosen[key] for label, key in keys.items()}


def _class_key(label: str, keep_case: bool) -> str:
    spaced = " ".join(normalize("NFC", label).split())
    return spaced if keep_case or sum(map(str.isalpha, spaced)) <= 2 else spaced.casefold()
