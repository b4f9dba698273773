"""Timing."""

import time
from collections.abc import Callable


def best_seconds(work: Callable[[], object], *, budget_s: float = 2.0) -> float:
    """Return the quickest of at least three runs, which leaves compiling out."""
    runs: list[float] = []
    while len(runs) < 3 or sum(runs[1:]) < budget_s:
        start = time.perf_counter()
        work()
        runs.append(time.perf_counter() - start)
    return min(runs)
