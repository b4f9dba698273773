"""From fixes at their own times to answers at the asked ones."""

import numpy as np

from radiofix.data.fixes import Fixes, Moments
from radiofix.kernels.arrays import Floats, Ints, owners_of, starts_of
from radiofix.kernels.compiled import kernel
from radiofix.lateration.post_filters import NEAREST_WITHIN_S, Smoother


def nearest_fix(fixes: Fixes, asked: Moments, *, live: bool) -> Fixes:
    """Answer with the stay's nearest fix within 10 s; live, its latest."""
    row = _nearest_rows(fixes.moments, asked, NEAREST_WITHIN_S, live)
    return fixes.taken(row, asked)


def smoothed(fixes: Fixes, asked: Moments, smoother: Smoother, *, live: bool) -> Fixes:
    """Evaluate a smoother at the asked times. Floors vote, with the same weights."""
    answered = fixes.floor >= 0
    stays = len(asked.starts) - 1
    sizes = np.bincount(owners_of(fixes.moments.starts)[answered], minlength=stays)
    known = Moments(fixes.moments.time[answered], starts_of(sizes))
    floors = np.flatnonzero(np.bincount(fixes.floor[answered], minlength=1)).astype(np.int32)
    values = fixes.xy[answered]
    if len(floors) > 1:
        values = np.column_stack((values, fixes.floor[answered, None] == floors))
    course = smoother(known, values, asked)
    near = _nearest_rows(known, asked, smoother.reach_s, live) >= 0
    floor = np.full(len(near), -1, np.int32)
    floor[near] = floors[course[near, 2:].argmax(axis=1) if len(floors) > 1 else slice(1)]
    return Fixes.of(asked, np.where(near[:, None], course[:, :2], np.nan), floor)


def _nearest_rows(known: Moments, asked: Moments, reach_s: float, live: bool) -> Ints:
    ahead_s = 0.0 if live else reach_s
    return _nearest(known.starts, known.time, asked.starts, asked.time, reach_s, ahead_s)


@kernel
def _nearest(
    starts: Ints, time: Floats, at_starts: Ints, at: Floats, back_s: float, ahead_s: float
) -> Ints:
    rows = np.full(len(at), -1)
    for stay in range(len(starts) - 1):
        first, end = starts[stay], starts[stay + 1]
        i = first
        for k in range(at_starts[stay], at_starts[stay + 1]):
            while i < end and time[i] <= at[k]:
                i += 1
            since = at[k] - time[i - 1] if i > first else np.inf
            until = time[i] - at[k] if i < end else np.inf
            if until < since and until <= ahead_s:
                rows[k] = i
            elif since <= back_s:
                rows[k] = i - 1
    return rows
