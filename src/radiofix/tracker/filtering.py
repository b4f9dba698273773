"""The filter's two steps: through a silent second, and into a tick."""

import math
from typing import NamedTuple

import numpy as np

from radiofix.kernels.arrays import Codes, Floats, Singles
from radiofix.kernels.compiled import as_int, inner_kernel
from radiofix.kernels.vector_math import f32
from radiofix.tracker import evidence
from radiofix.tracker.anchor_watch import Status
from radiofix.tracker.evidence import LIKELIHOOD, POWER, Field, Power
from radiofix.tracker.gaits import FIRST_GUESS, GAITS
from radiofix.tracker.grid import Grid
from radiofix.tracker.matching import best_match, weigh_matches
from radiofix.tracker.motion import Sheet, claim, move, new_sheet, release
from radiofix.tracker.strides import Stencil, new_stencil, stride
from radiofix.tracker.ticks import Ticks

PRUNE = 3e-5  # A cell with less than this share of the likeliest cell's belief is let go.
_BOLDER_IN_SILENCE = 100.0  # In a long gap the belief spreads far, and its rim is costly.
_FAINT = 0.01  # The least move, beside that share.
LONGEST_MOVE_S = 15  # Beyond this much silence, a share of the belief starts afresh instead.
POWER_DRIFT_DB2_PER_S = 0.15
POWER_JITTER_DB2 = 7.0
OUTER_WALL_DB = 8.0
_DISTRUST_TO_RESTART, _DISTRUST_FADES, _RESTART_SHARE = 6.0, 0.1, 0.3
_SEED_SPACINGS, _SEED_AT_LEAST_M = 4.0, 30.0

# What the filter remembers of a stay, beside its belief.
LAST_TICK, LAST_HEARD, TICKS_SEEN, POWER_DB, _POWER_OUTSIDE_DB, POWER_DB2, DISTRUST, ROWS = range(8)
MEMORY = 8


class Work(NamedTuple):
    """One thread's scratch space, and the belief of the stay that it is on."""

    cell: Codes  # The belief is the first `memory[ROWS]` rows of `cell` and `mass`.
    mass: Singles
    memory: Floats
    guess_db: Floats
    weight: Singles
    layers: Floats
    sheet: Sheet
    stencil: Stencil
    bench: Singles
    prune: float


def new_work(grid: Grid, prune: float = PRUNE) -> Work:
    cells = len(grid.x)
    return Work(
        cell=np.empty(cells, np.int32),
        mass=np.empty((cells, GAITS), np.float32),
        memory=np.zeros(MEMORY),
        guess_db=np.empty(2),
        weight=np.empty(cells, np.float32),
        layers=np.empty(grid.floors + 1),
        sheet=new_sheet(cells),
        stencil=new_stencil(),
        bench=evidence.new_bench(cells),
        prune=prune,
    )


@inner_kernel
def seconds_before(work: Work, time: float) -> float:
    """Return the gap from the stay's last tick to a tick at this time."""
    return math.ceil(time) - work.memory[LAST_TICK] if work.memory[TICKS_SEEN] else math.inf


@inner_kernel
def silent_seconds(gap_s: float) -> int:
    """Return how many times to `drift` before a tick that follows such a gap."""
    return 0 if gap_s == math.inf else int(min(gap_s, LONGEST_MOVE_S)) - 1


@inner_kernel
def drift(grid: Grid, work: Work, gap_s: float) -> None:
    """Move the belief through one second of a gap."""
    prune = work.prune * (_BOLDER_IN_SILENCE if gap_s > LONGEST_MOVE_S / 2 else 1)
    _keep_unweighed(work, _move(grid, work, prune), prune)


@inner_kernel
def observe(
    grid: Grid, field: Field, ticks: Ticks, tick: int, status: Status, work: Work
) -> tuple[float, float]:
    """Move the belief into a tick and weigh it.

    Returns how it was reseeded: the share that was given up, and what each cell gained for each
    unit of its prior.
    """
    sheet, memory = work.sheet, work.memory
    gap_s, now = seconds_before(work, ticks.time[tick]), math.ceil(ticks.time[tick])
    dx, dy = ticks.step[tick, 0], ticks.step[tick, 1]
    if math.isnan(dx):
        believed = _move(grid, work, work.prune)
    else:
        believed = stride(
            grid, dx, dy, work.cell[: int(memory[ROWS])], work.mass, work.stencil, sheet
        )
    memory[LAST_TICK], memory[TICKS_SEEN] = now, memory[TICKS_SEEN] + 1
    if ticks.starts[tick] == ticks.starts[tick + 1]:
        _keep_unweighed(work, believed, work.prune)
        return 0.0, 0.0

    first = gap_s == math.inf
    restart, seed = 1.0 if first else (1 - math.exp(-max(gap_s - LONGEST_MOVE_S, 0) / 30)) / 2, 0.0
    if memory[DISTRUST] > _DISTRUST_TO_RESTART:
        restart, memory[DISTRUST] = max(restart, _RESTART_SHARE), 0
        memory[POWER_DB2] += POWER_JITTER_DB2
    near = (
        best_match(ticks, tick)
        if field.match_m
        else evidence.loudest_anchor(field, ticks, tick, status)
    )
    if restart:
        believed, seed = _reseed(grid, field, near, restart, sheet, believed)
    used = believed
    for probe in grid.probes[near]:
        used = claim(sheet, used, as_int(probe))
    release(sheet, used)

    unheard_s, memory[LAST_HEARD] = gap_s if first else now - memory[LAST_HEARD], now
    cell = sheet.cell[:used]
    lasting_db2 = min(
        memory[POWER_DB2] + POWER_DRIFT_DB2_PER_S * min(unheard_s, 1e9), field.power_db2
    )
    power, within_db2 = (
        Power(work.guess_db, memory[POWER_DB:POWER_DB2], lasting_db2 + POWER_JITTER_DB2),
        0.0,
    )
    if field.match_m:
        weigh_matches(grid, field, ticks, tick, cell, unheard_s, work.bench)
    else:
        for side in range(2):
            if first:
                power.mean_db[side] = field.power_db - side * OUTER_WALL_DB
            power.guess_db[side] = power.mean_db[side]
        # A new device's power may be far from the guess, which then needs a few tries.
        for _ in range(3 if first else 1):
            within_db2 = evidence.weigh(
                grid, field, ticks, tick, status, cell, unheard_s, power, work.bench
            )
            _guess_power(grid, cell, work.bench, power.guess_db)
    _apply_likelihood(work, believed, used)
    if not field.match_m:
        _update_power(grid, work, power, lasting_db2, within_db2)
    return restart, seed


@inner_kernel
def _apply_likelihood(work: Work, believed: int, used: int) -> None:
    """Weigh the sheet's believed rows by the bench's log likelihoods. The other rows are probes."""
    likelihood = work.bench[LIKELIHOOD]
    top = best = likelihood[0]
    for i in range(used):
        best = max(best, likelihood[i])
        top = best if i < believed else top
    # Distrust grows while the probes, which the belief has given up, explain the readings better.
    work.memory[DISTRUST] = max(work.memory[DISTRUST] + best - top - _DISTRUST_FADES, 0)
    for i in range(believed):
        likelihood[i] = math.exp(max(likelihood[i] - top, f32(-30)))
    _keep(work, believed, work.prune)


@inner_kernel
def _keep_unweighed(work: Work, used: int, prune: float) -> None:
    release(work.sheet, used)
    for i in range(used):
        work.bench[LIKELIHOOD, i] = 1
    _keep(work, used, prune)


@inner_kernel
def _guess_power(grid: Grid, cell: Codes, bench: Singles, guess_db: Floats) -> None:
    """Take the power of the likeliest cell on each side of the outline."""
    for side in range(2):
        best = f32(-np.inf)
        for i in range(len(cell)):
            if bench[LIKELIHOOD, i] > best and (grid.layer[cell[i]] == grid.floors) == side:
                best, guess_db[side] = bench[LIKELIHOOD, i], bench[POWER, i]


@inner_kernel
def _update_power(
    grid: Grid, work: Work, power: Power, lasting_db2: float, within_db2: float
) -> None:
    """A Kalman step for each side, so that the likelier cannot talk the other out of its case."""
    gain, between_db2 = lasting_db2 / power.variance_db2, 0.0
    for side in range(2):
        total = mean = square = 0.0
        for i in range(int(work.memory[ROWS])):
            if (grid.layer[work.cell[i]] == grid.floors) == side:
                weight, shift = work.weight[i], work.bench[POWER, i] - power.mean_db[side]
                total, mean, square = (
                    total + weight,
                    mean + weight * shift,
                    square + weight * shift**2,
                )
        mean = mean / total if total else power.guess_db[side] - power.mean_db[side]
        power.mean_db[side] += gain * mean
        between_db2 += max(square - total * mean**2, 0)
    work.memory[POWER_DB2] = lasting_db2 * (1 - gain) + gain**2 * (within_db2 + between_db2)


@inner_kernel
def _move(grid: Grid, work: Work, prune: float) -> int:
    rows = int(work.memory[ROWS])
    return move(grid, work.cell[:rows], work.mass, prune * _FAINT, work.sheet)


@inner_kernel
def _reseed(
    grid: Grid, field: Field, anchor: int, restart: float, sheet: Sheet, used: int
) -> tuple[int, float]:
    """Spread a share of the belief by the prior, over its cells and all those near an anchor."""
    reach2 = max(_SEED_SPACINGS * field.spacing_m, _SEED_AT_LEAST_M) ** 2
    x, y = field.anchors[evidence.X, anchor], field.anchors[evidence.Y, anchor]
    for cell in range(len(grid.x)):
        if (grid.x[cell] - x) ** 2 + (grid.y[cell] - y) ** 2 < reach2:
            used = claim(sheet, used, cell)
    for probe in grid.probes[anchor]:  # An anchor may be far from every floor.
        used = claim(sheet, used, as_int(probe))
    total = 0.0
    for i in range(used):
        total += grid.prior[sheet.cell[i]]
    for i in range(used):
        share = f32(restart / total * grid.prior[sheet.cell[i]])
        for gait in range(GAITS):
            sheet.mass[i, gait] = sheet.mass[i, gait] * f32(1 - restart) + share * FIRST_GUESS[gait]
    return used, restart / total


@inner_kernel
def _keep(work: Work, used: int, prune: float) -> None:
    """Make the belief the sheet times the likelihood, normalised, without its faintest cells.

    The bench's likelihoods and powers, and the cells' weights, are left in line with it.
    """
    sheet, bench, weight = work.sheet, work.bench, work.weight
    peak = total = f32(0)
    for i in range(used):
        own = f32(0)
        for gait in range(GAITS):
            own += sheet.mass[i, gait]
        weight[i] = own * bench[LIKELIHOOD, i]
        peak, total = max(peak, weight[i]), total + weight[i]
    kept = 0
    for i in range(used):
        if weight[i] > peak * prune:
            scale = bench[LIKELIHOOD, i] / total
            for gait in range(GAITS):
                work.mass[kept, gait] = sheet.mass[i, gait] * scale
            work.cell[kept], weight[kept] = sheet.cell[i], weight[i] / total
            bench[LIKELIHOOD, kept], bench[POWER, kept] = bench[LIKELIHOOD, i], bench[POWER, i]
            kept += 1
    work.memory[ROWS] = kept
