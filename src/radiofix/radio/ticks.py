"""Readings gathered by the second, which is the step of the default tracker."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from radiofix.core.arrays import Codes, Floats, Ints, latest_row, owners_of, ranges, starts_of
from radiofix.core.fixes import Moments
from radiofix.core.packets import mean_by_anchor
from radiofix.core.readings import Readings

# Fades only ever take away, so a mean in dB gives them too much say. This is between dB and mW.
_SOFTNESS_PER_DB = 0.15


class Ticks(NamedTuple):
    """Tick `t` holds a stay's readings after time t - 1 and up to t. Silent ticks are left out.

    A tick whose time is not whole is *partial*: its second as far as it had got by then.
    """

    stays: Ints  # (stays + 1,)
    time: Floats
    starts: Ints  # (ticks + 1,)
    anchor: Codes
    level: Floats
    readings: Floats  # how many make up each level


def ticks_of(readings: Readings, partial_at: Moments | None = None) -> Ticks:
    """Return the whole ticks, and the partial ones that end at or before the given moments."""
    edges = tick_edges(readings)
    low, high, time = edges[:-1], edges[1:], np.ceil(readings.time[edges[:-1]])
    if partial_at and (between := partial_at.time % 1 != 0).any():
        stay, asked = owners_of(partial_at.starts)[between], partial_at.time[between]
        last = latest_row(owners_of(readings.starts), readings.time, stay, asked)
        last = np.unique(last[(last >= readings.starts[stay]) & (readings.time[last] > asked // 1)])
        low = np.concatenate((edges[np.searchsorted(edges, last, side="right") - 1], low))
        high, time = np.concatenate((last + 1, high)), np.concatenate((readings.time[last], time))
        order = np.argsort(high, kind="stable")
        low, high, time = low[order], high[order], time[order]
    strength = np.exp(readings.rssi * _SOFTNESS_PER_DB)
    starts, anchor, mean, count = mean_by_anchor(
        low, high, readings.anchor, strength, len(readings.anchor_ids)
    )
    level = np.log(mean) / _SOFTNESS_PER_DB
    return Ticks(np.searchsorted(low, readings.starts), time, starts, anchor, level, count)


def tick_edges(readings: Readings) -> Ints:
    """Return where each whole tick's readings start, and where the last one's end."""
    opens = np.ones(len(readings.time) + 1, bool)
    opens[1:-1] = np.diff(np.ceil(readings.time)) != 0
    opens[readings.starts] = True
    return np.flatnonzero(opens)


def take(ticks: Ticks, rows: Ints, stay: Codes | Ints) -> Ticks:
    """Return some ticks in a new order, cut into stays wherever `stay` changes."""
    sizes = ticks.starts[rows + 1] - ticks.starts[rows]
    links = ranges(ticks.starts[rows], sizes)
    stays = np.append(np.flatnonzero(np.diff(stay, prepend=-1)), len(rows))
    columns = ticks.anchor[links], ticks.level[links], ticks.readings[links]
    return Ticks(stays, ticks.time[rows], starts_of(sizes), *columns)


def stays_in(ticks: Ticks, span: slice) -> Ticks:
    """Return a view of some consecutive stays."""
    stays = ticks.stays[span.start : span.stop + 1]
    time, starts = ticks.time[stays[0] : stays[-1]], ticks.starts[stays[0] : stays[-1] + 1]
    return ticks._replace(stays=stays - stays[0], time=time, starts=starts)


def join(parts: Sequence[Ticks]) -> Ticks:
    """Put ticks end to end. They must not be views."""
    stays, time, starts, *links = zip(*parts, strict=True)
    stay_sizes, sizes = (np.concatenate([np.diff(s) for s in edges]) for edges in (stays, starts))
    anchor, level, readings = map(np.concatenate, links)
    return Ticks(
        starts_of(stay_sizes), np.concatenate(time), starts_of(sizes), anchor, level, readings
    )
