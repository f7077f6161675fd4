"""Small networks, decoders and corpora for the tests."""

import json
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
import soundfile
import torch

from earmark.cli.main import run
from earmark.corpus.corpus import Event, Recording
from earmark.decoding.boxes import BoxDecoder
from earmark.decoding.threshold import ThresholdDecoder
from earmark.decoding.viterbi import ViterbiDecoder
from earmark.detector.detector import Single
from earmark.neural.network import MelNetwork, NetworkSettings
from earmark.training.network_module import NetworkModule

RATE = 8000
FEATURES = dict(
    kind="log_mel", sample_rate=RATE, window=0.032, hop=0.016, bands=16, low=50, high=4000, floor=-200
)
ARCHITECTURE = dict(
    kind="network", levels="relative", encoder="slim", width=0.125, time_pooling=2, pooling="max", recurrent="lstm",
    recurrent_layers=1, residual=True, dropout=0.0, clip_pooling="max",
)  # fmt: skip
TINY = [
    "data.size=0.1",
    "model.width=0.125",
    "batch.size=4",
    "batch.seconds=2",
    "trainer.max_steps=4",
    "trainer.epochs=2",
]
QUIET = ["trainer.progress=false", "trainer.accelerator=cpu"]


def network(classes=3, seed=0, window=2.0, features=None, **architecture):
    """Untrained, but with scores that swing, so that there are events to compare."""
    torch.manual_seed(seed)
    architecture["pooling"] = (
        "stride" if architecture.get("encoder", "slim") in ("slim", "compact") else "max"
    )
    fields = {"features": FEATURES | (features or {}), "architecture": ARCHITECTURE | architecture}
    made = MelNetwork(NetworkSettings(kind="network", window=window, **fields), classes).eval()
    with torch.no_grad():
        sound = torch.from_numpy(bursts(4, seed, made.sample_rate))[None]
        logits = made.head(made.embed(sound))[0]
        made.head.bias.sub_(logits.mean(0)).mul_(2 / logits.std(0))
        made.head.weight.mul_(2 / logits.std(0)[:, None])
    return made


def threshold_decoder(classes=3, **changes):
    values = dict(median=0.1, clip_threshold=0, threshold=0.5, peak=0.7, gap=0.1, shortest=0.05) | changes
    return ThresholdDecoder(kind="threshold", **{key: (value,) * classes for key, value in values.items()})


def box_decoder(classes=3, step=0.13):
    return BoxDecoder(
        kind="boxes", step=(step,) * classes, merge=(1.5,) * classes, threshold=(0.5,) * classes
    )


def viterbi_decoder(classes=3, **changes):
    values = dict(weight=0.25, floor=0.3, ease=1.5, threshold=0.4, gap=0, shortest=0) | changes
    return ViterbiDecoder(kind="viterbi", **{key: (value,) * classes for key, value in values.items()})


def detector(classes=("a", "b", "c"), decoder=None, **settings):
    return Single(network(len(classes), **settings), decoder or threshold_decoder(len(classes)), classes)


def bursts(seconds, seed=0, rate=RATE):
    """Tones that come and go over noise."""
    rng, time = np.random.default_rng(seed), np.arange(round(seconds * rate)) / rate
    sound = 0.01 * rng.standard_normal(len(time))
    for onset in rng.uniform(0, seconds, int(2 * seconds) + 1):
        during = slice(int(onset * rate), int((onset + rng.uniform(0.1, 0.6)) * rate))
        sound[during] += 0.1 * np.sin(2 * np.pi * rng.uniform(200, 3500) * time[during])
    return sound.astype(np.float32)


def recording(path, samples, events=(), tags=(), rate=RATE):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, "FLOAT")
    return Recording(
        path.name, path, len(samples) / rate, rate, tuple(Event(*e) for e in events), tuple(tags)
    )


def wandering_scores(frames, classes, seed):
    """(frames, 2, classes): smooth frame scores, and their maximum as the clip score."""
    noise = np.random.default_rng(seed).standard_normal((frames + 6, classes))
    scores = 1 / (1 + np.exp(-sum(noise[i : i + frames] for i in range(6))))
    return np.stack([scores, np.broadcast_to(scores.max(0), scores.shape)], 1).astype(np.float32)


def train(folder, *overrides, logger="csv", status=0):
    """A tiny run, or a sweep if the overrides start with -m. Returns a finished run's metrics."""
    place = "sweep" if "-m" in overrides else "run"
    keys = {override.partition("=")[0] for override in overrides}
    tiny = [override for override in TINY + QUIET if override.partition("=")[0] not in keys]
    assert run(["train", *overrides, *tiny, f"logger={logger}", f'hydra.{place}.dir="{folder}"']) == status
    return json.loads((folder / "metrics.json").read_text()) if (folder / "metrics.json").exists() else None


@contextmanager
def interrupted_at(step):
    """Within this, a network's training is stopped as by Ctrl-C before that step."""
    original = NetworkModule.training_step

    def training_step(module, *args):
        if module.global_step == step:
            raise KeyboardInterrupt
        return original(module, *args)

    with patch.object(NetworkModule, "training_step", training_step):
        yield
