"""Time whole commands: training each model, a sweep's start, fusion, check, plot and a pipe.

Training and the sweep stand beside plain_training.py; `plot` and a pipe beside plain_detection.py; the rest beside
plain_commands.py. Training starts with no audio decoded, and takes ten times the steps on
ten times the clips.
"""

import shlex
import sys
import time
from contextlib import redirect_stdout
from copy import deepcopy
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from timing import EARMARK, arguments, command, run_parts, script, show, timed
from workshop import FEWER, MINUTES, MODELS, SIZES, corpus, detector, recording, settings, train

import earmark

PLAIN = script("plain_commands")
CLIPS_A_STEP = 4


def training(model: str) -> None:
    for clips in FEWER:
        with TemporaryDirectory() as scratch:
            run, steps = Path(scratch, "run"), clips // CLIPS_A_STEP
            ours = train(model, clips, steps, run, EARMARK_CACHE=f"{scratch}/cache")
            peers = {"plain": command(*script("plain_training"), run, corpus(clips), steps)}
        size = f"{clips} + {clips} clips" + f", {steps} steps" * (model != "car_forest")
        show(f"{model}: earmark train", ours, peers, size=size)


def sweep() -> None:
    """From the end of the first job, with its W&B run closed, to the end of the second job's first step."""
    from earmark.cli.main import run
    from earmark.runs import sweep as sweeps
    from earmark.training.network_module import NetworkModule

    ends, steps, job = [], [], sweeps.train

    def noted(*args: Any) -> Any:
        finished = job(*args)
        ends.append(time.perf_counter())
        return finished

    small = [*MODELS["default"], "model.beta=0.5,0.9", "trainer.max_steps=8", "trainer.epochs=1"]
    for clips in FEWER:
        with (
            TemporaryDirectory() as folder,
            redirect_stdout(sys.stderr),
            patch.object(sweeps, "train", noted),
            patch.object(NetworkModule, "on_train_batch_end", lambda *_: steps.append(time.perf_counter())),
        ):
            words = "train", "-m", *small, *settings(clips), "logger=wandb", f"hydra.sweep.dir={folder}"
            whole = timed(lambda words=words: run([*words, "trainer.progress=false"]), 0)
            anew = command(*script("plain_training"), Path(folder, "0"), corpus(clips), 1, "--first-step")
        ours = whole._replace(seconds=steps[-8] - ends[-2])
        show("a sweep's second job, to its first step", ours, {"plain, anew": anew}, size=f"{clips} clips")


def fusion() -> None:
    """Ten members, each the default network with noise on its last layer, whose scores exist."""
    import numpy as np
    import torch

    from earmark.detector.file import save
    from earmark.detector.outputs import part_outputs

    single, models = earmark.load(detector("default"), "cpu"), []
    with TemporaryDirectory() as scratch:
        for seed in range(10):
            member, generator = deepcopy(single), torch.Generator().manual_seed(seed)
            weight = member.model.head.weight.data
            weight += 0.02 * torch.randn(weight.shape, generator=generator)
            save(member, Path(scratch, f"members/{seed}/detector.safetensors"))
            models.append(member.model)
        for clips in SIZES:
            part = earmark.read_corpus(corpus(clips)).validation
            outputs = dict(zip((r.path for r in part), part_outputs(models, part), strict=True))
            scores = [[outputs[path][model][:, 0] for path in sorted(outputs)] for model in models]
            np.savez(f"{scratch}/{clips}.npz", scores=scores, hop=single.hop, classes=single.classes)
        places = f'members=["{scratch}/members"]', f'hydra.run.dir="{scratch}/fused"', "overwrite=true"
        for method, clips in product(("classwise_best", "classwise_weighted", "mean"), SIZES):
            ours = command(*EARMARK, "fuse", f"fusion={method}", *settings(clips), *places)
            theirs = command(*PLAIN, "fuse", method, f"{scratch}/{clips}.npz", corpus(clips) / "validation")
            show(f"earmark fuse, {method}", ours, {"plain": theirs}, size=f"{clips:,} clips")


def commands() -> None:
    for clips in SIZES:
        ours, theirs = (command(*way, "check", corpus(clips), repeats=1) for way in (EARMARK, PLAIN))
        show("earmark check", ours, {"plain": theirs}, size=f"{2 * clips:,} clips")
    for minutes in MINUTES:
        inputs = detector("default"), recording(minutes)
        with TemporaryDirectory() as scratch:
            ours = command(*EARMARK, "plot", *inputs, "-o", f"{scratch}/ours.png")
            theirs = command(*script("plain_detection"), *inputs, f"{scratch}/plain.png")
        show("earmark plot", ours, {"plain": theirs}, size=f"{minutes} minutes")
        reader = shlex.join([*EARMARK, "detect", str(inputs[0]), "-"])
        ours = command("sh", "-c", f"cat {shlex.quote(str(inputs[1]))} | {reader}")
        peers = {"plain, from the file": command(*script("plain_detection"), *inputs)}
        show("earmark detect from a pipe", ours, peers, size=f"{minutes} minutes")


def main() -> None:
    parts = {name: lambda name=name: training(name) for name in MODELS}
    parts |= {part.__name__: part for part in (sweep, fusion, commands)}
    run_parts(parts, arguments(__doc__, parts).parse_args().parts)


if __name__ == "__main__":
    main()
