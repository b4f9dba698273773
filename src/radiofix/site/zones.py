"""Which zone a device is in: one causal state machine, for tracks, visits and the live service.

A device stays in its zone until the evidence that it has left adds up. Each second outside adds
its distance from the zone, in units of the position's own uncertainty; each second back inside
takes some away. So a device on a boundary does not flap, and a clear move shows in two seconds.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from radiofix.data.fixes import Fixes
from radiofix.kernels.arrays import Codes, Floats, Ints, starts_of
from radiofix.kernels.compiled import inner_kernel, kernel
from radiofix.site.layout import polygon
from radiofix.site.schema import Site

NO_ZONE = -1
UNKNOWN_RADIUS_M = 5.0  # for a method that gives none
_SIGMAS_IN_RADIUS = 2.15  # of a round normal, at 90%
_EVIDENCE_TO_LEAVE, _MOST_A_SECOND, _SLACK = 2.0, 1.1, 0.1
_ZONE, _FLOOR, _EVIDENCE, _TIME = range(4)


class ZoneMap(NamedTuple):
    """Each zone's own region, which is its outline less the smaller zones on its floor.

    One more region for each floor is all its zones together.
    """

    floor: Codes  # (zones,)
    starts: Ints  # (zones + floors + 1,)
    edges: Floats  # (edges, 4): x and y of both ends
    boxes: Floats  # (zones, 4)


def zone_map(site: Site, floor_ids: tuple[str, ...]) -> ZoneMap:
    floor = np.array([floor_ids.index(z.floor or floor_ids[0]) for z in site.zones], np.int32)
    regions = [polygon(zone.outline) for zone in site.zones]
    taken: list[BaseGeometry] = [shapely.Polygon() for _ in floor_ids]
    for i in sorted(range(len(regions)), key=lambda i: regions[i].area):
        regions[i], taken[floor[i]] = regions[i] - taken[floor[i]], regions[i] | taken[floor[i]]
    edges = [_edges(region) for region in regions + taken]
    starts = starts_of(np.array([len(own) for own in edges]))
    return ZoneMap(floor, starts, np.concatenate(edges), shapely.bounds(regions).reshape(-1, 4))


def no_history(stays: int) -> Floats:
    """Return the machine's state for devices that it has not seen."""
    return np.full((stays, 4), np.nan)


def with_zones(fixes: Fixes, zones: ZoneMap, states: Floats) -> Fixes:
    """Return the fixes with their zones, and carry each stay's row of `states` forward."""
    if not len(zones.floor):
        return fixes
    # To the millimetre, as a track is written, so that its file gives the same zones again.
    xy, radius, moments = fixes.xy.round(3), fixes.radius.round(3), fixes.moments
    zone = _follow(zones, moments.starts, moments.time, xy, fixes.floor, radius, states)
    return replace(fixes, zone=zone)


def _edges(region: BaseGeometry) -> Floats:
    xy, ring = shapely.get_coordinates(
        shapely.get_rings(shapely.get_parts(region)), return_index=True
    )
    edges: Floats = np.column_stack((xy[:-1], xy[1:]))[ring[:-1] == ring[1:]]
    return edges


@kernel
def _follow(
    zones: ZoneMap,
    starts: Ints,
    time: Floats,
    xy: Floats,
    floor: Codes,
    radius: Floats,
    states: Floats,
) -> Codes:
    found = np.full(len(time), NO_ZONE, np.int32)
    for stay in range(len(starts) - 1):
        state = states[stay]
        for k in range(starts[stay], starts[stay + 1]):
            if floor[k] < 0:
                continue
            x, y = xy[k, 0], xy[k, 1]
            if floor[k] == state[_FLOOR]:
                zone = int(state[_ZONE])
                if zone == NO_ZONE:
                    away_m = _depth(zones, len(zones.floor) + floor[k], x, y)
                else:
                    away_m = -_depth(zones, zone, x, y)
                sigma_m = (
                    max(UNKNOWN_RADIUS_M if math.isnan(radius[k]) else radius[k], 0.1)
                    / _SIGMAS_IN_RADIUS
                )
                rate = min(away_m / sigma_m, _MOST_A_SECOND) - _SLACK
                state[_EVIDENCE] = max(state[_EVIDENCE] + rate * (time[k] - state[_TIME]), 0.0)
            if floor[k] != state[_FLOOR] or state[_EVIDENCE] >= _EVIDENCE_TO_LEAVE:
                state[_ZONE] = _zone_at(zones, floor[k], x, y)
                state[_FLOOR] = floor[k]
                state[_EVIDENCE] = 0
            found[k], state[_TIME] = state[_ZONE], time[k]
    return found


@inner_kernel
def _zone_at(zones: ZoneMap, floor: int, x: float, y: float) -> int:
    for zone in range(len(zones.floor)):
        box = zones.boxes[zone]
        near = zones.floor[zone] == floor and box[0] <= x <= box[2] and box[1] <= y <= box[3]
        if near and _depth(zones, zone, x, y) >= 0:
            return zone
    return NO_ZONE


@inner_kernel
def _depth(zones: ZoneMap, region: int, x: float, y: float) -> float:
    """Return the distance to a region's edge: positive inside, negative outside."""
    inside, nearest2 = False, 1e12
    for edge in zones.edges[zones.starts[region] : zones.starts[region + 1]]:
        px, py, dx, dy = x - edge[0], y - edge[1], edge[2] - edge[0], edge[3] - edge[1]
        along = min(max((px * dx + py * dy) / (dx * dx + dy * dy + 1e-18), 0.0), 1.0)
        nearest2 = min(nearest2, (px - along * dx) ** 2 + (py - along * dy) ** 2)
        if (edge[1] > y) != (edge[3] > y) and px < dx * py / dy:
            inside = not inside
    return math.sqrt(nearest2) * (1 if inside else -1)
