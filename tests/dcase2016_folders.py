"""Small corpora in both DCASE 2016 layouts. Each class is a sweep in a band of its own."""

import numpy as np
import soundfile

RATE = 8000
TASK2 = {"cough": "cough", "keysDrop": "keys", "phone": "phone"}  # in file names: in annotations
TUT = ("(object) rustling", "water tap running")


def sweep(band, rng):
    time = np.arange(int(rng.uniform(0.4, 0.6) * RATE)) / RATE
    return 0.03 * np.sin(2 * np.pi * 300 * 2.2**band * time * (1 + 0.4 * time / time[-1]))


def mixture(labels, rng):
    audio, events = rng.normal(0, 0.01, 8 * RATE), []
    for slot, band in enumerate(rng.permutation(6) % len(labels)):
        sound, start = sweep(band, rng), int((0.5 + 1.2 * slot + 0.3 * rng.random()) * RATE)
        audio[start : start + len(sound)] += sound
        events.append(f"{start / RATE:.3f}\t{(start + len(sound)) / RATE:.3f}\t{labels[band]}")
    return audio, events


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, list):
        path.write_text("".join(f"{line}\r\n" for line in content))
    else:
        soundfile.write(path, content, RATE, "PCM_24")


def write_task2(root):
    rng, train_dev = np.random.default_rng(0), root / "dcase2016_task2_train_dev"
    for band, name in enumerate(TASK2):
        for number in range(3):
            write(train_dev / f"dcase2016_task2_train/{name}{number:03d}.wav", sweep(band, rng))
    for folder, count in (train_dev / "dcase2016_task2_dev", 3), (root / "dcase2016_task2_test_public", 2):
        for number in range(count):
            audio, events = mixture(list(TASK2.values()), rng)
            write(folder / f"sound/ebr_-6_{number}.wav", audio)
            write(folder / f"annotation/ebr_-6_{number}.txt", events)
    return root


def write_tut(root, scenes=("home", "residential_area"), seed=0):
    rng = np.random.default_rng(seed)
    for name in scenes:
        for number in range(5):
            audio, events = mixture(TUT, rng)
            write(root / f"audio/{name}/a{number:03d}.wav", np.stack([audio, audio], 1))
            write(
                root / f"meta/{name}/a{number:03d}.ann",
                [e.replace(".", ",") if number else e for e in events],
            )
        for fold in range(4):
            lines = [f"audio/{name}/a{number:03d}.wav\t{name}" for number in range(fold, 5, 4)]
            write(root / f"evaluation_setup/{name}_fold{fold + 1}_test.txt", lines)
    return root
