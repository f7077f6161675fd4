"""Score a run's detector on whole files and as a live stream with a latency, and time both on one core.

RUN is a run's folder whose audio is still where it was. Its test part is used, or else its validation part. The
speed comes from those recordings end to end, so that every window is whole, and from the process's own CPU time.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch

import earmark
from earmark.corpus.corpus import Part, Recording
from earmark.detector.allocator import keep_a_batch_of_memory
from earmark.detector.detector import Detector
from earmark.detector.predictions import HELD_OUT, Predictions
from earmark.formats.audio import read_audio
from earmark.metrics.scoring import Scoring
from earmark.runs.data_record import DataRecord

BLOCK = 0.1  # seconds
TIMED = 120  # seconds of audio


def streamed(detector: Detector, sound: np.ndarray, rate: int, latency: float) -> pd.DataFrame:
    """The events, each with the seconds of audio that had been pushed after its offset when it `came`."""
    stream, size, tables = detector.stream(rate, latency=latency), round(BLOCK * rate), []
    for start in range(0, len(sound), size):
        if len(table := stream.push(sound[start : start + size])):
            tables.append((table, min(start + size, len(sound))))
    tables.append((stream.finish(), len(sound)))
    came = np.concatenate([pushed / rate - table["offset"].to_numpy() for table, pushed in tables])
    return pd.concat([table for table, _ in tables], ignore_index=True).assign(came=came)


def sound_of(recording: Recording) -> np.ndarray:
    return read_audio(recording.path, recording.sample_rate, recording.channel)


def event_f1(part: Part, tables: list[pd.DataFrame], scoring: Scoring) -> float:
    events = pd.concat([table.assign(filename=r.name) for r, table in zip(part, tables, strict=True)])
    return Predictions(part, events, {}, HELD_OUT).scores(scoring)["event_f1_macro"]


def speed(detector: Detector, part: Part, latency: float) -> float:
    rate = part[0].sample_rate
    sound = np.resize(np.concatenate([read_audio(r.path, rate, r.channel) for r in part[:20]]), TIMED * rate)
    start = time.process_time()
    streamed(detector, sound, rate, latency)
    return TIMED / (time.process_time() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--latency", type=float, default=1.0)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="score only every Nth recording")
    parser.add_argument("--export", type=Path, help="stream through this ONNX export of the run's detector")
    args = parser.parse_args()
    torch.set_num_threads(1)
    keep_a_batch_of_memory()
    corpus, detector = DataRecord.read(args.run).corpus, earmark.load(args.export or args.run, "cpu")
    part = (corpus.test or corpus.validation)[:: args.every]
    rules = json.loads((args.run / "metrics.json").read_text())["validation"]["scoring"]
    scoring = Scoring.model_validate(rules | {"metric": "event_f1_macro"})
    whole, live = [], []
    for recording in part:
        audio = sound_of(recording), recording.sample_rate
        whole.append(detector.detect(audio))
        live.append(streamed(detector, *audio, args.latency))
    print(
        f"{args.run.name}, {len(part)} recordings: event F1 {event_f1(part, whole, scoring):.3f} on whole files and "
        f"{event_f1(part, live, scoring):.3f} at a latency of {args.latency:g} s. The slowest event came after "
        f"{pd.concat(live)['came'].max():.2f} s. {speed(detector, part, args.latency):.0f}x real time."
    )


if __name__ == "__main__":
    main()
