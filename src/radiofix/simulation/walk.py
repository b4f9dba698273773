"""Where one device is over time."""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from radiofix.errors import InputError
from radiofix.kernels.arrays import Bools, Floats, Ints

WALKING_M_S = 1.4
TRUTH_EVERY_S = 0.5


class Walk:
    """Waypoints joined by straight lines. A repeated place is a stop.

    `floor` is one id, or one for each waypoint; it changes halfway between two waypoints.
    """

    def __init__(
        self, time_s: ArrayLike, x: ArrayLike, y: ArrayLike, floor: ArrayLike | str = "0"
    ) -> None:
        self.time_s, self.x, self.y = (np.array(part, float, ndmin=1) for part in (time_s, x, y))
        floors, count = np.array(floor, str, ndmin=1), len(self.time_s)
        if not (0 < count == len(self.x) == len(self.y) and len(floors) in (1, count)):
            raise InputError("A walk needs a time, an x, a y and a floor for every waypoint.")
        if not np.isfinite([self.time_s, self.x, self.y]).all() or (np.diff(self.time_s) < 0).any():
            raise InputError("A walk needs finite numbers, and times that never go back.")
        self.floor = np.broadcast_to(floors, count)

    @classmethod
    def still(cls, x: float, y: float, *, duration_s: float, floor: str = "0") -> Self:
        return cls([0, duration_s], [x, x], [y, y], floor)

    @classmethod
    def along(
        cls,
        vertices: Sequence[Sequence[float]] | Floats,
        *,
        speed_m_s: float = WALKING_M_S,
        floor: str = "0",
    ) -> Self:
        """Follow a line at a steady speed, from time 0."""
        x, y = np.array(vertices, float).T
        length_m = np.hypot(np.diff(x, prepend=x[0]), np.diff(y, prepend=y[0]))
        return cls(np.cumsum(length_m) / speed_m_s, x, y, floor)

    @property
    def start_s(self) -> float:
        return float(self.time_s[0])

    @property
    def end_s(self) -> float:
        return float(self.time_s[-1])

    def xy_at(self, time_s: Floats) -> Floats:
        """Return (n, 2) positions. Before and after the walk, its ends stand in."""
        return np.column_stack([np.interp(time_s, self.time_s, axis) for axis in (self.x, self.y)])

    def floor_at(self, time_s: Floats) -> NDArray[np.str_]:
        return self.floor[self._nearest_waypoint(time_s)]

    def moving_at(self, time_s: Floats) -> Bools:
        moves = np.hypot(np.diff(self.x), np.diff(self.y)) > 0
        return np.concatenate(([False], moves, [False]))[np.searchsorted(self.time_s, time_s)]

    def delayed(self, delay_s: float) -> Self:
        return type(self)(self.time_s + delay_s, self.x, self.y, self.floor)

    def between(self, start_s: float, end_s: float) -> Self:
        """Return the part of the walk that lies between two times."""
        time_s = np.unique(np.clip(self.time_s, start_s, end_s))
        x, y = self.xy_at(time_s).T
        return type(self)(time_s, x, y, self.floor_at(time_s))

    def truth(self, device: str = "device") -> pl.DataFrame:
        """Return `time, device, x, y, floor` at each half second, from end to end."""
        first, last = self.start_s / TRUTH_EVERY_S, self.end_s / TRUTH_EVERY_S
        time_s = np.arange(math.floor(first), math.ceil(last) + 1, dtype=np.float64) * TRUTH_EVERY_S
        x, y = self.xy_at(time_s).T
        names = pl.Series([device]).new_from_index(0, len(time_s))
        floor = pl.Series(self.floor.tolist()).gather(self._nearest_waypoint(time_s))
        return pl.DataFrame({"time": time_s, "device": names, "x": x, "y": y, "floor": floor})

    def _nearest_waypoint(self, time_s: Floats) -> Ints:
        return np.searchsorted((self.time_s[:-1] + self.time_s[1:]) / 2, time_s)
