"""Anchors that are unknown, silent or stuck."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from radiofix.analysis.checks.findings import Finding, Kind, anchors_named, duration
from radiofix.core.arrays import Bools, Floats
from radiofix.core.errors import counted, suggestion
from radiofix.core.layout import Layout
from radiofix.core.traffic import Traffic
from radiofix.methods.bayes.recording import Recorded, activity_of
from radiofix.radio.anchor_watch import EPOCH_S, SILENT, STUCK

_STRANGERS_NAMED = 10
_COMPANIONS = 4
_STUCK_EPOCHS = 10  # A still device can give one value for a minute or two.
_MISSED_TO_NAME = 100.0  # readings that a silent anchor would have taken


def strangers(unknown: Counter[str], unused: Sequence[str], layout: Layout) -> Iterator[Finding]:
    """Name the anchors in the readings that the site lacks, the most heard first.

    A misspelt anchor is also one of those `unused`.
    """
    names = [name for name, _ in unknown.most_common()]
    for name in names[:_STRANGERS_NAMED]:
        close = suggestion(name, unused) or suggestion(name, layout.anchor_ids)
        yield Finding(
            Kind.STRANGER,
            (name,),
            f"The site has no anchor {name!r}, which has {counted(unknown[name], 'reading')}."
            f"{close} Correct the id, or add the anchor to the site.",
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


def failing(tracker: Recorded, traffic: Traffic) -> Iterator[Finding]:
    """Name the anchors that stuck at one value, or stopped for a part of the time."""
    counts, lowest, _ = activity_of(traffic, len(traffic.anchor_ids))[1].swapaxes(0, 1)
    for a, name in enumerate(traffic.anchor_ids):
        stuck, silent = tracker.status[:, a] == STUCK, tracker.status[:, a] == SILENT
        if counts[stuck, a].any() and stuck.sum() >= min(_STUCK_EPOCHS, len(stuck) / 4):
            repeats = lowest[stuck & (counts[:, a] > 0), a]
            yield Finding(
                Kind.STUCK,
                (name,),
                f"Anchor {name!r} repeats {np.median(repeats):.0f} dBm {_when(tracker, stuck)}, "
                "while those around it hear changing signals. Restart or replace it.",
            )
        elif silent.any() and counts[:, a].any():
            # The tracker is quick to ignore an anchor. Naming one takes more evidence.
            around = _heard_nearby(tracker.stage.layout, counts, a)
            usual = counts[~silent, a].sum() / max(around[~silent].sum(), 1)
            if min(usual, 1) * around[silent].sum() >= _MISSED_TO_NAME:
                yield Finding(
                    Kind.SILENT,
                    (name,),
                    f"Anchor {name!r} is silent {_when(tracker, silent)}, while those around it "
                    "hear devices. Check its power and its network.",
                )


def _heard_nearby(layout: Layout, counts: Floats, a: int) -> Floats:
    """Return a modest count of readings in each epoch. Other floors may be busy, and this empty."""
    others = np.setdiff1d(np.flatnonzero(layout.anchor_floor == layout.anchor_floor[a]), a)
    if not len(others):
        return np.zeros(len(counts))
    distance_m = np.linalg.norm(layout.anchor_xyz[others] - layout.anchor_xyz[a], axis=1)
    near = others[np.argsort(distance_m)[:_COMPANIONS]]
    return np.sort(counts[:, near], axis=1)[:, int(len(near) > 2)]  # One of many may be dead too.


def _when(tracker: Recorded, faulty: Bools) -> str:
    if faulty.all():
        return "throughout"
    start_s = (tracker.epochs[faulty.argmax()] - tracker.epochs[0]) * EPOCH_S
    start = f"first after {duration(start_s)}" if start_s else "from its start"
    return f"for {faulty.mean():.0%} of the recording, {start}"
