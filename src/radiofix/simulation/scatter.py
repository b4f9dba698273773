"""Irregular points that still cover an area, as people place them."""

import numpy as np

from radiofix.kernels.arrays import Floats, Ints


def spread_out(candidates: Floats, count: int, tries: int, rng: np.random.Generator) -> Ints:
    """Pick `count` of the (n, 2) candidates, each the loneliest of `tries` drawn at random."""
    gap_m = np.full(len(candidates), np.inf)
    picked = np.empty(count, np.int64)
    for i in range(count):
        drawn = rng.choice(np.flatnonzero(gap_m > 0), tries)
        picked[i] = drawn[gap_m[drawn].argmax()]
        gap_m = np.minimum(gap_m, np.hypot(*(candidates - candidates[picked[i]]).T))
    return picked
