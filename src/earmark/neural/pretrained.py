"""Our head on a Hugging Face audio encoder."""

from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import interpolate

from earmark.neural.head import Head, Network
from earmark.neural.pretrained_families import FAMILIES, HOP, RATE, AnyShape, Family, mixed_layers
from earmark.neural.pretrained_import import download
from earmark.settings import Settings


class PretrainedArchitecture(Head):
    kind: Literal["pretrained"]
    name: str  # on the Hugging Face hub, or a folder. A stored detector keeps it only as a credit.
    frozen: bool
    size: int = Field(ge=2, le=4096, multiple_of=2)  # features that the head works on


class PretrainedSettings(Settings):
    kind: Literal["pretrained"]
    architecture: PretrainedArchitecture
    window: float = Field(ge=0.1, le=600)
    encoder: AnyShape


class PretrainedNetwork(Network):
    """The head learns which of the encoder's layers to use."""

    encoder: Family

    def __init__(self, settings: PretrainedSettings, classes: int) -> None:
        super().__init__()
        self.settings, architecture = settings, settings.architecture
        self.set_frames(RATE, HOP, architecture.time_pooling, settings.window)
        family: Family = FAMILIES[settings.encoder.kind](
            settings.encoder, self.window * architecture.time_pooling
        )
        self.encoder = family.requires_grad_(not architecture.frozen)
        self.layer_weights = nn.Parameter(torch.zeros(settings.encoder.layers + 1))
        self.projection = nn.Linear(settings.encoder.size, architecture.size)
        self.add_head(architecture, architecture.size, architecture.size, classes)

    @classmethod
    def downloaded(
        cls, architecture: PretrainedArchitecture, window: float, classes: int
    ) -> "PretrainedNetwork":
        encoder, weights = download(architecture.name, "model.name")
        fields = {"architecture": architecture, "window": window, "encoder": encoder}
        network = cls(PretrainedSettings.model_validate({"kind": "pretrained", **fields}), classes)
        network.encoder.adopt(weights)
        return network

    def frontend(self, waveforms: Tensor) -> Tensor:
        with torch.autocast(waveforms.device.type, enabled=False):
            return self.encoder.frontend(waveforms)

    def encode(self, bands: Tensor, valid: Tensor) -> Tensor:
        # The encoder always gets a whole window, as its position embeddings require.
        features = self.projection(mixed_layers(self.encoder(bands), self.layer_weights)).transpose(1, 2)
        mode = "area" if features.shape[2] > self.window else "linear"
        return interpolate(features, self.window, mode=mode).transpose(1, 2)[:, : valid.shape[1]]
