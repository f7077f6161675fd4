"""Train the default on each corpus, given only its layout and folder, and print its time and scores.

CORPORA holds `yard`, `office-unseen` and `finch`; see docs/figures.md.
"""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import EARMARK, command, show

SETTINGS = {
    "yard": ["data=desed"],
    "office-unseen": ["data=dcase2016_task2"],
    "finch": ["data=folder", "scoring.collar=0.02"],
}
SHOWN = ("event_f1_macro", "segment_er", "psds1", "psds2")


def measure(corpora: Path, name: str, *overrides: str) -> None:
    with TemporaryDirectory() as folder:
        places = f'data.root="{corpora / name}"', f"hydra.run.dir={folder}"
        timing = command(*EARMARK, "train", *SETTINGS[name], *places, "logger=csv", *overrides)
        metrics = json.loads(Path(folder, "metrics.json").read_text())
    scores = metrics.get("test", metrics["validation"])
    show(" ".join([name, *overrides]), timing, note=", ".join(f"{key} {scores[key]:.3f}" for key in SHOWN))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--seeds", type=int, default=1, help="runs on each corpus")
    parser.add_argument(
        "--short", type=int, metavar="STEPS", help="also train on yard for only this many steps"
    )
    args = parser.parse_args()
    if args.short:
        measure(args.corpora, "yard", f"trainer.max_steps={args.short}", "trainer.epochs=1")
    for name in SETTINGS:
        for seed in range(args.seeds):
            measure(args.corpora, name, f"seed={seed}")


if __name__ == "__main__":
    main()
