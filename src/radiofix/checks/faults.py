"""Anchors that are unknown, silent or stuck."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from radiofix.checks.findings import Finding, Kind, anchors_named, duration
from radiofix.errors import counted, suggestion
from radiofix.kernels.arrays import Bools, Singles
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
