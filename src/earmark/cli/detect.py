"""`earmark detect`"""

from __future__ import annotations

import argparse
import sys
from collections import Counter
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from earmark.errors import InputError

if TYPE_CHECKING:
    from earmark.detector.detector import Detector
    from earmark.formats.writers import Write

PIPE = "-"


def main(argv: list[str]) -> int:
    parser = _parser()
    args = parser.parse_intermixed_args(argv)
    piped = args.audio == [Path(PIPE)]
    if args.rate and not piped:
        parser.error("--rate goes with - as the only audio")
    files = {} if piped else _named(args.audio)
    if args.scores:
        _refuse_twins(files)

    from earmark.detector.file import load
    from earmark.formats.writers import event_writer

    detector = load(args.detector, args.device)
    with event_writer(args.out, args.format, several=len(files) > 1, overwrite=args.overwrite) as write:
        failed = _listen(detector, args, write) if piped else _detect(detector, files, args, write)
    if failed:
        print(f"earmark detect: {failed} of {len(files)} files failed.", file=sys.stderr)
    return 1 if failed else 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("earmark detect", description="Find events in audio of any length.")
    add = parser.add_argument
    add("detector", type=Path, help="a detector file, or a run's folder")
    add("audio", type=Path, nargs="+", help="files, folders to search, or - for live audio from a pipe")
    add("-o", "--out", type=Path, help="a file; a folder for several recordings' audacity or raven files")
    add("--format", choices=["desed", "audacity", "raven", "json"], default="desed")
    add("--scores", type=Path, metavar="DIR", help="also write each recording's frame scores here")
    add("--rate", type=int, metavar="HZ", help="the pipe holds raw mono 16-bit samples at this rate")
    add("--device", help="cpu, cuda, cuda:1, ... (default: cuda if there is one)")
    add("--overwrite", action="store_true", help="replace existing results")
    return parser


def _detect(detector: Detector, files: dict[str, Path], args: argparse.Namespace, write: Write) -> int:
    """Returns the number of files that failed."""
    from tqdm import tqdm

    from earmark.detector.batches import heard_in_batches
    from earmark.formats.audio import probe
    from earmark.formats.writers import rows_of

    durations, failed = dict.fromkeys(files, 0.0), 0
    for name, path in files.items():
        with suppress(InputError):  # named below, in its turn
            durations[name] = probe(path).duration
    batches = heard_in_batches(detector, list(files.values()), list(durations.values()))
    shape = "{l_bar}{bar}| {elapsed}<{remaining}"
    with tqdm(None, "Detecting", sum(durations.values()) + 1, leave=False, bar_format=shape, delay=1) as bar:
        for (name, path), heard in zip(files.items(), batches, strict=True):
            try:
                if isinstance(heard, InputError):
                    raise heard
                with _score_writer(detector, name, args) as on_scores:
                    if heard is None:
                        table = detector.detect(
                            path, on_scores, lambda s: bar.update(min(s, bar.total - bar.n))
                        )
                        events = rows_of(table)
                    else:
                        spans, scores = detector.decode(*heard, scores=on_scores is not None)
                        events = spans.rows(detector.classes)
                        bar.update(durations[name])
                        if on_scores:
                            on_scores(scores.values, scores.duration)
            except InputError as error:
                bar.write(f"earmark detect: {error}", sys.stderr)
                failed += 1
            else:
                write(name, events)
    return failed


def _listen(detector: Detector, args: argparse.Namespace, write: Write) -> int:
    from earmark.detector.detector import Stream
    from earmark.detector.samples import mono
    from earmark.formats.pipe import open_pipe
    from earmark.formats.writers import rows_of

    rate, blocks = open_pipe(args.rate)
    with _score_writer(detector, "stdin", args) as on_scores:
        stream, held, silent = Stream(detector, rate, "stdin", on_scores), [], True
        print(f"Listening. Each event comes within {stream.delay:.1f} s of its end.", file=sys.stderr)
        try:
            with suppress(KeyboardInterrupt):  # how a live recording ends
                for block in blocks:
                    held += stream.hear(mono(block), last=False).rows(detector.classes)
                    if held and args.format != "raven":  # whose table is written whole
                        ready, held, silent = held, [], False
                        write(stream.name, ready)
        finally:
            rest = held + rows_of(stream.finish())
            if silent or rest:
                write(stream.name, rest)
    return 0


def _score_writer(detector: Detector, name: str, args: argparse.Namespace) -> AbstractContextManager[Any]:
    from earmark.formats.scores import score_writer

    if args.scores is None:
        return nullcontext()
    return score_writer(args.scores, name, detector.classes, detector.hop, overwrite=args.overwrite)


def _refuse_twins(files: dict[str, Path]) -> None:
    stems = Counter(Path(name).with_suffix("") for name in files)
    if twin := next((stem for stem, count in stems.items() if count > 1), None):
        raise InputError(
            f"Several files called {twin} would share one score file. Rename one, or run them apart."
        )


def _named(given: list[Path]) -> dict[str, Path]:
    """Files by their names in the results: relative to the folder given, or as typed where those would clash."""
    from earmark.formats.audio import find_audio

    names: dict[Path, str] = {}
    for path in given:
        if not path.exists():
            raise InputError(f"{path} does not exist.")
        found = find_audio(path) if path.is_dir() else [path]
        if not found:
            raise InputError(f"There is no audio in {path}.")
        names |= {file: file.relative_to(path if path.is_dir() else path.parent).as_posix() for file in found}
    clash = max(Counter(names.values()).values()) > 1
    return {file.as_posix() if clash else name: file for file, name in names.items()}
