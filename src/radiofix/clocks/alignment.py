"""Keep one anchor's wrong clock from spoiling a table of readings."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import compress

import numpy as np

from radiofix.batch.rows import Rows
from radiofix.batch.sorting import sort
from radiofix.batch.traffic import Traffic
from radiofix.clocks.estimation import Clocks, estimate_clocks
from radiofix.clocks.matches import Sightings, drawn_from
from radiofix.clocks.strays import Stray, first_stray
from radiofix.data.readings import NO_PACKET
from radiofix.errors import counted, log

_TOLERATED_S = 0.5
_FEWEST_READINGS, _USUAL_SHARE_SHARED = 10, 0.3


def on_one_clock(traffic: Traffic) -> Traffic:
    """Correct wrong clocks where packet ids allow, or else set their readings aside."""
    if _may_disagree(traffic):
        clocks = clocks_of(traffic)
        clocks.warn(traffic.anchor_ids)
        traffic = corrected(traffic, clocks)
    return without_strays(traffic, warn_of_strays)


def without_strays(
    traffic: Traffic, tell: Callable[[tuple[str, ...], int, float], None]
) -> Traffic:
    """Set aside what lies far from all else. `tell` gets whose, how many, and how far ahead."""
    while stray := first_stray(traffic):
        before, traffic = traffic.count, _without(traffic, stray)
        tell(
            tuple(compress(traffic.anchor_ids, stray.anchors)), before - traffic.count, stray.off_s
        )
    return traffic


def warn_of_strays(anchors: tuple[str, ...], count: int, ahead_s: float) -> None:
    log.warning(
        f"Set aside {counted(count, 'reading')} of {', '.join(map(repr, anchors))}, which lie far "
        f"{'after' if ahead_s > 0 else 'before'} all the others. Check the clock."
    )


def _may_disagree(traffic: Traffic) -> bool:
    """Whether some anchor seldom hears a packet at the same time as another does."""
    sample = traffic.glimpse
    together = (np.diff(sample.packet) == 0) & (np.diff(sample.time) < _TOLERATED_S)
    shared = np.append(together, False) | np.append(False, together)
    named = sample.packet != NO_PACKET
    heard, agreed = (
        np.bincount(sample.anchor, w, len(sample.anchor_ids)) for w in (named, named & shared)
    )
    return bool(((heard >= _FEWEST_READINGS) & (agreed < _USUAL_SHARE_SHARED * heard)).any())


def clocks_of(traffic: Traffic) -> Clocks:
    sample = drawn_from(_sightings(traffic), traffic.heard[0])
    return estimate_clocks(*sample, len(traffic.anchor_ids))


def _without(traffic: Traffic, stray: Stray) -> Traffic:
    return _changed(traffic, lambda rows: rows.where(~stray.holds(rows.time, rows.anchor)))


def corrected(traffic: Traffic, clocks: Clocks) -> Traffic:
    if not (wrong := np.abs(clocks.worst_s) > _TOLERATED_S).any():
        return traffic

    def correct(rows: Rows) -> Rows:
        time = np.where(wrong[rows.anchor], clocks.corrected(rows.time, rows.anchor), rows.time)
        return replace(rows, numbers=rows.numbers.with_columns(time=time))

    return _changed(traffic, correct)


def _sightings(traffic: Traffic) -> Iterator[Sightings]:
    """Number the devices through all batches."""
    numbered, last = 0, None
    for batch in traffic:
        first = numbered - (batch.device_ids[0] == last)
        device = first + np.repeat(batch.device.astype(np.int64), np.diff(batch.starts))
        yield Sightings(batch.time, device, batch.anchor, batch.packet)
        numbered, last = first + len(batch.device_ids), batch.device_ids[-1]


def _changed(traffic: Traffic, change: Callable[[Rows], Rows]) -> Traffic:
    parts: Iterable[Rows] = (change(Rows.of(batch())) for batch in traffic.batches)
    return sort(parts, whole=len(traffic.batches) == 1)
