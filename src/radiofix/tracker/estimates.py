"""A belief summed up in a few numbers, and from those an answer at any instant."""

import math
from typing import Any, NamedTuple

import numpy as np

from radiofix.data.fixes import OUTSIDE
from radiofix.kernels.arrays import Codes, Floats, Ints, Singles
from radiofix.kernels.compiled import inlined, inner_kernel, kernel
from radiofix.kernels.vector_math import f32
from radiofix.tracker.evidence import Field, shadow_error_m2
from radiofix.tracker.filtering import Work
from radiofix.tracker.gaits import GAITS, PARKED, PAUSING, STILL, VELOCITY
from radiofix.tracker.grid import Grid

# An estimate's columns. FLOOR may be OUTSIDE; HEARD is 0 for a second with no tick.
TIME, X, Y, FLOOR, RADIUS2, LASTING, VX, VY, MOVING, POWER_DB, HEARD = range(11)
COLUMNS = 11

# The squared 90% radius is the belief's spread, plus what a belief cannot see: the errors that
# persist. A walker passes through many shadows, which average out. A still device has only one.
_PER_SPREAD, _ALWAYS_M2, _STILL_M2, _PER_SHADOW_ERROR = 1.6, 1.0, 6.0, 4.5
_MATCHED_PER_SPREAD, _MATCHED_ALWAYS = 3.5, 1.3  # For fingerprints; see `Field.match_m`.
_WALKING_SHARE = 0.03
_LIVE_WIDENING = 1.3  # With no look ahead, a belief lags, and is surer than it should be.
_TICK_CENTRE_S = 0.5  # A tick's readings are this old, on average, when it ends.
_COAST_S, _FASTEST_M_S = 3.0, 2.5
_STRAY_M_S = (0.4, 1.3)  # how fast a silent device gets away, if it was still or moving
_STRAIGHT_FOR_S = 45.0


class Estimates(NamedTuple):
    rows: Floats  # (estimates, COLUMNS), in order of stay and then time
    starts: Ints  # (stays + 1,)


@inner_kernel
def summarise(
    grid: Grid, field: Field, cell: Codes, mass: Singles, work: Work, out: Floats
) -> None:
    """Write a belief's likeliest layer, its mean there, its radius and its motion."""
    weight, layers = work.weight, work.layers
    for layer in range(len(layers)):
        layers[layer] = 0
    vx = vy = moving = total = f32(0)
    for i in range(len(cell)):
        own = f32(0)
        for gait in range(STILL, GAITS):
            own += mass[i, gait]
            vx += mass[i, gait] * VELOCITY[gait, 0]
            vy += mass[i, gait] * VELOCITY[gait, 1]
        weight[i] = own + mass[i, PARKED] + mass[i, PAUSING]
        moving, total = moving + own, total + weight[i]
        layers[grid.layer[cell[i]]] += weight[i]
    best = 0
    for layer in range(grid.floors):
        if layers[layer] > layers[best]:
            best = layer
    if layers[grid.floors] > total / 2:
        best = grid.floors
    x = y = squares = 0.0
    z = f32(0)
    for i in range(len(cell)):
        if grid.layer[cell[i]] == best:
            x, y = x + weight[i] * grid.x[cell[i]], y + weight[i] * grid.y[cell[i]]
            z = f32(grid.z[cell[i]])
    x, y = x / layers[best], y / layers[best]
    for i in range(len(cell)):
        squares += weight[i] * ((grid.x[cell[i]] - x) ** 2 + (grid.y[cell[i]] - y) ** 2)
    spread = squares / total + grid.cell_m**2 / 6
    out[X], out[Y], out[FLOOR] = (
        x + grid.origin[0],
        y + grid.origin[1],
        best if best < grid.floors else OUTSIDE,
    )
    out[VX], out[VY], out[MOVING] = vx / total, vy / total, moving / total
    if field.match_m:
        out[RADIUS2] = _MATCHED_PER_SPREAD * spread + _MATCHED_ALWAYS * field.match_m**2
        out[LASTING] = field.match_m**2
    else:
        out[RADIUS2] = _PER_SPREAD * spread + _ALWAYS_M2
        shadow_m2 = shadow_error_m2(field, x, y, float(z), out[POWER_DB])
        out[LASTING] = _STILL_M2 + _PER_SHADOW_ERROR * shadow_m2


def with_measured_motion(rows: Floats, stays: Ints, steps: Floats) -> None:
    """Where steps were measured, they tell how a device moves, and the belief's gaits do not."""
    measured = ~np.isnan(steps[:, 0])
    own, step = np.flatnonzero(rows[:, HEARD])[measured], steps[measured]
    speed, before = np.hypot(*step.T), np.append(np.nan, np.hypot(*steps[:-1].T))
    before[stays[:-1][stays[:-1] < len(before)]] = np.nan
    # One second's movement may be a jump from one scan to the next. Two make a walk.
    walking = (speed <= _FASTEST_M_S) & (before[: len(steps)][measured] != 0)
    rows[own, VX], rows[own, VY] = (step * walking[:, None]).T
    rows[own, MOVING] = (speed > 0) | walking


@kernel
def answer(
    estimates: Estimates, at_starts: Ints, at: Floats, live: bool
) -> tuple[Floats, Codes, Floats]:
    """Return a position, floor and radius for each asked time, from its stay's estimates.

    Between two estimates the position is interpolated. Past the latest, it coasts to a stop. The
    radius grows with the time to the nearest.
    """
    rows, starts = estimates
    xy, floor, radius = np.empty((len(at), 2)), np.empty(len(at), np.int32), np.empty(len(at))
    for stay in range(len(starts) - 1):
        i = starts[stay]
        for k in range(at_starts[stay], at_starts[stay + 1]):
            now = at[k] + _TICK_CENTRE_S
            while i + 1 < starts[stay + 1] and rows[i + 1, TIME] <= (at[k] if live else now):
                i += 1
            near = far = i
            share, coast_s, unseen_s = 0.0, 0.0, abs(now - rows[i, TIME])
            if live or i + 1 == starts[stay + 1] or now < rows[i, TIME]:
                coast_s = math.copysign(
                    _COAST_S * -math.expm1(-unseen_s / _COAST_S), now - rows[i, TIME]
                )
            else:
                share = unseen_s / (rows[i + 1, TIME] - rows[i, TIME])
                unseen_s *= 1 - share
                near, far, share = (i, i + 1, share) if share < 0.5 else (i + 1, i, 1 - share)
                share *= rows[near, FLOOR] == rows[far, FLOOR]
            for axis in range(2):
                stride = rows[far, X + axis] - rows[near, X + axis]
                xy[k, axis] = (
                    rows[near, X + axis] + share * stride + coast_s * rows[near, VX + axis]
                )
            strayed_m2 = strayed(unseen_s, max(rows[near, MOVING], rows[far, MOVING]))
            radius2 = (1 - share) * _radius2(rows[near]) + share * _radius2(rows[far])
            radius2 *= _LIVE_WIDENING if live else 1.0
            floor[k], radius[k] = rows[near, FLOOR], math.sqrt(radius2 + strayed_m2)
    return xy, floor, radius


@inlined
def strayed(unseen_s: Any, moving: float) -> Any:
    """Return the squared distance that a device may have gone unheard, for a time or an array."""
    speed = _STRAY_M_S[0] + moving * (_STRAY_M_S[1] - _STRAY_M_S[0])
    return (speed * unseen_s) ** 2 / (1 + unseen_s / _STRAIGHT_FOR_S)


@inner_kernel
def _radius2(row: Floats) -> float:
    return float(row[RADIUS2] + ((1 - row[MOVING]) ** 2 + _WALKING_SHARE) * row[LASTING])
