"""The filter alone, over a batch of stays whose beliefs are handed in and handed back."""

from typing import NamedTuple

import numpy as np

from radiofix.kernels.arrays import Codes, Floats, Singles, starts_of
from radiofix.kernels.compiled import inner_kernel, kernel
from radiofix.tracker import estimates
from radiofix.tracker.anchor_watch import Status
from radiofix.tracker.estimates import summarise
from radiofix.tracker.evidence import Field
from radiofix.tracker.filtering import (
    MEMORY,
    POWER_DB,
    PRUNE,
    ROWS,
    TICKS_SEEN,
    Work,
    drift,
    new_work,
    observe,
    seconds_before,
    silent_seconds,
)
from radiofix.tracker.gaits import GAITS
from radiofix.tracker.grid import Grid
from radiofix.tracker.ticks import Ticks


class Belief(NamedTuple):
    memory: Floats
    cell: Codes
    mass: Singles


NO_BELIEF = Belief(np.zeros(MEMORY), np.empty(0, np.int32), np.empty((0, GAITS), np.float32))


def follow(
    grid: Grid,
    field: Field,
    ticks: Ticks,
    status: Status,
    beliefs: list[Belief],
    prune: float = PRUNE,
) -> tuple[Floats, list[Belief]]:
    """Return an estimate for each tick, and each stay's belief after its last whole one.

    After just one tick a belief is broad, and most randomised addresses never get a second. So it
    comes back with no cells, and is to be rebuilt from that tick if the stay goes on.
    """
    memory = np.array([belief.memory for belief in beliefs])
    cell = np.concatenate([belief.cell for belief in beliefs])
    mass = np.concatenate([belief.mass for belief in beliefs])
    rows = np.empty((len(ticks.time), estimates.COLUMNS))
    cell, mass = _follow(
        grid, field, ticks, status, memory, cell, mass, new_work(grid, prune), rows
    )
    edges = starts_of(memory[:, ROWS].astype(np.int64)).tolist()
    spans = map(slice, edges, edges[1:])
    return rows, [
        Belief(own, cell[span], mass[span]) for own, span in zip(memory, spans, strict=True)
    ]


@kernel
def _follow(
    grid: Grid,
    field: Field,
    ticks: Ticks,
    status: Status,
    memory: Floats,
    cell: Codes,
    mass: Singles,
    work: Work,
    out: Floats,
) -> tuple[Codes, Singles]:
    room = len(cell) + len(grid.x)
    new_cell, new_mass = np.empty(room, np.int32), np.empty((room, GAITS), np.float32)
    read = written = 0
    for stay in range(len(memory)):
        if written + len(grid.x) > room:
            room *= 2
            more_cell, more_mass = np.empty(room, np.int32), np.empty((room, GAITS), np.float32)
            _copy_rows(new_cell, new_mass, more_cell, more_mass, written)
            new_cell, new_mass = more_cell, more_mass
        held, saved = (
            Belief(memory[stay], cell[read:], mass[read:]),
            Belief(memory[stay], new_cell[written:], new_mass[written:]),
        )
        current = Belief(work.memory, work.cell, work.mass)
        read += int(memory[stay, ROWS])
        _copy(held, current)
        for tick in range(ticks.stays[stay], ticks.stays[stay + 1]):
            partial = ticks.time[tick] % 1 != 0
            if partial:
                _copy(current, saved)
            _estimate(grid, field, ticks, tick, status, work, out[tick])
            if partial:
                _copy(saved, current)
        if work.memory[TICKS_SEEN] == 1:
            work.memory[ROWS] = 0
        _copy(current, saved)
        written += int(work.memory[ROWS])
    return new_cell[:written].copy(), new_mass[:written].copy()


@inner_kernel
def _estimate(
    grid: Grid, field: Field, ticks: Ticks, tick: int, status: Status, work: Work, out: Floats
) -> None:
    gap_s = seconds_before(work, ticks.time[tick])
    for _ in range(silent_seconds(gap_s)):
        drift(grid, work, gap_s)
    observe(grid, field, ticks, tick, status, work)
    out[estimates.TIME], out[estimates.HEARD] = ticks.time[tick], 1
    out[estimates.POWER_DB] = work.memory[POWER_DB]
    summarise(grid, field, work.cell[: int(work.memory[ROWS])], work.mass, work, out)


@inner_kernel
def _copy(source: Belief, target: Belief) -> None:
    for item in range(MEMORY):
        target.memory[item] = source.memory[item]
    _copy_rows(source.cell, source.mass, target.cell, target.mass, int(source.memory[ROWS]))


@inner_kernel
def _copy_rows(cell: Codes, mass: Singles, to_cell: Codes, to_mass: Singles, rows: int) -> None:
    for i in range(rows):
        to_cell[i] = cell[i]
        for gait in range(GAITS):
            to_mass[i, gait] = mass[i, gait]
