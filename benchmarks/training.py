"""Time `earmark.train` beside the plain recipe, and the share of a step that goes before the network.

The plain recipe is CNN9 in eager float32, on features that lie ready on the device, without augmentation.
The first row is like for like, with Earmark in float32 too. Where Earmark would choose bfloat16 by itself, a further
row has that. On a GPU the network has its full width, on a CPU a quarter.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from timing import Timing, show, timed
from workshop import SIZES, corpus

import earmark
from earmark.detector.allocator import keep_freed_memory
from earmark.machine import has_bfloat16
from earmark.neural.encoders import Cnn9
from earmark.training.network_module import NetworkModule

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
WIDTH, WARM_UP, STEPS = (1, 100, 1500) if DEVICE.type == "cuda" else (0.25, 4, 16)
BATCH = 32


@contextmanager
def stopwatch() -> Iterator[dict[str, Any]]:
    """Notes the time after the warm-up and after the last step of a real run."""
    marks: dict[str, Any] = {}
    original = NetworkModule.on_train_batch_end

    def ended(module: NetworkModule, *args: Any) -> None:
        original(module, *args)
        if module.global_step in (WARM_UP, STEPS):
            module.network.head.bias.sum().item()  # waits for the device
            marks.setdefault("start", time.perf_counter())
            marks.update(
                end=time.perf_counter(), module=module, mixer=module.data.mixer, crops=module.data.crops
            )

    with patch.object(NetworkModule, "on_train_batch_end", ended):
        yield marks


def plain_step() -> Timing:
    layers = Cnn9(1, WIDTH, 8, "max").layers.to(DEVICE, memory_format=torch.contiguous_format)
    head = torch.nn.Linear(round(512 * WIDTH), 10).to(DEVICE)
    optimiser = torch.optim.Adam([*layers.parameters(), *head.parameters()], amsgrad=True)
    features, targets = torch.randn(256, 1, 640, 64, device=DEVICE), torch.zeros(BATCH, 80, 10, device=DEVICE)
    steps = 50 if DEVICE.type == "cuda" else 2

    def job() -> None:
        for _ in range(steps):
            scores = head(layers(features[torch.randint(256, (BATCH,), device=DEVICE)]).amax(3).mT).sigmoid()
            optimiser.zero_grad()
            torch.nn.functional.binary_cross_entropy(scores, targets).backward()
            optimiser.step()

    timing = timed(job, 2)
    return timing._replace(seconds=timing.seconds / steps)


def compare(precision: str, plain: Timing) -> None:
    overrides = [
        *("model=cnn9", f"model.width={WIDTH}", f"batch.size={BATCH}", "logger=csv"),
        *(f"trainer.max_steps={STEPS}", "trainer.epochs=1", "trainer.progress=false"),
        f"trainer.precision={precision}",
    ]
    with TemporaryDirectory() as folder, stopwatch() as marks:
        whole = timed(lambda: earmark.train(corpus(SIZES[0]), folder, overrides), 0)
    step = whole._replace(seconds=(marks["end"] - marks["start"]) / (STEPS - WARM_UP))
    rates = f"{BATCH / step.seconds:,.0f} against {BATCH / plain.seconds:,.0f} clips/s"
    what = f"a step of CNN9 at width {WIDTH}, {precision}, with event addition"
    show(what, step, {"plain recipe in float32": plain}, note=rates)
    network, rng = marks["module"].network.to(DEVICE), np.random.default_rng(0)
    before = timed(lambda: network.frontend(marks["mixer"](marks["crops"].draw(rng)).to(DEVICE).waveforms), 5)
    show("its data, mixing and features", before, note=f"{before.seconds / step.seconds:.1%} of the step")


def main() -> None:
    keep_freed_memory()  # as the command does, and here for both sides
    plain = plain_step()
    compare("32-true", plain)
    if has_bfloat16(DEVICE):
        compare("bf16-mixed", plain)


if __name__ == "__main__":
    main()
