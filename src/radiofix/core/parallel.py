"""Work on all cores. Kernels release the GIL, so threads are enough."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

import numpy as np

from radiofix.core.arrays import Ints
from radiofix.core.progress import progress

Job = TypeVar("Job")
Result = TypeVar("Result")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_SHARD_SIZES = (5_000, 200_000)


def shards(starts: Ints) -> list[slice]:
    """Cut groups that start at `starts` into runs of about equal size, a few for each core."""
    size = np.clip(starts[-1] / (4 * CORES), *_SHARD_SIZES)
    cuts = np.searchsorted(starts, np.arange(size, starts[-1], size))
    edges = np.union1d([0, len(starts) - 1], cuts).tolist()
    return [slice(low, high) for low, high in pairwise(edges)]


def in_parallel(work: Callable[[Job], Result], jobs: Sequence[Job], *, label: str) -> list[Result]:
    if len(jobs) == 1:
        return [work(jobs[0])]
    pool = ThreadPoolExecutor(CORES)
    try:
        return list(progress(pool.map(work, jobs), total=len(jobs), label=label))
    finally:
        pool.shutdown(cancel_futures=True)
