"""Signal strength: what a tick's levels, and its silences, say of each cell.

    log p(levels | cell) = tempering (sum over anchors heard of -huber(skew^±1 residual / sigma)
                                      + sum over silent ones of log(1 - rate P(audible)))
    tempering = min(tanh(gap / (2 shadow_lasts_s rate)), most_tempering)

The device's power is normal, and is integrated out by Laplace's method. Shadowing outlasts a tick,
so a tick is tempered to less than a whole observation, and the more the sooner it follows the last:
tanh is the rate at which a first-order process gives news.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from radiofix.kernels.arrays import Codes, Floats, Ints, Singles
from radiofix.kernels.compiled import inlined, inner_kernel
from radiofix.kernels.vector_math import f32, log
from radiofix.path_loss import loss_db, slope_of
from radiofix.site.layout import Layout
from radiofix.tracker import posterior
from radiofix.tracker.anchor_status import STUCK, WORKING, AnchorStatus, Status
from radiofix.tracker.calibration.radio_map import RadioMap
from radiofix.tracker.likelihoods.emission import VECTOR, Candidates, Proposal, Tick
from radiofix.tracker.observations import Evidence, Ticks
from radiofix.tracker.parameters import Parameters
from radiofix.tracker.signal_model import SignalModel, hearing
from radiofix.tracker.state_space import Grid, StateSpace

# Rows of the anchors' table, and of the scratch space with its value for each candidate.
_X, _Y, _Z, _STOREY, _LEVEL, _SLOPE, _THRESHOLD, _SHADOW = range(8)
_EXPECTED, _MAP_VARIANCE, _UNHEARD, _GRADIENT, _CURVATURE, _LOG, _POWER = range(_SCRATCH := 7)
# A stay's memory. Its power has two values: if it is inside, and if it is behind the outer wall.
_WAS_HEARD, _LAST_HEARD, _POWER_DB, _GUESS_DB, _POWER_DB2, _WITHIN_DB2 = 0, 1, 2, 4, 6, 7


class SignalLikelihood(NamedTuple):
    p: Parameters
    levels: Evidence
    status: Status  # (epochs, anchors)
    epoch: Ints  # of each tick
    anchors: Singles  # (8, anchors)
    probes: Codes
    spot: Codes  # (cells,): where each cell is on the radio map
    map_db: Singles  # (anchors, spots), empty without a survey
    map_db2: Singles
    slab_db: float
    shadow_db2: float  # all of it, mapped or not
    fading_db2: float
    power_db: float
    power_db2: float
    hear_rate: float
    spacing_m: float
    centroid_pull: float  # in 1/m²
    scratch: Singles

    def add_log_likelihood(
        self, tick: Tick, cells: Candidates, memory: Floats, out: Singles
    ) -> None:
        p, is_first = self.p, not memory[_WAS_HEARD]
        if self.levels.starts[tick.number] == self.levels.starts[tick.number + 1]:
            return
        gap_s = math.inf if is_first else tick.second - memory[_LAST_HEARD]
        memory[_WAS_HEARD], memory[_LAST_HEARD] = 1, tick.second
        grown_db2 = p.power_drift_db2_s * min(gap_s, 1e9) + tick.is_lost * p.power_jitter_db2
        memory[_POWER_DB2] = min(memory[_POWER_DB2] + grown_db2, self.power_db2)
        for side in range(2):
            if is_first:
                memory[_POWER_DB + side] = self.power_db - side * p.outer_wall_db
            memory[_GUESS_DB + side] = memory[_POWER_DB + side]
        news = math.tanh(gap_s / (2 * p.shadow_lasts_s * self.hear_rate))
        # A new device's power may be far from the guess, which then needs a few tries.
        for _ in range(3 if is_first else 1):
            _integrate_power(self, tick.number, cells, f32(min(news, p.most_tempering)), memory)
        own = self.scratch[_LOG]
        for i in range(len(cells.cell)):
            out[i] += own[i]

    def propose(self, tick: int, no_probes: Codes) -> Proposal:
        """Start about the anchor that the device is likeliest to be near."""
        levels, anchors, first = self.levels, self.anchors, self.levels.starts[tick]
        if first == levels.starts[tick + 1]:
            return Proposal(0.0, 0.0, math.inf, no_probes)
        best, nearest = levels.source[first], math.inf
        for k in range(first, levels.starts[tick + 1]):
            a = levels.source[k]
            remoteness = (anchors[_LEVEL, a] - levels.value[k]) / anchors[_SLOPE, a]
            if remoteness < nearest and self.status[self.epoch[tick], a] != STUCK:
                best, nearest = a, remoteness
        x, y = np.float64(anchors[_X, best]), np.float64(anchors[_Y, best])
        reach_m = max(self.p.restart_spacings * self.spacing_m, self.p.restart_least_m)
        return Proposal(x, y, reach_m, self.probes[best])

    def update(self, tick: Tick, cells: Candidates, belief: Singles, memory: Floats) -> None:
        """A Kalman step of the power for each side, so that neither talks the other round."""
        if self.levels.starts[tick.number] == self.levels.starts[tick.number + 1]:
            return
        lasting_db2, between_db2 = memory[_POWER_DB2], 0.0
        gain = lasting_db2 / (lasting_db2 + self.p.power_jitter_db2)
        for side in range(2):
            prior_db, total, mean, square = memory[_POWER_DB + side], 0.0, 0.0, 0.0
            for i in range(len(belief)):
                weight = belief[i] * (cells.outside[i] == side)
                shift = self.scratch[_POWER, i] - prior_db
                total = total + weight
                mean = mean + weight * shift
                square = square + weight * shift**2
            mean = mean / total if total else memory[_GUESS_DB + side] - prior_db
            memory[_POWER_DB + side] += gain * mean
            between_db2 += max(square - total * mean**2, 0)
        memory[_POWER_DB2] = lasting_db2 * (1 - gain) + gain**2 * (
            memory[_WITHIN_DB2] + between_db2
        )

    def describe(self, memory: Floats, estimate: Floats) -> None:
        """A walker passes through many shadows, which average out. A still device has only one."""
        p, power_db = self.p, memory[_POWER_DB]
        if memory[_WAS_HEARD]:
            x, y, z = estimate[posterior.X], estimate[posterior.Y], estimate[posterior.Z]
            shadow_m2 = p.radius_per_shadow_error * shadow_error_m2(self, x, y, z, power_db)
            passing_m2 = p.radius_per_variance * estimate[posterior.VARIANCE] + p.radius_always_m2
            posterior.offer_radius(estimate, passing_m2, p.radius_still_m2 + shadow_m2)
            estimate[posterior.POWER_DB] = power_db


@dataclass(frozen=True, slots=True, kw_only=True)
class SignalStrength:
    p: Parameters
    layout: Layout
    space: StateSpace
    probes: Codes
    prior: SignalModel  # what was known before the tracked traffic
    model: SignalModel
    status: AnchorStatus
    radio_map: RadioMap | None = None
    spot: Codes
    live: bool

    @classmethod
    def of(cls, grid: Grid, model: SignalModel | None, p: Parameters, *, live: bool) -> Self:
        layout = grid.layout
        model = model or SignalModel.assumed(layout, p)
        return cls(
            p=p,
            layout=layout,
            space=grid.space,
            probes=grid.probes(layout.anchor_xyz[:, :2]),
            prior=model,
            model=model,
            status=AnchorStatus.always(np.zeros(len(layout.anchor_ids), np.int8)),
            spot=np.empty(0, np.int32),
            live=live,
        )

    def with_map(self, radio_map: RadioMap) -> Self:
        xy = np.column_stack((self.space.x, self.space.y)) + self.space.origin
        return replace(self, radio_map=radio_map, spot=radio_map.spots(xy, self.space.layer))

    def observe(self, levels: Evidence) -> Evidence:
        return levels.from_sources(0, len(self.layout.anchor_ids))

    def likelihood(self, evidence: Evidence, ticks: Ticks) -> SignalLikelihood:
        p, model, layout, known = self.p, self.model, self.layout, self.radio_map
        slope, no_map = slope_of(model.exponent), np.empty((0, 0), f32)
        anchors = (
            *(layout.anchor_xyz - (*self.space.origin, 0)).T,
            layout.storey[layout.anchor_floor],
            model.level_dbm + loss_db(slope, model.pivot_m**2),
            slope,
            model.threshold_dbm,
            model.shadow_db2 + model.level_db2,
        )
        # The pull fades as gains are learned. A recording learns before it answers, and has none.
        unlearned = self.live * np.median(model.level_db2) / p.gain_db2
        return SignalLikelihood(
            p=p.record,
            levels=evidence,
            status=self.status.status,
            epoch=self.status.row_at(ticks.time),
            anchors=np.array(anchors, f32),
            probes=self.probes,
            spot=self.spot,
            map_db=known.mean_db if known else no_map,
            map_db2=known.variance_db2 if known else no_map,
            slab_db=float(model.slab_db),
            shadow_db2=float(model.shadow_db2 + (float(known.variance_db2[0, -1]) if known else 0)),
            fading_db2=float(model.fading_db2),
            power_db=float(model.power_db),
            power_db2=float(model.power_db2),
            hear_rate=float(model.hear_rate),
            spacing_m=float(layout.spacing_m),
            centroid_pull=float(p.centroid_pull * unlearned / layout.spacing_m**2),
            scratch=np.empty((_SCRATCH, len(self.space.x) + VECTOR), f32),
        )


@inner_kernel
def _integrate_power(
    own: SignalLikelihood, tick: int, cells: Candidates, tempering: np.float32, memory: Floats
) -> None:
    """Work out each cell's log-likelihood and best power, about a guess, and improve the guess."""
    p, levels, scratch, n = own.p, own.levels, own.scratch, len(cells.x)
    expected, map_db2, total = scratch[_EXPECTED], scratch[_MAP_VARIANCE], scratch[_LOG]
    gradient, curvature, power = scratch[_GRADIENT], scratch[_CURVATURE], scratch[_POWER]
    first, end, status = levels.starts[tick], levels.starts[tick + 1], own.status[own.epoch[tick]]
    precision = 1 / (memory[_POWER_DB2] + p.power_jitter_db2)
    # Outside, all anchors sound alike, which would explain away any misfit but for this cost.
    outside_cost = tempering * p.outside_cost * (end - first)
    for i in range(n):
        side = int(cells.outside[i])
        power[i] = memory[_GUESS_DB + side]
        off_db = memory[_POWER_DB + side] - memory[_GUESS_DB + side]
        total[i], map_db2[i] = -side * outside_cost - off_db**2 * precision / 2, 0
        gradient[i], curvature[i] = off_db * precision, precision
    if own.centroid_pull:
        _add_centroid_pull(own, tick, status, cells, tempering)
    above, below, outlier = f32(p.skew), f32(1 / p.skew), f32(p.outlier_sigmas)
    for k in range(first, end):
        a = levels.source[k]
        if status[a] == STUCK:
            continue
        _expect(own, a, cells)
        level, fading_db2 = f32(levels.value[k]), tempering * own.fading_db2 / levels.weight[k]
        noise = f32(p.noise_margin * (own.anchors[_SHADOW, a] + fading_db2))
        for i in range(n):
            inverse = f32(1) / np.sqrt(noise + map_db2[i])
            residual = level - expected[i]
            scale = inverse * (above if residual > 0 else below)
            z = residual * scale
            clipped = min(max(z, -outlier), outlier)  # Huber's loss
            total[i] += tempering * (log(inverse) - clipped * (z - clipped * f32(0.5)))
            gradient[i] += tempering * clipped * scale
            curvature[i] += tempering * scale * scale
    _add_silences(own, tick, status, cells, tempering * f32(p.silence_weight))
    variance = f32(0)
    for i in range(len(cells.cell)):
        shift = gradient[i] / curvature[i]
        total[i] += gradient[i] * shift * f32(0.5)
        power[i] += shift
        variance += f32(1) / curvature[i]
    memory[_WITHIN_DB2] = variance / len(cells.cell)
    for side in range(2):
        best = f32(-np.inf)
        for i in range(len(cells.cell)):
            if total[i] > best and cells.outside[i] == side:
                best, memory[_GUESS_DB + side] = total[i], power[i]


@inner_kernel
def _hearing_width(own: SignalLikelihood) -> np.float32:
    return f32(own.p.hearing_width * math.sqrt(own.shadow_db2 + own.fading_db2 / 2))


@inlined
def _within_reach(margin: np.float32) -> np.float32:
    return min(max(margin, f32(-0.5)), f32(0.5))


@inner_kernel
def _expect(own: SignalLikelihood, a: int, cells: Candidates) -> None:
    """Fill in the level that an anchor expects from each cell and, with a map, its variance."""
    anchor, slab, near_m2 = own.anchors[:, a], f32(own.slab_db), f32(own.p.near_field_m2)
    ax, ay, az, storey = anchor[_X], anchor[_Y], anchor[_Z], anchor[_STOREY]
    level, slope = anchor[_LEVEL], anchor[_SLOPE]
    expected, power = own.scratch[_EXPECTED], own.scratch[_POWER]
    for i in range(len(cells.x)):
        dx, dy, dz = cells.x[i] - ax, cells.y[i] - ay, cells.z[i] - az
        loss = loss_db(slope, dx * dx + dy * dy + dz * dz + near_m2)
        expected[i] = power[i] + level - loss - slab * abs(cells.storey[i] - storey)
    if len(own.map_db):
        for i in range(len(cells.cell)):
            spot = own.spot[cells.cell[i]]
            expected[i] += own.map_db[a, spot]
            own.scratch[_MAP_VARIANCE, i] = own.map_db2[a, spot]


@inner_kernel
def _add_centroid_pull(
    own: SignalLikelihood, tick: int, status: Status, cells: Candidates, tempering: np.float32
) -> None:
    """Favour cells near the loud anchors. Until gains are learned, the best fit can lie far off."""
    levels, anchors, x, y, total = own.levels, own.anchors, 0.0, 0.0, 0.0
    for k in range(levels.starts[tick], levels.starts[tick + 1]):
        a = levels.source[k]
        usual_dbm = anchors[_LEVEL, a] - loss_db(anchors[_SLOPE, a], own.spacing_m**2)
        weight = 10 ** ((levels.value[k] - usual_dbm) / 10) * (status[a] != STUCK) + 1e-30
        x, y, total = x + weight * anchors[_X, a], y + weight * anchors[_Y, a], total + weight
    cx, cy, pull, out = f32(x / total), f32(y / total), f32(own.centroid_pull), own.scratch[_LOG]
    for i in range(len(cells.x)):
        dx, dy = cells.x[i] - cx, cells.y[i] - cy
        out[i] -= f32(2 * tempering) * log(f32(1) + pull * (dx * dx + dy * dy))


@inner_kernel
def _add_silences(
    own: SignalLikelihood, tick: int, status: Status, cells: Candidates, share: np.float32
) -> None:
    """Count against a cell each working anchor that should have heard it and did not."""
    anchors, levels, scratch, n = own.anchors, own.levels, own.scratch, len(cells.x)
    expected, unheard, total = scratch[_EXPECTED], scratch[_UNHEARD], scratch[_LOG]
    gradient, curvature, power_db = scratch[_GRADIENT], scratch[_CURVATURE], scratch[_POWER, 0]
    left, right, bottom, top = cells.x[0], cells.x[0], cells.y[0], cells.y[0]
    for i in range(len(cells.cell)):
        left, right = min(left, cells.x[i]), max(right, cells.x[i])
        bottom, top = min(bottom, cells.y[i]), max(top, cells.y[i])
        power_db = max(power_db, scratch[_POWER, i])
    for i in range(n):
        unheard[i] = 1
    width, near_m2 = _hearing_width(own), f32(own.p.near_field_m2)
    rate, steep, faintest_db = f32(own.hear_rate), f32(1) / width, own.p.faintest_margin * width
    for a in range(anchors.shape[1]):
        dx = max(left - anchors[_X, a], anchors[_X, a] - right, f32(0))
        dy = max(bottom - anchors[_Y, a], anchors[_Y, a] - top, f32(0))
        loudest = anchors[_LEVEL, a] - loss_db(anchors[_SLOPE, a], dx * dx + dy * dy + near_m2)
        threshold = anchors[_THRESHOLD, a]
        if loudest + power_db < threshold + faintest_db or status[a] != WORKING:
            continue
        heard = False
        for k in range(levels.starts[tick], levels.starts[tick + 1]):
            heard |= levels.source[k] == a
        if heard:
            continue
        _expect(own, a, cells)
        for i in range(n):
            chance, slope = hearing(_within_reach((expected[i] - threshold) * steep))
            missed = f32(1) - rate * chance
            score = rate * slope * steep / missed
            unheard[i] = unheard[i] * missed + f32(1e-30)
            gradient[i] -= share * score
            curvature[i] += share * score * score
    for i in range(n):
        total[i] += share * log(unheard[i])


@inner_kernel
def shadow_error_m2(own: SignalLikelihood, x: float, y: float, z: float, power_db: float) -> float:
    """Return the squared error that shadowing leaves at a point, however long one listens there.

    It is the Cramér-Rao bound of one look with unknown power, held to about an anchor spacing.
    """
    anchors, steep, near_m2 = own.anchors, f32(1) / _hearing_width(own), f32(own.p.near_field_m2)
    total = gx = gy = gxx = gxy = gyy = f32(0)
    for a in range(anchors.shape[1]):
        dx, dy, dz = f32(x) - anchors[_X, a], f32(y) - anchors[_Y, a], f32(z) - anchors[_Z, a]
        distance2, threshold = dx * dx + dy * dy + dz * dz + near_m2, anchors[_THRESHOLD, a]
        level = anchors[_LEVEL, a] - loss_db(anchors[_SLOPE, a], distance2) + f32(power_db)
        # Before thresholds are learned they lie above any signal, and every anchor counts.
        heard = hearing(_within_reach((level - threshold) * steep))[0] + f32(threshold >= 0)
        steepness = f32(2) * anchors[_SLOPE, a] / distance2
        px, py = steepness * dx, steepness * dy
        total, gx, gy = total + heard, gx + heard * px, gy + heard * py
        gxx, gxy, gyy = gxx + heard * px * px, gxy + heard * px * py, gyy + heard * py * py
    share, held = 1 / (total + 1e-3), own.shadow_db2 / own.spacing_m**2
    xx, xy, yy = gxx - gx * gx * share + held, gxy - gx * gy * share, gyy - gy * gy * share + held
    return float(own.shadow_db2 * (xx + yy) / (xx * yy - xy * xy))
