"""The posterior summed up in a few numbers, and from those an answer at any instant."""

import math
from typing import Any, NamedTuple

import numpy as np

from radiofix.data.fixes import OUTSIDE
from radiofix.kernels.arrays import Codes, Floats, Ints, Singles
from radiofix.kernels.compiled import inner_kernel, kernel
from radiofix.kernels.vector_math import f32
from radiofix.tracker.likelihoods.emission import Likelihood, describe
from radiofix.tracker.parameters import Parameters
from radiofix.tracker.state_space import StateSpace
from radiofix.tracker.transitions import MODES, PARKED, PAUSING, STILL

# An estimate's columns. FLOOR may be OUTSIDE, and IS_TICK is 0 for a second between ticks. Of the
# squared radius, one part always counts, and one persists only while the device is still.
TIME, IS_TICK, X, Y, Z, FLOOR, VARIANCE, VX, VY, MOVING, RADIUS2, PERSISTING, POWER_DB = range(
    COLUMNS := 13
)
_TICK_CENTRE_S = 0.5  # A tick's readings are this old, on average, when it ends.
_NORMAL_90 = math.log(10)  # variances in the squared radius of a round normal


class Estimates(NamedTuple):
    rows: Floats  # (estimates, COLUMNS), in order of stay and then time
    starts: Ints  # (stays + 1,)


@inner_kernel
def summarise(
    space: StateSpace,
    velocity: Singles,
    likelihood: Likelihood,
    cell: Codes,
    mass: Singles,
    memory: Floats,
    weight: Singles,
    layers: Floats,
    out: Floats,
) -> None:
    """Write the likeliest layer, the mean there, its radius and its motion."""
    for layer in range(len(layers)):
        layers[layer] = 0
    vx = vy = moving = total = f32(0)
    for i in range(len(cell)):
        own = f32(0)
        for gait in range(STILL, MODES):
            own += mass[i, gait]
            vx += mass[i, gait] * velocity[gait, 0]
            vy += mass[i, gait] * velocity[gait, 1]
        weight[i] = own + mass[i, PARKED] + mass[i, PAUSING]
        moving, total = moving + own, total + weight[i]
        layers[space.layer[cell[i]]] += weight[i]
    best = 0
    for layer in range(space.floors):
        if layers[layer] > layers[best]:
            best = layer
    if layers[space.floors] > total / 2:
        best = space.floors
    x = y = z = squares = 0.0
    for i in range(len(cell)):
        if space.layer[cell[i]] == best:
            x, y = x + weight[i] * space.x[cell[i]], y + weight[i] * space.y[cell[i]]
            z = space.z[cell[i]]
    x, y = x / layers[best], y / layers[best]
    for i in range(len(cell)):
        squares += weight[i] * ((space.x[cell[i]] - x) ** 2 + (space.y[cell[i]] - y) ** 2)
    out[X], out[Y], out[Z], out[FLOOR] = x, y, z, best if best < space.floors else OUTSIDE
    out[VX], out[VY], out[MOVING] = vx / total, vy / total, moving / total
    out[VARIANCE] = squares / total + space.cell_m[0] ** 2 / 6
    out[RADIUS2], out[PERSISTING], out[POWER_DB] = _NORMAL_90 * out[VARIANCE], -1, 0
    describe(likelihood, memory, out)
    out[X], out[Y] = x + space.origin[0], y + space.origin[1]
    out[PERSISTING] = max(out[PERSISTING], 0)


@inner_kernel
def offer_radius(estimate: Floats, radius2: float, persisting_m2: float) -> None:
    """Of several kinds of evidence, the one that leaves the least error sets the radius."""
    known_m2 = estimate[RADIUS2] + estimate[PERSISTING]
    if estimate[PERSISTING] < 0 or radius2 + persisting_m2 < known_m2:
        estimate[RADIUS2], estimate[PERSISTING] = radius2, persisting_m2


@kernel
def answer(
    p: Parameters, estimates: Estimates, at_starts: Ints, at: Floats, lag_s: float
) -> tuple[Floats, Codes, Floats]:
    """Return a position, floor and radius for each asked time, from its stay's estimates.

    Between two estimates the position is interpolated, if the lag allows a look at the later one.
    Otherwise it coasts to a stop. The radius grows with the time to the nearest.
    """
    rows, starts = estimates
    xy, floor, radius = np.empty((len(at), 2)), np.empty(len(at), np.int32), np.empty(len(at))
    ahead_s = look_ahead_s(lag_s)
    widening = p.live_widening if lag_s < math.inf else 1.0
    for stay in range(len(starts) - 1):
        i, last = starts[stay], starts[stay + 1] - 1
        for k in range(at_starts[stay], at_starts[stay + 1]):
            now, known = at[k] + _TICK_CENTRE_S, at[k] + ahead_s
            while i < last and rows[i + 1, TIME] <= min(now, known):
                i += 1
            near = far = i
            share, coast_s, unseen_s = 0.0, 0.0, abs(now - rows[i, TIME])
            if i == last or rows[i + 1, TIME] > known or now < rows[i, TIME]:
                coast_s = p.coast_s * -math.expm1(-unseen_s / p.coast_s)
                coast_s = math.copysign(coast_s, now - rows[i, TIME])
            else:
                share = unseen_s / (rows[i + 1, TIME] - rows[i, TIME])
                unseen_s *= 1 - share
                near, far, share = (i, i + 1, share) if share < 0.5 else (i + 1, i, 1 - share)
                share *= rows[near, FLOOR] == rows[far, FLOOR]
            for axis in range(2):
                here, there = rows[near, X + axis], rows[far, X + axis]
                xy[k, axis] = here + share * (there - here) + coast_s * rows[near, VX + axis]
            strayed_m2 = strayed(p, unseen_s, max(rows[near, MOVING], rows[far, MOVING]))
            radius2 = (1 - share) * _radius2(p, rows[near]) + share * _radius2(p, rows[far])
            floor[k], radius[k] = rows[near, FLOOR], math.sqrt(widening * radius2 + strayed_m2)
    return xy, floor, radius


@inner_kernel
def look_ahead_s(lag_s: float) -> float:
    """Return the part of a lag that goes to interpolating. The rest is the pass's own."""
    return lag_s if lag_s == math.inf else min(lag_s, 1.0)


@inner_kernel
def strayed(p: Parameters, unseen_s: Any, moving: float) -> Any:
    """Return the squared distance that a device may have gone unheard, for a time or an array."""
    speed = p.stray_still_m_s + moving * (p.stray_moving_m_s - p.stray_still_m_s)
    return (speed * unseen_s) ** 2 / (1 + unseen_s / p.straight_for_s)


@inner_kernel
def _radius2(p: Parameters, row: Floats) -> float:
    return float(row[RADIUS2] + ((1 - row[MOVING]) ** 2 + p.persists_in_a_walk) * row[PERSISTING])
