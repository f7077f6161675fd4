"""`earmark evaluate`: score detections, or a detector, against a reference."""

import argparse
import json
import sys
import warnings
from functools import partial
from pathlib import Path

from earmark.cli.detector_arguments import add_detector_arguments
from earmark.cli.label_arguments import add_label_arguments, label_options, old_and_new

SIDES = ("reference-", "detections-")
PASSED_ON = (
    *("protocol", "collar", "durations", "threshold", "intervals", "official"),
    *("labelled", "ignore", "classes", "keep_case", "audio", "channel", "device", "allow"),
)


def main(argv: list[str]) -> int:
    args = _parser().parse_args(argv)

    from earmark.evaluation.evaluate import evaluate
    from earmark.metrics.printing import format_notes, format_scores

    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: print(message, file=sys.stderr)
        scores = evaluate(
            args.reference,
            args.detections,
            rename=dict(args.rename),
            label_options=(label_options(args, SIDES[0]), label_options(args, SIDES[1])),
            **{name: getattr(args, name) for name in PASSED_ON},
        )
    text = scores.pop("report") if args.official else format_scores(scores)
    print(json.dumps(scores, indent=2) if args.json else text)
    if (args.json or args.official) and scores["notes"]:
        print(format_notes(scores["notes"]), file=sys.stderr)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="earmark evaluate",
        usage="%(prog)s REFERENCE DETECTIONS [options]\n       %(prog)s REFERENCE DETECTOR --audio FOLDER [options]",
        description="Score detections, or a detector, against a reference.",
    )
    add = parser.add_argument
    add("reference", type=Path, metavar="REFERENCE", help="a label file, or a folder of them")
    add(
        "detections",
        type=Path,
        metavar="DETECTIONS",
        help="the same, a folder with one table for each operating point, a folder of frame scores, "
        "or a detector's file or run folder",
    )
    add(
        "--protocol",
        help="dcase2019 (default), dcase2016, which ignores offsets, or dcase2024, which adds mpAUC",
    )
    add("--collar", type=float, metavar="S", help="the tolerance of event scores in seconds (default: 0.2)")
    add("--durations", type=Path, metavar="TABLE", help="file names and seconds; PSDS of tables needs them")
    add(
        "--audio",
        type=Path,
        metavar="FOLDER",
        help="the recordings, for a detector or in place of --durations",
    )
    add(
        "--threshold",
        type=float,
        metavar="T",
        help="turns frame scores into events (default: 0.5), or drops a table's less confident ones",
    )
    add("--json", action="store_true", help="print one JSON object")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--intervals", action="store_true", help="add 95 %% bootstrap intervals over recordings")
    add("--official", action="store_true", help="print sed_eval's and psds_eval's own results")

    add = parser.add_argument_group("what is scored").add_argument
    add(
        "--labelled",
        metavar="WHAT",
        help="the completely labelled stretches: all, to_last_label, the label that marks them, or a .uem file",
    )
    several = partial(add, nargs="+", action="extend")
    several("--ignore", metavar="LABEL", help="labels whose stretches count neither for nor against")
    several("--classes", metavar="LABEL", help="score only these classes")
    several("--rename", type=old_and_new, default=[], metavar="OLD=NEW", help="rename the reference's labels")
    add("--keep-case", action="store_true", help="keep labels apart that differ only in case")

    add_detector_arguments(parser.add_argument_group("running a detector").add_argument)

    for prefix in ("", *SIDES):
        add_label_arguments(parser, prefix)
    return parser
