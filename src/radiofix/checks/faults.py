"""Anchors that are unknown, silent or stuck, or whose clocks are wrong."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from radiofix.batch.recording import Recording
from radiofix.checks.findings import Finding, Kind, anchors_named, duration
from radiofix.clocks.alignment import FAR_S, clocks_of, corrected, reached_by_two, without_strays
from radiofix.clocks.estimation import NOTABLE_S
from radiofix.errors import counted, suggestion
from radiofix.kernels.arrays import Bools, Floats, Singles
from radiofix.tracker.anchor_status import EPOCH_S, SILENT, STUCK, AnchorStatus, Status

_STRANGERS_NAMED = 10
_STUCK_EPOCHS = 10  # A still device can give one value for a minute or two.


def strangers(unknown: Counter[str], unused: Sequence[str]) -> Iterator[Finding]:
    """Name the anchors in the readings that the site lacks, the most heard first.

    A misspelt anchor is also one of those `unused`.
    """
    names = [name for name, _ in unknown.most_common()]
    for name in names[:_STRANGERS_NAMED]:
        yield Finding(
            Kind.STRANGER,
            (name,),
            f"The site has no anchor {name!r}, which has {counted(unknown[name], 'reading')}."
            f"{suggestion(name, unused)} Correct the id, or add the anchor to the site.",
        )
    if rest := tuple(names[_STRANGERS_NAMED:]):
        yield Finding(Kind.STRANGER, rest, f"{anchors_named(rest)}: not in the site either.")


def unheard(ids: tuple[str, ...]) -> Iterator[Finding]:
    if ids:
        yield Finding(
            Kind.SILENT,
            ids,
            f"{anchors_named(ids)} {'have' if ids[1:] else 'has'} no readings. "
            "Check the power, the network and the id.",
        )


def failing(
    anchor_ids: Sequence[str], activity: Singles, status: AnchorStatus, faults: Status
) -> Iterator[Finding]:
    """Name the anchors that stuck at one value, or stopped for a part of the time."""
    counts, lowest, _ = activity.swapaxes(0, 1)
    for a, name in enumerate(anchor_ids):
        stuck, silent = status.status[:, a] == STUCK, status.status[:, a] == SILENT
        if counts[stuck, a].any() and stuck.sum() >= min(_STUCK_EPOCHS, len(stuck) / 4):
            repeats = lowest[stuck & (counts[:, a] > 0), a]
            yield Finding(
                Kind.STUCK,
                (name,),
                f"Anchor {name!r} repeats {np.median(repeats):.0f} dBm {_when(status, stuck)}, "
                "while those around it hear changing signals. Restart or replace it.",
            )
        elif counts[:, a].any() and (faults[:, a] == SILENT).any():
            yield Finding(
                Kind.SILENT,
                (name,),
                f"Anchor {name!r} is silent {_when(status, silent)}, while those farther off "
                "hear devices. Check its power and its network.",
            )


def _when(status: AnchorStatus, faulty: Bools) -> str:
    if faulty.all():
        return "throughout"
    start_s = (status.epochs[faulty.argmax()] - status.epochs[0]) * EPOCH_S
    start = f"first after {duration(start_s)}" if start_s else "from its start"
    return f"for {faulty.mean():.0%} of the recording, {start}"


def wrong_clocks(recording: Recording) -> tuple[list[Finding], Recording]:
    """Return the findings, and the readings on one clock, less those that cannot be put on it."""
    clocks, findings = clocks_of(recording), list[Finding]()

    def note(offsets_s: Floats, evidence: str) -> None:
        for a in np.flatnonzero(np.abs(offsets_s) > NOTABLE_S):
            findings.append(_clock_finding(recording.anchor_ids[a], offsets_s[a], evidence))

    def note_strays(anchors: tuple[str, ...], count: int, ahead_s: float) -> None:
        evidence = f"{counted(count, 'reading')} far from all others"
        findings.extend(_clock_finding(name, ahead_s, evidence) for name in anchors)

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


def _clock_finding(name: str, ahead_s: float, evidence: str) -> Finding:
    return Finding(
        Kind.CLOCK,
        (name,),
        f"The clock of anchor {name!r} is {duration(abs(ahead_s))} "
        f"{'ahead' if ahead_s > 0 else 'behind'}, judging by {evidence}. "
        "Set it by NTP, and check its time zone.",
    )
