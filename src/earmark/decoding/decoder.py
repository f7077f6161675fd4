"""What every decoder offers.

A model's outputs are (frames, outputs, classes): frame and clip scores, which onset and offset scores may follow, or
CaR-Forest's onset and offset votes. Decoding is split so that it streams: `scores` and `curves` look only `reach`
frames to each side, and `spans` needs only the runs in which the curves are over their thresholds.
"""

from abc import abstractmethod

import numpy as np

from earmark.decoding.runs import Runs
from earmark.events import Spans
from earmark.settings import Settings


class Decoder(Settings):
    """Settings with one value for each class. `hop` is the length of a frame in seconds."""

    @abstractmethod
    def reach(self, hop: float) -> int:
        """The frames of context that `scores` and `curves` need on each side."""

    @abstractmethod
    def scores(self, outputs: np.ndarray, hop: float) -> np.ndarray:
        """Frame scores in [0, 1], (frames, classes)."""

    @abstractmethod
    def curves(self, outputs: np.ndarray, hop: float, scores: np.ndarray | None = None) -> np.ndarray:
        """What is thresholded, (frames, channels). A caller that has the `scores` passes them, to save the work."""

    @abstractmethod
    def thresholds(self) -> np.ndarray:
        """(channels,)"""

    @abstractmethod
    def spans(self, runs: Runs, hop: float) -> Spans:
        """The events of one recording, numbered 0, from its runs."""

    @abstractmethod
    def settled(self, runs: Runs, now: int, hop: float) -> np.ndarray:
        """Which runs give events that nothing from frame `now` on can change, and have no say in later ones."""

    def patience(self, hop: float) -> int:
        """The frames after an event's offset until its runs are settled, if the curves then stay low."""
        return 1

    def provisional(self, runs: Runs, now: int, hop: float) -> Spans:
        """The events in live audio that has come as far as frame `now`. One that still sounds must end there."""
        return self.spans(runs, hop)

    def decode(self, outputs: np.ndarray, hop: float) -> Spans:
        return self.spans(Runs.over(self.curves(outputs, hop), self.thresholds()), hop)
