"""Values for the settings that say `auto`, from the corpus and the machine."""

import logging
import math
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np

from earmark.corpus.corpus import Corpus
from earmark.metrics.scoring import Scoring
from earmark.training.config import checked
from earmark.training.engine import device_type

FRAMES = (0.004, 0.064)  # seconds: the shortest and the longest output frame
FRAMES_A_CLIP = 156.25  # 10 s of the longest frames
LONGEST_CLIP = 30.0
PASSES = {"cpu": 100, "mps": 100, "cuda": 400}  # over the labelled audio
STEPS = {"cpu": (400, 4000), "mps": (400, 4000), "cuda": (1000, 7000)}
ISOLATED_WORTH = 20  # an isolated event counts this many times its length: each draw composes a new scene

log = logging.getLogger(__name__)


def resolve(given: dict[str, Any], corpus: Corpus) -> dict[str, Any]:
    """Each choice sees the earlier ones, and the user's own values in their place."""
    config, chosen = deepcopy(given), []
    device = device_type(given["trainer"]["accelerator"])
    training = corpus.strong + corpus.isolated + corpus.tagged

    def choose(group: str, key: str, value: Callable[[], object]) -> None:
        if config[group].get(key) == "auto":
            try:
                config[group][key] = value()
            except (TypeError, ValueError, KeyError, ArithmeticError):
                return  # it follows from a bad value, which the check of the whole config names
            chosen.append(f"{group}.{key}={config[group][key]}")

    features, model, batch = config["features"], config["model"], config["batch"]
    frame = _frame(corpus, checked(Scoring, given["scoring"]))
    choose(
        "features",
        "sample_rate",
        lambda: min(32_000, int(np.percentile([r.sample_rate for r in training], 50, method="lower"))),
    )
    choose("features", "high", lambda: features["sample_rate"] * 7 / 16)
    choose("features", "hop", lambda: frame / 2)
    choose("features", "window", lambda: max(2 * features["hop"], 0.008))
    choose(
        "model", "time_pooling", lambda: 2 ** int(np.clip(round(math.log2(frame / features["hop"])), 0, 3))
    )
    choose("model", "width", lambda: 2.0 if device == "cuda" else 1.0)
    choose("model", "clip_pooling", lambda: "max" if _has_times(corpus, config) else "features")
    choose("batch", "size", lambda: 64 if device == "cuda" else 24)
    choose("batch", "seconds", lambda: _clip(corpus, FRAMES_A_CLIP * features["hop"] * model["time_pooling"]))
    labelled = sum(r.duration for r in corpus.strong + corpus.tagged) + ISOLATED_WORTH * sum(
        r.duration for r in corpus.isolated
    )
    choose(
        "trainer",
        "max_steps",
        lambda: int(
            np.clip(round(PASSES[device] * labelled / batch["size"] / batch["seconds"], -2), *STEPS[device])
        ),
    )
    if config["pseudo_labels"]:
        choose("pseudo_labels", "tagger_steps", lambda: config["trainer"]["max_steps"])
    if chosen:
        log.info(f"\nChosen for this corpus and {device}: {' '.join(chosen)}\n")
    return config


def _frame(corpus: Corpus, scoring: Scoring) -> float:
    """The longest frame that resolves both the collar and the short events."""
    lengths = [
        e.offset - e.onset for r in corpus.strong + corpus.isolated for e in r.events if e.offset > e.onset
    ]
    needed = min(scoring.collar / 3, np.percentile(lengths, 10) / 3 if lengths else math.inf)
    return min(FRAMES[0] * 2 ** math.floor(math.log2(max(needed / FRAMES[0], 1))), FRAMES[1])


def _clip(corpus: Corpus, seconds: float) -> float:
    """Long enough for most tagged recordings, whose tags hold only for the whole, and no longer than the audio."""
    if corpus.tagged:
        seconds = max(seconds, min(np.percentile([r.duration for r in corpus.tagged], 90), LONGEST_CLIP))
    longest = max((r.duration for r in corpus.strong + corpus.tagged), default=seconds)
    return round(float(max(min(seconds, longest), 0.1)), 3)


def _has_times(corpus: Corpus, config: dict[str, Any]) -> bool:
    demoted = any(
        augmentation["kind"] == "synthetic_tags" for augmentation in config["augmentation"].values()
    )
    return config["batch"]["labels"] != "tags" and bool(corpus.isolated or (corpus.strong and not demoted))
