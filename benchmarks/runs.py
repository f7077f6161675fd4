"""Time whole runs and their ends: training, a sweep's start, tuning, fusion, the report, and the other commands."""

import argparse
import sys
import time
from contextlib import redirect_stdout
from copy import deepcopy
from functools import partial
from itertools import product
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import torch
import yaml
from timing import EARMARK, Timing, command, show, timed
from workshop import MODELS, ROOT, SIZES, corpus, detector, recording, settings, train

import earmark
from earmark.cli.main import run
from earmark.corpus.layouts import read_layout
from earmark.decoding.tuning import BoxDecoding
from earmark.detector.file import save
from earmark.detector.findings import Findings, held_out, part_outputs, subsets, trial
from earmark.metrics.scoring import Scoring
from earmark.report.page import Run, write_report
from earmark.training import run as runs
from earmark.training.network import NetworkModule

SCORING = Scoring.of("dcase2019")


def training() -> None:
    for model in MODELS:
        for clips in SIZES:
            show(
                f"{model}: earmark train, {clips:,} + {clips:,} clips", train(model, clips, "overwrite=true")
            )


def sweep() -> None:
    """From the end of the first job, with its W&B run closed, to the end of the second job's first step."""
    ends, steps, job = [], [], runs.train

    def noted(*args: Any) -> Any:
        metrics = job(*args)
        ends.append(time.perf_counter())
        return metrics

    small = ["model.beta=0.5,0.9", "trainer.max_steps=8", "trainer.epochs=1", "trainer.progress=false"]
    with (
        TemporaryDirectory() as folder,
        redirect_stdout(sys.stderr),
        patch.object(runs, "train", noted),
        patch.object(NetworkModule, "on_train_batch_end", lambda *_: steps.append(time.perf_counter())),
    ):
        whole = timed(
            lambda: run(
                ["train", "-m", *small, *settings(SIZES[1]), "logger=wandb", f"hydra.sweep.dir={folder}"]
            ),
            0,
        )
    show("a sweep's second job, to its first step", whole._replace(seconds=steps[8] - ends[0]))


def tuning() -> None:
    """The plain version decodes and counts every recording anew for each candidate."""
    single = earmark.load(detector("default"))
    decoding = BoxDecoding(**yaml.safe_load((detector("default") / "config.yaml").read_text())["decoding"])
    options = decoding.options(single.classes, single.hop)
    for clips in SIZES:
        part = read_layout("folder", corpus(clips)).validation
        heard = trial(
            part,
            (o[single.model] for o in part_outputs(single.models, part)),
            single.hop,
            single.classes,
            SCORING,
        )

        def plain(heard: Any = heard) -> None:
            for rows in product(*options.values()):
                decoder = decoding.decoder(dict(zip(options, map(list, rows), strict=True)))
                found = [decoder.decode(outputs, heard.hop) for outputs in heard.outputs]
                heard.counts(
                    found[0].join(s._replace(recording=s.recording + i) for i, s in enumerate(found))
                )

        peers = {"plain version": timed(plain, 0)} if clips == SIZES[0] else {}
        show(
            f"tuning boxes on {clips:,} clips", timed(partial(decoding.tune, heard, subsets(clips)), 0), peers
        )


def fusion() -> None:
    """Ten members, each the default network with noise on its last layer, whose scores exist."""
    folder, single = ROOT / "members", earmark.load(detector("default"), "cpu")
    for seed in range(10):
        member, generator = deepcopy(single), torch.Generator().manual_seed(seed)
        member.model.head.weight.data += 0.02 * torch.randn(
            member.model.head.weight.shape, generator=generator
        )
        (folder / str(seed)).mkdir(parents=True, exist_ok=True)
        save(member, folder / str(seed) / "detector.safetensors")
        for clips in SIZES:
            part_outputs(member.models, read_layout("folder", corpus(clips)).validation)
    for method, clips in product(("classwise_best", "classwise_weighted", "mean"), SIZES):
        places = f'members=["{folder}"]', f'hydra.run.dir="{ROOT / "fused"}"', "overwrite=true"
        show(
            f"earmark fuse, {method}, {clips:,} clips",
            command(*EARMARK, "fuse", f"fusion={method}", *settings(clips), *places),
        )


def report() -> None:
    for model, clips in product(("default", "forest", "fusion"), SIZES):
        loaded = earmark.load(detector(model))
        findings: Findings = held_out(loaded, read_layout("folder", corpus(clips)).validation)
        described = Run(
            "bench",
            loaded,
            "validation",
            findings,
            {"validation": findings.scores(SCORING)},
            SCORING,
            None,
            {},
            "",
        )
        timing: Timing = timed(partial(write_report, described, ROOT / "report.html"), 0)
        show(
            f"{model}: the report of {clips:,} clips",
            timing,
            note=f"{(ROOT / 'report.html').stat().st_size / 1e6:.1f} MB on disk",
        )


def commands() -> None:
    for clips, minutes in zip(SIZES, (3, 30), strict=True):
        show(f"earmark check, {2 * clips:,} clips", command(*EARMARK, "check", corpus(clips)))
        picture = "-o", ROOT / "picture.png", "--overwrite"
        show(
            f"earmark plot, {minutes} minutes",
            command(*EARMARK, "plot", detector("default"), recording(minutes), *picture),
        )
    show(
        "earmark export",
        command(*EARMARK, "export", detector("default"), "-o", ROOT / "model.onnx", "--overwrite"),
    )


def main() -> None:
    parts = {part.__name__: part for part in (training, sweep, tuning, fusion, report, commands)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    for name in parser.parse_args().parts:
        parts[name]()


if __name__ == "__main__":
    main()
