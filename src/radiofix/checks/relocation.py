"""Where each anchor seems to be, judging by what it heard of tracked devices.

Every anchor is tried at every spot of a lattice, and at every anchor's stated spot. At each, its
levels are regressed on the path loss from there. The sums of all those regressions are three
matrix products.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from radiofix.kernels.arrays import Codes, Floats
from radiofix.site.layout import Layout
from radiofix.tracker.calibration.placed_levels import PlacedLevels
from radiofix.tracker.calibration.signal_fit import huber_weights, working_residuals
from radiofix.tracker.parameters import DEFAULTS
from radiofix.tracker.signal_model import SignalModel

_SPOTS, _FINEST_M = 2500, 0.4
_STEPS = 3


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
