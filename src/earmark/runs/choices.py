"""Values for the settings that say `auto`, from the corpus and the machine."""

import logging
import math
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from functools import partial, reduce
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from earmark.corpus.corpus import Corpus
from earmark.corpus.stretches import labelled_stretches, seconds
from earmark.machine import device_type, free_memory
from earmark.metrics.scoring import Scoring
from earmark.neural.pretrained_families import HOP, RATE
from earmark.runs.config import ScoringConfig, checked
from earmark.runs.front_end import FrontEndChoices
from earmark.runs.overrides import setting
from earmark.runs.own_choices import chosen_around_parts

FRAMES = (0.004, 0.064)  # seconds: the shortest and the longest output frame
FRAMES_A_CLIP = 156.25  # 10 s of the longest frames
LONGEST_CLIP = 30.0
LARGE = 7200  # seconds of labelled audio, from which a CPU trains the deeper encoder
BYTES_A_VALUE = 3500  # that a step of a full-width CNN9 needs for each value of the spectrogram, in float32
ISOLATED_WORTH = 20  # an isolated event counts this many times its length: each draw composes a new mixture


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
    config, device = deepcopy(given), device_type(given["trainer"]["accelerator"])
    if chosen := chosen_around_parts(config, partial(_choose, corpus, device)):
        log.info(f"\nChosen for this corpus and {device}: {' '.join(chosen)}\n")
    return config


def _choose(corpus: Corpus, device: str, config: dict[str, Any]) -> list[str]:
    """Each choice sees the earlier ones, and the user's own values in their place."""
    features, model, batch = config["features"], config["model"], config["batch"]
    frame = _frame(corpus, checked(ScoringConfig, {"scoring": config["scoring"]}).scoring)
    labelled = sum(seconds(labelled_stretches(r)) for r in corpus.strong + corpus.weak)
    labelled += ISOLATED_WORTH * sum(r.duration for r in corpus.isolated)
    size = SIZES["gpu" if device == "cuda" else "large" if labelled >= LARGE else "small"]
    front_end = FrontEndChoices(corpus, features)

    def clip() -> float:
        return float(FRAMES_A_CLIP * features.get("hop", HOP / RATE) * model["time_pooling"])

    choices: dict[str, Callable[[], object]] = {
        "model.encoder": lambda: size.encoder,
        "model.pooling": lambda: "stride" if model["encoder"] == "slim" else "max",
        "features.sample_rate": front_end.rate,
        "features.low": front_end.low,
        "features.high": front_end.high,
        "features.spacing": front_end.spacing,
        "features.hop": lambda: frame / (4 if model.get("encoder") == "cnn9" else 2),
        "features.window": front_end.window,
        "model.time_pooling": lambda: 2 ** int(np.clip(round(math.log2(frame / features["hop"])), 0, 3)),
        "model.width": lambda: (1.0 if model["encoder"] == "slim" else 0.25) * (2 if device == "cuda" else 1),
        "model.clip_pooling": lambda: "max" if _has_times(corpus, config) else "features",
        "batch.seconds": lambda: _clip(corpus, clip()),
        "batch.size": lambda: (
            _fitting(size.batch, config, free_memory(device)) if device == "cuda" else size.batch
        ),
        "model.levels": lambda: front_end.levels(batch["seconds"]),
        "model.silence": front_end.silence,
        "augmentation.warp.pitch": front_end.pitch,
        "trainer.max_steps": lambda: _steps(size, labelled / batch["size"] / max(batch["seconds"], clip())),
        "teacher.weight": lambda: size.teaching,
        "pseudo_labels.tagger_steps": lambda: config["trainer"]["max_steps"],
    }
    chosen = []
    for name, choice in choices.items():
        *path, key = name.split(".")
        group = reduce(lambda outer, step: outer.get(step) or {}, path, config)
        if group.get(key) == "auto":
            # A choice that fails follows from a bad value, which the check of the whole config names.
            with suppress(TypeError, ValueError, KeyError, ArithmeticError):
                group[key] = choice()
                chosen.append(f"{name}={group[key]}")
    return chosen


def _fitting(most: int, config: dict[str, Any], free: int) -> int:
    """The batch, halved until a step fits half of the free bytes. The training audio may take most of the rest."""
    features, length = config["features"], config["batch"]["seconds"]
    values = length / features.get("hop", HOP / RATE) * features.get("bands", 128)
    clip = values * BYTES_A_VALUE * config["model"].get("width", 1) + 16 * length * features["sample_rate"]
    return int(np.clip(2 ** math.floor(math.log2(max(free / 2 / clip, 1))), 2, most))


def _steps(size: Size, steps_a_pass: float) -> int:
    return int(np.clip(round(size.passes * steps_a_pass, -2), *size.steps))


def _frame(corpus: Corpus, scoring: Scoring) -> float:
    """The longest frame that resolves both the collar and the short events."""
    lengths = [
        e.offset - e.onset for r in corpus.strong + corpus.isolated for e in r.events if e.offset > e.onset
    ]
    for recording in corpus.strong:  # a point lasts until the next of its class
        points = sorted((e.label, e.onset) for e in recording.events if e.offset == e.onset)
        lengths += [b - a for (one, a), (other, b) in pairwise(points) if one == other and b > a]
    needed = min(scoring.collar / 3, np.percentile(lengths, 10) / 3 if lengths else math.inf)
    return min(FRAMES[0] * 2 ** math.floor(math.log2(max(needed / FRAMES[0], 1))), FRAMES[1])


def _clip(corpus: Corpus, length: float) -> float:
    """Long enough for most tagged recordings, whose tags hold only for the whole, and no longer than the audio."""
    if corpus.weak:
        length = max(length, min(np.percentile([r.duration for r in corpus.weak], 90), LONGEST_CLIP))
    stretches = (stretch for r in corpus.strong + corpus.weak for stretch in labelled_stretches(r))
    longest = max((offset - onset for onset, offset in stretches), default=length)
    return round(float(max(min(length, longest), 0.1)), 3)


def _has_times(corpus: Corpus, config: dict[str, Any]) -> bool:
    demoted = any(
        setting(augmentation, "kind") == "synthetic_tags" for augmentation in config["augmentation"].values()
    )
    return config["batch"]["labels"] != "tags" and bool(corpus.isolated or (corpus.strong and not demoted))
