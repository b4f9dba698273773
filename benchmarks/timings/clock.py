"""Timing."""

import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def best_seconds(work: Callable[[], object], *, budget_s: float = 2.0) -> float:
    """Return the quickest of at least three runs, which leaves compiling out."""
    runs: list[float] = []
    while len(runs) < 3 or sum(runs[1:]) < budget_s:
        start = time.perf_counter()
        work()
        runs.append(time.perf_counter() - start)
    return min(runs)


def run_command(arguments: Sequence[str], folder: Path) -> tuple[float, float]:
    """Run radiofix in a folder, and return its seconds and its peak memory in MB."""
    # A child's peak starts at its parent's, so a small process in between does the measuring.
    line = [sys.executable, "-c", _MEASURE, sys.executable, "-m", "radiofix", *arguments]
    report = subprocess.run(line, cwd=folder, capture_output=True, text=True, check=True)
    seconds, peak_kb = map(float, report.stdout.split())
    return seconds, peak_kb / 1000
