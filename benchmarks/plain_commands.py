"""What one would write in place of Earmark's other commands. Each imports only what it needs.

python benchmarks/plain_commands.py NAME ARGUMENT...
"""

import csv
import hashlib
import sys
from collections import defaultdict
from itertools import product
from pathlib import Path

from plain_labels import class_f1, labelled, sed_eval

MEDIANS, THRESHOLDS = (1, 3, 7, 15), (0.15, 0.25, 0.35, 0.5, 0.65, 0.8)


def check(root: str) -> None:
    """Decode every file, hold its labels against its length, sum up the classes, and look for copies."""
    import numpy as np
    import soundfile

    seen, lengths = {}, defaultdict(list)
    for file in sorted(Path(root).rglob("*.wav")):
        samples, rate = soundfile.read(file, dtype="float32")
        if not np.isfinite(samples).all():
            print(file, "is damaged")
        if (first := seen.setdefault(hashlib.sha256(samples).digest(), file)) != file:
            print(file, "is the same as", first)
        for onset, offset, label in csv.reader(
            file.with_suffix(".txt").read_text().splitlines(), "excel-tab"
        ):
            if not 0 <= float(onset) < float(offset) <= len(samples) / rate + 0.05:
                print(file, "has an event outside the audio")
            lengths[label].append(float(offset) - float(onset))
    for label, own in lengths.items():
        print(label, len(own), np.median(own))


def evaluate(*tables: str) -> None:
    """sed_eval's event and segment scores of two tables."""
    sides = defaultdict(list), defaultdict(list)
    for side, table in zip(sides, tables, strict=True):
        for row in csv.DictReader(Path(table).read_text().splitlines(), dialect="excel-tab"):
            if row["event_label"]:
                side[row["filename"]].append((row["event_label"], float(row["onset"]), float(row["offset"])))
    names, labels = {*sides[0], *sides[1]}, {event[0] for own in sides[0].values() for event in own}
    for events in True, False:
        print(sed_eval(*([side[name] for name in names] for side in sides), labels, events))


def fuse(method: str, saved: str, validation: str) -> None:
    """Choose from the members' saved frame scores with sed_eval.

    Blends try 24 decoders where ours try 192, nothing is cross-fitted, and there is no report.
    """
    import numpy as np
    from scipy.ndimage import median_filter
    from scipy.optimize import nnls

    with np.load(saved) as file:  # (members, clips, frames, classes)
        scores, hop, classes = file["scores"], float(file["hop"]), file["classes"].tolist()
    reference = list(labelled(Path(validation), classes).values())

    def f1(smooth: np.ndarray, threshold: float) -> list[float]:
        found = []
        for clip in smooth:
            labels, edges = np.nonzero(np.diff(threshold < clip.T, prepend=False, append=False))
            found.append(list(zip(labels[::2], *(edges.reshape(-1, 2).T * hop).tolist(), strict=True)))
        return class_f1(reference, found, len(classes))

    if method == "classwise_best":
        return print(np.argmax([f1(median_filter(own, (1, 5, 1)), 0.5) for own in scores], 0))
    weights = np.ones((len(classes), len(scores)))
    if method == "classwise_weighted":
        targets = np.zeros_like(scores[0])
        for target, own in zip(targets, reference, strict=True):
            for label, onset, offset in own:
                target[round(onset / hop) : round(offset / hop), label] = 1
        for label, row in enumerate(weights):
            row[:] = nnls(scores[..., label].reshape(len(scores), -1).T, targets[..., label].ravel())[0]
    blend = np.einsum("mrfc,cm->rfc", scores, weights / weights.sum(1, keepdims=True))
    smoothed = [median_filter(blend, (1, median, 1)) for median in MEDIANS]
    return print(np.argmax([f1(*candidate) for candidate in product(smoothed, THRESHOLDS)], 0))


if __name__ == "__main__":
    {job.__name__: job for job in (check, evaluate, fuse)}[sys.argv[1]](*sys.argv[2:])
