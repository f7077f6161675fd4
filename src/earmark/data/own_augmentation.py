"""Any callable on waveforms as an augmentation, such as torch-audiomentations'."""

from collections.abc import Callable
from contextlib import suppress

from torch import Tensor, nn

from earmark.data.augmentation import Augmentation
from earmark.errors import InputError
from earmark.probing import noise, probe

CALL = "(waveforms, sample_rate) -> waveforms"


class WaveformAugmentation(Augmentation):
    function: Callable[[Tensor, int], Tensor]
    channel_axis: bool  # whether it wants (batch, 1, samples)

    def process(self, waveforms: Tensor, sample_rate: int) -> Tensor:
        if isinstance(self.function, nn.Module):
            self.function.to(waveforms.device).train()
        given = waveforms[:, None] if self.channel_axis else waveforms
        return self.function(given, sample_rate).reshape_as(waveforms).float()


def as_augmentation(
    thing: Augmentation | Callable[..., Tensor], samples: int, sample_rate: int
) -> Augmentation:
    if isinstance(thing, Augmentation):
        return thing

    def takes(*shape: int) -> None:
        probe(thing, "augmentation", CALL, [0.1 * noise(*shape), sample_rate], shape, training=True)

    try:
        takes(2, samples)
    except InputError as flat:
        with suppress(InputError):
            takes(2, 1, samples)
            return WaveformAugmentation(function=thing, channel_axis=True)
        raise flat
    return WaveformAugmentation(function=thing, channel_axis=False)
