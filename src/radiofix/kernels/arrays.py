"""Array types, and the index arithmetic of arrays that hold many groups end to end.

Group `g` of such an array is `values[starts[g]:starts[g + 1]]`.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from radiofix.kernels.compiled import kernel

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
Codes = NDArray[np.int32]
Indices = NDArray[np.uint32]  # Unsigned, so that kernels skip the test for negative indices.
Bools = NDArray[np.bool_]


def starts_of(sizes: Ints) -> Ints:
    """Return where each group starts, and where the last one ends."""
    return np.concatenate(([0], np.cumsum(sizes, dtype=np.int64)))


def owners_of(starts: Ints) -> Codes:
    """Return the group of each element."""
    return np.repeat(np.arange(len(starts) - 1, dtype=np.int32), np.diff(starts))


def ranges(firsts: Ints, sizes: Ints) -> Ints:
    """Return `first, first + 1, ...` for each pair, end to end."""
    starts = starts_of(sizes)
    return np.arange(starts[-1]) + np.repeat(firsts - starts[:-1], sizes)


def require_array(
    array: NDArray[Any], shape: tuple[int, ...], dtype: type, low: float, high: float
) -> None:
    """Check an array from a file. Kernels index without checks, so shapes must be right."""
    if array.shape != shape or array.dtype != dtype or not ((array >= low) & (array <= high)).all():
        raise ValueError(f"an array is not {shape} of {dtype.__name__} from {low:g} to {high:g}")


def latest_row(group: Codes, time: Floats, asked_group: Codes, asked_time: Floats) -> Ints:
    """In rows sorted by group and time, find the last one that is not after each asked pair."""
    # Complex numbers sort by their real part first, which makes one key of two.
    return np.searchsorted(group + 1j * time, asked_group + 1j * asked_time, side="right") - 1


@kernel
def group_by(key: Codes, groups: int) -> tuple[Ints, Ints]:
    """Sort by a small key, stably and in linear time. Return the order and the groups' starts."""
    starts = np.zeros(groups + 1, np.int64)
    for group in key:
        starts[group + 1] += 1
    for group in range(groups):
        starts[group + 1] += starts[group]
    free = starts.copy()
    order = np.empty(len(key), np.int64)
    for i in range(len(key)):
        order[free[key[i]]] = i
        free[key[i]] += 1
    return order, starts
