"""Where time was spent."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import shapely

from radiofix.analysis.timeline import Timeline
from radiofix.errors import InputError
from radiofix.kernels.arrays import Bools, Floats

_USUAL_CELLS, _MOST_CELLS = 200, 4000  # along the longer side


@dataclass(frozen=True, slots=True, kw_only=True)
class HeatMap:
    """`seconds[row, column]` is the time spent in the cell that many cells from `corner`."""

    floor: str
    corner: tuple[float, float]
    cell_m: float
    seconds: Floats

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        (left, bottom), (rows, columns) = self.corner, self.seconds.shape
        return left, bottom, left + columns * self.cell_m, bottom + rows * self.cell_m

    def __add__(self, other: Self) -> Self:
        return replace(self, seconds=self.seconds + other.seconds)

    @classmethod
    def of(
        cls,
        timeline: Timeline,
        floor: int,
        counted: Bools,
        extent: Floats,
        cell_m: float | None = None,
    ) -> Self:
        """Add up the counted rows' seconds, so that a talkative device weighs no more.

        `extent` is two corners of the whole track, for a site with no outline.
        """
        site, rows = timeline.site, counted & (timeline.floor == floor)
        xy = timeline.xy[rows]
        known = site.floors[floor].outline if site.floors else [(a.x, a.y) for a in site.anchors]
        extremes = list(extent) if np.isfinite(extent).all() and not site.floors else []
        low, high = np.reshape(shapely.MultiPoint([*known, *extremes] or [(0, 0)]).bounds, (2, 2))
        longest_m = max((high - low).max(), 1.0)
        cell_m = float(longest_m / _USUAL_CELLS) if cell_m is None else cell_m
        if not cell_m >= longest_m / _MOST_CELLS:
            raise InputError(
                f"Cells of {cell_m:g} m are too small. The limit is {_MOST_CELLS:,} a side."
            )
        shape = np.maximum(np.ceil((high - low) / cell_m), 1).astype(int)
        inside = ((xy >= low) & (xy <= high)).all(axis=1)
        column, row = np.minimum(((xy[inside] - low) / cell_m).astype(np.int32), shape - 1).T
        seconds = np.bincount(row * shape[0] + column, timeline.seconds[rows][inside], shape.prod())
        return cls(
            floor=site.floor_ids[floor],
            corner=(float(low[0]), float(low[1])),
            cell_m=cell_m,
            seconds=seconds.reshape(shape[::-1]).astype(np.float64),
        )
