"""One floor's walkable cells, and where a second's walk leads from each."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from radiofix.kernels.arrays import Codes, Floats
from radiofix.tracker.gaits import HEADINGS, MOVING, STILL, VELOCITY, WAYS

# People seldom walk into things, so a gait that does loses some belief.
BUMP = 0.6
_TRIES_IN_A_CELL = 0.4 * np.array([(0, 0), *HEADINGS[::2], *HEADINGS[1::2]])
_GRAZE_M = 0.1


@dataclass(frozen=True)
class Lattice:
    xy: Floats
    neighbour: Codes  # (cells, headings), -1 where the way is barred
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
        barred = shapely.intersects(
            barriers, shapely.linestrings(np.stack((xy[cell], xy[other]), 1))
        )
        neighbour[cell[barred], way[barred]] = -1
        neighbour[other[barred], way[barred] + WAYS // 2] = -1
        return cls(xy, neighbour, cell_m)

    def hops(self) -> tuple[Codes, Floats]:
        """Split each gait's second between the whole numbers of cells on either side of it."""
        hop = np.empty((len(self.xy), MOVING, 2), np.int32)
        chance = np.empty(hop.shape)
        for gait, velocity in enumerate(VELOCITY[STILL:]):
            whole, part = divmod(np.abs(velocity).max() / self.cell_m, 1)
            for tap, share in enumerate((1 - part, part)):
                cell, barred = np.arange(len(self.xy)), np.zeros(len(self.xy), bool)
                for _ in range(int(whole) + tap):
                    ahead = self.neighbour[cell, gait % WAYS]
                    barred |= ahead < 0
                    cell = np.where(barred, cell, ahead)
                hop[:, gait, tap] = cell
                chance[:, gait, tap] = share * np.where(barred, BUMP, 1)
        return hop, chance

    def nearest(self, xy: Floats, within_m: float | None = None) -> Codes:
        """Return each point's nearest cell, or -1."""
        point, cell = self._tree.query_nearest(shapely.points(xy), within_m, all_matches=False)
        found = np.full(len(xy), -1, np.int32)
        found[point] = cell
        return found

    @cached_property
    def _tree(self) -> shapely.STRtree:
        return shapely.STRtree(np.asarray(shapely.points(self.xy)))
