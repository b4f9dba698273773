"""A site as numbers, with every default filled in."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from radiofix.data.ids import Labels
from radiofix.errors import InputError
from radiofix.kernels.arrays import Codes, Floats, Ints
from radiofix.site.schema import Ring, Site, bottom_up

DEVICE_HEIGHT_M = 1.2
ANCHOR_HEIGHT_M = 2.5
STOREY_M = 3.0
MAX_SPACING_M = 100.0
MAX_HEIGHT_M = 50.0
_LONE_SPACING_M = 8.0
_NARROWEST_BOX_M = 10.0


@dataclass(frozen=True, slots=True, kw_only=True)
class Layout:
    """Heights here are absolute: a floor's elevation is already added."""

    site: Site
    floor_ids: tuple[str, ...]
    bounds: Floats  # (floors, 4): left, bottom, right, top
    device_z: Floats  # (floors,)
    storey: Ints  # (floors,): 0 for the lowest, 1 for the next
    anchor_ids: tuple[str, ...]
    anchor_xyz: Floats  # (anchors, 3)
    anchor_floor: Codes  # (anchors,)
    surveyed_xy: Floats  # (places, 2): those of a survey of fingerprints, if there is one
    surveyed_floor: Codes
    spacing_m: float  # the usual distance from an anchor, or else a surveyed place, to the next

    @property
    def has_outside(self) -> bool:
        """Whether a device can be told to be outside: that takes an outline, and anchors."""
        return bool(self.site.floors and self.anchor_ids)

    @classmethod
    def of(cls, site: Site, places: tuple[Floats, Labels] | None = None) -> Self:
        """`places` are those of a survey, with their floors."""
        if not (site.anchors or places):
            raise InputError(
                "The site has no anchors. Give each one an id, x and y, or calibrate on a survey."
            )
        floor_ids, surveyed_floor = _floors(site, places[1] if places else Labels.empty(0))
        surveyed_xy = places[0] if places else np.empty((0, 2))
        elevation = _elevations(site, floor_ids)
        floor = np.array([floor_ids.index(a.floor or floor_ids[0]) for a in site.anchors], np.int32)
        xyz = np.array([(a.x, a.y, ANCHOR_HEIGHT_M if a.z is None else a.z) for a in site.anchors])
        xyz = xyz.reshape(-1, 3)
        height = DEVICE_HEIGHT_M if site.device_height is None else site.device_height
        spacing = usual_spacing_m(xyz[:, :2] if site.anchors else surveyed_xy)
        anchor_height = np.median(np.abs(xyz[:, 2])) if site.anchors else 0.0
        _require_metres(spacing if site.anchors else 1.0, max(abs(height), anchor_height))
        xyz[:, 2] += elevation[floor]
        boxes = [shapely.MultiPoint(described.outline).bounds for described in site.floors]
        around = _box_around(np.vstack((xyz[:, :2], surveyed_xy)), spacing)
        return cls(
            site=site,
            floor_ids=floor_ids,
            bounds=np.array(boxes) if boxes else np.tile(around, (len(floor_ids), 1)),
            device_z=elevation + height,
            storey=np.unique(elevation, return_inverse=True)[1],
            anchor_ids=tuple(anchor.id for anchor in site.anchors),
            anchor_xyz=xyz,
            anchor_floor=floor,
            surveyed_xy=surveyed_xy,
            surveyed_floor=surveyed_floor,
            spacing_m=spacing,
        )

    def distance_m(self, xy: Floats, floor: Codes, anchor: Codes) -> Floats:
        """Return the 3-D distance from each device position to the matching anchor."""
        across = xy - self.anchor_xyz[anchor, :2]
        rise = self.device_z[floor] - self.anchor_xyz[anchor, 2]
        distance: Floats = np.sqrt(across[..., 0] ** 2 + across[..., 1] ** 2 + rise**2)
        return distance


def polygon(ring: Ring) -> BaseGeometry:
    """Return the area inside a ring, also when the ring touches or crosses itself."""
    return shapely.make_valid(shapely.Polygon(ring), method="structure", keep_collapsed=False)


def _floors(site: Site, surveyed: Labels) -> tuple[tuple[str, ...], Codes]:
    """Return the floors, and that of each surveyed place among them."""
    if not (site.floors or site.anchors):
        floor_ids = bottom_up(surveyed.trimmed().names)
    elif len(floor_ids := site.floor_ids) == len(surveyed.names) == 1:
        return floor_ids, surveyed.codes  # One floor in both, whatever each calls it.
    if ((floor := surveyed.codes_in(floor_ids)) < 0).any():
        raise InputError(
            f"The survey has the floors {', '.join(surveyed.names)}, but the site has "
            f"{', '.join(floor_ids)}."
        )
    return floor_ids, floor


def _elevations(site: Site, floor_ids: tuple[str, ...]) -> Floats:
    stated = [floor.elevation for floor in site.floors] or [None] * len(floor_ids)
    levels = [-STOREY_M]
    for elevation in stated:
        levels.append(levels[-1] + STOREY_M if elevation is None else elevation)
    return np.array(levels[1:])


def usual_spacing_m(xy: Floats) -> float:
    spots = np.asarray(shapely.points(np.unique(xy, axis=0)))
    if len(spots) < 2:
        return _LONE_SPACING_M
    tree = shapely.STRtree(spots)
    _, gaps = tree.query_nearest(spots, exclusive=True, all_matches=False, return_distance=True)
    return float(np.median(gaps))


def _box_around(xy: Floats, spacing_m: float) -> Floats:
    low, high = xy.min(axis=0), xy.max(axis=0)
    margin = np.maximum(np.clip(spacing_m / 2, 2, 10), (_NARROWEST_BOX_M - (high - low)) / 2)
    return np.concatenate((low - margin, high + margin))


def _require_metres(spacing_m: float, height_m: float) -> None:
    if spacing_m > MAX_SPACING_M:
        found = f"anchors stand {spacing_m:,.0f} m apart"
    elif height_m > MAX_HEIGHT_M:
        found = f"anchors or devices are {height_m:,.0f} m above their floor"
    elif spacing_m < 0.005:
        found = f"anchors stand {spacing_m:.1g} m apart, as degrees of latitude would"
    else:
        return
    raise InputError(
        f'The site\'s {found}. Give x, y and z in metres, or set units = "cm", "mm" or "ft" '
        "in a site file."
    )
