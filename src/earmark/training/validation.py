"""A network's scores and loss on the validation part, as training goes on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from earmark.data.bank import SourceBank
from earmark.data.batch import Batch
from earmark.data.mixture import Excerpt
from earmark.detector.detector import Single
from earmark.detector.predictions import HELD_OUT, Predictions
from earmark.errors import InputError
from earmark.metrics.scoring import Scoring
from earmark.neural.head import Network
from earmark.neural.objective import Criterion, frame_labels
from earmark.training.eager import eager_outputs

DIVERGED = "Training has diverged. Lower model.learning_rate."
CURVES = ("event_f1_macro", "segment_f1_macro", "segment_er", "tagging_f1_macro", "psds1", "psds2")


class Share(NamedTuple):
    """What one rank has found in its recordings."""

    predictions: Predictions
    loss: float
    weight: float


class Validation:
    def __init__(self, bank: SourceBank, numbers: Sequence[int], network: Network) -> None:
        self.store, self.numbers = bank.store, numbers
        self.part = tuple(bank.recordings[number] for number in numbers)
        labels = [self._labels(bank, number, network) for number in numbers]
        self.targets, self.weights = (torch.cat(each, 1) for each in zip(*labels, strict=True))

    def share(self, detector: Single, criterion: Criterion, device: torch.device) -> Share:
        outputs = list(eager_outputs(detector.model, (self.store[number] for number in self.numbers)))
        scores = torch.from_numpy(np.concatenate([own[:, 0] for own in outputs]))[None]
        if scores.isnan().any():
            raise InputError(DIVERGED)
        loss = criterion(*(tensor.to(device) for tensor in (scores.logit(1e-7), self.targets, self.weights)))
        each = [{detector.model: own} for own in outputs]
        predictions = Predictions.of(self.part, each, [detector] * len(each), HELD_OUT)
        return Share(predictions, float(loss), float(self.weights.sum()))

    @staticmethod
    def _labels(bank: SourceBank, number: int, network: Network) -> tuple[Tensor, Tensor]:
        length = max(bank.store.lengths[number], 1)
        mixture = bank.alone(Excerpt(number, 0, length), length)
        batch = Batch.of(torch.empty(1, length, device="meta"), [mixture], len(bank.classes))
        return frame_labels(batch, network, network.hop)


def curves(shares: Sequence[Share], scoring: Scoring) -> dict[str, float]:
    """The figures to log, from all ranks' shares."""
    each = [share.predictions for share in shares]
    scores = Predictions(
        tuple(recording for own in each for recording in own.part),
        pd.concat([own.events for own in each], ignore_index=True),
        {name: frames for own in each for name, frames in own.frame_scores.items()},
        HELD_OUT,
    ).quick_scores(scoring)
    figures = {name: scores[name] for name in (*CURVES, scoring.metric) if name in scores}
    if weight := sum(share.weight for share in shares):
        figures["loss"] = sum(share.loss * share.weight for share in shares) / weight
    return {f"validation/{name}": value for name, value in figures.items()}
