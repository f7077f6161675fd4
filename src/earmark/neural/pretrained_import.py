"""From a Hugging Face model to our encoders' shapes and weights.

Only training needs transformers. A stored detector neither waits for its import nor depends on its weights' names.
"""

import json
from operator import attrgetter
from pathlib import Path
from typing import Any

import torch
from pydantic import TypeAdapter, ValidationError
from torch import Tensor, nn

from earmark.errors import InputError
from earmark.neural.pretrained_families import AnyShape

Imported = tuple[dict[str, Any], dict[str, Tensor]]  # a shape's fields, and its weights


def download(name: str, setting: str) -> tuple[AnyShape, dict[str, Tensor]]:
    """An encoder, by its name on the hub or its folder."""
    try:
        import transformers
    except ImportError:
        raise InputError(
            "Pretrained encoders need an extra: pip install '.[pretrained]' in Earmark's folder."
        ) from None
    transformers.logging.set_verbosity_error()  # it would list the weights of the task's head, which we leave out
    try:
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        if config.model_type not in READERS:
            raise ValueError(f"it is of type {config.model_type}, not AST, Whisper or wav2vec2")
        if other := {getattr(config, key, "gelu") for key in ACTIVATIONS} - {"gelu"}:
            raise ValueError(f"its activation is {other.pop()}, not gelu")
        if getattr(config, "adapter_attn_dim", None):
            raise ValueError("it has adapters inside its layers")
        model = transformers.AutoModel.from_pretrained(name, trust_remote_code=False, dtype=torch.float32)
        preprocessing = transformers.utils.cached_file(
            name, "preprocessor_config.json", _raise_exceptions_for_missing_entries=False
        )
    except (OSError, ValueError) as error:
        raise InputError(f"{setting}={name} cannot be used: {str(error).splitlines()[0]}") from None
    with torch.no_grad():
        shape, weights = READERS[config.model_type](model, config)
    shape |= {
        "layers": config.num_hidden_layers,
        "size": config.hidden_size,
        "heads": config.num_attention_heads,
    }
    if shape["kind"] == "ast" and preprocessing:
        shape |= _normalisation(json.loads(Path(preprocessing).read_bytes()))
    shape["inner"] = len(weights["transformer.layers.0.widen.weight"])
    try:
        return TypeAdapter(AnyShape).validate_python(shape), weights
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{setting}={name} cannot be used: {first['loc'][1]}: {first['msg']}.") from None


def _normalisation(preprocessing: dict[str, Any]) -> dict[str, float]:
    """AST subtracts the mean and divides by twice the deviation, unless it is told not to."""
    if not preprocessing.get("do_normalize", True):
        return {"mean": 0, "deviation": 0.5}
    names = {"mean": "mean", "deviation": "std"}
    return {ours: preprocessing[theirs] for ours, theirs in names.items() if theirs in preprocessing}


def _ast(model: Any, config: Any) -> Imported:
    parts = "attention.o_proj", "mlp.fc1", "mlp.fc2", "layernorm_before", "layernorm_after"
    own, patches = model.embeddings, model.embeddings.patch_embeddings.projection
    positions = own.position_embeddings[0]
    weights = _transformer(model.layers, model.layernorm, parts) | {
        "patches.weight": patches.weight.flatten(1),
        "patches.bias": patches.bias,
        "tokens": torch.cat([own.cls_token[0], own.distillation_token[0]]) + positions[:2],
        "positions": positions[2:],
    }
    shape = {
        "kind": "ast",
        "bands": config.num_mel_bins,
        "patch": config.patch_size,
        "strides": patches.stride,
    }
    return shape | {"eps": config.layer_norm_eps, "norm_first": True}, weights


def _whisper(model: Any, config: Any) -> Imported:
    parts = "self_attn.out_proj", "fc1", "fc2", "self_attn_layer_norm", "final_layer_norm"
    own = model.encoder
    weights = _transformer(own.layers, own.layer_norm, parts)
    weights |= _named({"first": own.conv1, "second": own.conv2}) | {"positions": own.embed_positions.weight}
    shape = {"kind": "whisper", "bands": config.num_mel_bins, "most_steps": config.max_source_positions}
    return shape | {"eps": own.layer_norm.eps, "norm_first": True}, weights


def _wav2vec2(model: Any, config: Any) -> Imported:
    dense = "feed_forward.intermediate_dense", "feed_forward.output_dense"
    parts = "attention.out_proj", *dense, "layer_norm", "final_layer_norm"
    modules = {
        "norm": model.feature_projection.layer_norm,
        "projection": model.feature_projection.projection,
        "positions": model.encoder.pos_conv_embed.conv,
    }
    for number, layer in enumerate(model.feature_extractor.conv_layers):
        modules |= {
            f"convolutions.{number}": layer.conv,
            f"norms.{number}": getattr(layer, "layer_norm", None),
        }
    shape = {
        "kind": "wav2vec2",
        "eps": config.layer_norm_eps,
        "norm_first": config.do_stable_layer_norm,
        "convolutions": list(zip(config.conv_dim, config.conv_kernel, config.conv_stride, strict=True)),
        "bias": config.conv_bias,
        "norm": config.feat_extract_norm,
        "position_kernel": config.num_conv_pos_embeddings,
        "position_groups": config.num_conv_pos_embedding_groups,
    }
    return shape, _transformer(model.encoder.layers, model.encoder.layer_norm, parts) | _named(modules)


def _transformer(layers: nn.ModuleList, norm: nn.Module, parts: tuple[str, ...]) -> dict[str, Tensor]:
    """`parts` are their names for a layer's merge, widen, narrow and two norms."""
    weights = _named({"norm": norm})
    for number, layer in enumerate(layers):
        ours = (f"layers.{number}.{name}" for name in ("merge", "widen", "narrow", "norms.0", "norms.1"))
        weights |= _named(dict(zip(ours, attrgetter(*parts)(layer), strict=True)))
        qkv = attrgetter("q_proj", "k_proj", "v_proj")(getattr(layer, parts[0].split(".")[0]))
        weights[f"layers.{number}.qkv.weight"] = torch.cat([linear.weight for linear in qkv])
        weights[f"layers.{number}.qkv.bias"] = torch.cat(
            [torch.zeros(len(linear.weight)) if linear.bias is None else linear.bias for linear in qkv]
        )
    return {f"transformer.{name}": tensor for name, tensor in weights.items()}


def _named(modules: dict[str, Any]) -> dict[str, Tensor]:
    return {
        f"{name}.{part}": tensor
        for name, module in modules.items()
        for part in ("weight", "bias")
        if (tensor := getattr(module, part, None)) is not None
    }


ACTIVATIONS = "hidden_act", "activation_function", "feat_extract_activation"
READERS = {"audio-spectrogram-transformer": _ast, "whisper": _whisper, "wav2vec2": _wav2vec2}
