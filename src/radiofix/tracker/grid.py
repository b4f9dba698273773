"""The cells that a belief lives on, and the moves between them.

Each floor is a layer of walkable cells. A site with a described outline has one more, coarser
layer for the ground around it, so that passers-by have somewhere to be.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import shapely

from radiofix.kernels.arrays import Codes, Floats, Indices, Singles, owners_of, starts_of
from radiofix.site.layout import Layout, polygon
from radiofix.site.walkable import Walkable
from radiofix.tracker.gaits import HEADINGS
from radiofix.tracker.lattice import Lattice

OUTSIDE_M = (4.0, 16.0)
MOST_CELLS = 120_000
_USUAL_CELLS = 4_000
_CELL_M = (0.4, 2.5)
_OUTSIDE_CELL_M = 3.0
# Prior beliefs, beside 1 for being inside.
_OUTSIDE, _BEYOND_ANCHORS = 1.0, 0.1
# A walker's chances, each second, to change layer.
_ON_STAIRS, _OFF_STAIRS, _STAIRS_UNKNOWN, _ENTERING, _LEAVING = 0.1, 1e-4, 3e-3, 2e-3, 2e-4
_DOWN, _UP, _THROUGH = range(3)
PORTALS = 3


class Grid(NamedTuple):
    """Coordinates are relative to `origin`, so that single precision holds map coordinates."""

    origin: Floats
    cell_m: float
    floors: int
    x: Singles  # (cells,)
    y: Singles
    z: Singles
    floor: Codes  # for a cell outside, the floor that is level with the ground
    layer: Codes  # the floor, or the number of floors for a cell outside
    prior: Singles
    neighbour: Codes  # (cells, headings), -1 where the way is barred
    hop: Indices  # (cells, moving gaits, 2): where a second's walk ends, short and long
    hop_chance: Singles
    portal: Codes  # (cells, 3): the cell below, the one above, and one across the outline
    portal_chance: Singles
    probes: Codes  # (anchors, probes): a few cells about each anchor, in every layer


def cell_size_m(layout: Layout) -> float:
    """Finer cells than the anchors can tell apart would only cost time."""
    area = np.prod(layout.bounds[:, 2:] - layout.bounds[:, :2], axis=1)
    spacing = np.sqrt(area.sum() / len(layout.anchor_ids))
    usual = np.clip(np.sqrt(area.max() / _USUAL_CELLS), spacing / 10, spacing / 5)
    return float(max(np.clip(usual, *_CELL_M), np.sqrt(area.sum() / MOST_CELLS)))


def build_grid(layout: Layout, walkable: Walkable, cell_m: float) -> Grid:
    floors, ground = len(layout.floor_ids), int(np.abs(layout.device_z).argmin())
    lattices = [Lattice.over(walkable.free[i], walkable.walls[i], cell_m) for i in range(floors)]
    if layout.has_outside:
        near, far = (shapely.union_all(walkable.outlines).buffer(width) for width in OUTSIDE_M)
        shapely.prepare(around := far.difference(near))
        coarse_m = max(_OUTSIDE_CELL_M, 1.5 * cell_m)
        lattices.append(Lattice.over(around, shapely.MultiLineString(), coarse_m))
    starts = starts_of(np.array([len(lattice.xy) for lattice in lattices])).astype(np.int32)
    layer = owners_of(starts.astype(np.int64))
    floor = np.where(layer < floors, layer, ground).astype(np.int32)
    xy = np.concatenate([lattice.xy for lattice in lattices])
    origin = xy.mean(axis=0).round()
    hop, hop_chance = map(np.concatenate, zip(*(each.hops() for each in lattices), strict=True))
    neighbour = np.concatenate([lattice.neighbour for lattice in lattices])
    portal, portal_chance = _portals(layout, lattices, starts, ground)
    return Grid(
        origin=origin,
        cell_m=cell_m,
        floors=floors,
        x=(xy[:, 0] - origin[0]).astype(np.float32),
        y=(xy[:, 1] - origin[1]).astype(np.float32),
        z=layout.device_z[floor].astype(np.float32),
        floor=floor,
        layer=layer,
        prior=_prior(layout, xy, int(starts[floors])),
        neighbour=np.where(neighbour >= 0, neighbour + starts[layer, None], -1),
        hop=(hop + starts[layer, None, None]).astype(np.uint32),
        hop_chance=hop_chance.astype(np.float32),
        portal=portal,
        portal_chance=portal_chance,
        probes=_probes(layout, lattices, starts),
    )


def _prior(layout: Layout, xy: Floats, inside: int) -> Singles:
    prior = np.full(len(xy), 1 / inside, np.float32)
    if layout.site.floors or layout.surveyed:
        prior[inside:] = _OUTSIDE / max(len(xy) - inside, 1)
        return prior
    # The margin about the anchors is only a guess at where the site ends.
    hull = shapely.MultiPoint(layout.anchor_xyz[:, :2]).convex_hull
    if hull.area > layout.spacing_m**2:
        prior[~shapely.intersects_xy(hull.buffer(0.3), xy[:, 0], xy[:, 1])] *= _BEYOND_ANCHORS
    return prior


def _probes(layout: Layout, lattices: list[Lattice], starts: Codes) -> Codes:
    about = layout.anchor_xyz[:, None, :2] + 4 * lattices[0].cell_m * np.array(
        [(0, 0), *HEADINGS[::2]]
    )
    points, floors = about.reshape(-1, 2), len(layout.floor_ids)
    probes = [lattices[i].nearest(points) + starts[i] for i in range(floors)]
    if len(lattices) > floors:
        cell = lattices[-1].nearest(points, OUTSIDE_M[0] + 2 * layout.spacing_m)
        probes.append(np.where(cell >= 0, cell + starts[floors], probes[0]))
    return np.column_stack(probes).reshape(len(about), -1)


def _portals(
    layout: Layout, lattices: list[Lattice], starts: Codes, ground: int
) -> tuple[Codes, Singles]:
    portal = np.zeros((starts[-1], PORTALS), np.int32)
    portal_chance = np.zeros(portal.shape, np.float32)

    def connect(
        source: int, target: int, way: int, within_m: float, chance: Floats | float
    ) -> None:
        cell = lattices[target].nearest(lattices[source].xy, within_m)
        rows = slice(starts[source], starts[source + 1])
        portal[rows, way] = starts[target] + np.maximum(cell, 0)
        portal_chance[rows, way] = np.where(cell >= 0, chance, 0)

    for below, above in pairwise(np.argsort(layout.device_z, kind="stable").tolist()):
        for source, target, way in ((below, above, _UP), (above, below, _DOWN)):
            chance = _climbing(layout, lattices[source].xy, (below, above))
            connect(source, target, way, 3 * lattices[target].cell_m, chance)
    if layout.has_outside:
        outside, across_m = len(lattices) - 1, OUTSIDE_M[0] + 1.5 * lattices[-1].cell_m
        connect(ground, outside, _THROUGH, across_m, _LEAVING)
        connect(outside, ground, _THROUGH, across_m, _ENTERING)
    return portal, portal_chance


def _climbing(layout: Layout, xy: Floats, between: tuple[int, int]) -> Floats | float:
    floors = layout.site.floors
    stairs = [polygon(ring) for i in between if floors for ring in floors[i].stairs]
    if not stairs:
        return _STAIRS_UNKNOWN
    on_stairs = shapely.intersects_xy(shapely.union_all(stairs).buffer(0.5), xy[:, 0], xy[:, 1])
    return np.where(on_stairs, _ON_STAIRS, _OFF_STAIRS)
