"""Parts of one's own. None of them imports Earmark."""

import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits


class Attention(nn.Module):
    """(batch, channels, frames, bands) -> (batch, frames // 2, size). Earmark fills in channels and bands."""

    def __init__(self, channels, bands, size=96, layers=2):
        super().__init__()
        self.patches = nn.Conv1d(channels * bands, size, 4, stride=2, padding=1)
        self.positions = nn.Conv1d(size, size, 9, padding=4, groups=size)
        layer = nn.TransformerEncoderLayer(size, 4, 2 * size, batch_first=True, norm_first=True)
        self.layers = nn.TransformerEncoder(layer, layers, nn.LayerNorm(size), enable_nested_tensor=False)

    def forward(self, spectrograms):
        x = self.patches(spectrograms.mT.flatten(1, 2)).relu()
        return self.layers((x + self.positions(x)).mT)


class Focal(nn.Module):
    def __init__(self, gamma=2.0):
        super().__init__()
        self.gamma = gamma

    def forward(self, logits, targets, weights):
        losses = binary_cross_entropy_with_logits(logits, targets, reduction="none")
        losses = losses * (targets - logits.sigmoid()).abs() ** self.gamma
        return (losses * weights).sum() / weights.sum()


class Echo(nn.Module):
    """Adds a quieter copy of each clip, a little later."""

    def __init__(self, seconds=0.03):
        super().__init__()
        self.seconds = seconds

    def forward(self, waveforms, sample_rate):
        delay = int(torch.randint(1, round(self.seconds * sample_rate), ()))
        gains = torch.rand(len(waveforms), 1, device=waveforms.device) / 2
        return waveforms + gains * nn.functional.pad(waveforms, (delay, -delay))
