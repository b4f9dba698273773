"""Shapes of a floor plan, the lines that a straight path crosses, and scattered points."""

from collections.abc import Sequence

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from radiofix.kernels.arrays import Floats, Ints
from radiofix.kernels.compiled import vector_kernel
from radiofix.site.layout import polygon
from radiofix.site.schema import Ring


def rectangle(left: float, bottom: float, right: float, top: float) -> Ring:
    """Return the corners to the centimetre, anticlockwise from the bottom left."""
    left, bottom, right, top = (round(side, 2) for side in (left, bottom, right, top))
    return (left, bottom), (right, bottom), (right, top), (left, top)


def area_of(rings: Sequence[Ring]) -> BaseGeometry:
    """Return all that the rings cover, so that touching shelves count as one."""
    return shapely.union_all([polygon(ring) for ring in rings])


def edges_of(shape: BaseGeometry) -> Floats:
    """Return the straight pieces of lines, or of an area's rim, as (4, edges): x0, y0, x1, y1."""
    if shape.is_empty:
        return np.empty((4, 0))
    lines = shape.boundary if shape.area else shape
    xy, line = shapely.get_coordinates(shapely.get_parts(lines), return_index=True)
    return np.ascontiguousarray(np.hstack((xy[:-1], xy[1:]))[line[:-1] == line[1:]].T)


@vector_kernel
def crossed_weight(start: Floats, end: Floats, edges: Floats, weight: Floats) -> Floats:
    """Return, for each path from `start` to `end` (n, 2), the summed weight of the edges crossed.

    A path through the joint of two edges crosses one of them. One that ends on an edge does not
    cross it, so an anchor may hang on a wall.
    """
    total = np.empty(len(start))
    for i in range(len(start)):
        x, y = start[i, 0], start[i, 1]
        dx, dy = end[i, 0] - x, end[i, 1] - y
        crossed = 0.0
        for j in range(len(weight)):
            ax, ay = edges[0, j] - x, edges[1, j] - y
            bx, by = edges[2, j] - x, edges[3, j] - y
            side_a, side_b = dx * ay - dy * ax, dx * by - dy * bx
            side_start = ax * by - ay * bx
            side_end = side_start + side_a - side_b
            # The margin keeps rounding from pushing a path's end through the edge it rests on.
            crosses = ((side_a > 0) != (side_b > 0)) & (side_start * side_end < -1e-8)
            crossed += weight[j] if crosses else 0.0
        total[i] = crossed
    return total


def spread_out(candidates: Floats, count: int, tries: int, rng: np.random.Generator) -> Ints:
    """Pick `count` of the (n, 2) candidates, each the loneliest of `tries` drawn at random."""
    gap_m = np.full(len(candidates), np.inf)
    picked = np.empty(count, np.int64)
    for i in range(count):
        drawn = rng.choice(np.flatnonzero(gap_m > 0), tries)
        picked[i] = drawn[gap_m[drawn].argmax()]
        gap_m = np.minimum(gap_m, np.hypot(*(candidates - candidates[picked[i]]).T))
    return picked
