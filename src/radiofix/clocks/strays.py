"""Readings of a recording whose times no second witness bears out: see `witnesses`."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from radiofix.batch.traffic import Traffic
from radiofix.clocks.witnesses import NEVER_SET_S, reached_by_two
from radiofix.kernels.arrays import Bools, Codes, Floats, owners_of

FAR_S = 600.0
_DAY_S, _MINUTE_S = 86_400.0, 60.0
_ALIKE = 0.8


class Stray(NamedTuple):
    """Some anchors' readings between two times, which lie `off_s` from the rest."""

    anchors: Bools
    since: float
    until: float
    off_s: float

    def holds(self, time: Floats, anchor: Codes) -> Bools:
        held: Bools = self.anchors[anchor] & (time >= self.since) & (time <= self.until)
        return held


def first_stray(traffic: Traffic) -> Stray | None:
    """Return a stretch of readings that a wrong clock explains, and another recording does not."""
    return next(_tails(traffic), None) or _never_set(traffic)


def _tails(traffic: Traffic) -> Iterator[Stray]:
    """Find what one anchor has far beyond the span that two anchors vouch for."""
    count, first, last = traffic.heard
    begin, end = -reached_by_two(-first), reached_by_two(last)
    if np.count_nonzero(count) < 2 or begin > end:
        return
    # Times are mirrored for the tail before the span, so that each lies after its span.
    for sign, reach, edge in ((1, last, end), (-1, -first, -begin)):
        if reach.max() - edge <= FAR_S:
            continue
        anchors = np.arange(len(count)) == reach.argmax()
        minutes = np.sort(sign * _minutes_of(traffic, anchors))
        beyond = np.append(edge, minutes[minutes > edge])
        within = np.count_nonzero(minutes <= edge)
        # An anchor with nothing else is out if it ran as long as the rest, at another time.
        alike = _ALIKE * (end - begin) <= np.ptp(minutes) + _MINUTE_S
        gaps = np.diff(beyond) > (FAR_S if alike and not within else _DAY_S)
        if not gaps.any():
            continue
        tail = beyond[gaps.argmax() + 1 :]
        since, until = sorted([sign * (tail[0] - _MINUTE_S), sign * math.inf])
        stray = Stray(anchors, since, until, sign * (tail[0] - edge + (end - begin) * (not within)))
        # What it stamped wrongly is missing from its own record.
        missing = (end - begin) / _MINUTE_S + 3 - within
        if missing >= _ALIKE * len(tail) and _is_of_the_same_devices(traffic, stray):
            yield stray


def _never_set(traffic: Traffic) -> Stray | None:
    """Find readings that count from 1970, as after a reboot, beside dated ones."""
    _, first, last = traffic.heard
    unset, dated = first < NEVER_SET_S / 2, last > NEVER_SET_S
    if not (unset.any() and dated.any()):
        return None
    stray = Stray(unset, -math.inf, NEVER_SET_S / 2, first.min() - last.max())
    count = sum(int(stray.holds(batch.time, batch.anchor).sum()) for batch in traffic)
    outweighed = 2 * count < traffic.count or not (unset & dated).any()
    if outweighed and (unset.sum() == 1 or _is_of_the_same_devices(traffic, stray)):
        return stray
    return None


def _minutes_of(traffic: Traffic, anchors: Bools) -> Floats:
    own = (np.unique(np.round(batch.time[anchors[batch.anchor]] / _MINUTE_S)) for batch in traffic)
    return np.asarray(np.unique(np.concatenate(list(own))) * _MINUTE_S)


def _is_of_the_same_devices(traffic: Traffic, stray: Stray) -> bool:
    """Whether most of its devices are heard on the common clock too. Another day has others."""
    strayed = both = 0
    for batch in traffic:
        device, held = batch.device[owners_of(batch.starts)], stray.holds(batch.time, batch.anchor)
        own, rest = (np.bincount(device, side) > 0 for side in (held, ~held))
        strayed, both = strayed + own.sum(), both + (own & rest).sum()
    return 2 * both > strayed
