"""Timing."""

import os
import secrets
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


def best_seconds(work: Callable[[], object], *, budget_s: float = 2.0, runs: int = 3) -> float:
    """Return the quickest of at least so many runs, which leaves compiling out."""
    times: list[float] = []
    while len(times) < runs or sum(times[1:]) < budget_s:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def run_command(arguments: Sequence[str], folder: Path, **environment: str) -> tuple[float, float]:
    """Run radiofix in a folder, and return its seconds and its peak memory in MB."""
    # A child's peak starts at its parent's, so a small process in between does the measuring.
    line = [sys.executable, "-c", _MEASURE, sys.executable, "-m", "radiofix", *arguments]
    report = subprocess.run(
        line, cwd=folder, env=os.environ | environment, capture_output=True, text=True, check=True
    )
    seconds, peak_kb = map(float, report.stdout.split())
    return seconds, peak_kb / 1000


def fresh_seed() -> int:
    """Nothing can have been tuned to a store that is new. RADIOFIX_SEED repeats one."""
    seed = int(os.environ.get("RADIOFIX_SEED") or 1000 + secrets.randbelow(10**6))
    print(f"Seed {seed}", flush=True)
    return seed
