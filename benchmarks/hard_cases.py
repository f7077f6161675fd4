"""Train the default, with no setting, on sounds that a fixed front end loses, and count false events at silence.

    python benchmarks/hard_cases.py FOLDER [CASE ...] [KEY=VALUE ...]

The corpora and runs stay in FOLDER. A finished run is not trained again.
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

import earmark
from earmark.corpus.synthesis import noise

LAST_BIT = 2**-15


class Case(NamedTuple):
    rate: int
    classes: dict[str, float | None]  # each tone's Hz, or None for a hiss
    lengths: tuple[float, float] = (0.5, 1.5)  # seconds of an event
    seconds: float = 10  # of a recording
    recordings: int = 30


CASES = {
    "ultrasound": Case(96_000, {"low": 25_000, "high": 40_000}),
    "treble": Case(48_000, {"low": 16_000, "high": 20_000}),
    "infrasound": Case(16_000, {"low": 15, "high": 25}, (1.5, 3), 20),
    "hum": Case(44_100, {"low": 50, "high": 60}),
    "wide": Case(96_000, {"low": 15, "middle": 1000, "high": 40_000}, (1.5, 3), 20),
    "long": Case(16_000, {"hiss": None, "tone": 1000}, (30, 30), 100, 20),
}


def write_corpus(folder: Path, case: Case) -> None:
    """Training, validation and test recordings, each with every class once."""
    rng, rate = np.random.default_rng(0), case.rate
    for part, count in {"train": case.recordings, "validation": 8, "test": 10}.items():
        (folder / part).mkdir(parents=True)
        for number in range(count):
            samples, rows = 0.01 * noise(rng, round(case.seconds * rate), rate), []
            slot = case.seconds / len(case.classes)
            for place, label in enumerate(rng.permutation(list(case.classes))):
                length, hz = rng.uniform(*case.lengths), case.classes[label]
                onset = place * slot + rng.uniform(0.5, slot - length - 0.5)
                time = np.arange(round(length * rate)) / rate
                sound = rng.standard_normal(len(time)) if hz is None else 1.4 * np.sin(2 * np.pi * hz * time)
                fade = np.minimum(1, np.minimum(time, length - time) / 0.02)
                samples[round(onset * rate) :][: len(time)] += rng.uniform(0.03, 0.1) * fade * sound
                rows.append(f"{onset:.3f}\t{onset + length:.3f}\t{label}\n")
            soundfile.write(folder / part / f"{part}{number}.wav", samples, rate, "PCM_16")
            (folder / part / f"{part}{number}.txt").write_text("".join(rows))


def train(run: Path, *overrides: str) -> float:
    """The run's event F1 on its test recordings."""
    if not (run / "metrics.json").exists():
        settings = f'hydra.run.dir="{run}"', "logger=csv", "trainer.progress=false", *overrides
        printed = subprocess.check_output([sys.executable, "-m", "earmark", "train", *settings], text=True)
        print(*(line for line in printed.splitlines() if line.startswith("Chosen")))
    return float(json.loads((run / "metrics.json").read_text())["test"]["event_f1_macro"])


def faulty_noises(rng: np.random.Generator, rate: int) -> dict[str, Callable[[], Iterator[np.ndarray]]]:
    """Each gives ten minutes of audio without an event."""

    def clips(seconds: int) -> Iterator[np.ndarray]:
        for _ in range(600 // seconds):
            yield noise(rng, seconds * rate, rate) * 10 ** (rng.uniform(-50, -25) / 20)

    def padded() -> Iterator[np.ndarray]:
        for clip in clips(10):
            before, after = rng.integers(4 * rate, size=2)
            clip[: before * rng.integers(2)], clip[len(clip) - after :] = 0, 0
            yield clip

    def dropouts() -> Iterator[np.ndarray]:
        for clip in clips(60):
            for start in rng.integers(len(clip), size=12):
                clip[start : start + round(0.05 * 40 ** rng.random() * rate)] = 0
            yield clip

    def last_bit(coloured: bool) -> Iterator[np.ndarray]:
        for level in np.geomspace(0.12, 1, 30):
            yield (
                level
                * LAST_BIT
                * (noise(rng, 20 * rate, rate) if coloured else rng.standard_normal(20 * rate))
            )

    return {
        "plain noise": lambda: clips(60),
        "zero padding": padded,
        "dropouts": dropouts,
        "white last-bit noise": lambda: last_bit(coloured=False),
        "coloured last-bit noise": lambda: last_bit(coloured=True),
    }


def count_false_events(run: Path) -> None:
    detector = earmark.load(run, "cpu")
    for rate in (16_000, 44_100):
        for name, clips in faulty_noises(np.random.default_rng(rate), rate).items():
            recorded = (np.round(clip / LAST_BIT).astype(np.int16) for clip in clips())
            count = sum(len(detector.detect((samples, rate))) for samples in recorded)
            print(f"{name} at {rate} Hz: {count} false events in ten minutes", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("words", nargs="*", help=f"settings, and some of: silence, {', '.join(CASES)}")
    args = parser.parse_args()
    overrides = [word for word in args.words if "=" in word]
    for name in [word for word in args.words if "=" not in word] or ["silence", *CASES]:
        run, corpus = (
            args.folder / "runs" / "_".join([name, *overrides]).replace("=", "-"),
            args.folder / name,
        )
        if name == "silence":
            print(f"demo: event F1 {train(run, *overrides):.3f}")
            count_false_events(run)
            continue
        if not corpus.exists():
            write_corpus(corpus, CASES[name])
        score = train(run, "data=folder", f'data.root="{corpus}"', *overrides)
        print(f"{name}: event F1 {score:.3f}", flush=True)


if __name__ == "__main__":
    main()
