"""When a device was last heard, for the rows of a track that do not say."""

import numpy as np

from radiofix.data.presence import AWAY_AFTER_S, LEAD_S
from radiofix.kernels.arrays import Bools, Codes, Floats, Ints, owners_of

_CLEARLY = 1.5


def completed(heard: Floats, device: Codes, time: Floats, xy: Floats, radius: Floats) -> Floats:
    """Fill the gaps in `heard`, for rows in order of device and time.

    A row that leads up to a first reading gets that reading's time.
    """
    unknown, follows = np.isnan(heard), np.diff(device, prepend=-1) == 0
    if not unknown.any():
        return heard
    firsts, lasts, run = _runs(unknown & np.append(False, unknown[:-1]) & follows)
    following = np.append(np.where(follows, heard, np.nan), np.nan)[lasts + 1]
    is_lead = ~np.isnan(following) & (time[lasts] - time[firsts] <= LEAD_S)
    heard = np.where(unknown & is_lead[run], following[run], heard)
    if np.isnan(heard).any():
        heard = np.where(np.isnan(heard), _in_version_0_1(follows, time, xy, radius), heard)
    return heard


def _in_version_0_1(follows: Bools, time: Floats, xy: Floats, radius: Floats) -> Floats:
    """Return each row's own time or, where the row only waits for its device, the wait's start.

    The default tracker of that version left one mark of a silence: a position that comes to rest
    under a radius that grows, as far as the site's size.
    """
    growth = np.where(follows, np.diff(radius, prepend=np.nan), np.nan)
    at_most = (growth == 0) & (radius == np.fmax.reduce(radius))
    firsts, lasts, run = _runs((growth > 0) | at_most)
    resting = follows & ~np.diff(xy, axis=0, prepend=xy[:1]).any(axis=1)
    rest_s = np.bincount(run, resting * np.diff(time, prepend=time[:1]))
    grown = radius[lasts] / np.maximum(radius[firsts], 1e-3)
    # A radius that was near its most anyway shows no more than the usual wait.
    since = np.maximum(
        time[firsts], np.where(grown > _CLEARLY, -np.inf, time[lasts] - AWAY_AFTER_S)
    )
    return np.where(((grown > 1) & (rest_s >= LEAD_S))[run], np.minimum(since[run], time), time)


def _runs(continues: Bools) -> tuple[Ints, Ints, Codes]:
    """Return each run's first and last row, and each row's run."""
    starts = np.append(np.flatnonzero(~continues), len(continues))
    return starts[:-1], starts[1:] - 1, owners_of(starts)
