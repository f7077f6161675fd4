"""Time the Python calls and their commands on a small and a ten times larger input, to show what grows too fast.

These have no peer. A call is timed in a warm process, and a command with its start-up.
"""

import shutil
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import EARMARK, arguments, command, run_parts, show, timed
from workshop import FEWER, MINUTES, SECONDS, SIZES, corpus, detector, recording, settings

import earmark


def corpora() -> None:
    for clips in SIZES:
        size = f"{2 * clips:,} clips"
        show("read_corpus", read := timed(partial(earmark.read_corpus, corpus(clips)), 1), size=size)
        loader = earmark.DataModule(read.result).train_dataloader()
        epoch = timed(lambda loader=loader: [batch.targets(156)[0].sum() for batch in loader], 1)
        show("an epoch of a DataModule, with targets", epoch, audio=32 * SECONDS * len(loader), size=size)


def archives() -> None:
    run, loaded = detector("default"), earmark.load(detector("default"), "cpu")
    for clips in SIZES:
        folder, size = corpus(clips) / "validation", f"{clips:,} clips"
        with TemporaryDirectory() as scratch:
            files = partial(earmark.detect_files, loaded, folder, Path(scratch, "events.tsv"), overwrite=True)
            shard = "detect", run, folder, "--shard", "1/4", "-o", f"{scratch}/shard.tsv"
            jobs = {
                "Detector.detect on a folder": timed(partial(loaded.detect, folder), 0),
                "detect_files": timed(files, 0),
                "detect_files with frame scores": timed(partial(files, scores=Path(scratch, "scores")), 0),
                "evaluate from those scores": timed(
                    partial(earmark.evaluate, folder, f"{scratch}/scores"), 0
                ),
                "evaluate a detector": timed(partial(earmark.evaluate, folder, loaded, audio=folder), 0),
                "earmark evaluate --audio": command(*EARMARK, "evaluate", folder, run, "--audio", folder),
                "earmark detect --shard 1/4": command(*EARMARK, *shard),
            }
        for what, timing in jobs.items():
            show(what, timing, size=size)
    for minutes in MINUTES:
        for call in loaded.embeddings, partial(earmark.plot, loaded):
            what = getattr(call, "__name__", "plot")
            show(
                what,
                timed(partial(call, recording(minutes)), 0),
                audio=60 * minutes,
                size=f"{minutes} minutes",
            )


def forests() -> None:
    """`model=forest` learns from as many augmented clips on either corpus, so only tuning and scoring grow."""
    with TemporaryDirectory() as scratch:
        for clips, minutes in zip(FEWER, MINUTES, strict=True):
            run, size = Path(scratch, str(clips)), f"{2 * clips} clips"
            words = "train", "model=forest", *settings(clips), f'hydra.run.dir="{run}"'
            show("earmark train model=forest", command(*EARMARK, *words), size=size)
            found = timed(partial(earmark.load(run, "cpu").detect, recording(minutes)), 1)
            show("its detection", found, audio=60 * minutes, size=f"{minutes} minutes")


def comparisons() -> None:
    """Copies of one run, with two values of β and so many seeds."""
    config = (detector("default") / "config.yaml").read_text()
    for seeds in 2, 20:
        with TemporaryDirectory() as sweep:
            for number in range(2 * seeds):
                copy = shutil.copytree(detector("default"), Path(sweep, str(number)))
                own = config.replace("\nseed: 0", f"\nseed: {number // 2}")
                (copy / "config.yaml").write_text(own.replace("beta: 0.0", f"beta: {number % 2 / 2}"))
            show("compare", timed(partial(earmark.compare, [sweep]), 1), size=f"{2 * seeds} runs")
            show("earmark compare", command(*EARMARK, "compare", sweep), size=f"{2 * seeds} runs")


def main() -> None:
    parts = {part.__name__: part for part in (corpora, archives, forests, comparisons)}
    run_parts(parts, arguments(__doc__, parts).parse_args().parts)


if __name__ == "__main__":
    main()
