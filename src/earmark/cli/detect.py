"""`earmark detect`"""

import argparse
import sys
from collections import Counter
from contextlib import nullcontext, suppress
from pathlib import Path

from earmark.errors import InputError


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser("earmark detect", description="Find events in audio of any length.")
    parser.add_argument("detector", type=Path, help="a detector file, or a run's folder")
    parser.add_argument("audio", type=Path, nargs="+", help="files, or folders to search recursively")
    parser.add_argument(
        "-o", "--out", type=Path, help="a file; a folder for several recordings' audacity or raven files"
    )
    parser.add_argument("--format", choices=["desed", "audacity", "raven", "json"], default="desed")
    parser.add_argument(
        "--scores", type=Path, metavar="DIR", help="also write each recording's frame scores here"
    )
    parser.add_argument("--device", help="cpu, cuda, cuda:1, ... (default: cuda if there is one)")
    parser.add_argument("--overwrite", action="store_true", help="replace existing results")
    args = parser.parse_intermixed_args(argv)
    files = _named(args.audio)

    from tqdm import tqdm

    from earmark.detector.file import load
    from earmark.formats.audio import probe
    from earmark.formats.scores import score_writer
    from earmark.formats.writers import event_writer

    detector, failed, seconds = load(args.detector, args.device), 0, 0.0
    for path in files.values():
        with suppress(InputError, OSError):  # named below, in its turn
            seconds += probe(path).duration
    with (
        event_writer(args.out, args.format, several=len(files) > 1, overwrite=args.overwrite) as write,
        tqdm(
            total=seconds,
            desc="Detecting",
            bar_format="{l_bar}{bar}| {elapsed}<{remaining}",
            delay=1,
            leave=False,
        ) as bar,
    ):
        for name, path in files.items():
            try:
                scores = args.scores and score_writer(
                    args.scores, name, detector.classes, detector.hop, overwrite=args.overwrite
                )
                with scores or nullcontext() as on_scores:
                    events = detector.detect(
                        path, on_scores, lambda done: bar.update(min(done, seconds - bar.n))
                    )
            except InputError as error:
                bar.write(f"earmark detect: {error}", sys.stderr)
                failed += 1
            else:
                write(name, events)
    if failed:
        print(f"earmark detect: {failed} of {len(files)} files failed.", file=sys.stderr)
    return 1 if failed else 0


def _named(given: list[Path]) -> dict[str, Path]:
    """Files by their names in the results: relative to the folder given, or as typed where those would clash."""
    from earmark.formats.audio import find_audio

    names = {}
    for path in given:
        if not path.exists():
            raise InputError(f"{path} does not exist.")
        found = find_audio(path) if path.is_dir() else [path]
        if not found:
            raise InputError(f"There is no audio in {path}.")
        names |= {file: file.relative_to(path if path.is_dir() else path.parent).as_posix() for file in found}
    clash = max(Counter(names.values()).values()) > 1
    return {file.as_posix() if clash else name: file for file, name in names.items()}
