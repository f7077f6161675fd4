"""A detector as one ONNX file: its networks as a graph, and all else in the metadata."""

import json
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from earmark.detector.bands import highest_frequency
from earmark.detector.description import KEY, Header
from earmark.detector.detector import Detector, Single
from earmark.errors import InputError
from earmark.formats.atomic import atomic
from earmark.neural.network import MelNetwork


def export(detector: Detector, path: Path) -> None:
    """`waveforms` (batch, samples) -> `frame_scores` (batch, frames, classes) and `clip_scores` (batch, classes)."""
    networks = [model for model in detector.models if isinstance(model, MelNetwork)]
    if networks != detector.models:
        raise InputError(
            "Only networks and their fusions can be exported, not a forest or a pretrained "
            "encoder. Run those with earmark.load()."
        )
    if not (find_spec("onnxscript") and find_spec("onnxruntime")):
        raise InputError("Exporting needs an extra: pip install '.[onnx]' in Earmark's folder.")
    from onnx.helper import set_model_props

    from earmark.detector.onnx_file import ExportedSettings
    from earmark.detector.onnx_graph import joined, traced

    def settings_of(network: Any) -> ExportedSettings:
        names = "sample_rate", "hop", "window", "overlap", "margin", "removes_silence"
        fields = {name: getattr(network, name) for name in names}
        return ExportedSettings(number=networks.index(network), high=highest_frequency(network), **fields)

    model = joined(list(map(traced, networks))) if len(networks) > 1 else traced(networks[0])
    model.graph.value_info.append(model.graph.output.pop())  # programs unpack the first two results
    metadata = {key: json.dumps(value) for key, value in _for_other_programs(detector).items()}
    set_model_props(
        model, metadata | {KEY: Header[ExportedSettings].of(detector, settings_of).model_dump_json()}
    )
    with atomic(path) as partial:
        partial.write_bytes(model.SerializeToString())


def _for_other_programs(detector: Detector) -> dict[str, object]:
    if not isinstance(detector, Single):
        return {}
    return {
        "classes": detector.classes,
        "sample_rate": detector.model.sample_rate,
        "hop_samples": detector.model.hop,
        "window_frames": detector.model.window,
        "overlap_frames": detector.model.overlap,
        "decoding": detector.decoder.model_dump(),
    }
