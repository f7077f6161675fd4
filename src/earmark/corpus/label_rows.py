"""What the rows of label files say about one recording."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from earmark.corpus.corpus import Event, Recording, SoftLabel, Unknown
from earmark.corpus.soft_labels import is_present, joined
from earmark.corpus.stretches import ROUNDING
from earmark.formats.label_file import LabelFile
from earmark.formats.rows import UNNAMED, Row

# An offset is a little past the end within the larger of these: seconds, and a share of the recording.
_OVERRUN_SECONDS, _OVERRUN_SHARE = 2.0, 0.05


class Source(NamedTuple):
    """A label file, and those of its rows that name one recording."""

    file: LabelFile
    rows: list[Row]
    unknown: list[Row]
    labelled: list[Row]
    group: str | None


Labels = dict[str, list[Source]]  # by recording


def with_labels(
    recording: Recording,
    sources: Sequence[Source],
    clip_length: float,
    problems: list[str],
    note: Callable[[str, str], None],
) -> Recording:
    """The recording with its labels, which may run to `clip_length` even if the audio is shorter."""
    end, name = recording.duration, recording.path.name
    limit = max(end, clip_length) + max(_OVERRUN_SECONDS, _OVERRUN_SHARE * end)

    def fitting(file: LabelFile, rows: list[Row]) -> list[Row]:
        problems.extend(
            f"{file.path}, line {row.line}: the event ends at {row.offset:g}, but {name} lasts {end:g} s. "
            "Write times in seconds, not in milliseconds or samples."
            for row in rows
            if row.offset > limit
        )
        return [row for row in rows if row.offset <= limit]

    classes: dict[str, tuple[Path, list[Event]]] = {}
    soft: dict[SoftLabel, None] = {}
    for file, rows, *_ in (source for source in sources if source.file.has_times):
        found = defaultdict(list)
        for _, onset, offset, label, confidence, line in fitting(file, rows):
            if label is None:
                continue
            if offset > end + ROUNDING:
                note(
                    "Events that run past the audio's end, clipped for training", f"{file.path}, line {line}"
                )
            if label == UNNAMED:
                note(f"Events without a label, read as the class {UNNAMED!r}", f"{file.path}, line {line}")
            if file.soft and 0 <= confidence <= 1:
                soft[SoftLabel(onset, offset, label, confidence)] = None
            if not file.soft or is_present(confidence):
                found[label].append(Event(onset, offset, label))
        for label, events in found.items():
            if file.soft:
                events = joined(events)
            other, earlier = classes.setdefault(label, (file.path, events))
            if earlier is not events and not _alike(earlier, events):
                problems.append(
                    f"{file.path}: gives other times for {label!r} in {name} than {other}. "
                    "Keep one of the two files in this folder, or merge them."
                )
    tags: list[str | None] = []
    unknown: list[Unknown] = []
    for file, rows, unsure, *_ in sources:
        if file.has_times:
            unknown += [Unknown(row.onset, row.offset, row.event_label) for row in fitting(file, unsure)]
        else:
            tags += [row.event_label for row in rows if not file.soft or is_present(row.confidence)]
            unknown += [Unknown(0.0, end, row.event_label) for row in unsure]
    groups = list(dict.fromkeys(source.group for source in sources if source.group))
    if len(groups) > 1:
        problems.append(
            f"{recording.path}: its tables put it in the groups {' and '.join(groups)}. Keep one."
        )
    return replace(
        recording,
        events=tuple(sorted(event for _, events in classes.values() for event in events)),
        tags=tuple(dict.fromkeys(filter(None, tags))),
        soft=tuple(sorted(soft)),
        unknown=tuple(dict.fromkeys(unknown)),
        group=groups[0] if groups else None,
    )


def _alike(some: list[Event], others: list[Event]) -> bool:
    """Whether two files give the same times, as a file and its export in another format do."""
    return len(some) == len(others) and all(
        max(abs(a.onset - b.onset), abs(a.offset - b.offset)) <= ROUNDING
        for a, b in zip(sorted(some), sorted(others), strict=True)
    )
