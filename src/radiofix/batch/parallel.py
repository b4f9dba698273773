"""Work on all cores, or on a cluster. Kernels release the GIL, so threads are enough."""

import os
import pickle
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import lru_cache, partial
from itertools import chain, islice, pairwise
from typing import Any, Protocol, TypeVar

import numpy as np

from radiofix.kernels.arrays import Ints

Job = TypeVar("Job")
Result = TypeVar("Result")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
PARTS_AHEAD = 3  # of a file, each of which polars spreads over the cores by itself
_LARGEST_SHARD = 200_000
_MOST_AHEAD, _MOST_BYTES_AHEAD = 64, 256 << 20


class Spread(Protocol):
    """Does work on each job, somewhere, and yields the results in order."""

    def __call__(
        self, work: Callable[[Job], Result], jobs: Iterable[Job], /
    ) -> Iterator[Result]: ...


def shards(starts: Ints, smallest: int = 4000) -> list[slice]:
    """Cut groups that start at `starts` into runs of about equal size, a few for each core."""
    size = np.clip(starts[-1] / (4 * CORES), smallest, _LARGEST_SHARD)
    cuts = np.searchsorted(starts, np.arange(size, starts[-1], size))
    edges = np.union1d([0, len(starts) - 1], cuts).tolist()
    return [slice(low, high) for low, high in pairwise(edges)]


def in_parallel(
    work: Callable[[Job], Result], jobs: Iterable[Job], *, ahead: int = min(3 * CORES, _MOST_AHEAD)
) -> Iterator[Result]:
    """Yield the results in order, working only a little ahead of whoever takes them."""
    rest = iter(jobs)
    first = list(islice(rest, 2))
    if len(first) < 2:
        yield from map(work, first)
        return
    pool, context = ThreadPoolExecutor(CORES), copy_context()
    try:
        yield from _ahead(
            pool, lambda job: context.copy().run(work, job), chain(_emptying(first), rest), ahead
        )
    finally:
        pool.shutdown(wait=False)  # After Ctrl-C, nobody wants what is still running.


def on_executor(
    executor: Executor, work: Callable[[Job], Result], jobs: Iterable[Job]
) -> Iterator[Result]:
    """As `in_parallel`, on workers that may be elsewhere.

    Each job takes the work along, so that a worker that replaces a lost one needs nothing else.
    It is packed once, and each worker unpacks it once. Jobs go as bytes, which a scheduler passes
    on without opening them.
    """
    packed = zlib.compress(pickle.dumps(work, pickle.HIGHEST_PROTOCOL), 1)
    ahead = int(np.clip(_MOST_BYTES_AHEAD // len(packed), 2, _MOST_AHEAD))
    sealed = (pickle.dumps(job, pickle.HIGHEST_PROTOCOL) for job in jobs)
    return _ahead(executor, partial(_do, packed), sealed, ahead)


def _do(packed: bytes, job: bytes) -> Any:
    return _unpacked(packed)(pickle.loads(job))


@lru_cache(maxsize=4)
def _unpacked(packed: bytes) -> Any:
    return pickle.loads(zlib.decompress(packed))


def _emptying(jobs: list[Job]) -> Iterator[Job]:
    while jobs:
        yield jobs.pop(0)


def _ahead(
    executor: Executor, work: Callable[[Job], Result], jobs: Iterable[Job], ahead: int
) -> Iterator[Result]:
    running: deque[Future[Result]] = deque()
    try:
        for job in jobs:
            running.append(executor.submit(work, job))
            if len(running) > ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for unwanted in running:
            unwanted.cancel()
