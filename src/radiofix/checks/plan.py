"""Mistakes in a site's floors and zones."""

from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

import shapely
from shapely.geometry.base import BaseGeometry

from radiofix.checks.findings import Finding, Kind, on_floor, point
from radiofix.site.layout import Layout, polygon
from radiofix.site.schema import Ring, Zone
from radiofix.site.walkable import Walkable

_SLOPPY_SHARE = 0.05  # Drawn by hand, neighbouring zones overlap a little.
_SMALLEST_ROOM_M2 = 2.0
_HALF_WALL_M = 0.05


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
