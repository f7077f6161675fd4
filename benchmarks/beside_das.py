"""Train Earmark's default and DAS on one folder corpus, and print their event F1, training time and detection speed.

Both run on one core, and the times are processor time. DAS's results are kept, since it takes long.
"""

import argparse
import json
import os
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from timing import script
from workshop import ROOT

import earmark
from earmark.detector.allocator import keep_freed_memory

COLLAR = 0.02  # seconds, as is usual for syllables


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="of an environment with DAS")
    parser.add_argument("corpus", type=Path, help="with train/ and test/")
    args = parser.parse_args()
    out, test = ROOT / f"das_{args.corpus.name}", args.corpus / "test"
    if not (out / "seconds.json").exists():
        words = args.python, script("das_peer")[1], args.corpus, out
        subprocess.run(words, check=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
    theirs = json.loads((out / "seconds.json").read_text())
    tables = [earmark.read_events(file) for file in out.glob("*.tsv")]

    keep_freed_memory()
    torch.set_num_threads(1)
    with TemporaryDirectory() as folder:
        start = time.process_time()
        detector = earmark.train(args.corpus, folder, [f"scoring.collar={COLLAR}", "logger=csv"]).detector
    trained = time.process_time()
    found = detector.detect(test)
    ours = {"training": trained - start, "detection": time.process_time() - trained}
    for name, seconds, own in (
        ("Earmark", ours, [found]),
        ("DAS, at its best post-processing", theirs, tables),
    ):
        f1 = max(earmark.evaluate(test, table, collar=COLLAR)["event_f1_macro"] for table in own)
        speed = theirs["audio"] / seconds["detection"]
        print(
            f"{name}: event F1 {f1:.3f}, training {seconds['training']:.0f} s, detection {speed:.0f}x real time"
        )


if __name__ == "__main__":
    main()
