"""Keep one anchor's wrong clock from spoiling a table of readings."""

from dataclasses import replace

import numpy as np

from radiofix.core.arrays import Bools
from radiofix.core.errors import counted, log
from radiofix.core.readings import NO_PACKET, Readings
from radiofix.core.rows import Recording, Rows

_TOLERATED_S = 0.5
_FEWEST_READINGS, _USUAL_SHARE_SHARED = 10, 0.3
_FAR_S, _NEVER_SET_S = 600.0, 365 * 86_400.0


def sorted_on_one_clock(rows: Rows) -> Recording:
    """Sort the rows, having corrected wrong clocks where packet ids allow, or set them aside."""
    recording = rows.sorted()
    if _may_disagree(recording.readings):
        from radiofix.core.clocks import estimate_clocks

        r = recording.readings
        clocks = estimate_clocks(
            r.time, np.repeat(r.device, np.diff(r.starts)), r.anchor, r.packet, len(r.anchor_ids)
        )
        if (wrong := np.abs(clocks.worst_s) > _TOLERATED_S).any():
            clocks.warn(r.anchor_ids)
            time = np.where(wrong[rows.anchor], clocks.corrected(rows.time, rows.anchor), rows.time)
            rows = replace(rows, numbers=rows.numbers.with_columns(time=time))
            recording = rows.sorted()
    if (apart := _far_from_the_others(rows)).any():
        names = ", ".join(repr(rows.anchors.names[a]) for a in np.flatnonzero(apart))
        log.warning(
            f"Set aside {counted(int(apart[rows.anchor].sum()), 'reading')} of {names}, which lie "
            "far in time from all the others. Check the clock."
        )
        recording = rows.where(~apart[rows.anchor]).sorted()
    return recording


def _may_disagree(readings: Readings) -> bool:
    """Whether some anchor seldom hears a packet at the same time as another does."""
    sample = readings.sample(200_000, 2000)
    together = (np.diff(sample.packet) == 0) & (np.diff(sample.time) < _TOLERATED_S)
    shared = np.append(together, False) | np.append(False, together)
    named = sample.packet != NO_PACKET
    heard, agreed = (
        np.bincount(sample.anchor, w, len(sample.anchor_ids)) for w in (named, named & shared)
    )
    return bool(((heard >= _FEWEST_READINGS) & (agreed < _USUAL_SHARE_SHARED * heard)).any())


def _far_from_the_others(rows: Rows) -> Bools:
    """Find the few anchors that recorded about as long as the rest, but at quite another time."""
    first, last = np.full((2, len(rows.anchors.names)), [[np.inf], [-np.inf]])
    np.minimum.at(first, rows.anchor, rows.time)
    np.maximum.at(last, rows.anchor, rows.time)
    if (heard := first <= last).sum() < 3:
        return np.zeros(len(first), bool)
    begin, end = np.median(first[heard]), np.median(last[heard])
    gap = np.where(heard, np.maximum(first - end, begin - last), 0)
    apart: Bools = (gap > _NEVER_SET_S) | (
        (gap > _FAR_S) & (np.abs(last - first - (end - begin)) < 0.2 * (end - begin))
    )
    # Many anchors at another time are another recording, not a wrong clock.
    return apart if apart.sum() <= max(1, heard.sum() // 10) else np.zeros_like(apart)
