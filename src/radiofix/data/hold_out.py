"""Folds of a survey that do not leak: no walk and no place is on both sides."""

import numpy as np

from radiofix.data.readings import Survey
from radiofix.errors import InputError
from radiofix.kernels.arrays import Bools, Codes, Floats, Ints, owners_of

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


def survey_folds(survey: Survey) -> tuple[Ints, str]:
    """Return each reading's fold, and what was kept whole: "walk" or "place".

    A stay that passes from place to place is a walk. A lone walk is cut by place, in
    squares so wide that a step into the next one gives little away.
    """
    stay = owners_of(survey.readings.starts)
    moved = np.abs(np.diff(survey.xy, axis=0)).max(axis=1)
    strolling = np.bincount(stay[1:], (moved > 0) & (np.diff(stay) == 0), stay[-1] + 1)
    seconds = survey.readings.last_time - survey.readings.first_time
    walks = (strolling > 2) & (strolling > 0.2 * seconds)
    enough = walks.sum() >= 2
    side_m = PLACE_M if enough or not walks.any() else np.ptp(survey.xy, axis=0).max() / 6
    group = groups_of(squares(survey.xy, survey.floor, side_m), stay, walks & enough)
    if not group.any():
        raise InputError("The survey covers one place, so there is nothing to hold out.")
    return folds_of(group), "walk" if enough else "place"
