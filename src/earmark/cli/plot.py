"""`earmark plot`"""

import argparse
from pathlib import Path

from earmark.cli.detector_arguments import add_detector_arguments
from earmark.cli.label_arguments import add_label_arguments, label_options
from earmark.errors import InputError

KINDS = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".pdf": "pdf", ".svg": "svg"}


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser("earmark plot", description="Draw a recording with its detections.")
    add = parser.add_argument
    add("detector", type=Path, help="a detector file, or a run's folder")
    add("audio", type=Path, help="one recording, of any length")
    add("-o", "--out", type=Path, required=True, metavar="PICTURE", help=", ".join(KINDS))
    add("--reference", type=Path, metavar="LABELS", help="a label file, or a folder of them")
    add_label_arguments(parser)
    add("--start", type=float, default=0.0, metavar="S", help="show from this second")
    add("--end", type=float, metavar="S", help="show up to this second")
    add_detector_arguments(add)
    add("--overwrite", action="store_true", help="replace an existing picture")
    args = parser.parse_args(argv)

    from earmark.formats.output import check_output

    if args.out.suffix.lower() not in KINDS:
        raise InputError(f"{args.out} is no picture's name. Name a file that ends in {', '.join(KINDS)}.")
    check_output(args.out, args.overwrite, filter(None, [args.detector, args.audio, args.reference]))

    from tqdm import tqdm

    from earmark.formats.atomic import atomic
    from earmark.report.plotting import plot
    from earmark.report.style import encoded, style

    options = {key: getattr(args, key) for key in ("start", "end", "channel", "device", "allow")}
    with tqdm(total=1, desc="Detecting", bar_format="{l_bar}{bar}| {remaining}", delay=1, leave=False) as bar:
        options |= {
            "label_options": label_options(args),
            "on_progress": lambda share: bar.update(share - bar.n),
        }
        figure = plot(args.detector, args.audio, args.reference, **options)
    with style(), atomic(args.out) as partial:
        partial.write_bytes(encoded(figure, KINDS[args.out.suffix.lower()]))
    return 0
