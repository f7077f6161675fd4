"""`earmark check`: what a corpus holds, and all that is wrong with it."""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

from earmark.cli.label_arguments import add_label_arguments, label_options, old_and_new


def main(argv: list[str]) -> int:
    parser = _parser()
    args = parser.parse_args(argv)

    from tqdm import tqdm

    from earmark.corpus.checks import decode_all
    from earmark.corpus.layouts import LAYOUTS, read_with_problems, recognise
    from earmark.corpus.notes import count
    from earmark.corpus.overview import note_text
    from earmark.formats.terminal import printable

    choices = [name for name in LAYOUTS if name not in ("demo", "several")]
    if args.layout not in (None, *choices):
        parser.error(f"there is no layout {args.layout!r}. Choose from {', '.join(choices)}.")
    for folder in args.folders:
        print(f"{folder}, read as data={args.layout or recognise(folder)}")
    print(flush=True)
    roots = args.folders if len(args.folders) > 1 else args.folders[0]
    corpus, problems = read_with_problems(roots, args.layout, **_settings(args))
    print(corpus.summary(full=args.all), flush=True)
    progress = partial(tqdm, desc="Decoding", unit="file", leave=False, disable=None)
    damage, notes = decode_all(corpus, progress)
    for note in notes:
        print(note_text(note, args.all))
    problems = list(dict.fromkeys(problems + damage))
    print(f"\n{count(len(problems), 'problem')}:" if problems else "\nNo problems.")
    for problem in problems:
        print(printable(problem))
    return 1 if problems else 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="earmark check",
        description="Summarise a corpus, decode all its audio and list every problem. "
        "Each option means what the setting of that name under `data.` means in training.",
    )
    add = parser.add_argument
    add("folders", type=Path, nargs="+", metavar="FOLDER", help="several are read as one corpus")
    add("--layout", metavar="NAME", help="as in `data=NAME` (default: recognised)")
    add("--all", action="store_true", help="list every case of each note, not the first few")
    add("--labelled", metavar="WHAT", help="all, to_last_label, or the label that marks what was labelled")
    several = partial(add, nargs="+", action="extend")
    several("--ignore", metavar="LABEL", help="labels whose stretches count neither for nor against")
    several("--classes", metavar="NAME", help="keep only these classes")
    several("--rename", type=old_and_new, default=[], metavar="OLD=NEW", help="rename or merge classes")
    add("--keep-case", action="store_true", help="keep Dog and dog apart")
    add(
        "--group", metavar="PATTERN", help="a pattern on the name, or a column, that the split keeps together"
    )
    add("--channel", type=int, metavar="N", help="use this channel alone, counted from 1")
    add_label_arguments(parser)
    return parser


def _settings(args: argparse.Namespace) -> dict[str, Any]:
    options = label_options(args)
    settings = {
        name: getattr(options, name) for name in ("label_format", "columns", "label_column", "encoding")
    }
    for name in ("labelled", "ignore", "classes", "keep_case", "group", "channel"):
        settings[name] = getattr(args, name)
    return settings | {"rename": dict(args.rename) or None}
