"""When two spellings mean one recording, or one class."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from unicodedata import normalize

from earmark.errors import InputError
from earmark.formats.bulk import uncollected

AUDIO_SUFFIXES = frozenset(
    {".wav", ".wave", ".bwf", ".rf64", ".w64", ".aif", ".aiff", ".aifc", ".caf", ".au", ".flac", ".wv"}
    | {".ogg", ".oga", ".opus", ".mp3", ".m4a", ".aac", ".mp4", ".webm", ".wma", ".amr"}
)

Steps = tuple[str, ...]


def split_suffix(name: str) -> tuple[str, str]:
    """A name without its audio suffix, and that suffix in lower case. Other dots belong to the name."""
    dot = name.rfind(".")
    suffix = name[dot:].lower()
    return (name[:dot], suffix) if suffix in AUDIO_SUFFIXES else (name, "")


def _steps(name: str) -> Steps:
    """The folders and the stem. macOS spells accents in file names differently from a keyboard."""
    stem = split_suffix(normalize("NFC", name).replace("\xa0", " "))[0]
    return tuple(step for step in stem.replace("\\", "/").split("/") if step not in ("", "."))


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

    def at(self, name: str) -> str | None:
        """The recording with this very path, whatever its suffix."""
        return name if name in self._names else _only(name, self._whole.get(_steps(name), []))

    def match(self, names: Iterable[str], *, distinct: bool = False) -> dict[str, str]:
        """See `match_names`."""
        matches = {name: found for name in dict.fromkeys(names) if (found := self._find(name))}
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
        return _only(name, self._whole[tail]) if tail else None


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
