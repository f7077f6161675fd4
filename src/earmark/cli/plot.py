"""`earmark plot`"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from earmark.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

KINDS = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".pdf": "pdf", ".svg": "svg"}
WIDTH, LANES = 8.0, 20
SHORTEST = 0.001  # seconds


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser("earmark plot", description="Draw a recording with its detections.")
    parser.add_argument("detector", type=Path, help="a detector file, or a run's folder")
    parser.add_argument("audio", type=Path, help="one recording, of any length")
    parser.add_argument("-o", "--out", type=Path, required=True, metavar="PICTURE", help=", ".join(KINDS))
    parser.add_argument("--reference", type=Path, metavar="LABELS", help="a label file, or a folder of them")
    parser.add_argument("--label-column", metavar="NAME", help="where several columns could hold the label")
    parser.add_argument("--start", type=float, default=0.0, metavar="S", help="show from this second")
    parser.add_argument("--end", type=float, default=float("inf"), metavar="S", help="show up to this second")
    parser.add_argument("--device", help="cpu, cuda, cuda:1, ... (default: cuda if there is one)")
    parser.add_argument("--overwrite", action="store_true", help="replace an existing picture")
    args = parser.parse_args(argv)

    from earmark.formats.atomic import atomic
    from earmark.formats.audio import probe
    from earmark.formats.output import refuse_existing

    if args.out.suffix.lower() not in KINDS or args.out.is_dir():
        raise InputError(f"{args.out} is no picture's name. Name a file that ends in {', '.join(KINDS)}.")
    refuse_existing(args.out, args.overwrite)
    duration = probe(args.audio).duration
    start, end = args.start, min(args.end, duration)
    if not 0 <= start <= end - SHORTEST:
        raise InputError(f"Give --start and a later --end in seconds, within {args.audio}'s {duration:g} s.")
    reference = args.reference and _labels(args.reference, args.audio, args.label_column)

    from tqdm import tqdm

    from earmark.detector.file import load
    from earmark.report.picture import draw
    from earmark.report.style import encoded, style
    from earmark.report.survey import survey

    detector = load(args.detector, args.device)
    with tqdm(total=1, desc="Detecting", bar_format="{l_bar}{bar}| {remaining}", delay=1, leave=False) as bar:
        scene = survey(detector, args.audio, start, end, reference, lambda share: bar.update(share - bar.n))
    with style(), atomic(args.out) as partial:
        partial.write_bytes(encoded(draw(scene, WIDTH, LANES), KINDS[args.out.suffix.lower()]))
    return 0


def _labels(path: Path, audio: Path, column: str | None) -> "pd.DataFrame":
    """The recording's own rows. A file that names no recording, as Audacity's don't, is taken to be its own."""
    from earmark.formats.labels import label_stem, read_events
    from earmark.formats.names import match_names

    events = read_events(path, label_column=column)
    names = events["filename"].unique().tolist()
    if not (path.is_file() and names == [label_stem(path.name)]):
        if not (found := match_names([audio.absolute().as_posix()], names)):
            raise InputError(f"{path} does not list {audio.name}. Name its labels, or leave --reference out.")
        events = events[events["filename"].isin(found.values())]
    if (events["event_label"].notna() & events["onset"].isna()).any():
        raise InputError(f"{path} has labels without times for {audio.name}. Leave --reference out.")
    return events
