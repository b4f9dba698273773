"""A site as numbers, with every default filled in."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from radiofix.errors import InputError
from radiofix.kernels.arrays import Codes, Floats, Ints
from radiofix.site.schema import Anchor, Ring, Site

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
    spacing_m: float  # the usual distance from an anchor to the next
    surveyed: bool  # The "anchors" are surveyed places, since no real one has a position.

    @property
    def has_outside(self) -> bool:
        """Whether a device can be told to be outside: that takes an outline, and anchors."""
        return bool(self.site.floors) and not self.surveyed

    @classmethod
    def about_places(cls, site: Site, floor_ids: tuple[str, ...], xy: Floats, floor: Codes) -> Self:
        """Return the layout of a site that is known by the places of a survey."""
        if site.floors and len(floor_ids) == len(site.floors) == 1:
            floor_ids = site.floor_ids
        if site.floors and not set(floor_ids) <= set(site.floor_ids):
            raise InputError(
                f"The survey has the floors {', '.join(floor_ids)}, but the site has "
                f"{', '.join(site.floor_ids)}."
            )
        places = tuple(
            Anchor.model_construct(id=str(i), x=x, y=y, floor=floor_ids[level])
            for i, ((x, y), level) in enumerate(zip(xy.tolist(), floor.tolist(), strict=True))
        )
        return cls.of(site.model_copy(update={"anchors": places}), surveyed=True)

    @classmethod
    def of(cls, site: Site, *, surveyed: bool = False) -> Self:
        if not site.anchors:
            raise InputError(
                "The site has no anchors. Give each one an id, x and y, or calibrate on a survey."
            )
        floor_ids = site.floor_ids
        elevation = _elevations(site)
        floor = np.array([floor_ids.index(a.floor or floor_ids[0]) for a in site.anchors], np.int32)
        xyz = np.array([(a.x, a.y, ANCHOR_HEIGHT_M if a.z is None else a.z) for a in site.anchors])
        height = DEVICE_HEIGHT_M if site.device_height is None else site.device_height
        spacing = _spacing(xyz[:, :2])
        _require_metres(
            1.0 if surveyed else spacing, max(abs(height), np.median(np.abs(xyz[:, 2])))
        )
        xyz[:, 2] += elevation[floor]
        boxes = [shapely.MultiPoint(described.outline).bounds for described in site.floors]
        around = _box_around(xyz[:, :2], spacing)
        return cls(
            site=site,
            floor_ids=floor_ids,
            bounds=np.array(boxes) if boxes else np.tile(around, (len(floor_ids), 1)),
            device_z=elevation + height,
            storey=np.unique(elevation, return_inverse=True)[1],
            anchor_ids=tuple(anchor.id for anchor in site.anchors),
            anchor_xyz=xyz,
            anchor_floor=floor,
            spacing_m=spacing,
            surveyed=surveyed,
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


def _elevations(site: Site) -> Floats:
    stated = [floor.elevation for floor in site.floors] or [None] * len(site.floor_ids)
    levels = [-STOREY_M]
    for elevation in stated:
        levels.append(levels[-1] + STOREY_M if elevation is None else elevation)
    return np.array(levels[1:])


def _spacing(xy: Floats) -> float:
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
