"""A training script as one would write it, from files to scores, for the model of a finished run.

    python benchmarks/plain_training.py RUN CORPUS STEPS [--first-step]

Features come from librosa, once, and stay in memory. A network is the run's own, with its batch size, in eager
float32 with Adam. In place of a forest stands one ExtraTreesClassifier a class, with as many trees of the same depth,
on the same cepstra. Validation is a median filter, a threshold and sed_eval.

This is a lighter job than `earmark train`, which also augments, tunes the decoder, takes PSDS and writes a report.
The trees try 64 tests at a node where ours try 2,000, and place no onsets; forest.py compares like with like.
"""

import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import librosa
import numpy as np
import torch
import yaml
from plain_detection import cepstra, events, log_mel, predict
from plain_labels import labelled, sed_eval

import earmark

Scorer = Callable[[np.ndarray], np.ndarray]  # (clips, frames, features) -> (clips, frames, classes)


def features(model: Any, files: Iterable[Path]) -> np.ndarray:
    front_end = cepstra if model.settings.kind == "forest" else log_mel
    return np.stack([front_end(model, librosa.load(file, sr=model.sample_rate)[0]) for file in files])


def network(model: Any, inputs: np.ndarray, targets: np.ndarray, steps: int, batch: int) -> Scorer:
    optimiser = torch.optim.Adam(model.train().parameters())
    for chosen in np.random.default_rng(0).integers(len(inputs), size=(steps, batch)):
        scores = predict(model, torch.from_numpy(inputs[chosen]))
        optimiser.zero_grad()
        torch.nn.functional.binary_cross_entropy(scores, torch.from_numpy(targets[chosen])).backward()
        optimiser.step()
    return torch.no_grad()(
        lambda x: torch.cat(
            [predict(model.eval(), some) for some in torch.from_numpy(x).split(batch)]
        ).numpy()
    )


def forest(model: Any, inputs: np.ndarray, targets: np.ndarray) -> Scorer:
    from sklearn.ensemble import ExtraTreesClassifier

    size = {"n_estimators": model.settings.trees, "max_depth": model.settings.depth, "min_samples_split": 21}
    draws = {"max_features": None, "bootstrap": True, "max_samples": 0.5}
    forests = [
        ExtraTreesClassifier(**size, **draws, n_jobs=-1).fit(np.vstack(inputs), own)
        for own in np.vstack(targets).T
    ]
    return lambda x: np.stack([f.predict_proba(np.vstack(x))[:, 1].reshape(len(x), -1) for f in forests], -1)


def main(run: Path, corpus: Path, steps: int, first_step: bool) -> None:
    detector = earmark.load(run, "cpu")
    model, hop, classes = detector.model, detector.hop, detector.classes
    train = labelled(corpus / "train", classes)
    inputs = features(model, train)
    frames = inputs.shape[1] * getattr(model, "feature_hop", model.hop) // model.hop
    targets = np.zeros((len(inputs), frames, len(classes)), np.float32)
    for target, own in zip(targets, train.values(), strict=True):
        for label, onset, offset in own:
            target[round(onset / hop) : round(offset / hop), label] = 1
    if model.settings.kind == "forest":
        scorer = forest(model, inputs, targets)
    else:
        batch = yaml.safe_load((run / "config.yaml").read_text())["batch"]["size"]
        scorer = network(model, inputs, targets, steps, batch)
    if not first_step:
        validation = labelled(corpus / "validation", classes)
        found = [events(scores, hop) for scores in scorer(features(model, validation))]
        print(sed_eval(validation.values(), found, range(len(classes))))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]), "--first-step" in sys.argv)
