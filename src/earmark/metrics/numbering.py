"""Which recording and which class each name in a reference and a system's output stands for."""

from collections.abc import Iterable, Mapping
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from earmark.errors import InputError
from earmark.events import FrameScores
from earmark.formats.names import KnownNames, match_names, unify_labels, without_suffix


class Recordings(NamedTuple):
    names: list[str]  # the reference's, each recording once
    listed: dict[str, int]  # the number of each name in the reference
    given: dict[str, int]  # and of each in the system's output, but for the unlisted ones
    unlisted: list[str]

    @classmethod
    def of(
        cls, reference: pd.DataFrame, tables: list[pd.DataFrame], scores: Mapping[str, FrameScores]
    ) -> Self:
        recordings = aliases(distinct_values([reference], "filename"))
        numbers = {name: number for number, name in enumerate(dict.fromkeys(recordings.values()))}
        names = list(numbers)
        named = list(dict.fromkeys([*distinct_values(tables, "filename"), *scores]))
        one_file = len(tables) == 1 and ("source" not in tables[0] or tables[0]["source"].nunique() == 1)
        given = recording_numbers(named, names, distinct=one_file)
        if named and not given:
            raise InputError(
                f"No file of the detections, such as {named[0]!r}, is in the reference, which has names such "
                f"as {names[0]!r}. Give both the same file names."
            )
        listed = {alias: numbers[name] for alias, name in recordings.items()}
        return cls(names, listed, given, [name for name in named if name not in given])


class Classes(NamedTuple):
    names: list[str]  # those that occur in a table, sorted
    numbers: dict[str, int]  # of each label in a table
    spelling: dict[str, str]  # each label's class, spelled as in the reference

    @classmethod
    def of(
        cls,
        reference: pd.DataFrame,
        tables: list[pd.DataFrame],
        scores: Mapping[str, FrameScores],
        unknown: pd.DataFrame,
        keep_case: bool,
    ) -> Self:
        listed, detected = distinct_values([reference], "event_label"), distinct_values(tables, "event_label")
        orders = dict.fromkeys(tuple(own.classes) for own in scores.values())
        scored = dict.fromkeys(label for order in orders for label in order)
        unified = unify_labels(
            [*listed, *detected, *scored, *distinct_values([unknown], "event_label")], keep_case
        )
        preferred = {unified[label]: known for label, known in unify_labels(listed, keep_case).items()}
        spelling = {label: preferred.get(known, known) for label, known in unified.items()}
        names = sorted({spelling[label] for label in listed + detected})
        numbers = {name: number for number, name in enumerate(names)}
        return cls(
            names, {label: numbers[known] for label, known in spelling.items() if known in numbers}, spelling
        )


def recording_numbers(given: Iterable[str], names: list[str], *, distinct: bool) -> dict[str, int]:
    """The recording that each name stands for, where there is one. For `distinct`, see `match_names`."""
    numbers = {name: number for number, name in enumerate(names)}
    return {name: numbers[known] for name, known in match_names(given, names, distinct=distinct).items()}


def distinct_values(tables: Iterable[pd.DataFrame], column: str) -> list[str]:
    """A column's values as text, each once."""
    found = (pd.unique(np.asarray(table[column])) for table in tables)
    values = chain.from_iterable(own[pd.notna(own)].tolist() for own in found)
    return list(dict.fromkeys(map(str, values)))


def aliases(names: list[str]) -> dict[str, str]:
    """Each name's recording: a reference in several tables may have both `a` and `a.wav`."""
    bare = set(without_suffix(names))
    if len(bare) in (0, len(names)):
        return dict(zip(names, names, strict=True))
    suffixed = KnownNames(name for name in names if name not in bare)
    return {name: (name in bare and suffixed.at(name)) or name for name in names}
