"""Anchors whose clocks disagree with the others'."""

import numpy as np

from radiofix.analysis.checks.findings import Finding, Kind, duration
from radiofix.core.alignment import clocks_of, corrected, without
from radiofix.core.arrays import Floats
from radiofix.core.clocks import NOTABLE_S
from radiofix.core.traffic import Traffic

_FAR_S = 600.0


def wrong_clocks(traffic: Traffic) -> tuple[list[Finding], Traffic]:
    """Return the findings, and the readings on one clock, less those that cannot be put on it."""
    clocks = clocks_of(traffic)
    traffic = corrected(traffic, clocks)
    apart_s = np.where(clocks.estimated, 0, _spans_apart_s(traffic))
    findings = [
        _finding(name, ahead_s, evidence)
        for offsets_s, evidence in (
            (clocks.worst_s, "the packets that others heard too"),
            (apart_s, "when its readings start and end"),
        )
        for name, ahead_s in zip(traffic.anchor_ids, offsets_s.tolist(), strict=True)
        if abs(ahead_s) > NOTABLE_S
    ]
    return findings, without(traffic, apart_s != 0)


def _spans_apart_s(traffic: Traffic) -> Floats:
    """Return how far each anchor's time span lies from the usual one, or 0 if it is not far."""
    apart_s, heard = np.zeros(len(traffic.anchor_ids)), traffic.heard[0] > 0
    if heard.sum() < 3:
        return apart_s
    _, first, last = traffic.heard[:, heard]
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
