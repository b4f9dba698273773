"""Folds of a survey that do not leak: no walk and no place is on both sides."""

import numpy as np

from radiofix.kernels.arrays import Bools, Codes, Floats, Ints

FOLDS = 4
PLACE_M = 1.0


def squares(
    xy: Floats, floor: Codes, side_m: float = PLACE_M, corner: Floats | None = None
) -> Ints:
    """Return a number for the square that each point is in. Numbers sort by floor, x and y."""
    corner = xy.min(axis=0) if corner is None else corner
    column, row = ((xy - corner) // side_m).astype(np.int64).T
    number: Ints = (floor.astype(np.int64) << 54) + (column << 27) + row
    return number


def groups_of(place: Ints, stay: Codes | Ints, is_walk: Bools) -> Ints:
    """Return what must be held out together: each of the stays that are walks, or else a place."""
    return np.unique(np.where(is_walk[stay], -1 - stay, place), return_inverse=True)[1]


def folds_of(group: Ints) -> Ints:
    groups, own = np.unique(group, return_inverse=True)
    fold: Ints = np.random.default_rng(0).permutation(len(groups))[own] % FOLDS
    return fold
