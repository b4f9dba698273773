"""Pairs of readings that may be of one transmission, when no clock can be trusted to say so."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from radiofix.data.readings import NO_PACKET
from radiofix.kernels.arrays import Bools, Codes, Floats, Ints, ranges

MOST_READINGS = 120_000
MOST_PAIRS = 300_000
_LEAST_READINGS_AN_ANCHOR = 1000
_RETRY_S = 1.0
_GROUP_READINGS, _GROUP_ANCHORS = 16, 4


class Sightings(NamedTuple):
    time: Floats
    device: Codes | Ints
    anchor: Codes
    packet: Ints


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


def drawn_from(parts: Iterable[Sightings], heard: Floats | Ints) -> Sightings:
    """Return as much as `shared_packets` will use, given how many readings each anchor has."""
    drawn = []
    for part in parts:
        rows, _ = _drawn(part, heard)
        drawn.append([column[rows] for column in part])
    return Sightings(*map(np.concatenate, zip(*drawn, strict=True)))


def _drawn(seen: Sightings, heard: Floats | Ints) -> tuple[Ints, NDArray[np.uint64]]:
    """Return the rows of a sample, and every row's key."""
    key = _mixed(_mixed(seen.device) + seen.packet.astype(np.uint64))
    # Drawing by key makes all anchors keep the same packets, and a quiet anchor keeps all it has.
    share = max(MOST_READINGS / len(heard), _LEAST_READINGS_AN_ANCHOR) / np.maximum(heard, 1)
    return np.flatnonzero((key < share[seen.anchor] * 2.0**64) & (seen.packet != NO_PACKET)), key


def shared_packets(
    time: Floats, device: Codes | Ints, anchor: Codes, packet: Ints, anchors: int
) -> Matches:
    """Return the matches, or a sample that does not depend on the order of the rows."""
    heard = np.bincount(anchor, minlength=anchors)
    rows, key = _drawn(Sightings(time, device, anchor, packet), heard)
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
