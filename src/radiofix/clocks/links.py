"""Rough gaps between clocks, by vote: true matches agree on one gap, and chance ones do not."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from radiofix.clocks.matches import Matches
from radiofix.kernels.arrays import Floats, Ints

NEAR_S = 15.0  # Clocks further apart than this need more evidence.
_PEAK_S = 1.0
_LEAST_NEAR, _LEAST_FAR, _PLENTY = 3, 8, 30
_LEAST_DEVICES, _LEAST_SHARE = 3, 0.2
_FAR_TRUST = 0.25
_MATCHES_A_LINK = 400


class _Link(NamedTuple):
    support: float
    gap_s: float
    on_one_device: bool  # or two: too few to outweigh anchors that agree with one another


def link_clocks(matches: Matches, heard: Ints) -> tuple[Ints, Floats, Matches]:
    """Return each anchor's group, its offset within that, and the matches that roughly agree.

    `heard` is the number of each anchor's readings among which matches were sought.
    """
    anchors = len(heard)
    pair = matches.a * anchors + matches.b
    order = np.argsort(pair + 1j * matches.gap_s)  # Complex numbers sort by real part first.
    matches, pair = matches.taken(order), pair[order]
    edges = np.flatnonzero(np.diff(pair, prepend=-1, append=-1)).tolist()
    links = []
    for low, high in pairwise(edges):
        if high - low >= _LEAST_NEAR:
            a, b = divmod(int(pair[low]), anchors)
            if vote := _vote(matches.taken(slice(low, high)), min(heard[a], heard[b])):
                links.append((vote.on_one_device, -vote.support, vote.gap_s, a, b))

    # The strongest links first, as in Kruskal's spanning tree: a weak one cannot overrule them.
    group, offset_s = np.arange(anchors), np.zeros(anchors)
    for on_one_device, _, gap_s, a, b in sorted(links):
        staying, joining = group == group[a], group == group[b]
        if group[a] != group[b] and not (on_one_device and min(staying.sum(), joining.sum()) > 1):
            offset_s[joining] += offset_s[a] + gap_s - offset_s[b]
            group[joining] = group[a]
    miss_s = matches.gap_s - (offset_s[matches.b] - offset_s[matches.a])
    agree = np.flatnonzero((group[matches.a] == group[matches.b]) & (np.abs(miss_s) < NEAR_S))
    _, link, sizes = np.unique(pair[agree], return_inverse=True, return_counts=True)
    step = -(-sizes // _MATCHES_A_LINK)
    return group, offset_s, matches.taken(agree[np.arange(len(agree)) % step[link] == 0])


def _vote(matches: Matches, heard: int) -> _Link | None:
    """From one pair's matches in order of gap, return the gap that they bear out, if any."""
    gap_s = matches.gap_s
    ends = np.searchsorted(gap_s, gap_s + _PEAK_S, side="right")
    total = np.concatenate(([0.0], np.cumsum(matches.weight)))
    votes = total[ends] - total[:-1]
    # A steady sender's ids come round at a steady pace, which repeats the true peak far away.
    near = np.where(np.abs(gap_s) < NEAR_S, votes, 0.0)
    is_near = near.max() >= 0.7 * votes.max()
    peak = int((near if is_near else votes).argmax())
    count = ends[peak] - peak
    found_s = float(gap_s[peak + count // 2])
    rival = votes[np.abs(gap_s - found_s) > NEAR_S].max(initial=0.0)
    if is_near:
        clear = count >= _PLENTY or (count >= _LEAST_NEAR and votes[peak] >= 2 * rival)
        return _Link(votes[peak], found_s, False) if clear else None
    if count < _LEAST_FAR or votes[peak] < 2 * rival:
        return None
    # A steady sender's ids come round on other days too, each sender's after a gap of its own.
    # A wrong clock shifts them all alike, and accounts for much of what the two anchors heard.
    devices = len(np.unique(matches.device[peak : ends[peak]]))
    if 2 * devices <= len(np.unique(matches.device)):
        return None
    few = devices < _LEAST_DEVICES
    if few and count < _LEAST_SHARE * heard:
        return None
    return _Link(_FAR_TRUST * votes[peak], found_s, few)
