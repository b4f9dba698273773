"""Packets that two anchors both heard, and the rough gap between their clocks that these show.

No clock can be trusted to say which readings are of one transmission. So matches vote: true ones
agree on one gap, and chance ones do not.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from radiofix.data.readings import NO_PACKET
from radiofix.kernels.arrays import Bools, Codes, Floats, Ints, ranges

MOST_READINGS = 120_000
MOST_PAIRS = 300_000
_LEAST_READINGS_AN_ANCHOR = 1000
_RETRY_S = 1.0
_GROUP_READINGS, _GROUP_ANCHORS = 16, 4
NEAR_S = 15.0  # Clocks further apart than this need more evidence.
_PEAK_S = 1.0
_LEAST_NEAR, _LEAST_FAR, _PLENTY = 3, 8, 30
_LEAST_DEVICES, _LEAST_SHARE = 3, 0.2
_FAR_TRUST = 0.25
_MATCHES_A_LINK = 400


class Matches(NamedTuple):
    """Two anchors, `a < b`, heard one device use one packet id, each at a time of its own."""

    a: Ints
    b: Ints
    time_a: Floats
    time_b: Floats
    device: Ints
    weight: Floats  # Less than 1 where the id came round more than once.

    @property
    def gap_s(self) -> Floats:
        return self.time_b - self.time_a

    def taken(self, rows: Bools | Ints | slice) -> "Matches":
        return Matches._make([column[rows] for column in self])


def drawn_from(parts: Iterable[Sequence[NDArray[Any]]], heard: Floats | Ints) -> tuple[Any, ...]:
    """Of parts with time, device, anchor and packet, return what `shared_packets` will use.

    `heard` is how many readings each anchor has.
    """
    drawn = []
    for time, device, anchor, packet in parts:
        rows, _ = _drawn(device, anchor, packet, heard)
        drawn.append([column[rows] for column in (time, device, anchor, packet)])
    return tuple(map(np.concatenate, zip(*drawn, strict=True)))


def _drawn(
    device: Codes | Ints, anchor: Codes, packet: Ints, heard: Floats | Ints
) -> tuple[Ints, NDArray[np.uint64]]:
    """Return the rows of a sample, and every row's key."""
    key = _mixed(_mixed(device) + packet.astype(np.uint64))
    # Drawing by key makes all anchors keep the same packets, and a quiet anchor keeps all it has.
    share = max(MOST_READINGS / len(heard), _LEAST_READINGS_AN_ANCHOR) / np.maximum(heard, 1)
    return np.flatnonzero((key < share[anchor] * 2.0**64) & (packet != NO_PACKET)), key


def shared_packets(
    time: Floats, device: Codes | Ints, anchor: Codes, packet: Ints, anchors: int
) -> Matches:
    """Return the matches, or a sample that does not depend on the order of the rows."""
    heard = np.bincount(anchor, minlength=anchors)
    rows, key = _drawn(device, anchor, packet, heard)
    rows = rows[np.lexsort((time[rows], anchor[rows], key[rows]))]
    fresh = _changes(key[rows]) | _changes(anchor[rows])
    first_try = fresh | (np.diff(time[rows], prepend=0.0) > _RETRY_S)
    rows, fresh = rows[first_try], fresh[first_try]
    run = np.cumsum(fresh) - 1
    repeats = np.bincount(run)[run]

    # Pairs grow with the square of a group, so a large group is split by anchor.
    packet_of = np.cumsum(_changes(key[rows])) - 1
    parts = np.minimum(
        np.bincount(packet_of) // _GROUP_READINGS, np.bincount(packet_of[fresh]) // _GROUP_ANCHORS
    )
    part = _mixed(key[rows] + anchor[rows].astype(np.uint64))
    group = _mixed(key[rows] + part % np.maximum(parts, 1).astype(np.uint64)[packet_of])
    order = np.argsort(group, kind="stable")
    rows, repeats, group = rows[order], repeats[order], group[order]

    # Each reading pairs with those of its group's later anchors.
    opens = _changes(group)
    member = np.cumsum(opens) - 1
    later = _ends(opens | _changes(anchor[rows]))
    partners = _ends(opens) - later
    cost = np.bincount(member, partners)
    if cost.sum() > MOST_PAIRS:
        starts = np.flatnonzero(opens)
        quietest = np.minimum.reduceat(heard[anchor[rows]], starts)
        turn = np.argsort(group[starts] * np.sqrt(cost) * quietest, kind="stable")
        turn = turn[cost[turn] <= MOST_PAIRS]
        chosen = np.zeros(len(cost), bool)
        chosen[turn[np.cumsum(cost[turn]) <= MOST_PAIRS]] = True
        partners = partners * chosen[member]
    i, j = np.repeat(np.arange(len(rows)), partners), ranges(later, partners)
    return Matches(
        a=anchor[rows[i]].astype(np.int64),
        b=anchor[rows[j]].astype(np.int64),
        time_a=time[rows[i]],
        time_b=time[rows[j]],
        device=device[rows[i]].astype(np.int64),
        weight=1 / (repeats[i] * repeats[j]),
    )


def _mixed(values: NDArray[np.integer]) -> NDArray[np.uint64]:
    """Hash with SplitMix64."""
    bits = values.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return bits


def _changes(values: NDArray[np.integer]) -> Bools:
    opens = np.ones(len(values), bool)
    opens[1:] = values[1:] != values[:-1]
    return opens


def _ends(opens: Bools) -> Ints:
    """Return where each element's run ends."""
    return np.append(np.flatnonzero(opens), len(opens))[np.cumsum(opens)]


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
