"""The networks that learn from scratch, on a spectrogram: CNN9, the CRNNs, the RNN, and encoders of one's own."""

from typing import Annotated, Any, Literal, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn

from earmark.features.log_mel import LogMel, LogMelSettings
from earmark.features.own import OwnFrontEnd, OwnFrontEndSettings
from earmark.neural import encoders
from earmark.neural.embedding import Embedding
from earmark.neural.head import Head, Network
from earmark.neural.levels import CHANNELS, Levels, views_of
from earmark.neural.pretrained_families import AnyShape
from earmark.neural.pretrained_import import download
from earmark.parts import BUILT_IN, OWN, WHOSE, Part
from earmark.settings import Settings

# A name on the Hugging Face hub or a folder, which a stored detector keeps only as a credit; or any module.
AnyEmbedding = Annotated[Annotated[str | None, BUILT_IN] | Annotated[Part, OWN], WHOSE]


class Architecture(Head):
    kind: Literal["network"]
    levels: Levels
    encoder: Annotated[
        Annotated[Literal["cnn9", "slim", "compact", "context", "none"], BUILT_IN] | Annotated[Part, OWN],
        WHOSE,
    ]
    width: float = Field(gt=0, le=4)
    pooling: Literal["max", "average", "stride"]
    upsampling: Literal[1, 2, 4] = 1  # output frames for each step of the encoder and the recurrent layers
    embedding: AnyEmbedding = None
    embedding_frozen: bool = True

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.upsampling > 1 and self.encoder_pooling > encoders.most_pooling(self.encoder):
            raise ValueError(
                "upsampling times time_pooling may be 16 for compact and slim, and 8 for cnn9. Others take 1"
            )
        if isinstance(self.encoder, Part):
            return self
        if self.time_pooling not in (1, 2, 4, 8):
            raise ValueError("time_pooling must be 1, 2, 4 or 8")
        if self.encoder == "none" and not self.recurrent_layers:
            raise ValueError("a network needs an encoder or recurrent_layers")
        if (self.encoder in encoders.STRIDED) != (self.pooling == "stride"):
            raise ValueError("pooling=stride goes with encoder=compact or slim, and only they do")
        return self

    @property
    def encoder_pooling(self) -> int:
        return self.time_pooling * self.upsampling

    @property
    def encoder_part(self) -> Part:
        if isinstance(self.encoder, Part):
            return self.encoder
        return Part.named(encoders.ENCODERS[self.encoder], width=self.width, pooling=self.pooling)


class NetworkSettings(Settings):
    kind: Literal["network"]
    features: LogMelSettings | OwnFrontEndSettings = Field(discriminator="kind")
    architecture: Architecture
    window: float = Field(ge=0.1, le=600)  # seconds taken at once, as in training
    embedding: AnyShape | None = None  # the shape of a Hugging Face model


class MelNetwork(Network):
    mean: Tensor
    deviation: Tensor

    def __init__(self, settings: NetworkSettings, classes: int) -> None:
        super().__init__()
        self.settings, architecture, features = settings, settings.architecture, settings.features
        channels, bands, pooling = CHANNELS[architecture.levels], features.bands, architecture.time_pooling
        self.front_end = LogMel(features) if isinstance(features, LogMelSettings) else OwnFrontEnd(features)
        self.set_frames(features.sample_rate, self.front_end.hop, pooling, settings.window)
        if isinstance(features, LogMelSettings):
            self.feature_window = round(features.window * features.sample_rate)
        self.register_buffer("mean", torch.zeros(bands, channels))
        self.register_buffer("deviation", torch.ones(bands, channels))
        self.encoder = encoders.built(
            architecture.encoder_part, channels, bands, architecture.encoder_pooling
        )
        inputs = size = encoders.features_of(self.encoder, channels, bands, 1, architecture.encoder_pooling)
        if isinstance(architecture.encoder, Part):
            encoders.features_of(self.encoder, channels, bands, self.window, pooling)
        if architecture.encoder == "none":
            size = 2 * max(1, round(256 * architecture.width))
        elif architecture.recurrent_layers:
            size += size % 2  # half for each direction
        source = architecture.embedding if isinstance(architecture.embedding, Part) else settings.embedding
        if source:
            frozen = architecture.embedding_frozen
            self.embedding = embedding = Embedding(source, frozen, self.sample_rate, self.hop, self.window)
            self.join = nn.Linear(inputs + embedding.size, inputs)
        self.add_head(architecture, inputs, size, classes, architecture.upsampling)

    @classmethod
    def untrained(
        cls, features: LogMelSettings | Part, architecture: Architecture, window: float, classes: int
    ) -> Self:
        """A network to be trained: a front end of one's own is measured, and a named embedding is downloaded."""
        name = architecture.embedding
        shape, weights = download(name, "model.embedding") if isinstance(name, str) else (None, None)
        fields: dict[str, Any] = {
            "features": OwnFrontEndSettings.measured(features) if isinstance(features, Part) else features,
            "architecture": architecture,
        }
        network = cls(NetworkSettings(kind="network", window=window, embedding=shape, **fields), classes)
        if weights:
            network.get_submodule("embedding.model.encoder").adopt(weights)  # type: ignore[operator]
        return network

    def frontend(self, waveforms: Tensor) -> Tensor:
        return self.front_end(waveforms)

    def views(self, bands: Tensor, valid: Tensor) -> Tensor:
        """(batch, frames, bands) -> (batch, frames, bands, channels)"""
        valid = valid[..., None].expand(-1, -1, self.architecture.time_pooling).flatten(1)
        return views_of(bands, valid, self.settings.architecture.levels)

    def standardise_on(self, views: Tensor) -> None:
        """Take each band's mean and deviation from training frames, (frames, bands, channels)."""
        self.mean.copy_(views.mean(0))
        # A band that the audio lacks is constant.
        self.deviation.copy_(views.std(0, correction=0).clamp(min=1))

    def encode(self, bands: Tensor, valid: Tensor) -> Tensor:
        views = (self.views(bands, valid) - self.mean) / self.deviation
        views = self.upsampling.padded(views, self.architecture.time_pooling).permute(0, 3, 1, 2)
        # Ours are fastest with the channels last in memory, where others may fail at `view`.
        return self.encoder(
            views.contiguous() if isinstance(self.settings.architecture.encoder, Part) else views
        )
