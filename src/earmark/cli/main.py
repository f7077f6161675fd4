"""The `earmark` command. Each subcommand imports what it needs only when it runs."""

import argparse
import gc
import os
import sys
from importlib import import_module
from importlib.util import find_spec
from io import TextIOWrapper

from earmark.errors import InputError

BUSY = 30  # per cent of the machine that other programs take
COMMANDS = {
    "train": "train a detector, or a sweep of them with -m",
    "fuse": "fuse finished runs into one detector",
    "detect": "find events in audio files or folders",
    "evaluate": "score detections against a reference",
    "compare": "compare runs or sweeps over seeds, with a paired bootstrap",
    "export": "write a detector as ONNX, to run without torch",
    "check": "summarise a corpus and name its problems",
    "plot": "draw a recording with its detections",
}


def run(argv: list[str]) -> int:
    parser = argparse.ArgumentParser("earmark", description="Train and run sound event detectors.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary, add_help=False)
    command = parser.parse_args(argv[:1]).command
    try:
        return int(import_module(f"earmark.cli.{command}").main(argv[1:]))
    except BrokenPipeError:  # the reader, such as `head`, has all it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (InputError, OSError) as error:
        print(f"earmark {command}: {error}", file=sys.stderr)
        return 1
    except ModuleNotFoundError as error:
        if find_spec("torch"):
            raise
        print(
            f"earmark {command}: {error}. Without torch, Earmark only runs exported detectors, and needs the "
            "packages in requirements-onnx.txt for that. For all else, run `pip install .` in its folder.",
            file=sys.stderr,
        )
        return 1
    except KeyboardInterrupt:
        return 130


def _yield_busy_cores() -> None:
    """torch's threads spin while they wait for each other. That pays on an idle machine, and is ruinous on a busy one.

    Fewer threads would change the result that a seed gives. OpenMP reads its setting when torch is imported.
    """
    import psutil

    if psutil.cpu_percent(0.1) > BUSY:
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


def main() -> None:
    # Importing torch makes millions of objects that live to the end. Searching them for garbage, as they come and
    # again on exit, takes a third of a short command's time.
    if sys.argv[1:2] != ["train"]:  # where one uncollected cycle can hold a batch
        gc.set_threshold(100_000)
    elif find_spec("psutil"):  # an install for exports alone lacks it, and `run` says why that cannot train
        _yield_busy_cores()
    # Results are written as they are to files: the locale's encoding may lack the letters of a label.
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
