"""A network as an ONNX graph, and a fusion's networks as one graph that chooses among them."""

import logging
import warnings
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import onnx
import torch
from onnx import TensorProto, helper
from torch import Tensor, nn

from earmark.detector.onnx_file import NETWORK, OUTPUTS, WAVEFORMS
from earmark.errors import InputError
from earmark.features.log_mel import LogMel
from earmark.features.matrix_spectrum import MatrixBandPower, radices_of
from earmark.neural.head import Recurrence
from earmark.neural.network import MelNetwork

RESULTS = ["frame_scores", "clip_scores", OUTPUTS]


def traced(network: MelNetwork) -> onnx.ModelProto:
    """From `waveforms` to the `RESULTS`."""
    free = torch.export.Dim.DYNAMIC
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                _Scores(network).eval(),
                (torch.zeros(2, max(network.window - 2, 2) * network.hop + 1),),
                dynamic_shapes=({0: free, 1: free},),
                input_names=[WAVEFORMS],
                output_names=RESULTS,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        if not network.settings.parts and not network.embedding:
            raise
        names = [part.target for part in network.settings.parts] or ["the embedding"]
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise InputError(f"torch cannot export {' or '.join(names)} to ONNX: {cause}") from error
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the user's own paths
    return program.model_proto


def joined(models: Sequence[onnx.ModelProto]) -> onnx.ModelProto:
    """One model with the further input `network`, the number of the one that is to run."""
    graph = _choice([model.graph for model in models], range(len(models)), RESULTS)
    graph.input.append(helper.make_tensor_value_info(WAVEFORMS, TensorProto.FLOAT, ["batch", "samples"]))
    graph.input.append(helper.make_tensor_value_info(NETWORK, TensorProto.INT64, []))
    opsets = {opset.domain: opset for model in models for opset in model.opset_import}
    return helper.make_model(graph, opset_imports=list(opsets.values()), ir_version=models[0].ir_version)


def _choice(graphs: Sequence[onnx.GraphProto], among: range, names: Sequence[str]) -> onnx.GraphProto:
    """Each `If` halves the choice, since protobuf allows only some thirty of them within each other."""
    place, branches = f"{among.start}-{among.stop}", {}
    middle = among.start + len(among) // 2
    halves = {"then_branch": range(among.start, middle), "else_branch": range(middle, among.stop)}
    for branch, half in halves.items():
        if len(half) == 1:
            branches[branch] = onnx.compose.add_prefix_graph(
                graphs[half.start], f"{half.start}/", rename_inputs=False
            )
            del branches[branch].input[:]  # it takes the waveforms from the graph around it
        else:
            branches[branch] = _choice(graphs, half, [f"{place}/{branch}/{name}" for name in RESULTS])
    nodes = [
        helper.make_node("Constant", [], [f"{place}/middle"], value_int=middle),
        helper.make_node("Less", [NETWORK, f"{place}/middle"], [f"{place}/is_below"]),
        helper.make_node("If", [f"{place}/is_below"], names, **branches),
    ]
    results = [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [None] * len(own.type.tensor_type.shape.dim))
        for name, own in zip(names, graphs[0].output, strict=True)
    ]
    return helper.make_graph(nodes, place, [], results)


class _Scores(nn.Module):
    def __init__(self, network: MelNetwork) -> None:
        super().__init__()
        self.network = deepcopy(network).cpu()
        for name, module in list(self.network.named_modules()):
            if isinstance(module, Recurrence):
                module.layer = _OnnxRecurrence(module.layer)  # type: ignore[assignment]
            elif isinstance(module, LogMel) and (radices := radices_of(len(module.window))):
                self.network.set_submodule(name, _OnnxLogMel(module, radices))

    def forward(self, waveforms: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        outputs = self.network(waveforms)
        return outputs[:, :, 0], outputs[:, :, 1].amax(1), outputs


class _OnnxLogMel(nn.Module):
    def __init__(self, log_mel: LogMel, radices: list[int]) -> None:
        super().__init__()
        self.hop, self.decibels = log_mel.hop, log_mel.decibels
        self.power = MatrixBandPower(log_mel.window, log_mel.hop, log_mel.bank, radices)

    def forward(self, waveforms: Tensor) -> Tensor:
        return self.decibels(self.power(waveforms))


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
