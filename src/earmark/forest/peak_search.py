"""The grid search for one class's gate α and threshold β (CaR-Forest, sections 3.1.3 and 4.2)."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field

from earmark.events import NO_SPANS, Spans
from earmark.forest.peaks import pair, peaks_over
from earmark.metrics.counts import class_counts, class_merit
from earmark.metrics.scoring import Scoring
from earmark.metrics.timeline import merged
from earmark.settings import Settings

ALPHAS = np.arange(21) / 20
BETAS = np.arange(41) / 40


class PeakDecoding(Settings):
    kind: Literal["peaks"]
    duration_limit: float = Field(ge=1)  # times the class's longest training event
    ignorance: bool  # whether the search may switch a class off
    neighbours: int = Field(ge=0, le=5)  # steps of the grid, to each side, over which scores are averaged


class Grid(NamedTuple):
    """What every α and β find of one class."""

    counts: np.ndarray  # (α, β, recordings, 3)
    scale: np.ndarray  # (α, 2): the highest onset and offset votes

    @classmethod
    def of(
        cls,
        votes: Sequence[np.ndarray],
        betas: np.ndarray,
        reference: Spans,
        durations: np.ndarray,
        hop: float,
        longest: float,
        scoring: Scoring,
        unknown: Spans = NO_SPANS,
    ) -> Self:
        """From each recording's votes (α, 2, frames) and the class's reference events and unknown time."""
        highest = np.max([own.max(2) for own in votes], 0)
        scale = np.where(highest > 0, highest, np.float32(1))
        # Recordings lie end to end with a silent frame between, and each β is counted as a class of its own.
        starts = np.cumsum([0, *(own.shape[2] + 1 for own in votes)])
        events, stretches = (
            Spans.join(spans._replace(label=np.full_like(spans.label, b)) for b in range(len(betas)))
            for spans in (reference, unknown)
        )
        stretches = merged(stretches, len(betas))
        curves, counts = np.zeros((2, starts[-1]), np.float32), []
        for gate in range(len(scale)):
            for start, own in zip(starts, votes, strict=False):
                curves[:, start : start + own.shape[2]] = own[gate] / scale[gate, :, None]
            runs = peaks_over(curves.T, betas)
            recording = np.searchsorted(starts, runs.peak_at, "right") - 1
            # Each β in each recording gets a label of its own, so that no pair spans two recordings.
            channel = 2 * (runs.channel // 2 * len(votes) + recording) + runs.channel % 2
            found = pair(
                runs._replace(channel=channel, peak_at=runs.peak_at - starts[recording]), hop, longest
            )
            beta, recording = np.divmod(found.label, len(votes))
            offset = np.minimum(found.offset, durations[recording]).round(6)
            found = Spans(recording, beta, found.onset.round(6), offset, found.confidence)
            counted = class_counts(events, found, (len(votes), len(betas)), scoring, stretches)
            counts.append(counted.transpose(1, 0, 2))
        return cls(np.stack(counts), scale)

    def best(self, recordings: np.ndarray, scoring: Scoring, rules: PeakDecoding) -> tuple[int, int | None]:
        """The numbers of the best α and β on the masked recordings. No β means that silence does as well.

        Ties go to the fewest false alarms, then to the middle of the grid.
        """
        counts = self.counts[:, :, recordings].sum(2)
        merit, side = class_merit(counts, scoring), 2 * rules.neighbours + 1
        around = sliding_window_view(np.pad(merit, rules.neighbours, "edge"), (side, side)).mean((2, 3))
        off_centre = np.add.outer(*(np.abs(np.linspace(-1, 1, size)) for size in merit.shape))
        keys = off_centre, counts[..., 1], -around.round(9)
        alpha, beta = divmod(int(np.lexsort([key.ravel() for key in keys])[0]), merit.shape[1])
        silence = class_merit(np.array([0, 0, counts[0, 0, 0] + counts[0, 0, 2]]), scoring)
        return alpha, None if rules.ignorance and merit[alpha, beta] <= silence else beta
