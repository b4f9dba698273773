"""Folds of a survey that do not leak: no walk and no place is on both sides."""

import numpy as np

from radiofix.data.readings import Survey
from radiofix.errors import InputError
from radiofix.kernels.arrays import Ints, owners_of

FOLDS = 4
_PLACE_M = 1.0


def folds_of(survey: Survey) -> tuple[Ints, str]:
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
    side_m = _PLACE_M if enough or not walks.any() else np.ptp(survey.xy, axis=0).max() / 6
    column, row = ((survey.xy - survey.xy.min(axis=0)) // side_m).astype(np.int64).T
    place = (survey.floor.astype(np.int64) << 54) + (column << 27) + row
    groups, group = np.unique(np.where(walks[stay] & enough, -1 - stay, place), return_inverse=True)
    if len(groups) < 2:
        raise InputError("The survey covers one place, so there is nothing to hold out.")
    fold: Ints = np.random.default_rng(0).permutation(len(groups))[group] % FOLDS
    return fold, "walk" if enough else "place"
