"""Corpora and detectors for the benchmarks, made on first use. Nothing was tuned on them."""

import os
from functools import cache
from pathlib import Path

import numpy as np
import soundfile
import soxr
from timing import EARMARK, Timing, command

from earmark.corpus.composed import compose
from earmark.corpus.synthesis import RATE, SOUNDS, noise

SAMPLE_RATE, SECONDS = 32_000, 10
SIZES = (100, 1000)  # clips
FEWER = (20, 200)  # clips, where a plain version would take minutes on SIZES
MINUTES = (2, 20)
ROOT = Path(os.environ.get("EARMARK_BENCH", "outputs/bench")).absolute()
MODELS = {
    "default": ["model.encoder=compact"],
    "cnn9": ["model=cnn9", "model.width=0.25", "batch.size=8"],
    "pretrained": ["model=pretrained", f'model.name="{ROOT / "whisper"}"', "model.size=128", "batch.size=8"],
    "car_forest": ["model=car_forest", "augmentation=none", "model.tests=2000"],
}
DETECTORS = [*MODELS, "fusion"]


@cache
def corpus(clips: int) -> Path:
    """A `folder` corpus of 10 s mixtures at 32 kHz: that many to train on, and as many to validate on."""
    root = ROOT / f"corpus_{clips}"
    if not (root / ".whole").exists():
        rng = np.random.default_rng(clips)
        sounds = [(name, soxr.resample(SOUNDS[name](rng), RATE, SAMPLE_RATE)) for name in list(SOUNDS) * 20]
        beds = noise(rng, 6 * SECONDS * SAMPLE_RATE, SAMPLE_RATE)
        for part in "train", "validation":
            (root / part).mkdir(parents=True, exist_ok=True)
            for number in range(clips):
                chosen = [sounds[i] for i in rng.integers(len(sounds), size=4)]
                bed = beds[rng.integers(5 * SECONDS * SAMPLE_RATE) :][: SECONDS * SAMPLE_RATE]
                mixed, events = compose(rng, bed, chosen, SAMPLE_RATE, (-6, 12))
                soundfile.write(root / part / f"{number}.wav", 0.01 * mixed, SAMPLE_RATE)
                (root / part / f"{number}.txt").write_text(
                    "".join(f"{a:.4f}\t{b:.4f}\t{c}\n" for a, b, c in events)
                )
        (root / ".whole").touch()
    return root


def recording(minutes: int) -> Path:
    """The small corpus's clips end to end, over and over."""
    path = ROOT / f"{minutes}_minutes.wav"
    if not path.exists():
        clips = [soundfile.read(file, dtype="int16")[0] for file in corpus(SIZES[0]).glob("validation/*.wav")]
        with soundfile.SoundFile(path.with_suffix(".part"), "w", SAMPLE_RATE, 1, format="WAV") as out:
            for number in range(minutes * 60 // SECONDS):
                out.write(clips[number % len(clips)])
        path.with_suffix(".part").rename(path)
    return path


def settings(clips: int) -> list[str]:
    return ["data=folder", f'data.root="{corpus(clips)}"', "logger=csv"]


def whisper() -> None:
    """Save a random encoder of Whisper's shape, with a third of whisper-tiny's width and half of its layers."""
    if not (ROOT / "whisper/model.safetensors").exists():
        import transformers

        transformers.set_seed(0)
        transformers.logging.disable_progress_bar()
        encoder = {"d_model": 128, "encoder_layers": 2, "encoder_attention_heads": 2, "encoder_ffn_dim": 512}
        unused = {"decoder_layers": 1, "decoder_attention_heads": 2, "decoder_ffn_dim": 32}
        config = transformers.WhisperConfig(**encoder, **unused)
        transformers.WhisperModel(config).save_pretrained(ROOT / "whisper")


def train(model: str, clips: int, steps: int, folder: Path, **environment: str) -> Timing:
    if model == "pretrained":
        whisper()
    length = ["trainer.epochs=1"] + [f"trainer.max_steps={steps}"] * (model != "car_forest")
    words = *MODELS[model], *settings(clips), *length, f'hydra.run.dir="{folder}"', "overwrite=true"
    return command(*EARMARK, "train", *words, **environment)


def detector(model: str) -> Path:
    """A run's folder. `fusion` is the mean of the default network and CaR-Forest."""
    folder = ROOT / f"{model}_{SIZES[0]}"
    if not (folder / "metrics.json").exists():
        if model == "fusion":
            members = f'members=["{detector("default")}","{detector("car_forest")}"]'
            command(
                *EARMARK, "fuse", "fusion=mean", members, *settings(SIZES[0]), f'hydra.run.dir="{folder}"'
            )
        else:
            train(model, SIZES[0], 100, folder)
    return folder
