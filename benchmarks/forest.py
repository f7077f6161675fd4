"""Time the forest on a corpus in DCASE 2016 task 2's layout: growing, features, a whole run, and detection.

On the CPU, growing stands beside LightGBM's random forest and scikit-learn's ExtraTrees, which get the same
segments, depth and number of trees, and all 2,016 differences ready made.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import torch
import yaml
from timing import EARMARK, Timing, command, timed

import earmark
from earmark.corpus.layouts import read_layout
from earmark.data.crops import BatchSettings
from earmark.data.module import SoundDataModule
from earmark.data.overlap_mix import OverlapMix
from earmark.features.gammatone import GammatoneCepstra
from earmark.forest.candidates import Candidates
from earmark.forest.growing import Examples, Sapling, grow, kernel_for
from earmark.training.forest_segments import Segments

TREES, DEPTH, GAMMA, TESTS, MIN_SEGMENTS = 10, 12, 9, 20_000, 20
PEER_SEGMENTS, GPU_SEGMENTS = 100_000, 300_000  # each tree grows on half


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument(
        "--run", type=Path, help="a finished run of car_forest_task2, instead of timing a new one"
    )
    parser.add_argument(
        "--no-peers", action="store_true", help="skip LightGBM and ExtraTrees, which take minutes"
    )
    args = parser.parse_args()
    device, corpus = torch.device(args.device), read_layout("dcase2016_task2", args.root)
    with tempfile.TemporaryDirectory() as scratch:
        run = args.run or whole_run(args.root, Path(scratch), device)
        detector, config = earmark.load(run, device), yaml.safe_load((run / "config.yaml").read_text())

    seconds = timed(
        lambda: [detector.detect(recording.path) for recording in corpus.validation[:6]], 1
    ).seconds
    print(f"detection, from files: {sum(r.duration for r in corpus.validation[:6]) / seconds:.0f}x real time")
    cepstra = detector.model.cepstra
    features(cepstra, device)

    mix = OverlapMix(**config["augmentation"]["overlap_mix"])
    data = SoundDataModule(
        corpus, cepstra.settings.sample_rate, BatchSettings(**config["batch"]), [mix], 0, "unused"
    )
    segments = Segments(data, cepstra, mix, progress=False)
    examples = [segments.examples(label) for label in range(len(corpus.classes))]
    if device.type == "cuda":
        growing(segments.features, [resampled(own, GPU_SEGMENTS) for own in examples], device)
        return
    typical = sorted(examples, key=lambda own: len(own.rows))[len(examples) // 2]
    growing(segments.features, [resampled(typical, PEER_SEGMENTS // 10)], device)
    chosen = resampled(typical, PEER_SEGMENTS)
    ours = growing(segments.features, [chosen], device)
    for name, (seconds, *_) in () if args.no_peers else peers(segments.features, chosen).items():
        print(f"  {name}: {seconds:.1f} s, {seconds / ours:.1f}x ours")


def whole_run(root: Path, scratch: Path, device: torch.device) -> Path:
    """From files to scores in a new process, with no audio decoded yet."""
    settings = [f'data.root="{root}"', f'hydra.run.dir="{scratch}/run"', f"trainer.accelerator={device.type}"]
    words = *EARMARK, "train", "experiment=car_forest_task2", "logger=csv", *settings
    whole = command(*words, EARMARK_CACHE=str(scratch / "cache"))
    print(f"whole run: {whole.seconds:.0f} s, {whole.megabytes / 1024:.1f} GB")
    for part, scores in json.loads((scratch / "run/metrics.json").read_text()).items():
        print(f"  {part}: segment error rate {scores['segment_er']:.4f}, F1 {scores['segment_f1_micro']:.4f}")
    return scratch / "run"


def features(cepstra: GammatoneCepstra, device: torch.device) -> None:
    from nnAudio.features import Gammatonegram

    own = cepstra.settings
    shape = {"n_bins": own.bands, "hop_length": cepstra.hop, "fmin": own.low, "fmax": own.high}
    theirs = Gammatonegram(own.sample_rate, len(cepstra.window), power=1, verbose=False, **shape).to(device)
    for clips in (1, 10):
        audio = torch.randn(clips, 10 * own.sample_rate, device=device)
        jobs = lambda x: cepstra(x, clean=True), cepstra, lambda x: theirs(x).log().mT @ cepstra.dct
        ours, denoised, peer = (timed(lambda job=job, audio=audio: job(audio)).seconds for job in jobs)
        print(
            f"cepstra of {10 * clips} s: {ours * 1e3:.1f} ms ({denoised * 1e3:.1f} with noise subtraction); "
            f"nnAudio {peer * 1e3:.1f} ms, {peer / ours:.1f}x ours"
        )


def resampled(examples: Examples, count: int) -> Examples:
    """Exactly so many segments, repeating some where a class has too few."""
    total = len(examples.rows)
    chosen = torch.randperm(max(total, count), generator=torch.Generator().manual_seed(0))[:count]
    chosen = (chosen % total).sort().values
    return Examples(examples.rows[chosen], examples.distances[chosen[chosen < len(examples.distances)]])


def growing(x: torch.Tensor, classes: list[Examples], device: torch.device) -> float:
    x, classes = x.to(device), [Examples(*(tensor.to(device) for tensor in own)) for own in classes]

    def job() -> None:
        generator = torch.Generator(device).manual_seed(0)
        candidates = Candidates.draw(x.shape[1], TESTS, torch.Generator().manual_seed(0), device)
        saplings = [Sapling.draw(own, 0.5, DEPTH, generator) for own in classes for _ in range(TREES)]
        grow(x, saplings, candidates, GAMMA, MIN_SEGMENTS, kernel_for(device)[0])

    seconds = timed(job).seconds
    print(f"{TREES * len(classes)} trees on {len(classes[0].rows) // 2:,} segments each: {seconds:.2f} s")
    return seconds


def peers(features: torch.Tensor, examples: Examples) -> dict[str, Timing]:
    import lightgbm
    from sklearn.ensemble import ExtraTreesClassifier

    x, threads = features[examples.rows].float().numpy(), torch.get_num_threads()
    r, q = np.triu_indices(x.shape[1], 1)
    x, y = np.asfortranarray(x[:, r] - x[:, q]), np.arange(len(x)) < len(examples.distances)
    settings = {"objective": "binary", "boosting": "rf", "bagging_fraction": 0.5, "bagging_freq": 1}
    sizes = {"max_depth": DEPTH, "num_leaves": 2**DEPTH, "min_data_in_leaf": MIN_SEGMENTS, "max_bin": 15}
    rest = {"histogram_pool_size": 2048, "num_threads": threads, "force_col_wise": True, "verbose": -1}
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
            lambda: lightgbm.train(settings | sizes | rest, lightgbm.Dataset(x, y), TREES), 0
        ),
        "ExtraTrees": timed(lambda: extra.fit(x, y), 0),
    }


if __name__ == "__main__":
    main()
