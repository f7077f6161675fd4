"""Which stretches were labelled completely, and whether labels that claim a whole recording can be believed."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import pairwise
from math import log
from pathlib import Path

from earmark.corpus.corpus import Part, Recording, Unknown
from earmark.corpus.stretches import Stretch, outside

AFTER_POINT = 0.1  # seconds: the sound of a last point label follows it
SHORTEST_REST = 20.0  # seconds, and
SMALLEST_REST = 0.25  # a share of the recording: less than either is an ordinary quiet ending
FEWEST_EVENTS = 3  # fewer have no rate
IMPLAUSIBLE = log(1e5)  # the surprise of an empty rest, as minus the logarithm of its chance
DOUBTFUL = log(20)


def marked(recording: Recording, markers: Collection[str]) -> list[Stretch]:
    return [(onset, offset) for onset, offset, label in recording.events if label in markers]


def labelled_only(
    recording: Recording, declared: list[Stretch] | None, labelled: str | None, markers: Collection[str]
) -> Recording:
    """The recording with everything outside its completely labelled stretches unknown.

    They are those that its files declare and those that `markers` mark. Without either, `labelled` decides.
    """
    if markers:
        stretches = [*(declared or []), *marked(recording, markers)]
    elif declared is not None:
        stretches = declared
    elif labelled == "to_last_label":
        stretches = [(0, _last_label(recording))]
    else:
        return recording
    rest = [Unknown(*gap) for gap in outside(stretches, recording.duration)]
    return replace(recording, unknown=(*recording.unknown, *rest)) if rest else recording


def early_stops(part: Part, declared: Mapping[Path, object]) -> list[str]:
    """The recordings of a part whose labels stop implausibly early, in words, the most surprising first.

    One recording can be proof by itself, and the more recordings there are, the more surprising it must be.
    Recordings that are each only doubtful are proof together, where most long ones with events end that way.
    """
    long = (recording for recording in part if recording.duration >= 1.5 * SHORTEST_REST)
    surprises = [(_surprise(r), r) for r in long if r.events and r.path not in declared]
    doubtful = sorted((pair for pair in surprises if pair[0] > DOUBTFUL), key=lambda pair: -pair[0])
    alone = [pair for pair in doubtful if pair[0] > IMPLAUSIBLE + log(len(surprises))]
    together = 2 * len(doubtful) > len(surprises) and sum(s - 1 for s, _ in doubtful) > IMPLAUSIBLE
    return [
        f"{r.path} has {len(r.events):,} events in its first {_last_label(r):,.0f} s, "
        f"and none in the other {r.duration - _last_label(r):,.0f} s"
        for _, r in (doubtful if together else alone)
    ]


def _surprise(recording: Recording) -> float:
    """Minus the logarithm of the chance that the rest is empty, if events went on as they began.

    Independent events would all lie in the first share p of a recording with the chance p^n, where the first is
    not counted, since it may have started the recorder. But sounds come in bouts, so the rest counts for no more
    than the number of times that the longest pause so far fits into it.
    """
    end = _last_label(recording)
    rest = recording.duration - end
    if rest < max(SHORTEST_REST, SMALLEST_REST * recording.duration) or len(recording.events) < FEWEST_EVENTS:
        return 0
    onsets = [0, *sorted(event.onset for event in recording.events), end]
    longest_pause = max(later - earlier for earlier, later in pairwise(onsets))
    return min((len(recording.events) - 1) * log(recording.duration / end), rest / longest_pause)


def _last_label(recording: Recording) -> float:
    """Where the labels end. That a class is unknown throughout says nothing of how far anyone listened."""
    ends = [offset + AFTER_POINT * (onset == offset) for onset, offset, _ in recording.events]
    ends += [soft.offset for soft in recording.soft]
    ends += [u.offset for u in recording.unknown if u.onset > 0 or u.offset < recording.duration]
    return max(ends, default=0)
