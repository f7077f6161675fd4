"""A forest's onset and offset votes, for the pictures."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor
from torch.func import functional_call

from earmark.corpus.corpus import Recording
from earmark.data.store import Store
from earmark.detector.detector import Detector, Single
from earmark.detector.fused import Fused
from earmark.forest.forest import Forest, Trees
from earmark.forest.peaks import PeakDecoder
from earmark.report.traces import Trace
from earmark.windows import outputs_of


class Voter(NamedTuple):
    """The forest that has a say in a class."""

    forest: Forest
    label: int  # the class's number in that forest
    beta: float | None  # infinite if the class is switched off; None if a fusion's own decoder decides


def voters(detector: Detector) -> dict[str, Voter]:
    """By class. Where a fusion weights several forests, the heaviest stands for all."""
    if isinstance(detector, Fused):
        found, heaviest = {}, dict.fromkeys(detector.classes, 0.0)
        for member, weights in zip(detector.members, detector.weights, strict=True):
            for name, voter in voters(member).items():
                weight = weights[detector.classes.index(name)]
                if weight > 0 and weight >= heaviest[name]:
                    heaviest[name] = weight
                    found[name] = voter._replace(beta=None) if detector.decoder else voter
        return found
    assert isinstance(detector, Single)
    if isinstance(forest := detector.model, Forest) and isinstance(detector.decoder, PeakDecoder):
        betas = detector.decoder.thresholds()[::2].tolist()
        return {name: Voter(forest, label, betas[label]) for label, name in enumerate(detector.classes)}
    return {}


class Votes(NamedTuple):
    edges: np.ndarray  # (columns + 1,)
    values: np.ndarray  # (columns, 2): for onsets and for offsets
    beta: float | None


def votes_in(recording: Recording, voters: Mapping[str, Voter], start: float, end: float) -> dict[str, Votes]:
    """These classes' votes, as they were cast in detection."""
    found = {}
    for forest in {voter.forest for voter in voters.values()}:
        own = {name: voter for name, voter in voters.items() if voter.forest is forest}
        trace = _trace(forest, [voter.label for voter in own.values()], recording, start, end)
        for column, (name, voter) in enumerate(own.items()):
            found[name] = Votes(trace.edges, trace.values[..., column], voter.beta)
    return found


def _trace(forest: Forest, labels: list[int], recording: Recording, start: float, end: float) -> Trace:
    """The noise estimate starts anew in each window, so the stretch is cut at the whole recording's windows."""
    samples = Store([recording], forest.sample_rate)[0].numpy()
    hop, stride = forest.hop / forest.sample_rate, forest.window - forest.overlap
    # A window has no say in its margin, and none starts within the last `overlap` frames.
    before = min(int(start / hop) - forest.margin, math.ceil(len(samples) / forest.hop) - forest.overlap)
    first, stop = max(before - 1, 0) // stride * stride, math.ceil(end / hop) + forest.margin + 1
    (outputs,) = outputs_of(_SomeClasses(forest, labels), [samples[first * forest.hop : stop * forest.hop]])
    trace = Trace(hop, first * hop, start, end)
    trace.push(outputs)
    return trace


class _SomeClasses:
    """A forest in which only these classes' trees vote. It may have hundreds."""

    def __init__(self, forest: Forest, labels: list[int]) -> None:
        self.forest = forest
        self.tensors = {name: forest.get_buffer(name)[labels] for name in (*Trees._fields, "alpha")}
        self.tensors["scale"] = forest.scale[:, labels]

    def __getattr__(self, name: str) -> Any:
        return getattr(self.forest, name)

    def __call__(self, waveforms: Tensor) -> Tensor:
        return functional_call(self.forest, self.tensors, waveforms)
