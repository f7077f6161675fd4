"""AST, Whisper and wav2vec2, each with its own front end, fitted to a window of `frames` frames of 10 ms."""

import math
from abc import ABC, abstractmethod
from types import ModuleType
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, layer_norm, pad
from torchaudio.compliance import kaldi

from earmark.errors import InputError
from earmark.features.log_mel import LogMel, LogMelSettings
from earmark.settings import Settings

RATE, HOP = 16_000, 160
MOST_LAYERS, MOST_WEIGHTS = 100, 2_500_000_000
NEPERS = math.log(10) / 10  # in a dB


class OwnFeatures(Settings):
    """In a config, for an encoder that brings its front end."""

    kind: Literal["own"]
    sample_rate: Literal[16_000]


def transformers() -> ModuleType:
    try:
        import transformers
    except ImportError:
        raise InputError(
            "Pretrained encoders need an extra: pip install '.[pretrained]' in Earmark's folder."
        ) from None
    return transformers


def download(name: str) -> tuple[str, dict[str, Any], dict[str, Tensor]]:
    """The family, the configuration and the weights of an encoder, by its name on the hub or its folder."""
    library = transformers()
    library.logging.set_verbosity_error()  # it would list the weights of the task's head, which we leave out
    try:
        config = library.AutoConfig.from_pretrained(name, trust_remote_code=False)
        if config.model_type not in FAMILIES:
            raise ValueError(f"it is of type {config.model_type}, not AST, Whisper or wav2vec2")
        model = library.AutoModel.from_pretrained(name, trust_remote_code=False, dtype=torch.float32)
    except (OSError, ValueError) as error:
        raise InputError(f"model.name={name} cannot be used: {str(error).splitlines()[0]}") from None
    weights = (model.encoder if config.model_type == "whisper" else model).state_dict()
    return config.model_type, _plain(config.to_dict()), weights


def _plain(config: dict[str, Any]) -> dict[str, Any]:
    """Sizes, switches and the names of activations and norms. Other text could name code to fetch and run."""
    texts = "hidden_act", "activation_function", "feat_extract_activation", "feat_extract_norm"
    return {
        key: value
        for key, value in config.items()
        if not key.startswith("_")
        and key != "num_labels"
        and (
            key in texts
            or isinstance(value, int | float)
            or (key.startswith("conv_") and isinstance(value, list | tuple))
        )
    }


class Family(nn.Module, ABC):
    def __init__(self, model: Any, config: dict[str, Any], frames: int) -> None:
        super().__init__()
        settings = model.config_class(**_plain(config), attn_implementation="sdpa")
        self.frames, self.layers, self.size = frames, settings.num_hidden_layers, settings.hidden_size
        if self.layers > MOST_LAYERS:
            raise ValueError(f"its encoder has more than {MOST_LAYERS} layers")
        with torch.device("meta"):
            if sum(weight.numel() for weight in model(settings).parameters()) > MOST_WEIGHTS:
                raise ValueError(f"its encoder has more than {MOST_WEIGHTS:,} weights")
        self.model = model(settings)
        self.register_buffer("window_frames", torch.tensor(frames), persistent=False)

    @abstractmethod
    def front(self, waveforms: Tensor) -> Tensor:
        """(batch, samples) -> (batch, samples / HOP, bands)"""

    @abstractmethod
    def forward(self, bands: Tensor) -> list[Tensor]:
        """Each layer's features (batch, steps, size) over the whole window."""

    def adopt(self, weights: dict[str, Tensor]) -> None:
        self.model.load_state_dict(weights)

    def hidden(self, inputs: Tensor) -> list[Tensor]:
        """The first layer's input and each layer's output, the last after the model's final norm."""
        output = self.model(inputs, output_hidden_states=True)
        return [*output.hidden_states[:-1], output.last_hidden_state]


class Ast(Family):
    MEAN, DEVIATION = -4.2677393, 4.5689974  # of AudioSet's log-mel bands, as AST was trained

    def __init__(self, config: dict[str, Any], frames: int) -> None:
        # The margin centres each patch on the frames that it stands for.
        self.steps, self.margin = (
            -(-frames // config["time_stride"]),
            config["patch_size"] - config["time_stride"],
        )
        length = self.steps * config["time_stride"] + self.margin
        super().__init__(transformers().ASTModel, config | {"max_length": length}, frames)

    def adopt(self, weights: dict[str, Tensor]) -> None:
        key = "embeddings.position_embeddings"
        rows = (self.model.state_dict()[key].shape[1] - 2) // self.steps
        grid = weights[key][0, 2:].unflatten(0, (rows, -1))[:, : self.steps].transpose(1, 2)
        # Stretched, where the window is longer than the encoder's own.
        grid = interpolate(grid, self.steps, mode="linear").transpose(1, 2).flatten(0, 1)
        super().adopt(weights | {key: torch.cat([weights[key][:, :2], grid[None]], 1)})

    def front(self, waveforms: Tensor) -> Tensor:
        clips = pad(waveforms, (120, 120))[:, None]
        bands = self.model.config.num_mel_bins
        return (
            torch.stack([kaldi.fbank(clip, window_type="hanning", num_mel_bins=bands) for clip in clips])
            / NEPERS
        )

    def forward(self, bands: Tensor) -> list[Tensor]:
        inputs, before = (bands * NEPERS - self.MEAN) / (2 * self.DEVIATION), self.margin // 2
        layers = self.hidden(
            pad(inputs, (0, 0, before, self.model.config.max_length - before - bands.shape[1]))
        )
        return [layer[:, 2:].unflatten(1, (-1, self.steps)).mean(1) for layer in layers]


class Whisper(Family):
    def __init__(self, config: dict[str, Any], frames: int) -> None:
        if frames > 2 * config["max_source_positions"]:
            raise InputError(
                f"This encoder hears {config['max_source_positions'] / 50:g} s at most. Lower batch.seconds."
            )
        model = transformers().models.whisper.modeling_whisper.WhisperEncoder
        super().__init__(model, config | {"max_source_positions": -(-frames // 2)}, frames)
        bands = {"bands": config["num_mel_bins"], "low": 0, "high": RATE / 2, "floor": -100}
        self.log_mel = LogMel(
            LogMelSettings(kind="log_mel", sample_rate=RATE, window=0.025, hop=0.01, **bands)
        )

    def adopt(self, weights: dict[str, Tensor]) -> None:
        key = "embed_positions.weight"
        super().adopt(weights | {key: weights[key][: self.model.config.max_source_positions]})

    def front(self, waveforms: Tensor) -> Tensor:
        return self.log_mel(waveforms)

    def forward(self, bands: Tensor) -> list[Tensor]:
        bands = pad(bands, (0, 0, 0, 2 * self.model.config.max_source_positions - bands.shape[1]), value=-100)
        bands = torch.maximum(bands, bands.amax((1, 2), keepdim=True) - 80)
        return self.hidden(bands.transpose(1, 2) / 40 + 1)


class Wav2Vec2(Family):
    """It hears the samples themselves, so its "bands" are each frame's samples."""

    def __init__(self, config: dict[str, Any], frames: int) -> None:
        unmasked = {"mask_time_prob": 0, "mask_feature_prob": 0, "add_adapter": False}
        super().__init__(transformers().Wav2Vec2Model, config | unmasked, frames)

    def adopt(self, weights: dict[str, Tensor]) -> None:
        super().adopt({key: weights[key] for key in self.model.state_dict()})

    def front(self, waveforms: Tensor) -> Tensor:
        return waveforms.unflatten(1, (-1, HOP))

    def forward(self, bands: Tensor) -> list[Tensor]:
        samples = bands.flatten(1)
        samples = layer_norm(samples, samples.shape[1:], eps=1e-12)
        return self.hidden(pad(samples, (40, 40 + self.frames * HOP - samples.shape[1])))


FAMILIES: dict[str, Any] = {"audio-spectrogram-transformer": Ast, "whisper": Whisper, "wav2vec2": Wav2Vec2}
