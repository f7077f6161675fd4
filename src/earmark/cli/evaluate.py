"""`earmark evaluate`: score detections against a reference."""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from earmark.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from earmark.metrics.evaluate import Detections


def main(argv: list[str]) -> int:
    args = _parser().parse_args(argv)

    from earmark.formats.labels import read_durations
    from earmark.metrics.evaluate import compare
    from earmark.metrics.printing import format_notes, format_scores
    from earmark.metrics.score_notes import notes
    from earmark.metrics.scoring import Scoring
    from earmark.metrics.summary import summarise

    scoring = Scoring.of(args.protocol, collar=args.collar)
    reference, detections = _read(args)
    durations = read_durations(args.durations) if args.durations else None
    comparison = compare(reference, detections, durations, args.threshold)
    if args.official:
        from earmark.metrics.official import official_scores

        scores, text = official_scores(comparison, scoring)
    else:
        scores = summarise(comparison, scoring, args.intervals)
        text = format_scores(scores)
    print(json.dumps(scores, indent=2) if args.json else text)
    if (args.json or args.official) and (said := notes(comparison, scoring)):
        print(format_notes(said), file=sys.stderr)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="earmark evaluate", description="Score detections against a reference."
    )
    add = parser.add_argument
    add("reference", type=Path, metavar="REFERENCE", help="a label file, or a folder of them")
    add(
        "detections",
        type=Path,
        metavar="DETECTIONS",
        help="the same, a folder with one table for each operating point, or a folder of frame scores",
    )
    add("--protocol", default="dcase2019", help="dcase2019 (default), or dcase2016, which ignores offsets")
    add("--collar", type=float, metavar="S", help="the tolerance of event scores in seconds (default: 0.2)")
    add("--durations", type=Path, metavar="TABLE", help="file names and seconds; PSDS of tables needs them")
    add(
        "--threshold",
        type=float,
        default=0.5,
        metavar="T",
        help="turns frame scores into events (default: 0.5)",
    )
    add("--label-column", metavar="NAME", help="the column that holds the labels")
    add("--json", action="store_true", help="print one JSON object")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--intervals", action="store_true", help="add 95 %% bootstrap intervals over recordings")
    add("--official", action="store_true", help="print sed_eval's and psds_eval's own results")
    return parser


def _read(args: argparse.Namespace) -> tuple[pd.DataFrame, Detections]:
    from earmark.formats.labels import label_stem, read_labels
    from earmark.formats.scores import is_score_folder, read_scores

    reference = read_labels(args.reference, label_column=args.label_column)
    if is_score_folder(args.detections):
        return reference, read_scores(args.detections)
    table = read_labels(args.detections, label_column=args.label_column)
    # Tables that report the same class in the same recording can't be parts of one result.
    reported = table.dropna(subset="onset").drop_duplicates(["source", "filename", "event_label"])
    if reported.duplicated(["filename", "event_label"]).any():
        if not args.durations:
            raise InputError(
                f"{args.detections}: its tables report on the same recordings, so they are operating points, "
                "whose PSDS needs --durations. For F1 and error rates, name one table."
            )
        return reference, [point for _, point in table.groupby("source")]
    listed, named = (side["filename"].unique().tolist() for side in (reference, table))
    nameless = named == [label_stem(args.detections.name)]
    if nameless and len(listed) > 1 and table["event_label"].isna().all():
        return reference, table[:0]  # an empty file says that nothing was detected anywhere
    # A label file without names is about whichever single recording the other side holds.
    if len(listed) == len(named) == 1 and (nameless or listed == [label_stem(args.reference.name)]):
        table["filename"] = listed[0]
    return reference, table
