"""What one tick's readings, and its silences, say of each cell."""

import math
from typing import NamedTuple

import numpy as np

from radiofix.kernels.arrays import Codes, Floats, Singles
from radiofix.kernels.compiled import inlined, inner_kernel
from radiofix.kernels.vector_math import f32, log32
from radiofix.site.layout import Layout
from radiofix.tracker.anchor_watch import STUCK, WORKING, Status
from radiofix.tracker.grid import Grid
from radiofix.tracker.radio_map import RadioMap
from radiofix.tracker.signal_model import (
    GAIN_DB2,
    HEARING_WIDTH,
    NEAR_FIELD_M2,
    SignalModel,
    hearing,
)
from radiofix.tracker.ticks import Ticks

SHADOW_LASTS_S = 1.6
MOST_NOVELTY = 0.7
NOISE_MARGIN = 1.15
SKEW = 1.3  # A level this many times further below what is expected is as likely as one above.
OUTLIER_SIGMAS = 4.0
SILENCE_WEIGHT = 0.9
# Outside, all anchors sound alike, which would explain away any misfit but for this cost.
OUTSIDE_COST = 0.12  # for each anchor that hears the device
_NEARNESS = 0.75

_VECTOR = 32  # Loops run over whole vectors, because a remainder is several times slower.
_FAINTEST_MARGIN = -0.38  # An anchor would hear 4% of such signals.

# Rows of the anchors' table and of the bench. The first four are common to both.
X, Y, Z, STOREY, LEVEL, SLOPE, THRESHOLD, SHADOW = range(8)
_EXPECTED, _DOUBT, _UNHEARD, _PULL, _STIFFNESS, LIKELIHOOD, POWER = range(4, 11)


class Field(NamedTuple):
    """A signal model, laid out for the kernels."""

    anchors: Singles  # (8, anchors)
    storey: Singles  # (floors,)
    spot: Codes  # (cells,): where each cell is on the radio map
    relief: Singles  # (anchors, spots), empty without a survey
    doubt: Singles
    slab_db: float
    shadow_db2: float  # all of it, mapped or not
    fading_db2: float
    power_db: float
    power_db2: float
    nearness: float  # in 1/m²; see `_weigh_nearness`
    hear_rate: float
    spacing_m: float
    match_m: float  # For fingerprints, the survey's usual error, and else 0. See `matching`.


class Power(NamedTuple):
    """A device's power is normal about `mean_db`, and is integrated out about `guess_db`.

    Each has two values: if the device is inside, and if it is outside, behind the outer wall.
    """

    guess_db: Floats
    mean_db: Floats
    variance_db2: float


def field_of(
    model: SignalModel, radio_map: RadioMap | None, layout: Layout, grid: Grid, *, live: bool
) -> Field:
    slope = model.exponent * 5 / math.log(10)  # dB for each unit of ln(distance²)
    rows = (
        *(layout.anchor_xyz - (*grid.origin, 0)).T,
        layout.storey[layout.anchor_floor],
        model.level_dbm + slope * math.log(model.pivot_m**2),
        slope,
        model.threshold_dbm,
        model.shadow_db2 + model.level_db2,
    )
    spot, relief, doubt = np.empty(0, np.int32), *np.empty((2, 0, 0), np.float32)
    mapped_db2 = 0.0
    if radio_map:
        spot = radio_map.spots(np.column_stack((grid.x, grid.y)) + grid.origin, grid.layer)
        relief, doubt = radio_map.relief_db, radio_map.doubt_db2
        mapped_db2 = float(doubt[0, -1])
    return Field(
        anchors=np.array(rows, np.float32),
        storey=layout.storey.astype(np.float32),
        spot=spot,
        relief=relief,
        doubt=doubt,
        slab_db=float(model.slab_db),
        shadow_db2=float(model.shadow_db2 + mapped_db2),
        fading_db2=float(model.fading_db2),
        power_db=float(model.power_db),
        nearness=float(
            live * _NEARNESS * np.median(model.level_db2) / GAIN_DB2 / layout.spacing_m**2
        ),
        power_db2=float(model.power_db2),
        hear_rate=float(model.hear_rate),
        spacing_m=float(layout.spacing_m),
        match_m=0.0,
    )


def new_bench(cells: int) -> Singles:
    """Return rows with a value for each cell in play, over which sums run as vectors."""
    return np.empty((POWER + 1, cells + _VECTOR), np.float32)


@inner_kernel
def weigh(
    grid: Grid,
    field: Field,
    ticks: Ticks,
    tick: int,
    status: Status,
    cell: Codes,
    gap_s: float,
    power: Power,
    bench: Singles,
) -> float:
    """Fill in each cell's log likelihood and best power. Return the power's variance in a cell.

    Shadowing outlasts a tick, so a tick counts for less than a whole observation, and the less
    the sooner it follows the last: tanh is the rate at which a first-order process gives news.
    """
    n = -(-len(cell) // _VECTOR) * _VECTOR
    novelty = f32(min(math.tanh(gap_s / (2 * SHADOW_LASTS_S * field.hear_rate)), MOST_NOVELTY))
    expected, doubt, likelihood = bench[_EXPECTED], bench[_DOUBT], bench[LIKELIHOOD]
    pull, stiffness, firmness = bench[_PULL], bench[_STIFFNESS], 1 / power.variance_db2
    outside_cost = novelty * OUTSIDE_COST * (ticks.starts[tick + 1] - ticks.starts[tick])
    for i in range(n):
        c = cell[min(i, len(cell) - 1)]
        side = int(grid.layer[c] == grid.floors)
        bench[X, i], bench[Y, i], bench[Z, i] = grid.x[c], grid.y[c], grid.z[c]
        bench[STOREY, i], bench[POWER, i] = field.storey[grid.floor[c]], power.guess_db[side]
        off_db = power.mean_db[side] - power.guess_db[side]
        likelihood[i], doubt[i] = -side * outside_cost - off_db**2 * firmness / 2, 0
        pull[i], stiffness[i] = off_db * firmness, firmness
    if field.nearness:
        _weigh_nearness(field, ticks, tick, status, n, novelty, bench)
    for link in range(ticks.starts[tick], ticks.starts[tick + 1]):
        a = ticks.anchor[link]
        if status[a] == STUCK:
            continue
        _expect(field, a, cell, n, bench)
        level = f32(ticks.level[link])
        fading_db2 = novelty * field.fading_db2 / ticks.readings[link]
        noise = f32(NOISE_MARGIN * (field.anchors[SHADOW, a] + fading_db2))
        for i in range(n):
            inverse = f32(1) / np.sqrt(noise + doubt[i])
            residual = level - expected[i]
            scale = inverse * (f32(SKEW) if residual > 0 else f32(1 / SKEW))
            z = residual * scale
            clipped = min(max(z, f32(-OUTLIER_SIGMAS)), f32(OUTLIER_SIGMAS))  # Huber's loss
            likelihood[i] += novelty * (log32(inverse) - clipped * (z - clipped * f32(0.5)))
            pull[i] += novelty * clipped * scale
            stiffness[i] += novelty * scale * scale
    _weigh_silence(field, ticks, tick, status, cell, n, novelty * f32(SILENCE_WEIGHT), bench)
    variance = f32(0)
    for i in range(len(cell)):  # Laplace's method
        shift = pull[i] / stiffness[i]
        likelihood[i] += pull[i] * shift * f32(0.5)
        bench[POWER, i] += shift
        variance += f32(1) / stiffness[i]
    return float(variance / len(cell))


@inner_kernel
def hearing_width(field: Field) -> np.float32:
    return f32(HEARING_WIDTH * math.sqrt(field.shadow_db2 + field.fading_db2 / 2))


@inlined
def _within_reach(margin: np.float32) -> np.float32:
    return min(max(margin, f32(-0.5)), f32(0.5))


@inner_kernel
def _expect(field: Field, a: int, cell: Codes, n: int, bench: Singles) -> None:
    """Fill in the level that an anchor expects from each cell and, with a map, its doubt."""
    own = field.anchors[:, a]
    ax, ay, az, storey, level, slope = own[X], own[Y], own[Z], own[STOREY], own[LEVEL], own[SLOPE]
    x, y, z, storeys, power = bench[X], bench[Y], bench[Z], bench[STOREY], bench[POWER]
    expected, doubt, slab = bench[_EXPECTED], bench[_DOUBT], f32(field.slab_db)
    for i in range(n):
        dx, dy, dz = x[i] - ax, y[i] - ay, z[i] - az
        loss = slope * log32(dx * dx + dy * dy + dz * dz + f32(NEAR_FIELD_M2))
        expected[i] = power[i] + level - loss - slab * abs(storeys[i] - storey)
    if len(field.relief):
        for i in range(len(cell)):
            spot = field.spot[cell[i]]
            expected[i] += field.relief[a, spot]
            doubt[i] = field.doubt[a, spot]


@inner_kernel
def _weigh_nearness(
    field: Field,
    ticks: Ticks,
    tick: int,
    status: Status,
    n: int,
    novelty: np.float32,
    bench: Singles,
) -> None:
    """Favour cells near the loud anchors, as the weighted centroid does.

    Until gains are learned, the law's best fit can lie far off. This fades as they are learned,
    and a recording, which learns before it answers, does without it.
    """
    x = y = total = 0.0
    for link in range(ticks.starts[tick], ticks.starts[tick + 1]):
        a = ticks.anchor[link]
        usual_dbm = field.anchors[LEVEL, a] - field.anchors[SLOPE, a] * math.log(field.spacing_m**2)
        weight = 10 ** ((ticks.level[link] - usual_dbm) / 10) * (status[a] != STUCK) + 1e-30
        x, y, total = (
            x + weight * field.anchors[X, a],
            y + weight * field.anchors[Y, a],
            total + weight,
        )
    cx, cy, nearness = f32(x / total), f32(y / total), f32(field.nearness)
    for i in range(n):
        dx, dy = bench[X, i] - cx, bench[Y, i] - cy
        bench[LIKELIHOOD, i] -= f32(2 * novelty) * log32(f32(1) + nearness * (dx * dx + dy * dy))


@inner_kernel
def _weigh_silence(
    field: Field,
    ticks: Ticks,
    tick: int,
    status: Status,
    cell: Codes,
    n: int,
    share: np.float32,
    bench: Singles,
) -> None:
    """Count against a cell each working anchor that should have heard it and did not."""
    anchors, power_db = field.anchors, bench[POWER, 0]
    expected, unheard, pull, stiffness = (
        bench[_EXPECTED],
        bench[_UNHEARD],
        bench[_PULL],
        bench[_STIFFNESS],
    )
    left, right, bottom, top = bench[X, 0], bench[X, 0], bench[Y, 0], bench[Y, 0]
    for i in range(len(cell)):
        left, right = min(left, bench[X, i]), max(right, bench[X, i])
        bottom, top = min(bottom, bench[Y, i]), max(top, bench[Y, i])
        power_db = max(power_db, bench[POWER, i])
    for i in range(n):
        unheard[i] = 1
    width = hearing_width(field)
    rate, steep = f32(field.hear_rate), f32(1) / width
    for a in range(anchors.shape[1]):
        dx = max(left - anchors[X, a], anchors[X, a] - right, f32(0))
        dy = max(bottom - anchors[Y, a], anchors[Y, a] - top, f32(0))
        loudest = anchors[LEVEL, a] - anchors[SLOPE, a] * log32(
            dx * dx + dy * dy + f32(NEAR_FIELD_M2)
        )
        threshold = anchors[THRESHOLD, a]
        if loudest + power_db < threshold + _FAINTEST_MARGIN * width or status[a] != WORKING:
            continue
        heard = False
        for link in range(ticks.starts[tick], ticks.starts[tick + 1]):
            heard |= ticks.anchor[link] == a
        if heard:
            continue
        _expect(field, a, cell, n, bench)
        for i in range(n):
            chance, slope = hearing(_within_reach((expected[i] - threshold) * steep))
            missed = f32(1) - rate * chance
            score = rate * slope * steep / missed
            unheard[i] = unheard[i] * missed + f32(1e-30)
            pull[i] -= share * score
            stiffness[i] += share * score * score
    for i in range(n):
        bench[LIKELIHOOD, i] += share * log32(unheard[i])


@inner_kernel
def loudest_anchor(field: Field, ticks: Ticks, tick: int, status: Status) -> int:
    """Return the anchor that the device is likeliest to be near."""
    best, nearest = ticks.anchor[ticks.starts[tick]], np.inf
    for link in range(ticks.starts[tick], ticks.starts[tick + 1]):
        a = ticks.anchor[link]
        log_distance2 = (field.anchors[LEVEL, a] - ticks.level[link]) / field.anchors[SLOPE, a]
        if log_distance2 < nearest and status[a] != STUCK:
            best, nearest = a, log_distance2
    return int(best)


@inner_kernel
def shadow_error_m2(field: Field, x: float, y: float, z: float, power_db: float) -> float:
    """Return the squared error that shadowing leaves at a point, however long one listens there.

    It is the Cramér-Rao bound of one look with unknown power, held to about an anchor spacing.
    """
    anchors, steep = field.anchors, f32(1) / hearing_width(field)
    total = gx = gy = gxx = gxy = gyy = f32(0)
    for a in range(anchors.shape[1]):
        dx, dy, dz = f32(x) - anchors[X, a], f32(y) - anchors[Y, a], f32(z) - anchors[Z, a]
        distance2 = dx * dx + dy * dy + dz * dz + f32(NEAR_FIELD_M2)
        level = anchors[LEVEL, a] - anchors[SLOPE, a] * log32(distance2) + f32(power_db)
        # Before thresholds are learned they lie above any signal, and every anchor counts.
        heard = hearing(_within_reach((level - anchors[THRESHOLD, a]) * steep))[0] + f32(
            anchors[THRESHOLD, a] >= 0
        )
        pull = f32(2) * anchors[SLOPE, a] / distance2
        px, py = pull * dx, pull * dy
        total, gx, gy = total + heard, gx + heard * px, gy + heard * py
        gxx, gxy, gyy = gxx + heard * px * px, gxy + heard * px * py, gyy + heard * py * py
    share, held = 1 / (total + 1e-3), field.shadow_db2 / field.spacing_m**2
    xx, xy, yy = gxx - gx * gx * share + held, gxy - gx * gy * share, gyy - gy * gy * share + held
    return float(field.shadow_db2 * (xx + yy) / (xx * yy - xy * xy))
