"""Time detection with each kind of model: start-up, folders, long recordings, streams and ONNX.

Each row stands beside plain_detection.py with the same weights, and an export beside the same detector in torch.
A PART may also be the folder of a run.
"""

import sys
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import plain_detection as plain
import soundfile
from timing import EARMARK, arguments, command, run_parts, script, show, timed
from workshop import DETECTORS, FEWER, MINUTES, SAMPLE_RATE, SECONDS, corpus, detector, recording

import earmark
from earmark.cli.main import run
from earmark.detector.detector import Detector
from earmark.detector.export import export


def start_up(name: str, folder: Path) -> None:
    clip = corpus(FEWER[0]) / "train/0.wav"
    peers = {
        "importing torch": command(sys.executable, "-c", "import torch", repeats=1),
        "plain": command(*script("plain_detection"), folder, clip, repeats=1),
    }
    whole = command(*EARMARK, "detect", folder, clip, repeats=1)
    show(f"{name}: earmark detect, whole process, one clip", whole, peers)


def detect(stored: Path, audio: Path) -> None:
    with redirect_stdout(StringIO()), redirect_stderr(StringIO()) as errors:
        assert run(["detect", str(stored), str(audio), "--device", "cpu"]) == 0, errors.getvalue()


def folders(name: str, folder: Path) -> None:
    def theirs(audio: Path) -> None:
        plain.detect(earmark.load(folder, "cpu"), audio.glob("*.wav"))

    for clips in FEWER:
        audio = corpus(clips) / "validation"
        peers = {"plain": timed(partial(theirs, audio), 2)}
        what = f"{name}: earmark detect on a folder"
        show(what, timed(partial(detect, folder, audio), 2), peers, clips * SECONDS, size=f"{clips} clips")


def recordings(name: str, loaded: Detector) -> None:
    for minutes in MINUTES:
        file = recording(minutes)
        scores = timed(partial(plain.frame_scores, loaded, file), 1)
        decoding = timed(partial(plain.events, scores.result, loaded.hop), 0)
        both = scores._replace(seconds=scores.seconds + decoding.seconds)
        for call, peer in (loaded.detect, both), (loaded.scores, scores):
            what, ours = f"{name}: Detector.{call.__name__}", timed(partial(call, file), 1)
            show(what, ours, {"plain": peer}, 60 * minutes, size=f"{minutes} minutes")


def streams(name: str, loaded: Detector) -> None:
    def ours(blocks: list[np.ndarray], latency: float | None = None) -> None:
        stream = loaded.stream(SAMPLE_RATE, latency=latency)
        for block in blocks:
            stream.push(block)
        stream.finish()

    def theirs(blocks: list[np.ndarray]) -> None:
        for scores in plain.streamed(loaded, blocks, SAMPLE_RATE):
            plain.events(scores, loaded.hop)

    for minutes in MINUTES:
        blocks = np.split(soundfile.read(recording(minutes), dtype="float32")[0], 600 * minutes)
        what, peers = f"{name}: a stream of 0.1 s blocks", {"plain": timed(partial(theirs, blocks), 1)}
        show(what, timed(partial(ours, blocks), 1), peers, 60 * minutes, size=f"{minutes} minutes")
    first = blocks[: 600 * MINUTES[0]]
    show(
        f"{name}: the same with a latency of 1 s", timed(partial(ours, first, 1.0), 0), audio=60 * MINUTES[0]
    )


def exported(name: str, folder: Path, loaded: Detector) -> None:
    if any(model.settings.kind != "network" for model in loaded.models):
        return
    with TemporaryDirectory() as scratch:
        export(loaded, file := Path(scratch, "model.onnx"))
        audio = corpus(FEWER[1]) / "validation"
        for what, given in ("one clip", audio / "0.wav"), (f"{MINUTES[1]} minutes", recording(MINUTES[1])):
            ours, peer = (
                command(*EARMARK, "detect", own, given, "--device", "cpu", repeats=1)
                for own in (file, folder)
            )
            show(f"{name}: ONNX, whole process, {what}", ours, {"torch": peer})
        ours, peer = (timed(partial(detect, own, audio), 2) for own in (file, folder))
        show(f"{name}: ONNX, a folder of {FEWER[1]} clips", ours, {"torch": peer}, FEWER[1] * SECONDS)


def part(name: str, hours: int | None) -> None:
    folder = detector(name) if name in DETECTORS else Path(name)
    if hours:
        for minutes in 10, 60 * hours:
            whole = command(*EARMARK, "detect", folder, recording(minutes))
            show(f"{name}: earmark detect, {minutes} minutes", whole, audio=60 * minutes)
        return
    start_up(name, folder)
    folders(name, folder)
    recordings(name, loaded := earmark.load(folder, "cpu"))
    streams(name, loaded)
    exported(name, folder, loaded)


def main() -> None:
    parser = arguments(__doc__, dict.fromkeys(DETECTORS))
    parser.add_argument("--hours", type=int, help="only the memory for ten minutes and for this many hours")
    args = parser.parse_args()
    names = DETECTORS + [name for name in args.parts if Path(name).is_dir()]
    run_parts({name: partial(part, name, args.hours) for name in names}, args.parts)


if __name__ == "__main__":
    main()
