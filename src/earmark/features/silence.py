"""Digital silence: zero padding, dropouts, and noise that only touches the last bit.

No training recording has it, so a model takes its edges for events. It is found in the samples, and the frames that
it touches are kept from the model.
"""

import math
from typing import Literal, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import max_pool1d

from earmark.formats.last_bit import LAST_BIT

Handling = Literal["kept", "removed"]

CELL = 0.004  # seconds whose samples must stand still, but no fewer than CELL_SAMPLES
CELL_SAMPLES = 32
RINGING = 0.016  # seconds for which resampling blurs the edge of silence


class Silence(NamedTuple):
    """Masks of shape (batch, frames)."""

    inside: Tensor  # the frame holds nothing else
    touched: Tensor  # its analysis window holds some


def find_silence(waveforms: Tensor, rate: int, hop: int, window: int, samples: int) -> Silence:
    """For frames of `hop` samples, analysed with `window`. Only the first `samples` are audio, the rest is padding."""
    cells = max(1, hop // max(round(CELL * rate), CELL_SAMPLES))
    size = hop // cells
    framed = waveforms.unflatten(1, (-1, hop))[..., : cells * size].unflatten(2, (cells, size))
    swing = framed.amax(3) - framed.amin(3)
    # Resampling leaves a trace in silence, so the limit is a tenth of the last bit. It gives way to audio of any gain.
    peak = swing.amax((1, 2), keepdim=True)
    limit = torch.maximum((peak / 30).clamp(1e-7, LAST_BIT / 10), peak * 1e-6)
    starts = torch.arange(swing.shape[1], device=swing.device)[:, None] * hop
    audio = starts + size * torch.arange(1, cells + 1, device=swing.device) <= samples
    still = swing <= limit
    reach = math.ceil(((window - hop) / 2 + RINGING * rate) / hop)
    touched = max_pool1d((still & audio).any(2)[:, None].float(), 2 * reach + 1, 1, reach)[:, 0] > 0
    return Silence(still.all(2), touched)


def mirrored(bands: Tensor, missing: Tensor) -> Tensor:
    """Fill each gap in (batch, frames, bands) with the mirror images of its two sides.

    The frames that are left keep their times, and the two images meet in the gap's middle, far from any of them.
    """
    frames = missing.shape[1]
    time = torch.arange(frames, device=bands.device)
    kept = torch.where(missing, time + frames, time).argsort(1)  # the times that are left come first
    rank = (~missing).long().cumsum(1)
    count = rank[:, -1:].clamp(min=1)
    since = time - kept.gather(1, (rank - 1).clamp(min=0))
    until = kept.gather(1, rank.clamp(max=frames - 1)) - time
    backwards = (rank == count) | ((rank > 0) & (since <= until))
    # A side that is shorter than the gap goes back and forth.
    place = torch.where(backwards, rank - since, rank - 1 + until) % (2 * count)
    source = torch.where(missing, kept.gather(1, torch.minimum(place, 2 * count - 1 - place)), time)
    return bands.gather(1, source[..., None].expand(-1, -1, bands.shape[2]))
