"""A run's record of its data: every recording with its content's fingerprint, its labels and its part."""

import json
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from earmark.corpus.corpus import PARTS, Corpus, Event, Recording, SoftLabel, Unknown
from earmark.corpus.layouts import AnyLayout
from earmark.corpus.notes import count, examples
from earmark.errors import InputError
from earmark.formats.atomic import atomic
from earmark.parts import BUILT_IN, OWN, WHOSE, Part
from earmark.runs.fingerprints import fingerprints, is_among
from earmark.settings import Settings

RECORD = "data.json"
SCORED = ("validation", "test")
LABELS = ("events", "tags", "soft", "unknown")
RECORDED = {"layout": "recorded"}


class Recorded(Settings):
    """The `data` of a run whose corpus was built in Python. Only the run's record describes it."""

    layout: Literal["recorded"]


AnyData = Annotated[
    Annotated[AnyLayout | Recorded, Field(discriminator="layout"), BUILT_IN] | Annotated[Part, OWN], WHOSE
]


@dataclass(frozen=True)
class DataRecord:
    corpus: Corpus
    audio: dict[Path, str]  # the fingerprint of each recording, and of each file that one was made from
    inherited: frozenset[str] = frozenset()  # the audio that `init_from` or the members were trained on

    @classmethod
    def of(cls, corpus: Corpus) -> Self:
        labelled = [r for part in PARTS if part != "unlabelled" for r in getattr(corpus, part)]
        whole = (path for r in labelled for path in (r.path, *r.made_from))
        return cls(corpus, fingerprints(whole, (r.path for r in corpus.unlabelled)))

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """None for a run that was stored before runs had records."""
        if not (folder / RECORD).is_file():
            return None
        try:
            stored = json.loads((folder / RECORD).read_bytes())
            entries = [entry for part in stored["parts"].values() for entry in part]
            audio = {Path(path): own for entry in entries for path, own in entry.get("made_from", {}).items()}
            parts: dict[str, Any] = {
                name: tuple(map(_recording, part)) for name, part in stored["parts"].items()
            }
            corpus = Corpus(
                tuple(stored["classes"]),
                folds=tuple(map(frozenset, stored["folds"])),
                validation_repeats_training=stored["validation_repeats_training"],
                validation_is_held_back=stored.get("validation_is_held_back", False),
                **parts,
            )
            audio |= {Path(entry["path"]): entry["audio"] for entry in entries}
            return cls(corpus, audio, frozenset(stored["inherited"]))
        except (ValueError, KeyError, TypeError, AttributeError):
            raise InputError(
                f"{folder / RECORD} is damaged. Delete it to go on without checking the run's data."
            ) from None

    def write(self, folder: Path) -> None:
        content = {
            "classes": self.corpus.classes,
            "folds": [sorted(fold) for fold in self.corpus.folds],
            "validation_repeats_training": self.corpus.validation_repeats_training,
            "validation_is_held_back": self.corpus.validation_is_held_back,
            "inherited": sorted(self.inherited),
            "parts": {part: list(map(self._entry, getattr(self.corpus, part))) for part in PARTS},
        }
        with atomic(folder / RECORD) as partial:
            # One recording on each line.
            lines = json.dumps(content, default=float).replace('{"name": ', '\n{"name": ')
            partial.write_text(lines + "\n")

    @cached_property
    def scored(self) -> frozenset[str]:
        return frozenset(self.audio[r.path] for part in SCORED for r in getattr(self.corpus, part))

    @cached_property
    def trained(self) -> frozenset[str]:
        """The audio that the detector has learned from, if only in part."""
        recordings = (r for part in PARTS if part not in SCORED for r in getattr(self.corpus, part))
        own = {self.audio[p] for r in recordings for p in (r.path, *r.made_from) if p in self.audio}
        # DCASE 2016 task 2 takes its background from between the validation scenes' events.
        return self.inherited | (own - self.scored)

    def has_trained_on(self, recording: Recording, audio: dict[Path, str]) -> bool:
        """Whether it has learned from another corpus's recording, or from what that was cut or composed from."""
        own = audio[recording.path]
        # The pieces that it held back itself come from recordings that it trained on in part.
        sources = [] if own in self.scored else [audio[path] for path in recording.made_from]
        return any(is_among(fingerprint, self.trained) for fingerprint in (own, *sources))

    def changes(self, earlier: "DataRecord") -> list[str]:
        """What is different now, in words. Where the files lie does not count."""
        before, now = earlier._by_name(), self._by_name()
        found: dict[str, list[str]] = defaultdict(list)
        for name in before | now:
            old, new = before.get(name, {}), now.get(name, {})
            left, entered = (" and ".join(p for p in a if p not in b) for a, b in ((old, new), (new, old)))
            if left and entered:
                found[f"moved from {left} to {entered}"].append(name)
            elif left or entered:
                found[f"gone from {left}" if left else f"new in {entered}"].append(name)
            pairs = [(old[part], new[part]) for part in old if part in new]
            if any(_labels(a) != _labels(b) for a, b in pairs):
                found["with other labels"].append(name)
            if any(earlier._sound(a) != self._sound(b) for a, b in pairs):
                found["with other audio"].append(name)
        lines = [f"{count(len(names), 'recording')} {how}: {examples(names)}" for how, names in found.items()]
        if classes := set(self.corpus.classes) ^ set(earlier.corpus.classes):
            lines.append(f"classes that are new or gone: {examples(sorted(classes))}")
        return lines + ["other folds"] * (self.corpus.folds != earlier.corpus.folds)

    def _by_name(self) -> dict[str, dict[str, Recording]]:
        named: dict[str, dict[str, Recording]] = defaultdict(dict)
        for part in PARTS:
            for recording in getattr(self.corpus, part):
                named[recording.name][part] = recording
        return named

    def _sound(self, recording: Recording) -> object:
        return self.audio[recording.path], recording.sample_rate, recording.channel

    def _entry(self, recording: Recording) -> dict[str, Any]:
        optional = {key: getattr(recording, key) for key in (*LABELS, "channel", "group")}
        optional["made_from"] = {
            str(p.absolute()): self.audio[p] for p in recording.made_from if p in self.audio
        }
        return {
            "name": recording.name,
            "path": str(recording.path.absolute()),
            "audio": self.audio[recording.path],
            "duration": recording.duration,
            "sample_rate": int(recording.sample_rate),
            **{key: value for key, value in optional.items() if value},
        }


def recorded_corpus(folder: Path) -> Corpus:
    """The corpus that a run was trained on, from its record alone."""
    if (record := DataRecord.read(folder)) is None:
        raise InputError(f"{folder} has no {RECORD}, and no settings describe its corpus. Name the data.")
    return record.corpus


def _labels(recording: Recording) -> list[set[Any]]:
    return [set(getattr(recording, key)) for key in LABELS]


def _recording(entry: dict[str, Any]) -> Recording:
    return Recording(
        entry["name"],
        Path(entry["path"]),
        entry["duration"],
        entry["sample_rate"],
        events=tuple(Event(*event) for event in entry.get("events", ())),
        tags=tuple(entry.get("tags", ())),
        soft=tuple(SoftLabel(*label) for label in entry.get("soft", ())),
        unknown=tuple(Unknown(*stretch) for stretch in entry.get("unknown", ())),
        channel=entry.get("channel"),
        group=entry.get("group"),
        made_from=tuple(map(Path, entry.get("made_from", ()))),
    )
