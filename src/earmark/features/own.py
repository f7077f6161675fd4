"""Any module as a front end, such as nnAudio's and torchaudio's: its frames are aligned and brought to dB."""

import math
from bisect import bisect_right
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal, Self

import torch
from pydantic import Field
from torch import Tensor, nn

from earmark.errors import InputError
from earmark.parts import Part
from earmark.probing import module_of, noise, probe
from earmark.settings import Settings

CALL = "(batch, samples) -> (batch, bands, frames)"
RATE_NAMES = "sr", "sample_rate"
FLOOR = 1e-20  # of power
NOISE_SPREAD = 5.0  # dB, by which a band of noise wavers
LONGEST_PROBE = 2**19  # samples


class OwnFrontEndSettings(Settings):
    """A front end, and what running it has shown."""

    kind: Literal["part"]
    part: Part
    sample_rate: int = Field(ge=20, le=384_000)
    bands: int = Field(ge=1, le=8192)
    hop_samples: int = Field(ge=1, le=LONGEST_PROBE)
    centre: int = Field(ge=-LONGEST_PROBE, le=LONGEST_PROBE)  # the sample in the middle of its first frame
    shortest: int = Field(ge=1, le=LONGEST_PROBE)  # samples that it can take
    linear: bool  # whether its logarithm is still to be taken
    decibels: float  # in one unit of its output, or of that logarithm

    @property
    def hop(self) -> float:
        return self.hop_samples / self.sample_rate

    @property
    def as_given(self) -> Part:
        """The `features` setting that gives this front end again."""
        return self.part.changed(sample_rate=self.sample_rate)

    @classmethod
    def measured(cls, part: Part) -> Self:
        rate = part.value(*RATE_NAMES)
        part = part.changed(**dict.fromkeys(RATE_NAMES, rate)).without_unused(*RATE_NAMES)
        with torch.random.fork_rng([]):
            module = module_of(part.build(), "front end")

        def run(samples: int, gain: float = 0.01) -> Tensor:
            return probe(module, "front end", CALL, [gain * noise(2, samples)], (2, None, None))

        shortest = _shortest(run)
        base = max(shortest, 2**14)
        quiet, longer = run(base), run(2 * base)
        if longer.shape[1] != quiet.shape[1] or longer.shape[2] <= quiet.shape[2]:
            raise InputError(
                f"The front end {part.target} is called as {CALL}. It returned {tuple(quiet.shape)} for {base} "
                f"samples and {tuple(longer.shape)} for twice as many, where only the last size should grow."
            )
        # The lengths at which one frame more appears give the hop and, if it pads evenly, the frames' place.
        lengths, frames = range(base, 3 * base), quiet.shape[2]
        first, second = (
            bisect_right(lengths, n, key=lambda n: run(n).shape[2]) for n in (frames, frames + 1)
        )
        hop = second - first
        linear, decibels = _scale(quiet, run(base, 0.1))
        return cls(
            kind="part",
            part=part,
            sample_rate=rate,
            bands=quiet.shape[1],
            hop_samples=hop,
            centre=(base + first - frames * hop) // 2,
            shortest=shortest,
            linear=linear,
            decibels=decibels,
        )


def _shortest(run: Callable[[int], Tensor]) -> int:
    """Reflected padding and unpadded windows both need some audio to work on."""
    for samples in (2**power for power in range(9, 19)):
        with suppress(InputError):
            run(samples)
            return samples
    run(LONGEST_PROBE)  # names what is wrong
    return LONGEST_PROBE


def _scale(quiet: Tensor, loud: Tensor) -> tuple[bool, float]:
    """From its outputs for one noise at two levels, 20 dB apart."""
    if (quiet > 0).float().mean() > 0.9:
        orders = (loud / quiet).log10().nanmedian().item()
        for exponent in (1, 2):  # of amplitudes, or of power
            if math.isclose(orders, exponent, abs_tol=0.01):
                return True, 20 / exponent
    rise = loud - quiet
    if rise.median() > 5 * (rise - rise.median()).abs().median():
        return False, round(20 / rise.median().item(), 3)
    return False, round(NOISE_SPREAD / max(loud.std().item(), 1e-6), 3)


class OwnFrontEnd(nn.Module):
    """(batch, samples) -> (batch, samples / hop, bands) in dB. Frame i is centred on (i + 1/2) * hop."""

    def __init__(self, settings: OwnFrontEndSettings) -> None:
        super().__init__()
        self.settings, self.hop = settings, settings.hop_samples
        self.module = module_of(settings.part.build(), "front end")
        early, self.before = divmod(settings.centre - self.hop // 2, self.hop)
        self.before += max(early, 0) * self.hop
        self.skipped = max(-early, 0)

    def forward(self, waveforms: Tensor) -> Tensor:
        settings, samples = self.settings, waveforms.shape[1]
        after: Any = torch.sym_max(settings.shortest - samples, 2 * abs(settings.centre) + 2 * self.hop)
        with torch.autocast(waveforms.device.type, enabled=False):
            bands = self.module(nn.functional.pad(waveforms, (self.before, after)))
        bands = bands.narrow(2, self.skipped, samples // self.hop).mT.float()
        if settings.linear:
            # A bank of filters that learns may turn negative.
            bands = bands.abs().clamp(min=FLOOR ** (10 / settings.decibels)).log10()
        return bands * settings.decibels
