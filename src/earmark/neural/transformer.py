"""The layers that all pretrained encoders share. Their weights are always loaded, never drawn."""

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import gelu, scaled_dot_product_attention

from earmark.settings import Settings

WIDE_VECTORS = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"


class TransformerShape(Settings):
    layers: int = Field(ge=1, le=100)
    size: int = Field(ge=1, le=4096)
    heads: int = Field(ge=1, le=256)
    inner: int = Field(ge=1, le=16_384)
    eps: float = Field(gt=0)
    norm_first: bool


class Linear(nn.Linear):
    def reset_parameters(self) -> None:
        """Drawing AST's weights would take longer than reading them."""

    def forward(self, x: Tensor) -> Tensor:
        # torch's usual products leave AVX-512 unused on AMD's processors. oneDNN's take half the time.
        if WIDE_VECTORS and x.is_cpu and torch.is_inference_mode_enabled():
            return super().forward(x.to_mkldnn()).to_dense()
        return super().forward(x)


class Layer(nn.Module):
    def __init__(self, shape: TransformerShape) -> None:
        super().__init__()
        self.shape, size = shape, shape.size
        self.qkv, self.merge = Linear(size, 3 * size), Linear(size, size)
        self.widen, self.narrow = Linear(size, shape.inner), Linear(shape.inner, size)
        self.norms = nn.ModuleList(nn.LayerNorm(size, shape.eps) for _ in range(2))

    def attend(self, x: Tensor) -> Tensor:
        query, key, value = self.qkv(x).unflatten(2, (3, self.shape.heads, -1)).permute(2, 0, 3, 1, 4)
        return self.merge(scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2))

    def transform(self, x: Tensor) -> Tensor:
        return self.narrow(gelu(self.widen(x)))

    def forward(self, x: Tensor) -> Tensor:
        for step, norm in zip((self.attend, self.transform), self.norms, strict=True):
            x = x + step(norm(x)) if self.shape.norm_first else norm(x + step(x))
        return x


class Transformer(nn.Module):
    def __init__(self, shape: TransformerShape) -> None:
        super().__init__()
        if shape.size % shape.heads:
            raise ValueError("its heads do not divide its size")
        self.shape, self.norm = shape, nn.LayerNorm(shape.size, shape.eps)
        self.layers = nn.ModuleList(Layer(shape) for _ in range(shape.layers))

    def forward(self, x: Tensor) -> list[Tensor]:
        """The first layer's input and each layer's output, all (batch, steps, size)."""
        states = [x if self.shape.norm_first else self.norm(x)]
        for layer in self.layers:
            states.append(layer(states[-1]))
        return [*states[:-1], self.norm(states[-1])] if self.shape.norm_first else states
