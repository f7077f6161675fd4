"""A fusion's members side by side, with what each finds in the validation recordings."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from earmark.corpus.corpus import Part
from earmark.decoding.decoder import Decoder
from earmark.decoding.tuning_set import timed_reference
from earmark.detector.detector import Detector, Reader
from earmark.detector.file import FILE_NAME
from earmark.detector.fused import Fused, covering, frame_count
from earmark.detector.outputs import part_outputs
from earmark.detector.predictions import FitResult
from earmark.errors import InputError
from earmark.events import Spans
from earmark.formats.labels import read_events
from earmark.fusion.members import VALIDATION_EVENTS
from earmark.metrics.counts import class_counts
from earmark.metrics.scoring import Scoring

TABLE = "fusion.tsv"


class Replay(Detector):
    """Stands in for a member while fusions are tried: its "outputs" are what the member found in a recording."""

    def __init__(self, member: Detector) -> None:
        self.classes, self.hop, self.models = member.classes, member.hop, []

    def lag(self, events: bool) -> float:
        return 0

    def reader(self, scores: bool) -> Reader:
        return self

    def push(self, outputs: Any, duration: float | None) -> np.ndarray:
        self.found, scores = outputs[self]
        return scores.values

    def spans(self, last: bool) -> Spans:
        return self.found


class Ensemble:
    """Members, with all their classes, side by side on one part of a corpus.

    A member that has learned from its validation part is tried as it was before, and is then used as it is.

    knows    whether a member has a class, (members, classes)
    places   for each member, where its classes stand among all
    decoded  for each recording, each member's events and frame scores, under its replay
    """

    def __init__(
        self,
        members: Mapping[Path, Detector],
        held_out: Mapping[Path, Detector],
        part: Part,
        scoring: Scoring,
    ) -> None:
        self.files, self.final, self.part, self.scoring = list(members), list(members.values()), part, scoring
        self.members = [held_out.get(file, member) for file, member in members.items()]
        self.classes = tuple(sorted({name for member in self.members for name in member.classes}))
        self.knows = np.array([np.isin(self.classes, member.classes) for member in self.members])
        self.places = [np.searchsorted(self.classes, member.classes) for member in self.members]
        self.hops = np.array([member.hop for member in self.members])
        self.reference, self.unknown = timed_reference(part, self.classes)
        if len(self.reference.label) == 0:
            raise InputError(
                f"The validation part has no event of the members' classes ({', '.join(self.classes)}). "
                "Give the data that they were trained for."
            )
        self.replays = [Replay(member) for member in self.members]
        all_outputs = part_outputs((model for member in self.members for model in member.models), part)
        self.decoded: list[Any] = [
            {
                r: m.decode(outputs, recording.duration)
                for r, m in zip(self.replays, self.members, strict=True)
            }
            for recording, outputs in zip(part, all_outputs, strict=True)
        ]
        self._stacks: dict[float, list[np.ndarray]] = {}

    def events(self, number: int) -> Spans:
        """A member's own. One that was tuned on these recordings answers with its cross-fitted events."""
        file, names = self.files[number], [recording.name for recording in self.part]
        if file.name == FILE_NAME and (stored := file.with_name(VALIDATION_EVENTS)).is_file():
            table = read_events(stored)
            if set(table["filename"]) >= set(names):
                return Spans.from_table(table, names, self.classes)
        found = (decoded[self.replays[number]][0] for decoded in self.decoded)
        spans = Spans.join(own._replace(recording=own.recording + i) for i, own in enumerate(found))
        return spans._replace(label=self.places[number][spans.label])

    def counts(self, events: Spans) -> np.ndarray:
        """(recordings, classes, 3)"""
        shape = len(self.part), len(self.classes)
        return class_counts(self.reference, events, shape, self.scoring, self.unknown)

    def scores(self, hop: float) -> list[np.ndarray]:
        """For each recording, the members' scores on frames of that hop: (members, frames, classes)."""
        if hop not in self._stacks:
            self._stacks[hop] = [self._stack(number, hop) for number in range(len(self.part))]
        return self._stacks[hop]

    def fit_result(self, weights: np.ndarray, decoders: Sequence[Decoder | None]) -> FitResult:
        """From the weights (subsets, members, classes) and the decoder that were chosen on each subset."""
        tried = [Fused(self.replays, *chosen, self.classes) for chosen in zip(weights, decoders, strict=True)]
        final, held_out = (
            Fused(own, weights[0], decoders[0], self.classes) for own in (self.final, self.members)
        )
        return replace(
            FitResult.cross_fitted(self.part, self.decoded, tried),
            detector=final,
            held_out=held_out if held_out.members != final.members else None,
            tables={TABLE: self._table(weights[0])},
        )

    def _stack(self, number: int, hop: float) -> np.ndarray:
        frames = np.arange(frame_count(self.part[number].duration, hop))
        stack = np.zeros((len(self.members), len(frames), len(self.classes)), np.float32)
        for own, (_, scores), columns in zip(stack, self.decoded[number].values(), self.places, strict=True):
            own[:, columns] = scores.values.take(covering(frames, hop, scores.hop), 0, mode="clip")
        return stack

    def _table(self, weights: np.ndarray) -> pd.DataFrame:
        names = [str(file.parent if file.name == FILE_NAME else file) for file in self.files]
        table = pd.DataFrame(weights.T.round(3), columns=names)
        table.insert(0, "class", self.classes)
        table.insert(1, "winner", np.array(names)[weights.argmax(0)])
        return table
