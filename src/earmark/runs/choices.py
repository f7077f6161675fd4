"""Values for the settings that say `auto`, from the corpus and the machine."""

import logging
import math
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import partial, reduce
from itertools import pairwise
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from earmark.corpus.corpus import Corpus
from earmark.corpus.stretches import labelled_stretches, seconds
from earmark.machine import device_type, free_memory
from earmark.metrics.scoring import Scoring
from earmark.neural.encoders import STRIDED, most_pooling
from earmark.neural.pretrained_families import HOP, RATE
from earmark.runs.config import ScoringConfig, checked
from earmark.runs.front_end import FrontEndChoices
from earmark.runs.overrides import setting
from earmark.runs.own_choices import chosen_around_parts

FRAMES = (0.001, 0.064)  # seconds: the shortest and the longest output frame
FRAMES_A_CLIP = 156  # 10 s of the longest frames
LONGEST_CLIP = 30.0
STRETCH = 1.05  # times its usual length, up to which a clip takes in the longest recording
LITTLE = 600  # seconds of labelled audio, under which it shows too few microphones and rooms
LARGE = 7200  # seconds of labelled audio, from which a CPU trains the deeper encoder
BYTES_A_VALUE = 3500  # that a step of a full-width CNN9 needs for each value of the spectrogram, in float32
LONGEST_STEP = 0.128  # seconds in a step of the recurrent layers
MANY_CLASSES = 24  # past which a forest has smaller trees, so that it stays quick and its file small
REFIT = 0.3  # of the steps, added on all labels
ISOLATED_WORTH = 20  # an isolated event counts this many times its length: each draw composes a new mixture

Lengths = list[tuple[str, float]]  # a class and seconds


class Size(NamedTuple):
    encoder: str
    hops: int  # in an output frame
    batch: int
    passes: int  # over the labelled audio
    steps: tuple[int, int]  # fewest and most
    teaching: float  # the weight of the teacher's labels, which double the cost of a labelled clip


SIZES = {
    "small": Size("compact", 2, 16, 100, (500, 3500), 0.0),
    "large": Size("cnn9", 2, 16, 100, (500, 4500), 0.0),
    "gpu": Size("cnn9", 4, 64, 400, (1000, 6000), 1.0),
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
    scoring = checked(ScoringConfig, {"scoring": config["scoring"]}).scoring
    lengths = _event_lengths(corpus)
    frame = _frame(lengths + _point_intervals(corpus), scoring)
    labelled = sum(seconds(labelled_stretches(r)) for r in corpus.strong + corpus.weak)
    labelled += ISOLATED_WORTH * sum(r.duration for r in corpus.isolated)
    size = SIZES["gpu" if device == "cuda" else "large" if labelled >= LARGE else "small"]
    front_end = FrontEndChoices(corpus, features)
    cropped = replace(corpus, weak=()) if model["kind"] == "quick_forest" else corpus

    def clip() -> float:
        rate, hop = features.get("sample_rate", RATE), features.get("hop", HOP / RATE)
        return float(FRAMES_A_CLIP * round(hop * rate) * model["time_pooling"] / rate)

    choices: dict[str, Callable[[], object]] = {
        "model.encoder": lambda: size.encoder,
        "model.pooling": lambda: "stride" if model["encoder"] in STRIDED else "max",
        "features.sample_rate": front_end.rate,
        "features.low": front_end.low,
        "features.high": front_end.high,
        "features.spacing": front_end.spacing,
        "features.hop": lambda: max(frame / size.hops, 8 / features["sample_rate"]),
        "features.window": lambda: front_end.window(_analysis_window(lengths, frame)),
        "model.time_pooling": lambda: 2 ** int(np.clip(round(math.log2(frame / features["hop"])), 0, 3)),
        "model.upsampling": lambda: _upsampling(model, features["hop"] * model["time_pooling"]),
        "model.width": lambda: (
            (1.0 if model["encoder"] in STRIDED else 0.25) * (2 if device == "cuda" else 1)
        ),
        "model.clip_pooling": lambda: "max" if _has_times(corpus, config) else "features",
        "batch.seconds": lambda: _clip(cropped, clip()),
        "batch.size": lambda: (
            _fitting(size.batch, config, free_memory(device)) if device == "cuda" else size.batch
        ),
        "model.levels": lambda: front_end.levels(batch["seconds"]),
        "model.prior": lambda: _prior(corpus),
        "model.silence": front_end.silence,
        "augmentation.warp.pitch": front_end.pitch,
        "augmentation.warp.speed": lambda: round(min(0.2, 0.8 / math.sqrt(len(corpus.classes))), 2),
        "augmentation.channel.filter": lambda: 12 if labelled < LITTLE else 6,
        "trainer.end_early": lambda: config["trainer"]["max_steps"] == "auto" and not config.get("callbacks"),
        "trainer.max_steps": lambda: _steps(size, labelled / batch["size"] / max(batch["seconds"], clip())),
        "trainer.refit_steps": lambda: _refit_steps(corpus, config),
        "model.positives": lambda: 3000 if len(corpus.classes) <= MANY_CLASSES else 1000,
        "model.depth": lambda: 12 if len(corpus.classes) <= MANY_CLASSES else 10,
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


def _prior(corpus: Corpus) -> float:
    """About the share of the time in which the usual class sounds."""
    time = sum(recording.duration for recording in corpus.strong)
    sounding = sum(e.offset - e.onset for recording in corpus.strong for e in recording.events)
    share = sounding / time / len(corpus.classes) if sounding else 0.075
    return round(min(max(share, 0.003), 0.5), 3)


def _refit_steps(corpus: Corpus, config: dict[str, Any]) -> int:
    """Only a validation part that Earmark took from the training labels is given back, and no callback overruled."""
    wanted = corpus.validation_is_held_back and not config.get("callbacks")
    return int(REFIT * config["trainer"]["max_steps"]) if wanted else 0


def _event_lengths(corpus: Corpus) -> Lengths:
    events = (event for recording in corpus.strong + corpus.isolated for event in recording.events)
    return [(label, offset - onset) for onset, offset, label in events if offset > onset]


def _point_intervals(corpus: Corpus) -> Lengths:
    """From each point label to the next of its class."""
    intervals = []
    for recording in corpus.strong + corpus.isolated:
        points = sorted((e.label, e.onset) for e in recording.events if e.offset == e.onset)
        for (label, onset), (following, later) in pairwise(points):
            if label == following and later > onset:
                intervals.append((label, later - onset))
    return intervals


def _frame(lengths: Lengths, scoring: Scoring) -> float:
    """The longest frame of which three fit into the collar and into most events, and one into each class's usual."""
    by_class = defaultdict(list)
    for label, length in lengths:
        by_class[label].append(length)
    needed = [scoring.collar / 3, *(median(own) for own in by_class.values() if len(own) >= 10)]
    if lengths:
        needed.append(float(np.percentile([length for _, length in lengths], 25)) / 3)
    return min(FRAMES[0] * 2 ** math.floor(math.log2(max(min(needed) / FRAMES[0], 1))), FRAMES[1])


def _analysis_window(lengths: Lengths, frame: float) -> float:
    """The longer the usual event, the finer its frequencies can be told apart."""
    # Points are brief, and only their time counts.
    usual = median(length for _, length in lengths) if lengths else 12 * frame
    return FRAMES[0] * 2 ** round(math.log2(min(usual / 6, 4 * frame, FRAMES[1]) / FRAMES[0]))


def _upsampling(model: dict[str, Any], frame: float) -> int:
    most = most_pooling(model["encoder"])
    return int(max(min(4, round(LONGEST_STEP / frame), most // model["time_pooling"]), 1))


def _clip(corpus: Corpus, length: float) -> float:
    """Long enough for most tagged recordings, whose tags hold only for the whole, and no longer than the audio."""
    if corpus.weak:
        length = max(length, min(np.percentile([r.duration for r in corpus.weak], 90), LONGEST_CLIP))
    stretches = (stretch for r in corpus.strong + corpus.weak for stretch in labelled_stretches(r))
    longest = max((offset - onset for onset, offset in stretches), default=length)
    # Recordings that are just over a clip, such as those of 10 s, would each need a second window in detection.
    return round(float(max(longest if longest <= STRETCH * length else length, 0.1)), 7)


def _has_times(corpus: Corpus, config: dict[str, Any]) -> bool:
    demoted = any(
        setting(augmentation, "kind") == "synthetic_tags" for augmentation in config["augmentation"].values()
    )
    return config["batch"]["labels"] != "tags" and bool(corpus.isolated or (corpus.strong and not demoted))
