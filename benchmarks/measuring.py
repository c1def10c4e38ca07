"""Times whole processes, and prints ratios against their targets."""

import contextlib
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

from tests.projects import CHECKOUT, Project

GOLDWATCH = (sys.executable, "-m", "monitor")
# Linux starts a child's peak memory at its parent's, so a small process in between does the measuring.
_WAITER = """
import os, subprocess, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(os.waitstatus_to_exitcode(status), time.perf_counter() - started, usage.ru_maxrss)
"""


@dataclass(frozen=True)
class Measured:
    seconds: float
    megabytes: float


def measured(folder, *command, codes=(0,)):
    done = subprocess.run(
        [sys.executable, "-c", _WAITER, *map(str, command)], cwd=folder, capture_output=True, text=True
    )
    code, seconds, peak = done.stdout.split()
    assert int(code) in codes, f"{command} ended with {code}: {done.stderr[-2000:]}"
    return Measured(float(seconds), int(peak) * (1 if sys.platform == "darwin" else 1024) / 1e6)


def medians(rounds, *works):
    """Each work's median over rounds in which they take turns, so that a slow spell of the machine hits all alike."""
    found = [[work() for work in works] for _ in range(rounds)]
    return [
        Measured(statistics.median(each.seconds for each in own), statistics.median(each.megabytes for each in own))
        for own in zip(*found, strict=True)
    ]


def row(what, found, target, holds):
    print(f"| {what} | {found} | {target} | {'yes' if holds else 'NO'} |", flush=True)


def ratio_row(what, ours, theirs, most):
    row(what, f"{ours / theirs:.2f} ({ours:.2f} s against {theirs:.2f} s)", f"{most:g} at most", ours / theirs <= most)


def heading():
    print("| what | measured | target | holds |\n|---|---|---|---|")


@contextlib.contextmanager
def workspace():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        yield Project(Path(folder))


@contextlib.contextmanager
def stand_in(delay):
    command = [sys.executable, "-m", "benchmarks.stand_in", str(delay)]
    with subprocess.Popen(command, cwd=CHECKOUT, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield SimpleNamespace(url=f"http://127.0.0.1:{int(server.stdout.readline())}")
        finally:
            server.terminate()
