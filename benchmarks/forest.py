"""Time the forests on a corpus in DCASE 2016 task 2's layout: a whole run, detection, and growing.

On the CPU, growing stands beside LightGBM's random forest and scikit-learn's ExtraTrees, which get the same
segments, depth and number of trees, and all 2,016 differences ready made. On a GPU it stands beside the
CPU's kernel on the same machine, whose time for one class is multiplied by the classes. The quick forest's trees
stand beside LightGBM's on the same frames, with as many frames a tree and as many features a node.
"""

import argparse
import json
import tempfile
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
import yaml
from timing import EARMARK, Timing, command, show, timed

import earmark
from earmark.forest.candidates import THRESHOLDS, Candidates
from earmark.forest.frames import NEGATIVES
from earmark.forest.growing import Examples, Sapling, grow, grow_all, kernel_for
from earmark.forest.overlap_mix import OverlapMix
from earmark.forest.segments import Segments
from earmark.training.quick_forest_module import QuickForestModule

TREES, DEPTH, GAMMA, TESTS, MIN_SEGMENTS = 10, 12, 9, 20_000, 20
PEER_SEGMENTS, GPU_SEGMENTS = 100_000, 300_000  # each tree grows on half


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    args = parser.parse_args()
    device, corpus = torch.device(args.device), earmark.read_corpus(args.root, "dcase2016_task2")
    with tempfile.TemporaryDirectory() as scratch:
        run = whole_run(args.root, Path(scratch), device)
        detector, config = earmark.load(run, device), yaml.safe_load((run / "config.yaml").read_text())

    recordings = corpus.validation[:6]
    detection = timed(lambda: [detector.detect(r.path) for r in recordings], 1)
    show("its detection, from files", detection, audio=sum(r.duration for r in recordings))

    cepstra, mix = detector.model.cepstra, OverlapMix(**config["augmentation"]["overlap_mix"])
    data = earmark.DataModule(corpus, cepstra.settings.sample_rate)
    segments = Segments(data.bank, data.mixer, cepstra, mix, seed=0, progress=False)
    x, examples = segments.features, [segments.examples(label) for label in range(len(corpus.classes))]
    typical = sorted(examples, key=lambda own: len(own.rows))[len(examples) // 2]
    if device.type == "cuda":
        ours = growing(x, [resampled(own, GPU_SEGMENTS) for own in examples], device)
        one = growing(x, [resampled(typical, GPU_SEGMENTS)], torch.device("cpu"))
        on_cpu = {f"{torch.get_num_threads()} cores": one._replace(seconds=one.seconds * len(examples))}
        show(f"growing {TREES * len(examples)} trees on {GPU_SEGMENTS // 2:,} segments each", ours, on_cpu)
        return
    for count in PEER_SEGMENTS // 10, PEER_SEGMENTS:
        chosen = resampled(typical, count)
        ours = growing(x, [chosen], device)
        show(f"growing {TREES} trees", ours, peers(x, chosen), size=f"{count // 2:,} segments each")
    quick_growing(corpus)


def quick_growing(corpus: earmark.Corpus) -> None:
    import lightgbm

    seen, learn = {}, QuickForestModule.learn

    def noting(module: QuickForestModule, labels: list[int]) -> list:
        seen.update(frames=module.frames, recipe=module.recipe)
        return learn(module, labels)

    with tempfile.TemporaryDirectory() as scratch, patch.object(QuickForestModule, "learn", noting):
        earmark.train(
            replace(corpus, test=()), scratch, ["model=forest", "logger=csv", "trainer.progress=false"]
        )
    frames, recipe, labels = seen["frames"], seen["recipe"], range(len(corpus.classes))
    x, cpu = frames.features, torch.device("cpu")

    def ours() -> None:
        grow_all(
            x,
            (s for label in labels for s in frames.saplings(label, recipe, torch.Generator())),
            recipe,
            0,
            cpu,
        )

    def theirs() -> None:
        settings = light_gbm(recipe.depth, recipe.min_segments // 2)
        data = lightgbm.Dataset(x.float().numpy(), np.zeros(len(x)), params=settings).construct()
        for label in labels:
            positive, count = (frames.targets[label] > 0.5).flatten().numpy(), recipe.positives
            shares = {
                "pos_bagging_fraction": min(count / positive.sum(), 1),
                "neg_bagging_fraction": NEGATIVES * count / (~positive).sum(),
                "feature_fraction_bynode": recipe.tests / THRESHOLDS / x.shape[1],
            }
            lightgbm.train(settings | shares, data.set_label(positive), recipe.trees)

    what = f"growing the quick forest's {recipe.trees * len(labels)} trees"
    show(what, timed(ours, 0), {"LightGBM, binning included": timed(theirs, 0)})


def light_gbm(depth: int, least: int) -> dict[str, object]:
    settings = {"objective": "binary", "boosting": "rf", "bagging_fraction": 0.5, "bagging_freq": 1}
    sizes = {"max_depth": depth, "num_leaves": 2**depth, "min_data_in_leaf": least, "max_bin": 15}
    rest = {"histogram_pool_size": 2048, "force_col_wise": True, "verbose": -1}
    return settings | sizes | rest | {"num_threads": torch.get_num_threads()}


def whole_run(root: Path, scratch: Path, device: torch.device) -> Path:
    """From files to scores in a new process, with no audio decoded yet."""
    settings = [f'data.root="{root}"', f'hydra.run.dir="{scratch}/run"', f"trainer.accelerator={device.type}"]
    words = *EARMARK, "train", "experiment=car_forest_task2", "logger=csv", *settings
    whole = command(*words, EARMARK_CACHE=str(scratch / "cache"))
    metrics = json.loads((scratch / "run/metrics.json").read_text())
    scores = (
        f"{part} ER {s['segment_er']:.3f}, F1 {s['segment_f1_micro']:.3f}" for part, s in metrics.items()
    )
    show("earmark train experiment=car_forest_task2", whole, note="; ".join(scores))
    return scratch / "run"


def resampled(examples: Examples, count: int) -> Examples:
    """Exactly so many segments, repeating some where a class has too few."""
    total = len(examples.rows)
    chosen = torch.randperm(max(total, count), generator=torch.Generator().manual_seed(0))[:count]
    chosen = (chosen % total).sort().values
    return Examples(examples.rows[chosen], examples.distances[chosen[chosen < len(examples.distances)]])


def growing(x: torch.Tensor, classes: list[Examples], device: torch.device) -> Timing:
    x, classes = x.to(device), [Examples(*(tensor.to(device) for tensor in own)) for own in classes]

    def job() -> None:
        generator = torch.Generator(device).manual_seed(0)
        candidates = Candidates.draw(x.shape[1], TESTS, torch.Generator().manual_seed(0), device)
        saplings = [Sapling.draw(own, 0.5, DEPTH, generator) for own in classes for _ in range(TREES)]
        grow(x, saplings, candidates, GAMMA, MIN_SEGMENTS, kernel_for(device)[0])

    return timed(job, 1)


def peers(features: torch.Tensor, examples: Examples) -> dict[str, Timing]:
    import lightgbm
    from sklearn.ensemble import ExtraTreesClassifier

    x, threads = features[examples.rows].float().numpy(), torch.get_num_threads()
    r, q = np.triu_indices(x.shape[1], 1)
    x, y = np.asfortranarray(x[:, r] - x[:, q]), np.arange(len(x)) < len(examples.distances)
    extra = ExtraTreesClassifier(
        TREES,
        criterion="entropy",
        max_depth=DEPTH,
        min_samples_split=MIN_SEGMENTS + 1,
        max_features=None,
        bootstrap=True,  # its only way to take a subset; that leaves it 39 % distinct segments, not our 50 %
        max_samples=0.5,
        n_jobs=threads,
    )
    return {
        "LightGBM, binning included": timed(
            lambda: lightgbm.train(light_gbm(DEPTH, MIN_SEGMENTS), lightgbm.Dataset(x, y), TREES), 0
        ),
        "ExtraTrees": timed(lambda: extra.fit(x, y), 0),
    }


if __name__ == "__main__":
    main()
