"""The options that say how to load and run a detector, for every command that does."""

from collections.abc import Callable


def add_allow(add_argument: Callable[..., object]) -> None:
    add_argument(
        "--allow",
        action="append",
        default=[],
        metavar="PACKAGE",
        help="let a detector with parts of its own import this package; repeat it for several",
    )


def add_detector_arguments(add_argument: Callable[..., object]) -> None:
    add_argument("--channel", type=int, metavar="N", help="use this channel alone, counted from 1")
    add_argument("--device", help="cpu, cuda, cuda:1, ... (default: cuda if there is one)")
    add_allow(add_argument)
