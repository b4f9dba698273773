"""Work on all cores. Kernels release the GIL, so threads are enough."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

import numpy as np

from radiofix.core.arrays import Ints
from radiofix.core.progress import progress

Job = TypeVar("Job")
Result = TypeVar("Result")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_LARGEST_SHARD = 200_000


def shards(starts: Ints, smallest: int = 4000) -> list[slice]:
    """Cut groups that start at `starts` into runs of about equal size, a few for each core."""
    size = np.clip(starts[-1] / (4 * CORES), smallest, _LARGEST_SHARD)
    cuts = np.searchsorted(starts, np.arange(size, starts[-1], size))
    edges = np.union1d([0, len(starts) - 1], cuts).tolist()
    return [slice(low, high) for low, high in pairwise(edges)]


def in_parallel(
    work: Callable[[Job], Result], jobs: Sequence[Job], *, label: str | None = None
) -> Iterable[Result]:
    """Yield the results in order, working only a little ahead of whoever takes them."""
    results = map(work, jobs) if len(jobs) < 2 else _ahead(work, jobs)
    return progress(results, total=len(jobs), label=label) if label else results


def _ahead(work: Callable[[Job], Result], jobs: Sequence[Job]) -> Iterator[Result]:
    pool = ThreadPoolExecutor(CORES)
    running: deque[Future[Result]] = deque()
    try:
        for job in jobs:
            running.append(pool.submit(work, job))
            if len(running) > 3 * CORES:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
