"""Train every row of the 2019 paper's Tables 1 and 2, fuse them, and print both tables beside the paper's.

The base without pseudo-labels is every row's tagger. The rows run side by side, and finished ones are kept, so
the same command goes on after an interruption.
"""

import argparse
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import torch

from earmark.runs.run_folder import read_curves

# experiment: the row's name, and the paper's event and segment F1 on DESED's validation set
TABLE_1 = {
    None: ("baseline (the organisers', quoted)", 0.237, 0.552),
    "event_1s": ("event 1s", 0.187, 0.440),
    "event_original": ("event original", 0.247, 0.603),
    "crnn": ("CRNN", 0.187, 0.560),
    "dynamic_threshold": ("dynamic threshold", 0.233, 0.591),
    "unlabel_augmentation": ("unlabel augmentation", 0.200, 0.569),
    "f1_loss": ("F1 loss function", 0.250, 0.611),
    "synthetic_augmentation": ("synthetic augmentation", 0.223, 0.561),
    "fusion": ("fusion", 0.319, 0.605),
}
TABLE_2 = {
    "beta_10": ("β = 1.0", 0.208, 0.527),
    "f1_loss": ("β = 0.9", 0.250, 0.611),
    "beta_07": ("β = 0.7", 0.214, 0.598),
    "beta_05": ("β = 0.5", 0.240, 0.602),
    "beta_03": ("β = 0.3", 0.220, 0.600),
}
BESIDE_THE_BASE = {
    "plain": ("neither pseudo-labels nor event addition (Kong's CNN9)", 0.241, None),
    "tagger": ("without pseudo-labels", None, None),
    "event_original": ("the base", 0.247, 0.603),
    "event_strong": ("with strong labels, and events added inside them", None, None),
}
UNTAGGED = {"tagger": [], "plain": ["augmentation=none"]}
FUSED = [name for name in TABLE_1 | TABLE_2 if name not in (None, "fusion")]
ROWS = [*FUSED, "event_strong", "plain"]
GPU_JOBS = 4  # so that one job's start-up and scoring pass while the others train
REDUCED = [
    "model.width=0.25",
    "features.sample_rate=16000",
    "features.high=8000",
    "features.bands=32",
    "features.window=0.064",
    "features.hop=0.0625",
    "model.time_pooling=2",
    "batch.size=16",
    "trainer.epochs=5",
]
FASTER = "model.learning_rate=0.003"  # for the small CNNs. A GRU hardly learns at that rate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a corpus in DESED's layout")
    parser.add_argument(
        "--size", choices=["auto", "full", "reduced"], default="auto", help="auto: full on a GPU"
    )
    parser.add_argument("--out", type=Path, default=Path("multirun/reproduce"))
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=ROWS, metavar="ROW", help="only these")
    parser.add_argument("overrides", nargs="*", help="for every run, such as logger=csv")
    args = parser.parse_intermixed_args()
    size = args.size if args.size != "auto" else "full" if torch.cuda.is_available() else "reduced"
    out = args.out / args.data.resolve().name / size
    data, cores = f'data.root="{args.data}"', torch.get_num_threads()
    jobs = GPU_JOBS if torch.cuda.is_available() else cores

    def earmark(command: str, name: str, *settings: str) -> None:
        subprocess.run(
            [sys.executable, "-m", "earmark", command, data, *settings, f'hydra.run.dir="{out / name}"'],
            check=True,
            stdout=sys.stderr,
            env=os.environ | {"OMP_NUM_THREADS": str(max(cores // jobs, 1))},
        )

    def train(name: str) -> None:
        if name in UNTAGGED:
            own = ["experiment=dcase2019_event_original", "pseudo_labels=none", *UNTAGGED[name]]
        else:
            own = [f"experiment=dcase2019_{name}", f'pseudo_labels.tagger="{out / "tagger"}"']
        if size == "reduced":
            own += REDUCED if name == "crnn" else [*REDUCED, FASTER]
        earmark("train", name, *own, "trainer.progress=false", *args.overrides)

    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(train, ["tagger", *(name for name in args.rows if name in UNTAGGED)]))
        list(pool.map(train, [name for name in args.rows if name not in UNTAGGED]))
    finished = {file.parent.name for file in out.glob("*/metrics.json")}
    members = [f'"{out / name}"' for name in FUSED if name in finished]
    shared = [setting for setting in args.overrides if setting.startswith(("logger", "data.", "scoring"))]
    if len(members) > 1:
        fusing = "data=desed", "fusion=classwise_best", f"members=[{','.join(members)}]", "overwrite=true"
        earmark("fuse", "fusion", *fusing, *shared)
        finished.add("fusion")
    for title, table in ("Table 1", TABLE_1), ("Table 2", TABLE_2), ("Beside the base", BESIDE_THE_BASE):
        lines = pd.DataFrame([line(*row, out / n if n in finished else None) for n, row in table.items()])
        print(f"\n{title}, at {size} size\n{lines.to_string(index=False, na_rep='', float_format='%.3f')}")
    print(
        "\nThe fusion's validation figures are cross-fitted. The paper's are on the clips that it chose on."
    )


def line(name: str, event: float | None, segment: float | None, folder: Path | None) -> dict[str, object]:
    metrics = json.loads((folder / "metrics.json").read_text("utf-8")) if folder else {}
    cells: dict[str, object] = {"": name, "paper event F1": event, "paper segment F1": segment}
    for part in ("validation", "test"):
        if part in metrics:
            cells |= {f"{part} {kind} F1": metrics[part][f"{kind}_f1_macro"] for kind in ("event", "segment")}
    if folder and (curves := read_curves(folder)) is not None:
        cells["gain in the last epoch"] = curves["validation/event_f1_macro"].dropna().diff().iloc[-1]
    return cells


if __name__ == "__main__":
    main()
