"""From the labels in the files to classes: spellings, `data.rename`, `data.ignore` and `data.classes`."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from difflib import get_close_matches

from earmark.corpus.corpus import PARTS, Corpus, Recording, Unknown
from earmark.corpus.label_settings import LabelSettings
from earmark.corpus.notes import examples
from earmark.corpus.stretches import extent
from earmark.formats.names import unify_labels


class ClassNames:
    """What becomes of each label. A setting may spell a label in any way that would merge with it."""

    def __init__(self, labels: list[str], settings: LabelSettings) -> None:
        rename, marker = settings.rename or {}, [settings.marker] if settings.marker else []
        self._named = {
            "rename": list(rename),
            "ignore": settings.ignore or [],
            "classes": settings.classes or [],
            "labelled": marker,
        }
        self._keep_case, self._targets = settings.keep_case, list(rename.values())
        spelling = unify_labels(labels, settings.keep_case)
        self.merged = {old: new for old, new in spelling.items() if old != new}
        named = [name for names in self._named.values() for name in names]
        key = unify_labels([*spelling, *named, *self._targets], settings.keep_case)
        new = {key[target]: target for target in self._targets} | {key[a]: b for a, b in rename.items()}
        renamed = {label: new.get(key[label], spelling[label]) for label in spelling}

        def among(names: Iterable[str]) -> set[str]:
            """The labels that go by one of these names, before or after renaming."""
            keys = {key[name] for name in names}
            return {old for old in spelling if {key[old], key.get(renamed[old])} & keys}

        self.markers = among(marker)
        self.ignored = among(self._named["ignore"]) - self.markers
        kept = among(settings.classes) if settings.classes else set(spelling)
        self.classes = {label: renamed[label] for label in kept - self.ignored - self.markers}
        self.dropped = sorted(
            {spelling[label] for label in set(spelling) - kept - self.ignored - self.markers}
        )
        self.unchanged = all(self.classes.get(label) == label for label in spelling)

    def applied(self, recording: Recording) -> Recording:
        """The recording with classes for its labels. An ignored tag says that anything may be anywhere."""
        ignored = [Unknown(*extent(e)) for e in recording.events if e.label in self.ignored]
        ignored += [Unknown(0.0, recording.duration) for tag in recording.tags if tag in self.ignored]
        unknown = [u for u in recording.unknown if u.label is None]
        new = self.classes
        unknown += [u._replace(label=new[u.label]) for u in recording.unknown if u.label in new]
        return replace(
            recording,
            events=tuple(sorted(e._replace(label=new[e.label]) for e in recording.events if e.label in new)),
            tags=tuple(dict.fromkeys(new[tag] for tag in recording.tags if tag in new)),
            soft=tuple(s._replace(label=new[s.label]) for s in recording.soft if s.label in new),
            unknown=tuple(dict.fromkeys([*unknown, *ignored])),
        )

    def mistakes(self, labels: Collection[str]) -> tuple[list[str], list[str]]:
        """The names in the settings that mean none of these labels: the problems, and the harmless ones.

        One list of names to rename or ignore can serve many corpora, so there only a likely typo is a problem.
        """
        named = [name for names in self._named.values() for name in names]
        key = unify_labels(dict.fromkeys([*sorted(labels), *self._targets, *named]).keys(), self._keep_case)
        found, targets = {key[label] for label in labels}, {key[target] for target in self._targets}
        unnamed = {label.casefold(): label for label in sorted(found - {key[name] for name in named})}
        problems, harmless = [], []
        for setting, names in self._named.items():
            for name in names:
                if key[name] in found or (setting != "rename" and key[name] in targets):
                    continue
                near = [unnamed[match] for match in get_close_matches(name.casefold(), unnamed, 1, 0.8)]
                if not near and setting in ("rename", "ignore"):
                    harmless.append(f"{name!r} in data.{setting}")
                    continue
                remedy = (
                    f"Did you mean {near[0]!r}?"
                    if near
                    else f"The labels are: {examples(sorted(found), 10)}."
                )
                if setting == "labelled":
                    remedy += " It also takes all and to_last_label."
                problems.append(f"data.{setting} names {name!r}, but there is no such label. {remedy}")
        return problems, harmless


def all_labels(corpus: Corpus) -> list[str]:
    """Every use of a label in any part, so that the most frequent spelling can be told."""
    return [
        label
        for part in PARTS
        for r in getattr(corpus, part)
        for label in (*r.labels, *(s.label for s in r.soft), *(u.label for u in r.unknown))
        if label is not None
    ]


def with_tags_unknown(recording: Recording) -> Recording:
    """For a recording with times: a tag that no event accounts for is present at an unknown time."""
    if not recording.tags:
        return recording
    timed = {event.label for event in recording.events}
    tags = tuple(tag for tag in recording.tags if tag not in timed)
    unknown = dict.fromkeys([*recording.unknown, *(Unknown(0.0, recording.duration, tag) for tag in tags)])
    return replace(recording, tags=tags, unknown=tuple(unknown))


def with_classes_unknown(recording: Recording, classes: Iterable[str]) -> Recording:
    """The recording with these classes unknown throughout, except for those that it is tagged with."""
    more = (Unknown(0.0, recording.duration, label) for label in classes if label not in recording.tags)
    return replace(recording, unknown=tuple(dict.fromkeys([*recording.unknown, *more])))
