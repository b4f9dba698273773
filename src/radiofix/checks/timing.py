"""Anchors whose clocks disagree with the others'."""

import numpy as np

from radiofix.batch.recording import Recording
from radiofix.checks.findings import Finding, Kind, duration
from radiofix.clocks.alignment import FAR_S, clocks_of, corrected, reached_by_two, without_strays
from radiofix.clocks.estimation import NOTABLE_S
from radiofix.errors import counted
from radiofix.kernels.arrays import Floats


def wrong_clocks(recording: Recording) -> tuple[list[Finding], Recording]:
    """Return the findings, and the readings on one clock, less those that cannot be put on it."""
    clocks, findings = clocks_of(recording), list[Finding]()

    def note(offsets_s: Floats, evidence: str) -> None:
        for a in np.flatnonzero(np.abs(offsets_s) > NOTABLE_S):
            findings.append(_finding(recording.anchor_ids[a], offsets_s[a], evidence))

    def note_strays(anchors: tuple[str, ...], count: int, ahead_s: float) -> None:
        evidence = f"{counted(count, 'reading')} far from all others"
        findings.extend(_finding(name, ahead_s, evidence) for name in anchors)

    note(clocks.worst_s, "the packets that others heard too")
    recording = without_strays(corrected(recording, clocks), note_strays)
    note(np.where(clocks.estimated, 0, _shifted_s(recording)), "when its readings start and end")
    return findings, recording


def _shifted_s(recording: Recording) -> Floats:
    """In a long recording a wrong clock's span overlaps the others', and is late at both ends."""
    shifted_s, heard = np.zeros(len(recording.anchor_ids)), recording.heard[0] > 0
    if heard.sum() < 3:
        return shifted_s
    _, first, last = recording.heard[:, heard]
    start, end = np.median(first), np.median(last)
    ahead = np.minimum(last - reached_by_two(last), first - start) > FAR_S
    behind = np.minimum(-reached_by_two(-first) - first, end - last) > FAR_S
    shifted_s[heard] = np.where(ahead | behind, (first + last - start - end) / 2, 0)
    return shifted_s


def _finding(name: str, ahead_s: float, evidence: str) -> Finding:
    return Finding(
        Kind.CLOCK,
        (name,),
        f"The clock of anchor {name!r} is {duration(abs(ahead_s))} "
        f"{'ahead' if ahead_s > 0 else 'behind'}, judging by {evidence}. "
        "Set it by NTP, and check its time zone.",
    )
