"""Clocks and memory gauges for the benchmarks. Peak memory is Linux's account of it."""

import argparse
import atexit
import ctypes
import gc
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

EARMARK = [sys.executable, "-m", "earmark"]

# The kernel starts a child's peak from its parent's, so a command gets a parent of a few megabytes.
_PARENT = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print("\\n", time.perf_counter() - start, usage.ru_maxrss / 1024, end="")
sys.exit(status != 0)
"""
_small: dict[str, float] = {}
atexit.register(gc.unfreeze)  # or extension modules report what `timed` froze as leaked


class Timing(NamedTuple):
    seconds: float
    megabytes: float  # the process's peak, mapped audio and libraries included
    result: Any = None


def timed(job: Callable[[], Any], repeats: int = 3) -> Timing:
    """The best of a first call, which warms up and compiles, and that many more."""
    # The job pays for collecting its own garbage, but not for a search through all that torch has imported.
    gc.collect()
    gc.freeze()
    getattr(ctypes.CDLL(None), "malloc_trim", int)(0)
    Path("/proc/self/clear_refs").write_text("5")
    times = []
    for _ in range(1 + repeats):
        result, start = None, time.perf_counter()
        result = job()
        if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return Timing(min(times), int(peak) / 1024, result)


def command(*words: object, repeats: int = 0, **environment: str) -> Timing:
    """The best of a whole process and that many more. Its result is what it printed."""
    timings = []
    for _ in range(1 + repeats):
        process = subprocess.run(
            [sys.executable, "-IS", "-c", _PARENT, *map(str, words)],
            env=os.environ | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        if process.returncode:
            raise RuntimeError(process.stdout.decode())
        printed, _, figures = process.stdout.decode().rpartition("\n")
        timings.append(Timing(*map(float, figures.split()), printed))
    return min(timings)


def script(name: str) -> list[str]:
    """The command that runs another file of this folder."""
    return [sys.executable, str(Path(__file__).with_name(f"{name}.py"))]


def show(
    what: str,
    ours: Timing,
    peers: dict[str, Timing] | None = None,
    audio: float = 0,
    note: str = "",
    size: str = "",
) -> None:
    """One line: our time and memory, the real-time factor for `audio` seconds, and each peer's time over ours.

    The second `size` of the same `what` also gets its growth: its time over the first's.
    """
    growth = ""
    if size and what in _small:
        growth = f"grew {ours.seconds / _small.pop(what):4.1f}x"
    elif size:
        _small[what] = ours.seconds
    remarks = [
        f"{name} {peer.seconds:.4g} s, {peer.megabytes:,.0f} MB ({peer.seconds / ours.seconds:.1f}x)"
        for name, peer in (peers or {}).items()
    ]
    remarks += [f"{audio / ours.seconds:,.0f}x real time"] * bool(audio) + [note] * bool(note)
    label = f"{what}, {size}" if size else what
    figures = f"{ours.seconds:>9.4g} s {ours.megabytes:>6,.0f} MB  {growth:<10}"
    print(f"{label:<60} {figures}  {'; '.join(remarks)}", flush=True)


def arguments(description: str | None, parts: Mapping[str, object]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"by default all: {', '.join(parts)}")
    return parser


def run_parts(parts: Mapping[str, Callable[[], None]], names: Sequence[str]) -> None:
    """Run the named parts, or all. Each has its own process, so that none inherits another's memory."""
    if unknown := [name for name in names if name not in parts]:
        sys.exit(f"There is no part {unknown[0]}. Choose from {', '.join(parts)}.")
    if len(names) == 1:
        return parts[names[0]]()
    again = [sys.executable, *(word for word in sys.argv if word not in names)]
    if failed := [name for name in names or parts if subprocess.run([*again, name]).returncode]:
        sys.exit(f"Failed: {', '.join(failed)}.")
    return None
