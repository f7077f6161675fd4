"""`earmark export`"""

import argparse
from pathlib import Path

from earmark.cli.detector_arguments import add_allow


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        "earmark export",
        description="Write a network, or a fusion of networks, as ONNX, to detect without torch.",
    )
    parser.add_argument("detector", type=Path, help="a detector file, or a run's folder")
    parser.add_argument("-o", "--out", type=Path, required=True, help="the ONNX file")
    parser.add_argument("--overwrite", action="store_true", help="replace an existing file")
    add_allow(parser.add_argument)
    args = parser.parse_args(argv)

    from earmark.detector.export import export
    from earmark.detector.file import load
    from earmark.formats.output import check_output

    check_output(args.out, args.overwrite, [args.detector], exports=True)
    export(load(args.detector, "cpu", args.allow), args.out.resolve())
    return 0
