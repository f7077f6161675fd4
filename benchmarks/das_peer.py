"""Train DAS on a folder corpus with Audacity labels, and write its detections in the held-out part as tables.

It runs in an environment of its own, without Earmark; docs/figures.md says how to make one. The settings are those
that DAS documents for finches. `optimised.tsv` has the post-processing that DAS tunes by itself, and the other
tables drop events under 20 ms and fill gaps. `seconds.json` has the processor time of training and of one detection.
"""

import argparse
import json
import os
import time
from pathlib import Path

os.environ.setdefault("KERAS_BACKEND", "torch")

import numpy as np
import pandas as pd
import soundfile
from das import make_dataset, npy_dir, predict, train, utils

FINCH = {
    "model_name": "tcn_stft",
    "nb_pre_conv": 4,
    "nb_hist": 1024,
    "nb_conv": 4,
    "kernel_size": 32,
    "nb_filters": 64,
}
POST_PROCESSING = {
    "optimised": {},
    "fill_5ms": {"segment_minlen": 0.02, "segment_fillgap": 0.005},
    "fill_20ms": {"segment_minlen": 0.02, "segment_fillgap": 0.02},
}
VALIDATED = 5  # every fifth recording


def recordings(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.suffix != ".txt")


def labels(audio: Path) -> pd.DataFrame:
    names = ["onset", "offset", "label"]
    return pd.read_csv(audio.with_suffix(".txt"), sep="\t", names=names, dtype={"label": str})


def arrays(files: list[Path], classes: list[str]) -> dict[str, np.ndarray]:
    """The recordings end to end, with a class for each sample and DAS's gaps between events that touch."""
    xs, ys = [], []
    for file in files:
        x, rate = soundfile.read(file, dtype="float32", always_2d=True)
        y, table = np.zeros((len(x), len(classes)), np.float32), labels(file)
        for onset, offset, label in table.itertuples(index=False):
            y[round(onset * rate) : round(offset * rate), classes.index(label)] = 1
        y = make_dataset.normalize_probabilities(y)
        y = make_dataset.make_gaps(y, 0.005, rate, table["onset"].to_numpy(), table["offset"].to_numpy())
        xs.append(x)
        ys.append(make_dataset.normalize_probabilities(y))
    return {"x": np.concatenate(xs), "y": np.concatenate(ys)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--epochs", type=int, default=8)
    args = parser.parse_args()
    files = recordings(args.corpus / "train")
    held_out = recordings(args.corpus / ("test" if (args.corpus / "test").is_dir() else "validation"))
    classes = ["noise", *sorted({label for file in files for label in labels(file)["label"]})]
    rate, validation = soundfile.info(files[0]).samplerate, files[VALIDATED - 1 :: VALIDATED]
    data = npy_dir.NpyDir(
        {
            "train": arrays([f for f in files if f not in validation], classes),
            "val": arrays(validation, classes),
        }
    )
    types = ["segment"] * len(classes)
    data.attrs = {
        "samplerate_x_Hz": rate,
        "samplerate_y_Hz": rate,
        "class_names": classes,
        "class_types": types,
    }
    npy_dir.save(str(args.out / "data.npy"), data)

    start = time.process_time()
    grid = {
        f"post_opt_{name}_{key}": v
        for name in ("fill_gaps", "min_len")
        for key, v in (("max", 0.032), ("steps", 4))
    }
    train.train(
        data_dir=str(args.out / "data.npy"),
        save_dir=str(args.out),
        save_name="das",
        nb_epoch=args.epochs,
        seed=0,
        post_opt=True,
        post_opt_nb_workers=1,
        **grid,
        **FINCH,
    )
    seconds = {
        "training": time.process_time() - start,
        "audio": sum(soundfile.info(f).duration for f in held_out),
    }
    model, params = utils.load_model_and_params(str(args.out / "das"))
    for name, settings in POST_PROCESSING.items():
        start, rows = time.process_time(), []
        for file in held_out:
            x = soundfile.read(file, dtype="float32", always_2d=True)[0]
            found = predict.predict(x, model=model, params=params, verbose=0, **settings)[1]
            events = zip(found["onsets_seconds"], found["offsets_seconds"], found["sequence"], strict=True)
            rows += [(file.name, *event) for event in events]
        seconds["detection"] = time.process_time() - start
        table = pd.DataFrame(rows, columns=["filename", "onset", "offset", "event_label"])
        table.to_csv(args.out / f"{name}.tsv", sep="\t", index=False)
    (args.out / "seconds.json").write_text(json.dumps(seconds))


if __name__ == "__main__":
    main()
