"""Parts that a user might write, right and wrong. None imports Earmark."""

import torch
from pytorch_lightning import Callback
from torch import nn


class Encoder(nn.Module):
    def __init__(self, channels, bands, size=7, k=3):
        super().__init__()
        self.channels, self.bands, self.size, self.k = channels, bands, size, k
        self.layer, self.unused = nn.Conv1d(channels * bands, size, k, k), nn.Linear(4, 4)

    def forward(self, x):
        return self.layer(x.mT.flatten(1, 2)).mT


class Secretive(Encoder):
    """Keeps no trace of the argument that it was made with."""

    def __init__(self, width):
        super().__init__(2, 64, 2 * width)


class ChannelsFirst(Encoder):
    def forward(self, x):
        return super().forward(x).mT


class FixedLength(Encoder):
    def forward(self, x):
        return super().forward(x) + torch.zeros(32, 1)


class Activated(Encoder):
    def __init__(self, channels, bands, activation):
        super().__init__(channels, bands)
        self.activation = activation()

    def forward(self, x):
        return self.activation(super().forward(x))


class Lazy(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.norm = nn.LazyConv1d(6, 2, 2), nn.LazyBatchNorm1d()

    def forward(self, x):
        return self.norm(self.layer(x.mT.flatten(1, 2))).mT


class Embedding(nn.Module):
    sample_rate = 4000

    def __init__(self):
        super().__init__()
        self.layer, self.norm = nn.Conv1d(1, 5, 80, 80, 40), nn.BatchNorm1d(5)

    def forward(self, waveforms):
        return self.norm(self.layer(waveforms[:, None]).abs()).mT


def squared_error(logits, targets, weights):
    return ((logits.sigmoid() - targets) ** 2 * weights).sum() / weights.sum()


def unreduced(logits, targets, weights):
    return logits * weights


def halved(waveforms, sample_rate):
    return waveforms[..., ::2]


class Steps(Callback):
    def __init__(self):
        self.batches, self.norms, self.heads = 0, [], []

    def on_train_batch_start(self, *_):
        self.batches += 1

    def on_train_batch_end(self, trainer, module, *_):
        gradients = [weight.grad for weight in module.parameters() if weight.grad is not None]
        self.norms.append(float(nn.utils.get_total_norm(gradients)))

    def on_validation_end(self, trainer, module):
        loss = float(trainer.callback_metrics["validation/loss"])
        self.heads.append((loss, module.final.head.weight.detach().clone()))
