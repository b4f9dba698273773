"""The hidden state's places: walkable cells, their neighbours, and the ways between floors.

Each floor is a layer of cells. A site with a described outline has one more, coarser layer for the
ground around it, so that passers-by have somewhere to be.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from radiofix.kernels.arrays import Codes, Floats, Singles, owners_of, starts_of
from radiofix.site.layout import Layout, polygon
from radiofix.site.walkable import Walkable
from radiofix.tracker.parameters import Parameters

HEADINGS = np.array([(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)])
WAYS = len(HEADINGS)
_DOWN, _UP, _THROUGH = range(PORTALS := 3)
_TRIES_IN_A_CELL = 0.4 * np.array([(0, 0), *HEADINGS[::2], *HEADINGS[1::2]])
_GRAZE_M = 0.1


class StateSpace(NamedTuple):
    """Coordinates are relative to `origin`, so that single precision holds map coordinates."""

    origin: Floats
    floors: int
    cell_m: Floats  # (layers,)
    x: Singles  # (cells,)
    y: Singles
    z: Singles
    storey: Singles
    layer: Codes  # the floor, or the number of floors for a cell outside
    prior: Singles
    neighbour: Codes  # (cells, headings), -1 where the way is barred
    portal: Codes  # (cells, 3): the cell below, the one above, and one across the outline
    portal_chance: Singles  # for a walker, each second


@dataclass(frozen=True)
class _Layer:
    xy: Floats
    neighbour: Codes
    cell_m: float

    @classmethod
    def over(cls, free: BaseGeometry, walls: BaseGeometry, cell_m: float) -> Self:
        """A cell stands at its centre or, where that is blocked, at another free point in it."""
        low, high = np.reshape(free.bounds, (2, 2))
        shape = np.maximum(np.ceil((high - low) / cell_m), 1).astype(int)
        place = np.indices(shape).reshape(2, -1).T
        centre = (low + high) / 2 + (place - (shape - 1) / 2) * cell_m
        xy = np.full_like(centre, np.nan)
        for offset in _TRIES_IN_A_CELL * cell_m:
            rows = np.flatnonzero(np.isnan(xy[:, 0]))
            x, y = (centre[rows] + offset).T
            rows = rows[shapely.intersects_xy(free, x, y) & ~shapely.intersects_xy(walls, x, y)]
            xy[rows] = centre[rows] + offset
        if np.isnan(xy).all():
            xy[0] = shapely.get_coordinates(free.representative_point())
        place, xy = place[~np.isnan(xy[:, 0])] + 1, xy[~np.isnan(xy[:, 0])]
        index = np.full(shape + 2, -1, np.int32)
        index[*place.T] = np.arange(len(xy))
        neighbour = np.column_stack([index[*(place + heading).T] for heading in HEADINGS])

        # Thin walls slip between cells, so each move is tested against the geometry itself.
        barriers = shapely.union(free.buffer(_GRAZE_M, join_style="mitre").boundary, walls)
        shapely.prepare(barriers)
        cell, way = np.nonzero(neighbour[:, : WAYS // 2] >= 0)
        other = neighbour[cell, way]
        moves = shapely.linestrings(np.stack((xy[cell], xy[other]), 1))
        barred = shapely.intersects(barriers, moves)
        neighbour[cell[barred], way[barred]] = -1
        neighbour[other[barred], way[barred] + WAYS // 2] = -1
        return cls(xy, neighbour, cell_m)

    def nearest(self, xy: Floats, within_m: float | None = None) -> Codes:
        """Return each point's nearest cell, or -1."""
        point, cell = self._tree.query_nearest(shapely.points(xy), within_m, all_matches=False)
        found = np.full(len(xy), -1, np.int32)
        found[point] = cell
        return found

    @cached_property
    def _tree(self) -> shapely.STRtree:
        return shapely.STRtree(np.asarray(shapely.points(self.xy)))


class Grid:
    """Lays cells over a site. Kernels take its `space`."""

    def __init__(self, layout: Layout, walkable: Walkable, cell_m: float, p: Parameters) -> None:
        self.layout, self._p = layout, p
        floors, ground = len(layout.floor_ids), int(np.abs(layout.device_z).argmin())
        layers = [_Layer.over(walkable.free[i], walkable.walls[i], cell_m) for i in range(floors)]
        if layout.has_outside:
            outline = shapely.union_all(walkable.outlines)
            around = outline.buffer(p.outside_to_m).difference(outline.buffer(p.outside_from_m))
            shapely.prepare(around)
            coarse_m = max(p.outside_cell_m, 1.5 * cell_m)
            layers.append(_Layer.over(around, shapely.MultiLineString(), coarse_m))
        starts = starts_of(np.array([len(own.xy) for own in layers]))
        self._layers, self._starts, layer = layers, starts.astype(np.int32), owners_of(starts)
        floor = np.where(layer < floors, layer, ground)
        xy = np.concatenate([own.xy for own in layers])
        origin = xy.mean(axis=0).round()
        neighbour = np.concatenate([own.neighbour for own in layers])
        portal, portal_chance = self._portals(ground)
        self.space = StateSpace(
            origin=origin,
            floors=floors,
            cell_m=np.array([own.cell_m for own in layers], np.float64),
            x=(xy[:, 0] - origin[0]).astype(np.float32),
            y=(xy[:, 1] - origin[1]).astype(np.float32),
            z=layout.device_z[floor].astype(np.float32),
            storey=layout.storey[floor].astype(np.float32),
            layer=layer,
            prior=self._prior(xy, int(starts[floors])),
            neighbour=np.where(neighbour >= 0, neighbour + self._starts[layer, None], -1),
            portal=portal,
            portal_chance=portal_chance,
        )

    def probes(self, xy: Floats) -> Codes:
        """Return (points, probes): a few cells about each point, in every layer."""
        about = xy[:, None] + 4 * self._layers[0].cell_m * np.array([(0, 0), *HEADINGS[::2]])
        points, floors = about.reshape(-1, 2), self.space.floors
        probes = [self._layers[i].nearest(points) + self._starts[i] for i in range(floors)]
        if self.layout.has_outside:
            within_m = self._p.outside_from_m + 2 * self.layout.spacing_m
            cell = self._layers[-1].nearest(points, within_m)
            probes.append(np.where(cell >= 0, cell + self._starts[floors], probes[0]))
        return np.column_stack(probes).reshape(len(xy), -1)

    def _prior(self, xy: Floats, inside: int) -> Singles:
        layout, prior = self.layout, np.full(len(xy), 1 / inside, np.float32)
        if layout.site.floors or len(layout.surveyed_xy):
            prior[inside:] = self._p.prior_outside / max(len(xy) - inside, 1)
            return prior
        # The margin about the anchors is only a guess at where the site ends.
        hull = shapely.MultiPoint(layout.anchor_xyz[:, :2]).convex_hull
        if hull.area > layout.spacing_m**2:
            beyond = ~shapely.intersects_xy(hull.buffer(0.3), xy[:, 0], xy[:, 1])
            prior[beyond] *= self._p.prior_beyond_anchors
        return prior

    def _portals(self, ground: int) -> tuple[Codes, Singles]:
        layers, starts, p = self._layers, self._starts, self._p
        portal = np.zeros((starts[-1], PORTALS), np.int32)
        portal_chance = np.zeros(portal.shape, np.float32)

        def connect(source: int, to: int, way: int, reach_m: float, chance: Floats | float) -> None:
            cell = layers[to].nearest(layers[source].xy, reach_m)
            rows = slice(starts[source], starts[source + 1])
            portal[rows, way] = starts[to] + np.maximum(cell, 0)
            portal_chance[rows, way] = np.where(cell >= 0, chance, 0)

        for below, above in pairwise(np.argsort(self.layout.device_z, kind="stable").tolist()):
            for source, to, way in ((below, above, _UP), (above, below, _DOWN)):
                chance = self._climbing(layers[source].xy, (below, above))
                connect(source, to, way, 3 * layers[to].cell_m, chance)
        if self.layout.has_outside:
            outside, across_m = len(layers) - 1, p.outside_from_m + 1.5 * layers[-1].cell_m
            connect(ground, outside, _THROUGH, across_m, p.leave)
            connect(outside, ground, _THROUGH, across_m, p.enter)
        return portal, portal_chance

    def _climbing(self, xy: Floats, between: tuple[int, int]) -> Floats | float:
        floors, p = self.layout.site.floors, self._p
        stairs = [polygon(ring) for i in between if floors for ring in floors[i].stairs]
        if not stairs:
            return p.climb_with_no_stairs
        on_stairs = shapely.intersects_xy(shapely.union_all(stairs).buffer(0.5), xy[:, 0], xy[:, 1])
        return np.where(on_stairs, p.climb_on_stairs, p.climb_off_stairs)
