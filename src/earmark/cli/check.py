"""`earmark check`: what a corpus holds, and all that is wrong with it."""

import argparse
from functools import partial
from pathlib import Path

_SIGNS = {
    "metadata/validation/validation.?sv": "desed",
    "dcase2016_task2_*": "dcase2016_task2",
    "evaluation_setup/*_fold1_train.txt": "tut2016",
    "TUT-sound-events-2016-development/": "tut2016",
}


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="earmark check", description="Summarise a corpus, decode all its audio and list every problem."
    )
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--layout", metavar="NAME", help="as in `data=NAME` (default: recognised)")
    parser.add_argument("--label-column", metavar="NAME", help="where several columns could be the label")
    parser.add_argument("--all", action="store_true", help="list every case of each note, not the first few")
    args = parser.parse_args(argv)

    from tqdm import tqdm

    from earmark.corpus.checks import check, decode_all, summary
    from earmark.corpus.layouts import LAYOUT_NAMES, read_layout
    from earmark.corpus.notes import CorpusError, Note, count
    from earmark.formats.terminal import printable

    layout = args.layout or _recognise(args.folder)
    if layout not in LAYOUT_NAMES:
        parser.error(f"there is no layout {layout!r}. Choose from {', '.join(LAYOUT_NAMES)}.")
    if args.label_column and layout != "folder":
        parser.error(f"the {layout} layout has fixed columns. Leave out --label-column.")
    changes = {"label_column": args.label_column} if args.label_column else {}
    print(f"{args.folder}, read as data={layout}\n", flush=True)
    problems = []
    try:
        corpus = read_layout(layout, args.folder, **changes)
    except CorpusError as error:
        corpus, problems = error.corpus, error.problems
    try:
        corpus = check(corpus)
    except CorpusError as error:
        corpus, problems = error.corpus, problems + error.problems
    faults = [note for note in corpus.notes if isinstance(note, Note) and note.fault]
    problems += [case for note in faults for case in note.details]
    print(summary(corpus, full=args.all), flush=True)
    problems += decode_all(corpus, partial(tqdm, desc="Decoding", unit="file", leave=False, disable=None))
    print(f"\n{count(len(problems), 'problem')}:" if problems else "\nNo problems.")
    for problem in problems:
        print(printable(problem))
    return 1 if problems else 0


def _recognise(root: Path) -> str:
    return next((layout for sign, layout in _SIGNS.items() if any(root.glob(sign))), "folder")
