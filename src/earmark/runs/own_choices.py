"""Automatic choices around a front end or an encoder of one's own."""

import math
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import torch

from earmark.errors import InputError
from earmark.features.own import RATE_NAMES, OwnFrontEndSettings
from earmark.neural import encoders
from earmark.neural.levels import CHANNELS
from earmark.parts import Part, is_part

Config = dict[str, Any]
Choose = Callable[[Config], list[str]]  # fills in a config's `auto`s, and says what it chose
_AUTO = dict.fromkeys(("sample_rate", "window", "hop", "low", "high", "spacing"), "auto")
FITTED: Config = {"kind": "log_mel", "bands": 64, "floor": -200, **_AUTO}  # as features=fitted


def chosen_around_parts(config: Config, choose: Choose) -> list[str]:
    """Fit the parts to what log-mel bands and a built-in encoder would get, and then the rest to the parts."""
    model, features = config["model"], config["features"]
    front_end = Part.model_validate(features) if is_part(features) else None
    encoder = Part.model_validate(model["encoder"]) if is_part(model.get("encoder")) else None
    if model["kind"] not in ("network", "quick_forest") or not (front_end or encoder):
        return choose(config)
    usual, chosen = deepcopy(config), []
    if front_end:
        rate = front_end.value(*RATE_NAMES) or "auto"
        usual["features"] = FITTED | {"sample_rate": rate}
    choose(usual)
    frame = usual["features"]["hop"] * usual["model"]["time_pooling"]
    if front_end:
        values = _arguments(front_end, usual["features"])
        chosen += [f"features.{key}={value}" for key, value in values.items()]
        front_end = front_end.changed(**values)
        measured = OwnFrontEndSettings.measured(front_end)
        features = {
            "kind": "part",
            "sample_rate": measured.sample_rate,
            "hop": measured.hop,
            "bands": measured.bands,
        }
    if encoder and model["levels"] in ("auto", *CHANNELS):
        # An encoder that is made already takes a certain number of channels.
        candidates = [
            usual["model"]["levels"],
            *(("relative", "absolute") if model["levels"] == "auto" else ()),
        ]
        levels, k = _levels_and_pooling(
            encoder, candidates, features["bands"], usual["model"]["time_pooling"]
        )
        if model["levels"] == "auto":
            model["levels"] = levels
            chosen.append(f"model.levels={levels}")
        if model["time_pooling"] != k:
            model["time_pooling"] = k
            chosen.append(f"model.time_pooling={k}")
        if features["hop"] == "auto":
            features["hop"] = frame / 2 ** min(round(math.log2(k)), 3)
            chosen.append(f"features.hop={features['hop']}")
    config["features"] = features  # what the other choices need to know of the front end
    chosen += choose(config)
    config["features"] = front_end or features
    return chosen


def _levels_and_pooling(encoder: Part, candidates: list[str], bands: int, usual: int) -> tuple[str, int]:
    """The first of these levels whose channels the encoder takes, and the k by which it divides the frames."""
    failures = []
    for levels in dict.fromkeys(candidates):
        try:
            with torch.random.fork_rng([]):
                module = encoders.built(encoder, CHANNELS[levels], bands, usual)
                return levels, encoders.time_pooling_of(module, CHANNELS[levels], bands)
        except InputError as error:
            failures.append(error)
    raise failures[0]


def _arguments(front_end: Part, usual: Config) -> Config:
    """Values for the arguments that say `auto`, under nnAudio's and torchaudio's names, and for a missing rate."""
    rate, low, high = usual["sample_rate"], usual["low"], usual["high"]
    hop = 2 ** round(math.log2(usual["hop"] * rate))
    numbers: Config = {
        key: value for key, value in front_end.arguments.items() if isinstance(value, int | float)
    }
    bins = None
    if per_octave := numbers.get("bins_per_octave"):  # each octave halves the hop
        high = numbers.get("fmax") or high
        low = numbers.get("fmin") or max(low, 2 * high / (numbers.get("hop_length") or hop))
        if not 0 < low < high:
            raise InputError(
                f"The front end would reach from {low} to {high} Hz. Set features.fmin and fmax."
            )
        bins = math.floor(per_octave * math.log2(high / low)) + 1
    window = 2 ** math.ceil(math.log2(max(usual["window"] * rate, hop, 256)))
    known = {"sr": rate, "sample_rate": rate, "hop_length": hop, "n_fft": window}
    known |= {"fmin": low, "f_min": low, "fmax": high, "f_max": high, "n_bins": bins}
    values = {key: value for key, value in known.items() if front_end.arguments.get(key) == "auto"}
    if front_end.value(*RATE_NAMES) is None:
        values["sr" if "sr" in front_end.parameters else "sample_rate"] = rate
    return values
