"""The network that a run starts from."""

import math

import torch

from earmark.data.distortions import Distortion
from earmark.errors import InputError
from earmark.features.log_mel import LogMelSettings
from earmark.neural.head import Network
from earmark.neural.network import Architecture, MelNetwork
from earmark.neural.pretrained import PretrainedArchitecture, PretrainedNetwork
from earmark.neural.pretrained_families import Wav2Vec2
from earmark.neural.recipe import Learning
from earmark.parts import Part
from earmark.training.hyperparameters import Hyperparameters


def untrained(config: Hyperparameters, classes: int) -> Network:
    recipe, seconds = config.model, config.batch.seconds
    assert isinstance(recipe, Learning)
    fields = dict(recipe)
    network: Network
    if isinstance(recipe, Architecture):
        assert isinstance(config.features, LogMelSettings | Part)
        architecture = Architecture(**{name: fields[name] for name in Architecture.model_fields})
        network = MelNetwork.untrained(config.features, architecture, seconds, classes)
    else:
        pretrained = PretrainedArchitecture(
            **{name: fields[name] for name in PretrainedArchitecture.model_fields}
        )
        network = PretrainedNetwork.downloaded(pretrained, seconds, classes)
    require_spectrogram(network, config)
    torch.nn.init.constant_(network.head.bias, math.log(recipe.prior / (1 - recipe.prior)))
    return network


def require_spectrogram(network: Network, config: Hyperparameters) -> None:
    distorted = any(isinstance(augmentation, Distortion) for augmentation in config.augmentation.values())
    if distorted and isinstance(network.encoder, Wav2Vec2):
        raise InputError(
            "wav2vec2 has no spectrogram to distort. Use 'augmentation=[event_mix,background_mix]'."
        )
