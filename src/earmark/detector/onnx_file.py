"""An exported detector, which ONNX Runtime runs without torch."""

import math
import os
import zlib
from pathlib import Path
from typing import Self, cast

import numpy as np
import onnxruntime
from pydantic import Field, model_validator

from earmark.detector.description import KEY, MOST_MEMBERS, Header, naming_damage
from earmark.detector.detector import Detector
from earmark.errors import InputError
from earmark.formats.limits import SAMPLE_RATES
from earmark.settings import Settings
from earmark.windows import Model

WAVEFORMS, NETWORK, OUTPUTS = "waveforms", "network", "outputs"  # names in the graph
REMEDY = "Write it again with `earmark export`."
# Samples at a time, or one window. More would leave the cache, and fewer slow the recurrent layers.
RUN_SAMPLES = 2**19


class ExportedSettings(Settings):
    """What windows and warnings need to know of a network whose layers are in the graph."""

    number: int = Field(ge=0, lt=MOST_MEMBERS)  # in a fusion, the value of the input that chooses it
    sample_rate: int = Field(ge=SAMPLE_RATES[0], le=SAMPLE_RATES[1])
    hop: int = Field(ge=1)
    window: int = Field(ge=1)
    overlap: int
    margin: int = Field(ge=0)
    removes_silence: bool
    high: float  # Hz

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not 4 * self.margin <= 2 * self.overlap <= self.window <= 1200 * self.sample_rate / self.hop:
            raise ValueError("its window is too long, or does not hold its overlap and margin")
        return self


class OnnxNetwork:
    """One network of the graph, as a model that is its own runtime."""

    on_cpu = True

    def __init__(
        self, session: onnxruntime.InferenceSession, checksum: int, settings: ExportedSettings
    ) -> None:
        self.session, self.checksum, self.settings, self.runtime = session, checksum, settings, self
        self.sample_rate, self.hop, self.window = settings.sample_rate, settings.hop, settings.window
        self.overlap, self.margin = settings.overlap, settings.margin
        self.removes_silence = settings.removes_silence
        is_member = any(given.name == NETWORK for given in session.get_inputs())
        self.choice = {NETWORK: np.array(settings.number, np.int64)} if is_member else {}

    def to(self, device: object) -> None:
        if str(device) != "cpu":
            raise InputError(
                f"An ONNX detector runs on the CPU. For {device}, use the run's own detector file."
            )

    def seconds_that_fit(self) -> float:
        return math.inf

    def cores(self) -> int:
        return int(self.session.get_session_options().intra_op_num_threads)

    def take_cores(self, count: int) -> None:
        """All callers share the session's threads."""

    def outputs(self, batch: np.ndarray) -> np.ndarray:
        size = max(1, RUN_SAMPLES // batch.shape[1])
        feeds = (
            {WAVEFORMS: batch[first : first + size], **self.choice} for first in range(0, len(batch), size)
        )
        return np.concatenate([self.session.run([OUTPUTS], feed)[0] for feed in feeds])


def load(file: Path) -> Detector:
    if not file.is_file():
        raise InputError(f"{file} does not exist. Name a file that `earmark export` wrote.")
    stored, options = file.read_bytes(), onnxruntime.SessionOptions()
    if _field(1, KEY.encode()) not in stored:  # StringStringEntryProto.key
        raise InputError(
            f"{file} describes no detector: it is damaged, or Earmark 0.2 or another program wrote it. {REMEDY}"
        )
    options.intra_op_num_threads, options.log_severity_level = _cores(), 4  # errors are raised as well
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # a live stream mostly waits
    options.enable_mem_pattern = False  # it would keep a plan for every length of audio
    checksum = zlib.crc32(stored)

    def network(settings: ExportedSettings, classes: int) -> Model:
        made = OnnxNetwork(session, checksum, settings)
        trial = made.outputs(np.zeros((1, 2 * made.hop), np.float32))
        if trial.shape[1::2] != (2, classes) or not np.isfinite(trial).all():
            raise ValueError("its graph does not give the scores that its metadata describes")
        return cast(Model, made)

    with naming_damage(file, REMEDY, Exception):  # ONNX Runtime's errors have no base class of their own
        session = onnxruntime.InferenceSession(
            _with_output(stored, OUTPUTS), options, ["CPUExecutionProvider"]
        )
        description = session.get_modelmeta().custom_metadata_map[KEY]
        return Header[ExportedSettings].parsed(description, file).built(network)


def _with_output(model: bytes, name: str) -> bytes:
    """The model with one of its inner tensors as a further output. The file itself keeps to the documented two.

    Protobuf merges messages that follow each other, so it is enough to append `{graph: {output: {name}}}`.
    """
    return model + _field(7, _field(12, _field(1, name.encode())))  # ModelProto.graph, .output, .name


def _field(number: int, content: bytes) -> bytes:
    """In protobuf's encoding, for a number under 16 and fewer than 128 bytes."""
    return bytes([number << 3 | 2, len(content)]) + content


def _cores() -> int:
    """Those that this process may use. ONNX Runtime would take all the machine's, even in a cluster's job."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return int(asked) if asked.isdecimal() and 0 < int(asked) < allowed else allowed
