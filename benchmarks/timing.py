"""Clocks and memory gauges for the benchmarks. Peak memory is read from Linux's /proc."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

EARMARK = [sys.executable, "-m", "earmark"]


class Timing(NamedTuple):
    seconds: float
    megabytes: float  # the process's peak, mapped audio and libraries included
    result: Any = None


def timed(job: Callable[[], Any], repeats: int = 3) -> Timing:
    """The best of a few calls, after one that warms up and compiles; with no repeats, that one call."""
    Path("/proc/self/clear_refs").write_text("5")
    times = []
    for _ in range(1 + repeats):
        start = time.perf_counter()
        result = job()
        if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return Timing(min(times[1:] or times), _peak("self"), result)


def command(*words: object, repeats: int = 0, **environment: str) -> Timing:
    """A whole process. Its result is what it printed."""
    peak = 0.0

    def job() -> str:
        nonlocal peak
        with subprocess.Popen(
            list(map(str, words)),
            env=os.environ | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as process:
            # The kernel's own account of a child's peak starts from its parent's, so it is watched instead.
            while True:
                peak = max(peak, _peak(process.pid))
                try:
                    printed = process.communicate(timeout=0.05)[0].decode()
                    break
                except subprocess.TimeoutExpired:
                    continue
        if process.returncode:
            raise RuntimeError(printed)
        return printed

    return timed(job, repeats)._replace(megabytes=peak)


def _peak(process: int | str) -> float:
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return next((int(line.split()[1]) / 1024 for line in lines if line.startswith("VmHWM")), 0.0)


def show(
    what: str, ours: Timing, peers: dict[str, Timing] | None = None, audio: float = 0, note: str = ""
) -> None:
    """One line: our time and memory, the real-time factor for `audio` seconds, and each peer's time over ours."""
    remarks = [f"{audio / ours.seconds:,.0f}x real time"] * bool(audio) + [note] * bool(note)
    remarks += [
        f"{name} {peer.seconds:.4g} s ({peer.seconds / ours.seconds:.1f}x)"
        for name, peer in (peers or {}).items()
    ]
    print(f"{what:<52} {ours.seconds:>9.4g} s {ours.megabytes:>6,.0f} MB  {'; '.join(remarks)}", flush=True)
