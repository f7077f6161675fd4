"""`earmark detect`"""

import argparse
import re
import sys
import warnings
from pathlib import Path

from earmark.cli.detector_arguments import add_detector_arguments

PIPE = "-"


def main(argv: list[str]) -> int:
    parser = _parser()
    args = parser.parse_intermixed_args(argv)
    for option in "rate", "latency":
        if getattr(args, option) is not None and args.audio != [Path(PIPE)]:
            parser.error(f"--{option} goes with - as the only audio")
    if args.onsets and args.latency is None:
        parser.error("--onsets goes with --latency")
    if args.shard and args.audio == [Path(PIPE)]:
        parser.error("--shard splits files, not live audio")
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: _say(message)
        return _detect(args)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "earmark detect",
        description="Find events in audio of any length. A job that was stopped goes on when it is repeated.",
    )
    add = parser.add_argument
    add("detector", type=Path, help="a detector file, a run's folder or an ONNX export")
    add("audio", type=Path, nargs="+", help="files, folders to search, or - for live audio from a pipe")
    add("-o", "--out", type=Path, help="a file; a folder for several recordings' audacity or raven files")
    add("--format", choices=["desed", "audacity", "raven", "json"], default="desed")
    add("--scores", type=Path, metavar="DIR", help="also write each recording's decoded frame scores here")
    add("--raw-scores", type=Path, metavar="DIR", help="also write the network's scores before decoding here")
    add("--rate", type=int, metavar="HZ", help="the pipe holds raw mono 16-bit samples at this rate")
    add("--latency", type=float, metavar="SECONDS", help="write each live event within this time of its end")
    add(
        "--onsets",
        action="store_true",
        help="with --latency, also name each event on standard error as it begins",
    )
    add(
        "--shard",
        type=_shard,
        metavar="K/N",
        help="do the Kth of N parts with equally much audio, counted from 1",
    )
    add_detector_arguments(add)
    add("--overwrite", action="store_true", help="replace existing results, once the new ones are whole")
    return parser


def _shard(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d+)/(\d+)", text)):
        raise argparse.ArgumentTypeError(f"write it as K/N, such as 3/16, and not as {text!r}")
    return int(match[1]), int(match[2])


def _detect(args: argparse.Namespace) -> int:
    from earmark.detector.allocator import keep_a_batch_of_memory
    from earmark.detector.job import detect_files
    from earmark.detector.loading import load

    detector = load(args.detector, args.device, args.allow)
    keep_a_batch_of_memory()
    options = {key: getattr(args, key) for key in ("format", "scores", "raw_scores", "channel", "overwrite")}
    if args.audio == [Path(PIPE)]:
        from earmark.detector.live import detect_live
        from earmark.formats.pipe import open_pipe

        options |= {"latency": args.latency, "on_onset": _announce_onset if args.onsets else None}
        detect_live(detector, *open_pipe(args.rate), args.out, on_delay=_announce_delay, **options)
        return 0
    try:
        result = detect_files(
            detector, args.audio, args.out, shard=args.shard, progress=True, on_failure=_say, **options
        )
    except KeyboardInterrupt:
        if args.out:
            _say("Stopped. Repeat the command to go on with the files that are left.")
        raise
    total = len(result.detected) + len(result.reused) + len(result.failed)
    if not total:
        _say("This shard has no files, because there are more shards than files.")
    if result.reused:
        _say(f"{len(result.reused)} of {total} files were done already.")
    if result.failed:
        _say(f"{len(result.failed)} of {total} files failed.")
    if result.kept:
        _say(
            f"The earlier results, such as {result.kept}, stay as they were, because the new ones are not whole. "
            "Mend or remove the files that failed, or delete the earlier results, and repeat the command."
        )
    return 1 if result.failed else 0


def _say(message: object) -> None:
    from tqdm import tqdm

    tqdm.write(f"earmark detect: {message}", sys.stderr)


def _announce_onset(label: str, onset: float) -> None:
    print(f"onset\t{onset:.6f}\t{label}", file=sys.stderr, flush=True)


def _announce_delay(delay: float) -> None:
    print(f"Listening. Each event comes within {round(delay, 2):g} s of its end.", file=sys.stderr)
