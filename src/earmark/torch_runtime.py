"""Running a model that is a torch module, on the device where its tensors lie."""

import math
from contextlib import suppress
from typing import Any

import numpy as np
import torch

from earmark.errors import InputError
from earmark.machine import free_memory

BYTES_PER_SAMPLE = 256  # an estimate: three activations of 64 channels and 100 bands, every 300 samples


class TorchRuntime:
    def __init__(self, module: Any) -> None:
        self.module, self.device = module, next(module.buffers()).device
        self.on_cpu = self.device.type == "cpu"

    def seconds_that_fit(self) -> float:
        if self.on_cpu:
            return math.inf
        return 0.75 * free_memory(self.device) / (BYTES_PER_SAMPLE * self.module.sample_rate)

    def cores(self) -> int:
        return torch.get_num_threads()

    def take_cores(self, count: int) -> None:
        torch.get_num_threads()  # a thread's first use of torch would reset its count
        torch.set_num_threads(count)

    def outputs(self, batch: np.ndarray) -> np.ndarray:
        """A model may need more memory than was estimated, or another program may take it. Then the batch is halved."""
        in_float32 = torch.autocast(self.device.type, enabled=False)
        with suppress(torch.OutOfMemoryError), torch.inference_mode(), in_float32:
            return self.module(torch.from_numpy(batch).to(self.device)).cpu().numpy()
        if len(batch) == 1:
            raise InputError(
                f"The device {self.device} has too little free memory for one window. Free some, or use the CPU."
            )
        return np.concatenate([self.outputs(half) for half in np.split(batch, [len(batch) // 2])])
