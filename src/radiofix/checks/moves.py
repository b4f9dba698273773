"""Anchors that are not where the site says: moved, or swapped with another.

Every anchor is tried at every spot of a lattice, and at every anchor's stated spot. At each, the
levels that it heard of tracked devices are regressed on the path loss from there. The sums of all
those regressions are three matrix products.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from radiofix.batch.shards import Stays
from radiofix.checks.findings import Finding, Kind, on_floor, point
from radiofix.kernels.arrays import Bools, Codes, Floats
from radiofix.site.layout import Layout
from radiofix.tracker.anchor_status import STUCK
from radiofix.tracker.calibration.signal_fit import PlacedLevels, huber_weights, working_residuals
from radiofix.tracker.calibration.traffic import learned, sample_of, tracked_levels
from radiofix.tracker.hmm import Hmm
from radiofix.tracker.parameters import DEFAULTS
from radiofix.tracker.signal_model import SignalModel

_SPOTS, _FINEST_M = 2500, 0.4
_STEPS = 3
FEWEST_ANCHORS, FEWEST_PLACES = 5, 10
_SUSPECT, _GUILTY = 5.0, 40.0  # misfits
_USUAL_MISFIT = 3.5  # its upper quartile, where the model describes the radio well
_LEAST_SHIFT_M, _LEAST_SHIFT_IN_SPACINGS = 2.0, 0.6
_SWAP_LEAVES = 0.25  # of the misfit of the two
_ROUNDS, _LEAST_TRIED, _ANCHORS_A_SUSPECT = 5, 3, 15
_IGNORED_DB2 = 1e4


@dataclass(frozen=True, slots=True, kw_only=True)
class Relocation:
    """A misfit is a chi-square, less that of the anchor's best spot."""

    xy: Floats  # (anchors, 2): the best spot
    floor: Codes
    shift_m: Floats  # from the stated spot
    misfit: Floats  # (anchors, anchors): of the row's anchor at the column's stated spot
    places: Floats  # from how many places it heard anything

    @classmethod
    def of(cls, layout: Layout, model: SignalModel, visits: PlacedLevels) -> Self:
        spots, anchors = _with_lattice(layout), len(layout.anchor_ids)
        loss, slabs = model.terms(spots, visits.xy, visits.floor)
        exponent = float(np.median(model.exponent))
        loss_db = exponent * loss + model.slab_db * slabs  # (visits, spots)
        heard, power, share = visits.heard > 0, visits.power_db[:, None], visits.share[:, None]
        # Silences are linearised about a fit, so the first fit must do without them.
        level, weight = visits.level - power, heard / (model.shadow_db2 + model.fading_db2)
        for _ in range(_STEPS):
            cost, best, fitted = _regress(
                level, weight * share, loss_db, exponent**2 / DEFAULTS.exponent_variance
            )
            residual, weight = working_residuals(
                visits, model, fitted + power, model.shadow_db2, DEFAULTS
            )
            weight = huber_weights(residual, weight, DEFAULTS)
            level = fitted + residual
        return cls(
            xy=spots.anchor_xyz[best, :2],
            floor=spots.anchor_floor[best],
            shift_m=np.linalg.norm(spots.anchor_xyz[best, :2] - layout.anchor_xyz[:, :2], axis=1),
            misfit=cost[:, :anchors] - cost.min(axis=1, keepdims=True),
            places=(heard * share).sum(axis=0),
        )


def _regress(
    level: Floats, weight: Floats, loss_db: Floats, prior_precision: float
) -> tuple[Floats, Codes, Floats]:
    """Fit level = gain - slope * loss, with the slope held near 1 by `prior_precision`.

    Return the cost (anchors, spots), each anchor's best spot, and its fitted levels there.
    """
    total = np.maximum(weight.sum(axis=0), 1e-9)
    mean_level = (weight * level).sum(axis=0) / total
    mean_loss = weight.T @ loss_db / total[:, None]
    spread = weight.T @ loss_db**2 - total[:, None] * mean_loss**2 + prior_precision
    gradient = np.maximum(prior_precision - (weight * (level - mean_level)).T @ loss_db, 0)
    cost = -(gradient**2) / spread
    best = cost.argmin(axis=1).astype(np.int32)
    at = np.arange(len(best)), best
    return cost, best, mean_level - (gradient / spread)[at] * (loss_db[:, best] - mean_loss[at])


def _with_lattice(layout: Layout) -> Layout:
    """Return the layout with more anchors: a lattice over each floor, at the usual height."""
    area_m2 = np.prod(layout.bounds[:, 2:] - layout.bounds[:, :2], axis=1).sum()
    side_m = max(_FINEST_M, np.sqrt(area_m2 / _SPOTS))
    rise_m = np.median(layout.anchor_xyz[:, 2] - layout.device_z[layout.anchor_floor])
    xyz, floors = [layout.anchor_xyz], [layout.anchor_floor]
    for floor, (left, bottom, right, top) in enumerate(layout.bounds):
        x, y = np.mgrid[left : right + side_m : side_m, bottom : top + side_m : side_m]
        z = np.full(x.size, layout.device_z[floor] + rise_m)
        xyz.append(np.column_stack((x.ravel(), y.ravel(), z)))
        floors.append(np.full(x.size, floor, np.int32))
    return replace(
        layout,
        anchor_ids=("",) * sum(map(len, floors)),
        anchor_xyz=np.concatenate(xyz),
        anchor_floor=np.concatenate(floors),
    )


def moves(hmm: Hmm, stays: Stays) -> tuple[list[Finding], Bools]:
    """Return the findings, and which anchors heard enough to be judged.

    A misplaced anchor pulls the tracks around it, which hides it and blames its neighbours. So
    suspects are judged on tracks that were made without them.
    """
    layout, sample, status = hmm.layout, sample_of(hmm, stays), hmm.signal.status
    anchors, hmm = len(layout.anchor_ids), learned(hmm, sample, rounds=hmm.p.rounds)
    first = hmm.signal.model

    def relocated(without: Bools) -> Relocation:
        model = first
        if without.any():
            left_out = status._replace(
                status=np.where(without, STUCK, status.status).astype(np.int8)
            )
            model = learned(hmm.with_signal(status=left_out), sample, rounds=1).signal.model
        # A vast variance keeps an anchor out of the tracks, but leaves its readings in the visits.
        model = replace(
            model,
            level_db2=np.where(without, _IGNORED_DB2, model.level_db2),
            threshold_dbm=np.where(without, first.threshold_dbm, model.threshold_dbm),
        )
        return Relocation.of(layout, model, tracked_levels(hmm.with_signal(model=model), sample))

    guilty, tried = np.zeros((2, anchors), bool)
    found = relocated(guilty)
    for _ in range(_ROUNDS):
        suspicion = np.where(tried, 0, _suspicion(found))
        room = min(1 + anchors // _ANCHORS_A_SUSPECT, anchors // 2 - guilty.sum())
        suspects = np.argsort(-suspicion, kind="stable")[:room]
        suspects = suspects[suspicion[suspects] > _SUSPECT]
        if not len(suspects):
            break
        without = guilty.copy()
        tried[suspects] = without[suspects] = True
        found = relocated(without)
        guilty = without & (_suspicion(found) > _GUILTY) & _displaced(layout, found)
        if tried.sum() >= _LEAST_TRIED and not guilty[suspects].all():
            break
    return list(_findings(layout, found, guilty)), found.places >= FEWEST_PLACES


def _suspicion(found: Relocation) -> Floats:
    """Return each misfit, scaled down in a site where most anchors fit badly."""
    misfit, judged = np.diag(found.misfit), found.places >= FEWEST_PLACES
    if judged.sum() < FEWEST_ANCHORS:
        return np.zeros(len(misfit))
    usual = np.quantile(np.sort(misfit[judged])[:-2], 0.75)  # Two may be a swapped pair.
    return np.where(judged, misfit / max(usual / _USUAL_MISFIT, 1), 0)


def _displaced(layout: Layout, found: Relocation) -> Bools:
    """Shelves and walls make a sound anchor seem a little off, however much it hears."""
    least_m = max(_LEAST_SHIFT_M, _LEAST_SHIFT_IN_SPACINGS * layout.spacing_m)
    displaced: Bools = (found.shift_m >= least_m) | (found.floor != layout.anchor_floor)
    return displaced


def _findings(layout: Layout, found: Relocation, guilty: Bools) -> Iterator[Finding]:
    ids, own = layout.anchor_ids, np.diag(found.misfit)
    named: set[int] = set()
    for a in sorted(np.flatnonzero(guilty).tolist(), key=lambda a: -own[a]):
        if a in named:
            continue
        left = (found.misfit[a] + found.misfit[:, a]) / (own[a] + own)
        left[found.misfit[:, a] >= own] = np.inf  # The other must fit better too.
        left[list(named)] = np.inf
        b = int(left.argmin())
        if left[b] < _SWAP_LEAVES:
            named |= {a, b}
            one, other = ids[min(a, b)], ids[max(a, b)]
            yield Finding(
                Kind.SWAPPED,
                (one, other),
                f"Anchors {one!r} and {other!r} each seem to be where the site has the other. "
                "Check their labels, and swap their ids.",
            )
            continue
        named.add(a)
        stated = point(*layout.anchor_xyz[a, :2]) + on_floor(layout, layout.anchor_floor[a])
        yield Finding(
            Kind.MOVED,
            (ids[a],),
            f"Anchor {ids[a]!r} seems to be near {point(*found.xy[a])}"
            f"{on_floor(layout, found.floor[a])}, about {found.shift_m[a]:.0f} m from {stated}, "
            "where the site has it. Measure its position again.",
        )
