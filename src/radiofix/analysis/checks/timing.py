"""Anchors whose clocks disagree with the others'."""

from dataclasses import replace

import numpy as np

from radiofix.analysis.checks.findings import Finding, Kind, duration
from radiofix.core.arrays import Floats, owners_of
from radiofix.core.clocks import NOTABLE_S, estimate_clocks
from radiofix.core.readings import Readings

_FAR_S = 600.0


def wrong_clocks(readings: Readings) -> tuple[list[Finding], Readings]:
    """Return the findings, and the readings on one clock, less those that cannot be put on it."""
    stay, anchors = owners_of(readings.starts), len(readings.anchor_ids)
    clocks = estimate_clocks(
        readings.time, readings.device[stay], readings.anchor, readings.packet, anchors
    )
    time = clocks.corrected(readings.time, readings.anchor)
    order = np.lexsort((time, stay))
    readings = replace(
        readings,
        time=time[order],
        anchor=readings.anchor[order],
        rssi=readings.rssi[order],
        packet=readings.packet[order],
    )
    apart_s = np.where(clocks.estimated, 0, _spans_apart_s(readings))
    findings = [
        _finding(name, ahead_s, evidence)
        for offsets_s, evidence in (
            (clocks.worst_s, "the packets that others heard too"),
            (apart_s, "when its readings start and end"),
        )
        for name, ahead_s in zip(readings.anchor_ids, offsets_s.tolist(), strict=True)
        if abs(ahead_s) > NOTABLE_S
    ]
    return findings, readings.where(apart_s[readings.anchor] == 0)


def _spans_apart_s(readings: Readings) -> Floats:
    """Return how far each anchor's time span lies from the usual one, or 0 if it is not far."""
    apart_s = np.zeros(len(readings.anchor_ids))
    heard, anchor = np.unique(readings.anchor, return_inverse=True)
    if len(heard) < 3:
        return apart_s
    first, last = np.full(len(heard), np.inf), np.full(len(heard), -np.inf)
    np.minimum.at(first, anchor, readings.time)
    np.maximum.at(last, anchor, readings.time)
    start, end = np.median(first), np.median(last)
    disjoint = np.maximum(first - end, start - last) > max(_FAR_S, end - start)
    # In a long recording the spans overlap. Then one must stick out, and be late at both ends.
    ahead = np.minimum(last - np.sort(last)[-2], first - start) > _FAR_S
    behind = np.minimum(np.sort(first)[1] - first, end - last) > _FAR_S
    apart_s[heard] = np.where(disjoint | ahead | behind, (first + last - start - end) / 2, 0)
    return apart_s


def _finding(name: str, ahead_s: float, evidence: str) -> Finding:
    return Finding(
        Kind.CLOCK,
        (name,),
        f"The clock of anchor {name!r} is {duration(abs(ahead_s))} "
        f"{'ahead' if ahead_s > 0 else 'behind'}, judging by {evidence}. "
        "Set it by NTP, and check its time zone.",
    )
