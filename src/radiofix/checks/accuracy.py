"""The error to expect at each point of a floor, from the anchors' geometry alone.

It is a Cramér-Rao bound for log-distance path loss, with the device's power only roughly known.
Each anchor counts by its chance to hear the point.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import shapely
from scipy import ndimage
from scipy.special import expit

from radiofix.checks.findings import WeakSpot
from radiofix.checks.plan import zones_on
from radiofix.kernels.arrays import Bools, Floats
from radiofix.path_loss import loss_db, slope_of
from radiofix.site.layout import Layout, polygon
from radiofix.site.walkable import Walkable

HEARING_RANGE_M = 20.0  # Half of the anchors this far away hear a device.
_EXPONENT, _SHADOW_DB, _SLAB_DB = 3.0, 5.0, 12.0
_POWER_DB = 3.0  # how well a tracker comes to know a device's power
_BLUR_IN_SPACINGS = 0.2
_TRACKING_GAIN = 0.85  # A track has more than one look at a place.
_NEAR_M2 = 2.0**2  # The bound is too hopeful right by an anchor, where the law is so steep.
_CELLS = 12_000
_WEAK_RATIO, _WEAK_SHARE, _WEAK_SPOTS = 1.3, 0.003, 4


@dataclass(frozen=True, slots=True, kw_only=True)
class AccuracyMap:
    floor_id: str
    x: Floats  # (rows, columns)
    y: Floats
    error_m: Floats  # also a little beyond the outline
    free: Bools  # where someone can stand

    @classmethod
    def of(cls, layout: Layout, walkable: Walkable, floor: int) -> Self:
        left, bottom, right, top = layout.bounds[floor]
        side_m = np.sqrt((right - left) * (top - bottom) / _CELLS)
        x, y = np.meshgrid(
            np.linspace(left, right, 3 + int((right - left) / side_m)),
            np.linspace(bottom, top, 3 + int((top - bottom) / side_m)),
        )
        information = np.array([_information(layout, floor, *r) for r in zip(x, y, strict=True)])
        # Right under an anchor its level is flat, and the bound alone would call that a weak spot.
        blur = min(_BLUR_IN_SPACINGS * layout.spacing_m / side_m, max(x.shape))
        information = ndimage.gaussian_filter(information, (blur, blur, 0, 0))
        # With no anchor in range, a device is still somewhere on the floor.
        information += np.diag(6 / np.array([right - left, top - bottom]) ** 2)
        variance = np.trace(np.linalg.inv(information), axis1=2, axis2=3)
        error_m = _TRACKING_GAIN * np.sqrt(np.pi / 4 * variance)  # the mean of a Rayleigh error
        free = shapely.intersects_xy(walkable.free[floor], x, y)
        return cls(
            floor_id=layout.floor_ids[floor],
            x=x,
            y=y,
            error_m=error_m,
            free=free if free.any() else ~free,
        )

    @property
    def mean_m(self) -> float:
        return float(self.error_m[self.free].mean())


def _information(layout: Layout, floor: int, x: Floats, y: Floats) -> Floats:
    """Return Fisher's matrix for x and y at each point."""
    offset = np.column_stack((x, y))[:, None] - layout.anchor_xyz[:, :2]  # (points, anchors, 2)
    rise = layout.device_z[floor] - layout.anchor_xyz[:, 2]
    distance2 = (offset**2).sum(axis=2) + rise**2 + _NEAR_M2
    slabs = np.abs(layout.storey[floor] - layout.storey[layout.anchor_floor])
    margin_db = loss_db(slope_of(_EXPONENT), HEARING_RANGE_M**2 / distance2) - _SLAB_DB * slabs
    weight = expit(1.7 * margin_db / _SHADOW_DB)[..., None] / _SHADOW_DB**2
    slope = 2 * slope_of(_EXPONENT) * offset / distance2[..., None]  # dB a metre
    # What all anchors see alike could as well be the device's power.
    weighted, total = weight * slope, weight.sum(axis=1, keepdims=True) + _POWER_DB**-2
    information: Floats = weighted.transpose(0, 2, 1) @ (
        slope - weighted.sum(axis=1, keepdims=True) / total
    )
    return information


def weak_spots(layout: Layout, maps: list[AccuracyMap]) -> Iterator[WeakSpot]:
    """Yield each floor's few worst areas, the worst first."""
    usual_m = np.median(np.concatenate([own.error_m[own.free] for own in maps]))
    for floor, own in enumerate(maps):
        weak = own.error_m > _WEAK_RATIO * usual_m
        # Areas are joined across shelves, but measured where someone can stand.
        area = ndimage.label(weak)[0] * own.free
        sizes = np.bincount(area.ravel())
        large = np.flatnonzero(sizes[1:] >= _WEAK_SHARE * own.free.sum()) + 1
        worst = [np.where(area == label, own.error_m, 0).argmax() for label in large]
        zones = [(polygon(zone.outline), zone.id) for zone in zones_on(layout, floor)]
        cell_m2 = (own.x[0, 1] - own.x[0, 0]) * (own.y[1, 0] - own.y[0, 0])
        for cell in sorted(worst, key=lambda cell: -own.error_m.flat[cell])[:_WEAK_SPOTS]:
            x, y = float(own.x.flat[cell]), float(own.y.flat[cell])
            around = [(z.area, name) for z, name in zones if shapely.intersects_xy(z, x, y)]
            yield WeakSpot(
                floor=own.floor_id,
                x=round(x, 1),
                y=round(y, 1),
                zone=min(around)[1] if around else None,
                error_m=round(float(own.error_m.flat[cell]), 1),
                area_m2=round(float(sizes[area.flat[cell]] * cell_m2), 1),
            )
