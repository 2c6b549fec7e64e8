"""Timing, and the record that every benchmark yields from its `run()`."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

ROOT = Path(__file__).parent.parent
REAL_DATA = ROOT.parent / "shared" / "data"
SCRATCH = Path(tempfile.gettempdir()) / "ncfair-benchmarks"
NCFAIR = [str(Path(sys.executable).with_name("ncfair"))]

# A child's peak memory starts at its parent's, so a small process stands in between.
_MEASURE = """
import os, subprocess, sys, time
start = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss, os.waitstatus_to_exitcode(status))
"""


class Skipped(Exception):
    """A benchmark's data or peer is not here."""


@dataclass(frozen=True)
class Comparison:
    """`faster` aims at peer / ours >= target; `within` at ours / peer <= target."""

    task: str
    ours: float
    peer_name: str
    peer: float
    aim: Literal["faster", "within"]
    target: float | None
    unit: Literal["s", "MB"] = "s"

    @property
    def ratio(self) -> float:
        return self.peer / self.ours if self.aim == "faster" else self.ours / self.peer

    @property
    def met(self) -> bool:
        if self.target is None:
            return True
        return self.ratio >= self.target if self.aim == "faster" else self.ratio <= self.target


@dataclass(frozen=True)
class Usage:
    seconds: float
    megabytes: float


def real_table(name: str) -> Path:
    if not (REAL_DATA / name).exists():
        raise Skipped(f"{name} is not in ../shared/data")
    return REAL_DATA / name


def best_time(work: Callable[[], object], repeats: int = 5, *, warm_up: bool = True) -> float:
    if warm_up:
        work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def run_command(command: Sequence[str | Path], repeats: int = 5, exit_code: int = 0) -> Usage:
    """The best time and the highest peak memory of a command, after one run to warm caches."""
    # An installed package has its bytecode, so a checkout must be allowed to write its own.
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    runs = []
    for _ in range(repeats + 1):
        launcher = [sys.executable, "-S", "-c", _MEASURE, *map(str, command)]
        seconds, kilobytes, code = subprocess.check_output(launcher, text=True, env=env).split()
        if int(code) != exit_code:
            raise RuntimeError(f"{command} exited with {code}, not {exit_code}")
        runs.append(Usage(float(seconds), int(kilobytes) * 1024 / 1e6))
    return Usage(min(run.seconds for run in runs[1:]), max(run.megabytes for run in runs[1:]))


def import_time(modules: str) -> float:
    return run_command([sys.executable, "-c", f"import {modules}"], repeats=9).seconds
