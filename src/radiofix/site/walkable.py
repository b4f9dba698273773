"""Where on each floor someone can stand."""

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from radiofix.errors import InputError
from radiofix.kernels.arrays import Codes, Floats
from radiofix.site.layout import Layout, polygon

_CLEARANCE_M = 0.05
_STOOD_M, _NEAR_SURVEY_M = 1.0, 4.0
_EDGE_POINTS = 100_000


class Walkable:
    """Each floor's outline, the free area in it, and its walls."""

    def __init__(self, layout: Layout) -> None:
        self._layout, floors = layout, layout.site.floors
        self.outlines = [polygon(floor.outline) for floor in floors] or [
            shapely.box(*box) for box in layout.bounds
        ]
        self.free = list(self.outlines)
        self.walls = [shapely.MultiLineString(floor.walls) for floor in floors] or [
            shapely.MultiLineString() for _ in self.free
        ]
        for i, floor in enumerate(floors):
            blocked = shapely.union_all([polygon(ring) for ring in floor.obstacles])
            # Opening the area removes the slivers between obstacles that nearly touch.
            free = self.free[i].difference(blocked).buffer(-_CLEARANCE_M, join_style="mitre")
            if free.is_empty:
                raise InputError(f"The obstacles of floor {floor.id!r} leave nowhere to stand.")
            self.free[i] = free
        if len(layout.surveyed_xy):
            self.free = [_as_surveyed(layout, i, free) for i, free in enumerate(self.free)]
        self._edges = [_edge_points(free) for free in self.free]
        shapely.prepare(self.outlines + self.free + self.walls)
        for area in self.free:  # GEOS builds its index at first use, which threads must not share.
            shapely.intersects_xy(area, *area.representative_point().coords[0])

    def __reduce__(self) -> tuple[type, tuple[Layout]]:
        return Walkable, (self._layout,)  # Geometry that is sent arrives without its index.

    def nearest(self, xy: Floats, floor: Codes) -> Floats:
        """Return the points, with those where nobody can stand moved to the nearest free edge."""
        xy = xy.copy()
        for i, (free, (edge, tree)) in enumerate(zip(self.free, self._edges, strict=True)):
            rows = np.flatnonzero(floor == i)
            rows = rows[~shapely.intersects_xy(free, xy[rows, 0], xy[rows, 1])]
            if len(rows):
                xy[rows] = edge[tree.query_nearest(shapely.points(xy[rows]), all_matches=False)[1]]
        return xy


def _as_surveyed(layout: Layout, floor: int, free: BaseGeometry) -> BaseGeometry:
    """Someone stood at each surveyed place, whatever the plan says. With no plan, stay near."""
    places = shapely.MultiPoint(layout.surveyed_xy[layout.surveyed_floor == floor])
    if layout.site.floors:
        return free | shapely.union_all(
            shapely.buffer(shapely.get_parts(places - free), _STOOD_M, quad_segs=2)
        )
    if layout.anchor_ids:
        return free
    reach_m = max(_NEAR_SURVEY_M, 2 * layout.spacing_m)
    return shapely.union_all(shapely.buffer(shapely.get_parts(places), reach_m, quad_segs=2))


def _edge_points(area: BaseGeometry) -> tuple[Floats, shapely.STRtree]:
    dense = shapely.segmentize(area, max(0.2, area.length / _EDGE_POINTS))
    points = shapely.get_coordinates(dense)
    return points, shapely.STRtree(np.asarray(shapely.points(points)))
