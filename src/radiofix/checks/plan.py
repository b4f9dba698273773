"""Mistakes in a site as it is described: its anchors' places, its floors and its zones."""

from collections.abc import Iterator
from itertools import combinations, compress
from pathlib import Path

import numpy as np
import shapely
from scipy.cluster.hierarchy import fclusterdata
from shapely.geometry.base import BaseGeometry

from radiofix.checks.findings import Finding, Kind, anchors_named, on_floor, point
from radiofix.errors import counted
from radiofix.kernels.arrays import Floats, Ints
from radiofix.site.layout import Layout, polygon
from radiofix.site.mistakes import strays
from radiofix.site.schema import METRES_PER_UNIT, Ring, Zone
from radiofix.site.walkable import Walkable

_ONE_SPOT_M = 0.1
_LINE_WIDTH_M, _CORRIDOR_M = 0.5, 4.0
_HIGHEST_ANCHOR_M, _HIGHEST_DEVICE_M = 15.0, 2.5
# Heights that are common in feet and rare in metres.
_FEET_ANCHOR, _FEET_DEVICE, _FEET_STOREY = 6.5, 2.5, 8.0
_SLOPPY_SHARE = 0.05  # Drawn by hand, neighbouring zones overlap a little.
_SMALLEST_ROOM_M2 = 2.0
_HALF_WALL_M = 0.05


def placement_mistakes(layout: Layout) -> Iterator[Finding]:
    astray = [Finding(Kind(stray.kind), stray.ids, stray.message) for stray in strays(layout)]
    yield from astray
    yield from _crowds(layout)
    yield from _shortages(layout)
    named = {found.ids for found in astray if found.kind == Kind.HEIGHT}
    yield from list(_feet(layout)) or (f for f in _heights(layout) if f.ids not in named)


def _crowds(layout: Layout) -> Iterator[Finding]:
    group = _groups(np.column_stack((layout.anchor_xyz[:, :2], layout.anchor_floor)), _ONE_SPOT_M)
    for crowd in np.flatnonzero(np.bincount(group) > 1):
        ids = tuple(compress(layout.anchor_ids, group == crowd))
        where = point(*layout.anchor_xyz[group == crowd][0, :2])
        yield Finding(
            Kind.ONE_SPOT,
            ids,
            f"{anchors_named(ids)} are at one spot, {where}, and tell little more than one would. "
            "Correct their positions, or spread them out.",
        )


def _groups(points: Floats, within_m: float) -> Ints:
    """Number the groups of points that chains of short steps connect."""
    if len(points) < 2:
        return np.zeros(len(points), np.int64)
    return np.asarray(fclusterdata(points, within_m, criterion="distance"), np.int64)


def _shortages(layout: Layout) -> Iterator[Finding]:
    ids = layout.anchor_ids
    if len(ids) < 3:
        yield Finding(
            Kind.TOO_FEW,
            ids,
            f"The site has {counted(len(ids), 'anchor')}, and it takes three to fix a position. "
            "Add more, near the corners.",
        )
    for floor, floor_id in enumerate(layout.floor_ids):
        here = layout.anchor_floor == floor
        if not here.any():
            yield Finding(
                Kind.EMPTY_FLOOR,
                (floor_id,),
                f"Floor {floor_id!r} has no anchor, so it is hard to tell from the next. "
                "Add one, or check the anchors' floors.",
            )
        elif here.sum() >= 3 and _in_a_line(layout, floor):
            yield Finding(
                Kind.IN_A_LINE,
                tuple(compress(ids, here)),
                f"The anchors{on_floor(layout, floor)} stand in a line, so its two sides look the "
                "same. Move one well away from the line.",
            )


def _in_a_line(layout: Layout, floor: int) -> bool:
    xy = layout.anchor_xyz[layout.anchor_floor == floor, :2]
    centre = xy.mean(axis=0)
    along, across = np.linalg.svd(xy - centre, full_matrices=False)[2]
    if np.ptp(xy @ across) > _LINE_WIDTH_M or np.ptp(xy @ along) <= _LINE_WIDTH_M:
        return False
    floors = layout.site.floors  # In a corridor, the side does not matter.
    return not floors or bool(np.ptp(np.array(floors[floor].outline) @ across) > _CORRIDOR_M)


def _feet(layout: Layout) -> Iterator[Finding]:
    """A warehouse has high anchors too, so a sign counts only if no other contradicts it."""
    site = layout.site
    stated = [anchor.z for anchor in site.anchors if anchor.z is not None]
    signs: dict[str, bool] = {}
    if stated:
        height = np.median(stated)
        signs[f"anchors are {height:.3g} m up"] = bool(height >= _FEET_ANCHOR)
    if site.device_height is not None:
        signs[f"devices are {site.device_height:.3g} m up"] = site.device_height > _FEET_DEVICE
    if layout.storey.any() and any(floor.elevation for floor in site.floors):
        storey = np.diff(np.unique(layout.device_z)).min()
        signs[f"floors are {storey:.3g} m apart"] = bool(storey >= _FEET_STOREY)
    too_high = max(stated, default=0) * METRES_PER_UNIT["ft"] > _HIGHEST_ANCHOR_M
    if signs and all(signs.values()) and not too_high:
        yield Finding(
            Kind.FEET,
            (),
            f"The plan may be in feet: as read, {' and '.join(signs)}. "
            'If so, set units = "ft" in a site file; if not, state device_height.',
        )


def _heights(layout: Layout) -> Iterator[Finding]:
    for anchor in layout.site.anchors:
        if anchor.z is not None and not 0 <= anchor.z <= _HIGHEST_ANCHOR_M:
            yield Finding(
                Kind.HEIGHT,
                (anchor.id,),
                f"Anchor {anchor.id!r} has z = {anchor.z:g} m. Give its height above its floor.",
            )
    height = layout.site.device_height
    if height is not None and not 0 <= height <= _HIGHEST_DEVICE_M:
        yield Finding(
            Kind.HEIGHT,
            (),
            f"device_height is {height:g} m. Give the height at which devices are carried.",
        )


def plan_mistakes(layout: Layout, walkable: Walkable, folder: Path | None) -> Iterator[Finding]:
    """`folder` is that of the site file, if there is one."""
    floors = layout.site.floors
    for i, floor in enumerate(floors):
        yield from _crossing(floor.outline, "floor", floor.id)
        yield from _cut_off(layout, walkable, i)
        if len(floors) > 1 and not floor.stairs and any(other.stairs for other in floors):
            yield Finding(
                Kind.NO_STAIRS,
                (floor.id,),
                f"Floor {floor.id!r} has no stairs, though others have. Add its stairs and lifts.",
            )
        if folder and floor.image and not (folder / floor.image.file).is_file():
            yield Finding(
                Kind.MISSING_IMAGE,
                (floor.id,),
                f"The image of floor {floor.id!r}, {floor.image.file!r}, does not exist. "
                "Give its path from the site file's folder.",
            )
    for i in range(len(layout.floor_ids)):
        zones = zones_on(layout, i)
        for zone in zones:
            yield from _crossing(zone.outline, "zone", zone.id)
            yield from _unreachable(zone, walkable, i)
        yield from _overlaps(zones)


def zones_on(layout: Layout, floor: int) -> list[Zone]:
    return [zone for zone in layout.site.zones if zone.floor in (None, layout.floor_ids[floor])]


def _crossing(ring: Ring, kind: str, name: str) -> Iterator[Finding]:
    # A ring may touch itself, to leave a courtyard out. Only a crossing makes areas cancel.
    if abs(shapely.Polygon(ring).area - polygon(ring).area) > 1e-3 * polygon(ring).area:
        yield Finding(
            Kind.SELF_CROSSING,
            (name,),
            f"The outline of {kind} {name!r} crosses itself. List its corners in order around it.",
        )


def _cut_off(layout: Layout, walkable: Walkable, floor: int) -> Iterator[Finding]:
    described = layout.site.floors[floor]
    stairs = shapely.union_all([polygon(ring) for ring in described.stairs])
    free = walkable.free[floor].difference(walkable.walls[floor].buffer(_HALF_WALL_M))
    # An outline that is in parts by itself is meant so: each part has its own main area.
    for building in shapely.get_parts(walkable.outlines[floor]):
        parts = sorted(shapely.get_parts(free & building), key=lambda part: -part.area)
        for part in parts[1:]:
            if part.area >= _SMALLEST_ROOM_M2 and not part.intersects(stairs):
                where = point(*part.representative_point().coords[0]) + on_floor(layout, floor)
                yield Finding(
                    Kind.CUT_OFF,
                    (described.id,),
                    f"Walls or obstacles cut off {part.area:,.0f} square metres around {where}. "
                    "Leave a gap for the door, or make that area an obstacle.",
                )


def _unreachable(zone: Zone, walkable: Walkable, floor: int) -> Iterator[Finding]:
    area = polygon(zone.outline)
    if (inside := _share(area, walkable.outlines[floor])) < 0.5:
        yield Finding(
            Kind.ZONE_OUTSIDE,
            (zone.id,),
            f"Zone {zone.id!r} lies {1 - inside:.0%} outside its floor, where no device is "
            "placed. Correct its outline or the floor's.",
        )
    elif _share(area, walkable.free[floor]) < 1e-3:
        yield Finding(
            Kind.ZONE_BLOCKED,
            (zone.id,),
            f"Obstacles cover zone {zone.id!r}, so nobody can enter it. "
            "Extend it to where people stand.",
        )


def _overlaps(zones: list[Zone]) -> Iterator[Finding]:
    areas = sorted(((polygon(zone.outline), zone.id) for zone in zones), key=lambda a: a[0].area)
    for (small, small_id), (large, large_id) in combinations(areas, 2):
        if small.intersects(large) and _SLOPPY_SHARE < _share(small, large) < 1 - _SLOPPY_SHARE:
            yield Finding(
                Kind.ZONE_OVERLAP,
                (small_id, large_id),
                f"Zones {small_id!r} and {large_id!r} overlap, and neither holds the other. "
                f"The shared part counts as {small_id!r}. Part them, or nest one in the other.",
            )


def _share(area: BaseGeometry, within: BaseGeometry) -> float:
    return float(area.intersection(within).area / max(area.area, 1e-9))
