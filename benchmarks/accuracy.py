"""Train the default on every corpus, given only its folder and collar, and print its scores and minutes.

Each FOLDER holds some of the corpora of docs/figures.md. The scores are on validation, cross-fitted, and the test
parts are left out, so this is the loop in which to choose a recipe. Where Earmark makes the split, each seed has
another. `--test` scores a finished recipe. Finished runs are kept, so the same command goes on after an interruption.
"""

import argparse
import json
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from hashlib import sha256
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import torch

import earmark
from earmark.detector.allocator import keep_freed_memory
from earmark.formats.cache import stamp

ONSETS = ("scoring=dcase2016", "scoring.collar=0.05")
F1 = ("event_f1_macro",)


class Task(NamedTuple):
    settings: tuple[str, ...]
    scores: tuple[str, ...]  # the first counts in the mean
    quick_steps: int


TASKS = {
    "birds": Task((), (*F1, "event_f1_micro"), 900),
    "notes": Task(ONSETS, F1, 500),
    "flock": Task(("scoring.collar=0.02",), F1, 300),
    "bats": Task(("scoring.collar=0.01",), F1, 300),
    "drums": Task(ONSETS, F1, 300),
    "zebra": Task(("scoring.collar=0.02",), F1, 300),
    "finch": Task(("scoring.collar=0.02",), F1, 500),
    "yard": Task((), (*F1, "psds1", "psds2"), 900),
    "office-unseen": Task(("scoring=dcase2016",), ("segment_er", *F1), 500),
}


def trained(root: Path, seed: int, args: argparse.Namespace) -> dict[str, object]:
    keep_freed_memory()  # as the command does
    torch.set_num_threads(args.cores)
    task, start = TASKS[root.name], time.perf_counter()
    overrides = [*task.settings, f"seed={seed}", "logger=csv", "trainer.progress=false"]
    overrides += [f"trainer.max_steps={task.quick_steps}", "trainer.epochs=1"] * args.quick
    corpus = earmark.read_corpus(root)
    if not args.test:
        if corpus.validation_is_held_back:
            corpus = earmark.read_corpus(root, seed=seed)
        elif corpus.validation_repeats_training:
            corpus = earmark.read_corpus(root, held_back=0.25)
        corpus = replace(corpus, test=())
        overrides.append("trainer.refit_steps=0")
    folder = args.out / args.name / root.name / str(seed)
    metrics = earmark.train(corpus, folder, overrides + args.overrides).metrics
    if not (timing := folder / "minutes.json").exists():
        timing.write_text(json.dumps((time.perf_counter() - start) / 60))
    scores = metrics.get("test", metrics["validation"])
    row = {"corpus": root.name, "seed": seed, "minutes": json.loads(timing.read_text())}
    return row | {name: scores[name] for name in task.scores}


def recipe(args: argparse.Namespace) -> str:
    """A name that changes with the settings and with any edit to Earmark, unless the user gives one."""
    files = [stamp(file) for file in sorted(Path(earmark.__file__).parent.rglob("*.py"))]
    files += [stamp(file) for file in sorted(Path(__file__).parents[1].glob("conf/**/*.yaml"))]
    return args.name or sha256(repr((files, args.overrides, args.quick, args.test)).encode()).hexdigest()[:8]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", metavar="FOLDER")
    parser.add_argument("--only", nargs="+", choices=TASKS, default=list(TASKS), metavar="CORPUS")
    parser.add_argument("--seeds", type=int, default=1, help="runs on each corpus")
    parser.add_argument("--quick", action="store_true", help="a fraction of the steps")
    parser.add_argument("--test", action="store_true", help="score the test parts, where there are any")
    parser.add_argument("--jobs", type=int, default=1, help="runs side by side, which share the cores")
    parser.add_argument("--out", type=Path, default=Path("multirun/accuracy"))
    parser.add_argument("--name", help="of the runs' folder under --out")
    parser.add_argument("--set", nargs="+", default=[], dest="overrides", metavar="KEY=VALUE")
    args = parser.parse_args()
    args.cores, args.name = max(torch.get_num_threads() // args.jobs, 1), recipe(args)
    roots = [root for name in args.only for folder in args.folders if (root := folder / name).is_dir()]
    if not roots:
        parser.error(f"The folders hold none of {', '.join(args.only)}.")
    with ProcessPoolExecutor(args.jobs, get_context("spawn")) as pool:
        runs = [pool.submit(trained, root, seed, args) for root in roots for seed in range(args.seeds)]
        table = pd.DataFrame([run.result() for run in runs]).set_index(["corpus", "seed"])
    means = table.groupby("corpus", sort=False).mean()
    print(f"{'Test' if args.test else 'Validation'}, {args.cores} cores a run:", *args.overrides)
    for shown in (table, means) if args.seeds > 1 else (means,):
        print(shown.to_string(na_rep="", float_format="%.3f"))
    firsts = [(TASKS[name].scores[0], row) for name, row in means.iterrows()]
    overall = [1 - row[score] if score.endswith("_er") else row[score] for score, row in firsts]
    print(f"Mean over corpora, with 1 - error rate: {sum(overall) / len(overall):.3f}")


if __name__ == "__main__":
    main()
