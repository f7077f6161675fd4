"""`earmark compare`"""

import argparse
import sys
from pathlib import Path


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        "earmark compare",
        description="Compare runs: the mean ± SD over seeds, and a paired bootstrap of the differences.",
    )
    add = parser.add_argument
    add("runs", type=Path, nargs="+", metavar="RUN", help="the folder of a run, a fusion or a sweep")
    add("--part", choices=["test", "validation"], help="default: test, if all runs have one")
    add("--metric", action="append", metavar="NAME,...", help="default: the first run's scoring.metric")
    add(
        "--baseline",
        metavar="RUN",
        help="a run, or settings such as model.beta=0.5 (default: the first group)",
    )
    add("--format", choices=["text", "tsv", "markdown", "latex"], default="text", help="default: text")
    args = parser.parse_intermixed_args(argv)

    from earmark.formats.terminal import printable
    from earmark.runs.comparing import compare

    compared = compare(args.runs, part=args.part, metric=args.metric, baseline=args.baseline)
    print(compared.format(args.format))
    if args.format == "tsv":  # a table for programs has no room for notes
        for note in compared.notes:
            print(printable(note), file=sys.stderr)
    return 0
