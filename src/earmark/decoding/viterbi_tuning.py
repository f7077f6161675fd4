"""The Viterbi decoder's settings: they start from what the labels say, and move only on evidence."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Literal

import numpy as np
from pydantic import Field

from earmark.corpus.corpus import Part
from earmark.decoding.choosing import choose_on_evidence
from earmark.decoding.decoder import Decoder
from earmark.decoding.priors import label_priors
from earmark.decoding.threshold import Score, Seconds, events_in
from earmark.decoding.tuning import Auto, Decoding, Given
from earmark.decoding.tuning_set import TuningSet
from earmark.decoding.viterbi import Ease, Floor, ViterbiDecoder, Weight, event_scores
from earmark.events import Spans
from earmark.metrics.counts import class_merit, tally


class ViterbiDecoding(Decoding):
    kind: Literal["viterbi"]
    weight: Given[Weight]
    floor: Given[Floor]
    ease: Given[Ease]
    threshold: Given[Score]
    gap: Given[Seconds] | Auto
    shortest: Given[Seconds] | Auto
    evidence: float = Field(ge=0)

    def decoder(self, values: dict[str, list[float]]) -> Decoder:
        return ViterbiDecoder.model_validate({"kind": self.kind, **values})

    def automatic(self, name: str, classes: Sequence[str], hop: float, labelled: Part) -> np.ndarray:
        return label_priors(labelled, classes, hop)[name]

    def detections(self, tuning_set: TuningSet, options: dict[str, np.ndarray]) -> Iterator[Spans]:
        rules = [options[name].repeat(len(tuning_set.outputs), 1) for name in ("gap", "shortest")]
        any_peak = np.zeros(rules[0].shape[1])
        for path in product(options["weight"], options["floor"], options["ease"]):
            curves = tuning_set.end_to_end([event_scores(outputs, *path) for outputs in tuning_set.outputs])
            for threshold in options["threshold"]:
                runs = tuning_set.runs(curves, threshold)
                for rule in product(*rules):
                    yield tuning_set.spans(events_in(runs, tuning_set.hop, any_peak, *rule))

    def chosen(
        self, tuning_set: TuningSet, options: dict[str, np.ndarray], subsets: np.ndarray
    ) -> list[np.ndarray]:
        """Segments hardly show where events begin and end, so beside a score of segments, event F1 counts equally."""
        views = [tuning_set]
        if not tuning_set.scoring.metric.startswith(("event", "psds")):
            views.append(replace(tuning_set, scoring=tuning_set.scoring.changed(metric="event_f1_macro")))
        weights, shape = subsets.astype(float), [len(rows) for rows in options.values()]
        # (candidates, views, subsets, classes, 3)
        counts = np.array(
            [
                [np.tensordot(weights, view.counts(s), 1) for view in views]
                for s in self.detections(tuning_set, options)
            ]
        )
        # An error rate's merit is at most 0, and about twice as steep as F1.
        merits = [
            merit if view.scoring.higher_is_better else 1 + merit / 2
            for own, view in zip(counts.swapaxes(0, 1), views, strict=True)
            for merit in [class_merit(own, view.scoring)]
        ]
        each = tally(tuning_set.reference, (len(tuning_set.outputs), len(tuning_set.classes)))
        merit = np.mean(merits, 0)
        return [
            choose_on_evidence(merit[:, i], each[own], self.evidence, shape) for i, own in enumerate(subsets)
        ]
