"""Readings gathered by the second, which is the step of the default tracker."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from radiofix.data.fixes import Moments
from radiofix.data.packets import mean_by_anchor
from radiofix.data.readings import Readings
from radiofix.kernels.arrays import Codes, Floats, Ints, latest_row, owners_of, ranges, starts_of
from radiofix.pdr.odometer import Odometer

# Fades only ever take away, so a mean in dB gives them too much say. This is between dB and mW.
_SOFTNESS_PER_DB = 0.15
_LONGEST_STEP_M = 1000.0


class Ticks(NamedTuple):
    """Tick `t` holds a stay's readings after time t - 1 and up to t. Silent ticks are left out.

    A tick whose time is not whole is *partial*: its second as far as it had got by then.
    """

    stays: Ints  # (stays + 1,)
    time: Floats
    step: Floats  # (ticks, 2): the movement since the whole second before; NaN if not measured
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
    stays, unmeasured = np.searchsorted(low, readings.starts), np.full((len(time), 2), np.nan)
    return Ticks(stays, time, unmeasured, starts, anchor, level, count)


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
    return Ticks(stays, ticks.time[rows], ticks.step[rows], starts_of(sizes), *columns)


def stays_in(ticks: Ticks, span: slice) -> Ticks:
    """Return a view of some consecutive stays."""
    stays = ticks.stays[span.start : span.stop + 1]
    own, starts = slice(stays[0], stays[-1]), ticks.starts[stays[0] : stays[-1] + 1]
    links = slice(starts[0], starts[-1])
    columns = ticks.anchor[links], ticks.level[links], ticks.readings[links]
    return Ticks(stays - stays[0], ticks.time[own], ticks.step[own], starts - starts[0], *columns)


def join(parts: Sequence[Ticks]) -> Ticks:
    """Put ticks end to end."""
    stays, time, step, starts, anchor, level, readings = zip(*parts, strict=True)

    def edges(own: Sequence[Ints]) -> Ints:
        return starts_of(np.concatenate([np.diff(part) for part in own]))

    links = map(np.concatenate, (anchor, level, readings))
    return Ticks(edges(stays), np.concatenate(time), np.concatenate(step), edges(starts), *links)


def with_steps(ticks: Ticks, device: Codes, odometer: Odometer, away_after_s: float) -> Ticks:
    """Give each stay its measured movement, and a tick with no readings for each silent second."""
    first, last = np.ceil(ticks.time[ticks.stays[:-1]]), ticks.time[ticks.stays[1:] - 1]
    begin = np.fmax(first, np.ceil(odometer.recorded[device, 0]))
    end = np.minimum(last + away_after_s, np.ceil(odometer.recorded[device, 1]))
    sizes = np.nan_to_num(end - begin + 1).clip(0).astype(np.int64)
    stay, time = (
        owners_of(starts_of(sizes)),
        ranges(begin.astype(np.int64), sizes).astype(np.float64),
    )
    heard_stay = owners_of(ticks.stays)
    silent = ~np.isin(stay + 1j * time, heard_stay + 1j * ticks.time)
    stay, time, nothing = stay[silent], time[silent], np.empty(0)
    empty = Ticks(
        np.array([0, len(time)]), time, np.empty((len(time), 2)), np.zeros(len(time) + 1, np.int64),
        nothing.astype(np.int32), nothing, nothing,
    )  # fmt: skip
    both, stay = join([ticks, empty]), np.concatenate((heard_stay, stay))
    order = np.lexsort((both.time, stay))
    ticks = take(both, order, stay[order])
    step = odometer.between(device[stay[order]], np.ceil(ticks.time) - 1, ticks.time)
    return ticks._replace(step=np.clip(step, -_LONGEST_STEP_M, _LONGEST_STEP_M))
