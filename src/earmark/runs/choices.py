"""Values for the settings that say `auto`, from the corpus and the machine."""

import logging
import math
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from statistics import median_low
from typing import Any, NamedTuple

import numpy as np

from earmark.corpus.corpus import Corpus
from earmark.machine import device_type
from earmark.metrics.scoring import Scoring
from earmark.neural.pretrained_families import HOP, RATE
from earmark.runs.config import checked

FRAMES = (0.004, 0.064)  # seconds: the shortest and the longest output frame
FRAMES_A_CLIP = 156.25  # 10 s of the longest frames
LONGEST_CLIP = 30.0
ULTRASOUND = 96_000  # Hz; nobody records at a higher rate but for ultrasound
LARGE = 7200  # seconds of labelled audio, from which a CPU trains the deeper encoder
ISOLATED_WORTH = 20  # an isolated event counts this many times its length: each draw composes a new scene


class Size(NamedTuple):
    encoder: str
    batch: int
    passes: int  # over the labelled audio
    steps: tuple[int, int]  # fewest and most
    teaching: float  # the weight of the teacher's labels, which double the cost of a labelled clip


SIZES = {
    "small": Size("slim", 24, 100, (400, 4000), 0.0),
    "large": Size("cnn9", 24, 100, (400, 3000), 0.0),
    "gpu": Size("cnn9", 64, 400, (1000, 6000), 1.0),
}
log = logging.getLogger(__name__)


def resolve(given: dict[str, Any], corpus: Corpus) -> dict[str, Any]:
    """Each choice sees the earlier ones, and the user's own values in their place."""
    config, device = deepcopy(given), device_type(given["trainer"]["accelerator"])
    features, model, batch = config["features"], config["model"], config["batch"]
    frame = _frame(corpus, checked(Scoring, given["scoring"]))
    labelled = sum(r.duration for r in corpus.strong + corpus.weak)
    labelled += ISOLATED_WORTH * sum(r.duration for r in corpus.isolated)
    size = SIZES["gpu" if device == "cuda" else "large" if labelled >= LARGE else "small"]

    def clip() -> float:
        return float(FRAMES_A_CLIP * features.get("hop", HOP / RATE) * model["time_pooling"])

    choices: dict[str, Callable[[], object]] = {
        "model.encoder": lambda: size.encoder,
        "model.pooling": lambda: "stride" if model["encoder"] == "slim" else "max",
        "features.sample_rate": lambda: _rate(corpus),
        "features.low": lambda: _lowest(features["sample_rate"]),
        "features.high": lambda: features["sample_rate"] * 7 / 16,
        "features.hop": lambda: frame / (4 if model.get("encoder") == "cnn9" else 2),
        "features.window": lambda: max(2 * features["hop"], 0.008),
        "model.time_pooling": lambda: 2 ** int(np.clip(round(math.log2(frame / features["hop"])), 0, 3)),
        "model.width": lambda: (1.0 if model["encoder"] == "slim" else 0.25) * (2 if device == "cuda" else 1),
        "model.clip_pooling": lambda: "max" if _has_times(corpus, config) else "features",
        "batch.size": lambda: size.batch,
        "batch.seconds": lambda: _clip(corpus, clip()),
        "trainer.max_steps": lambda: _steps(size, labelled / batch["size"] / max(batch["seconds"], clip())),
        "teacher.weight": lambda: size.teaching,
        "pseudo_labels.tagger_steps": lambda: config["trainer"]["max_steps"],
    }
    chosen = []
    for name, choice in choices.items():
        group, key = name.split(".")
        if config[group] and config[group].get(key) == "auto":
            # A choice that fails follows from a bad value, which the check of the whole config names.
            with suppress(TypeError, ValueError, KeyError, ArithmeticError):
                config[group][key] = choice()
                chosen.append(f"{name}={config[group][key]}")
    if chosen:
        log.info(f"\nChosen for this corpus and {device}: {' '.join(chosen)}\n")
    return config


def _rate(corpus: Corpus) -> int:
    rate = median_low(r.sample_rate for r in corpus.strong + corpus.isolated + corpus.weak)
    return min(rate, 384_000 if rate > ULTRASOUND else 32_000)


def _lowest(rate: int) -> float:
    return rate / 64 if rate > ULTRASOUND else min(50, rate / 320)


def _steps(size: Size, steps_a_pass: float) -> int:
    return int(np.clip(round(size.passes * steps_a_pass, -2), *size.steps))


def _frame(corpus: Corpus, scoring: Scoring) -> float:
    """The longest frame that resolves both the collar and the short events."""
    lengths = [
        e.offset - e.onset for r in corpus.strong + corpus.isolated for e in r.events if e.offset > e.onset
    ]
    needed = min(scoring.collar / 3, np.percentile(lengths, 10) / 3 if lengths else math.inf)
    return min(FRAMES[0] * 2 ** math.floor(math.log2(max(needed / FRAMES[0], 1))), FRAMES[1])


def _clip(corpus: Corpus, seconds: float) -> float:
    """Long enough for most tagged recordings, whose tags hold only for the whole, and no longer than the audio."""
    if corpus.weak:
        seconds = max(seconds, min(np.percentile([r.duration for r in corpus.weak], 90), LONGEST_CLIP))
    longest = max((r.duration for r in corpus.strong + corpus.weak), default=seconds)
    return round(float(max(min(seconds, longest), 0.1)), 3)


def _has_times(corpus: Corpus, config: dict[str, Any]) -> bool:
    demoted = any(
        augmentation["kind"] == "synthetic_tags" for augmentation in config["augmentation"].values()
    )
    return config["batch"]["labels"] != "tags" and bool(corpus.isolated or (corpus.strong and not demoted))
