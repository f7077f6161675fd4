"""Choosing a decoder's settings for each class on labelled recordings."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from itertools import product
from math import prod
from typing import Literal, Self, TypeAlias, TypeVar

import numpy as np
from pydantic import Field, model_validator

from earmark.corpus.corpus import Part
from earmark.decoding.boxes import BoxDecoder, Ratio, box_scores, step_halves
from earmark.decoding.choosing import choose
from earmark.decoding.decoder import Decoder
from earmark.decoding.threshold import Score, Seconds, ThresholdDecoder, events_in, half_width, median_filter
from earmark.decoding.tuning_set import TuningSet
from earmark.errors import InputError
from earmark.events import Spans
from earmark.settings import Settings, Text

MOST_CANDIDATES = 100_000
AUTO_FRAMES = {"median": (0, 3, 7, 15), "gap": (0, 8), "step": (2, 4, 8, 16, 32)}  # what `auto` tunes over


class Decoding(Settings):
    """A decoder's settings as users give them: one value, a value for each class, or a list to tune over."""

    @abstractmethod
    def chosen(
        self, tuning_set: TuningSet, options: dict[str, np.ndarray], subsets: np.ndarray
    ) -> list[np.ndarray]:
        """For each subset of the recordings, the number of each class's combination of the options."""

    @abstractmethod
    def decoder(self, values: dict[str, list[float]]) -> Decoder: ...

    @abstractmethod
    def detections(self, tuning_set: TuningSet, options: dict[str, np.ndarray]) -> Iterator[Spans]:
        """The events under every combination of the options (candidates, classes), the last varying fastest."""

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if not 0 < prod(len(value) for _, value in self if isinstance(value, list)) <= MOST_CANDIDATES:
            raise ValueError(f"the lists to tune over must give 1 to {MOST_CANDIDATES:,} combinations")
        return self

    @property
    def tuned(self) -> bool:
        return any(value == "auto" or (isinstance(value, list) and len(value) > 1) for _, value in self)

    def options(self, classes: Sequence[str], hop: float, labelled: Part = ()) -> dict[str, np.ndarray]:
        """Each setting's candidates, (candidates, classes). `labelled` are the recordings that trained the model."""
        options = {}
        for name, value in self:
            if value == "auto":
                options[name] = self.automatic(name, classes, hop, labelled)
            elif isinstance(value, dict):
                if set(value) != set(classes):
                    raise InputError(f"decoding.{name} needs one value for each of: {', '.join(classes)}.")
                options[name] = np.array([[value[label] for label in classes]])
            elif name not in ("kind", "caution", "evidence"):
                options[name] = np.tile(np.reshape(value, (-1, 1)), len(classes))
        return options

    def automatic(self, name: str, classes: Sequence[str], hop: float, labelled: Part) -> np.ndarray:
        return np.outer(AUTO_FRAMES[name], [hop] * len(classes)).round(6)

    def untuned(self, classes: Sequence[str], hop: float, labelled: Part = ()) -> Decoder:
        """The decoder with the middle of each list."""
        options = self.options(classes, hop, labelled)
        return self.decoder({name: rows[len(rows) // 2].tolist() for name, rows in options.items()})

    def tune(self, tuning_set: TuningSet, subsets: np.ndarray, labelled: Part = ()) -> list[Decoder]:
        """The best decoder on each subset of the recordings, given as a mask (subsets, recordings)."""
        options = self.options(tuning_set.classes, tuning_set.hop, labelled)
        shape, labels = [len(rows) for rows in options.values()], np.arange(len(tuning_set.classes))
        decoders = []
        for numbers in self.chosen(tuning_set, options, subsets):
            best = np.unravel_index(numbers, shape)
            chosen = {
                name: rows[i, labels].tolist() for (name, rows), i in zip(options.items(), best, strict=True)
            }
            decoders.append(self.decoder(chosen))
        return decoders


class CautiousDecoding(Decoding):
    caution: float = Field(ge=0)

    def chosen(
        self, tuning_set: TuningSet, options: dict[str, np.ndarray], subsets: np.ndarray
    ) -> list[np.ndarray]:
        weights, shape = subsets.astype(float), [len(rows) for rows in options.values()]
        counts = [
            np.tensordot(weights, tuning_set.counts(s), 1) for s in self.detections(tuning_set, options)
        ]
        return [choose(subset, tuning_set.scoring, self.caution, shape) for subset in np.stack(counts, 1)]


T = TypeVar("T")
Given: TypeAlias = T | list[T] | dict[Text, T]
Auto = Literal["auto"]


class ThresholdDecoding(CautiousDecoding):
    kind: Literal["threshold"]
    median: Given[Seconds] | Auto
    clip_threshold: Given[Score]
    threshold: Given[Score]
    peak: Given[Score]
    gap: Given[Seconds] | Auto
    shortest: Given[Seconds]

    def decoder(self, values: dict[str, list[float]]) -> Decoder:
        return ThresholdDecoder.model_validate({"kind": self.kind, **values})

    def detections(self, tuning_set: TuningSet, options: dict[str, np.ndarray]) -> Iterator[Spans]:
        clips = tuning_set.end_to_end([outputs[:, 1] for outputs in tuning_set.outputs])
        rules = [options[name].repeat(len(tuning_set.outputs), 1) for name in ("peak", "gap", "shortest")]
        for median in options["median"]:
            halves = np.array([half_width(seconds, tuning_set.hop) for seconds in median])
            scores = tuning_set.end_to_end(
                [median_filter(outputs[:, 0], halves) for outputs in tuning_set.outputs]
            )
            for clip_threshold in options["clip_threshold"]:
                curves = scores * (clips > clip_threshold)
                for threshold in options["threshold"]:
                    runs = tuning_set.runs(curves, threshold)
                    yield from (
                        tuning_set.spans(events_in(runs, tuning_set.hop, *rule)) for rule in product(*rules)
                    )


class BoxDecoding(CautiousDecoding):
    kind: Literal["boxes"]
    step: Given[Seconds] | Auto
    merge: Given[Ratio]
    threshold: Given[Score]

    def decoder(self, values: dict[str, list[float]]) -> Decoder:
        return BoxDecoder.model_validate({"kind": self.kind, **values})

    def detections(self, tuning_set: TuningSet, options: dict[str, np.ndarray]) -> Iterator[Spans]:
        for step, merge in product(options["step"], options["merge"]):
            halves = step_halves(step, tuning_set.hop)
            boxes = tuning_set.end_to_end(
                [box_scores(outputs[:, 0], halves, merge) for outputs in tuning_set.outputs]
            )
            yield from (
                tuning_set.spans(tuning_set.runs(boxes, threshold)) for threshold in options["threshold"]
            )
