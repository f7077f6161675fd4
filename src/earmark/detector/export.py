"""A network as ONNX, from waveforms to frame scores."""

import json
import logging
import warnings
from copy import deepcopy
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from earmark.detector.detector import Detector, Single
from earmark.errors import InputError
from earmark.formats.atomic import atomic
from earmark.neural.head import Recurrence
from earmark.neural.network import MelNetwork


def export(detector: Detector, path: Path) -> None:
    """`waveforms` (batch, samples) -> `frame_scores` (batch, frames, classes) and `clip_scores` (batch, classes)."""
    if not isinstance(detector, Single) or not isinstance(detector.model, MelNetwork):
        raise InputError(
            "Only a single network can be exported, not a forest, a fusion or a pretrained "
            "encoder. Run those with earmark.load()."
        )
    if not find_spec("onnxscript"):
        raise InputError("Exporting needs an extra: pip install '.[onnx]' in Earmark's folder.")
    network, free = detector.model, torch.export.Dim.DYNAMIC
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                _Scores(network).eval(),
                (torch.zeros(2, max(network.window - 2, 2) * network.hop + 1),),
                dynamic_shapes=({0: free, 1: free},),
                input_names=["waveforms"],
                output_names=["frame_scores", "clip_scores"],
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        if not network.settings.parts and not network.embedding:
            raise
        names = [part.target for part in network.settings.parts] or ["the embedding"]
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise InputError(f"torch cannot export {' or '.join(names)} to ONNX: {cause}") from error
    assert program is not None
    metadata = {
        "classes": detector.classes,
        "sample_rate": network.sample_rate,
        "hop_samples": network.hop,
        "window_frames": network.window,
        "overlap_frames": network.overlap,
        "decoding": detector.decoder.model_dump(),
    }
    program.model.metadata_props.update({key: json.dumps(value) for key, value in metadata.items()})
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the user's own paths
    with atomic(path) as partial:
        partial.write_bytes(program.model_proto.SerializeToString())


class _Scores(nn.Module):
    def __init__(self, network: MelNetwork) -> None:
        super().__init__()
        self.network = deepcopy(network).cpu()
        for layer in self.network.context:
            if isinstance(layer, Recurrence):
                layer.layer = _OnnxRecurrence(layer.layer)  # type: ignore[assignment]

    def forward(self, waveforms: Tensor) -> tuple[Tensor, Tensor]:
        outputs = self.network(waveforms)
        return outputs[:, :, 0], outputs[:, :, 1].amax(1)


class _OnnxRecurrence(nn.Module):
    """ONNX's own LSTM or GRU operator. Tracing torch's through time takes half a minute."""

    def __init__(self, layer: nn.GRU | nn.LSTM) -> None:
        super().__init__()
        self.operator, self.size = type(layer).__name__, layer.hidden_size
        gates = [0, 3, 1, 2] if self.operator == "LSTM" else [1, 0, 2]  # ONNX's order, in torch's numbers

        def both_ways(name: str) -> Tensor:
            weights = torch.stack(
                [layer.get_parameter(f"{name}_l0{way}").detach() for way in ("", "_reverse")]
            )
            return weights.unflatten(1, (len(gates), -1))[:, gates].flatten(1, 2)

        biases = torch.cat([both_ways("bias_ih"), both_ways("bias_hh")], 1)
        self.weights = nn.ParameterList([both_ways("weight_ih"), both_ways("weight_hh"), biases])

    def forward(self, features: Tensor) -> tuple[Tensor]:
        batch, frames, _ = features.shape
        attributes: dict[str, Any] = {"direction": "bidirectional", "hidden_size": self.size}
        if self.operator == "GRU":
            attributes["linear_before_reset"] = 1
        inputs, shape = (features.transpose(0, 1), *self.weights), (frames, 2, batch, self.size)
        states = torch.onnx.ops.symbolic(self.operator, inputs, attributes, dtype=features.dtype, shape=shape)
        return (states.permute(2, 0, 1, 3).flatten(2),)
