"""Where one device is over time, and the ways that people can walk through a site."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Self

import numpy as np
import polars as pl
import shapely
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree

from radiofix.errors import InputError
from radiofix.kernels.arrays import Bools, Codes, Floats, Ints, owners_of, starts_of
from radiofix.simulation.geometry import area_of, crossed_weight, edges_of
from radiofix.site.layout import polygon
from radiofix.site.schema import Floor, Point, Site

WALKING_M_S = 1.4
TRUTH_EVERY_S = 0.5
_REACH_SPACINGS = 3.2
_FLIGHT_M = 6.0  # Climbing a storey takes as long as walking this much farther.
_STAIR_INSET = 0.2
_PACE_SPREAD = 0.1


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


class Roadmap:
    """Places about `spacing_m` apart, joined by lines that keep `clearance_m` from everything.

    A flight of stairs is a rectangle that rises from its first side to the opposite one.
    """

    def __init__(
        self, site: Site, rng: np.random.Generator, *, spacing_m: float, clearance_m: float
    ) -> None:
        self.floor_ids = np.array(site.floor_ids)
        self._sway_m = clearance_m / 4
        floors = [_places_and_links(floor, rng, spacing_m, clearance_m) for floor in site.floors]
        starts = starts_of(np.array([len(places) for places, _ in floors]))
        self.xy, self.floor = np.vstack([places for places, _ in floors]), owners_of(starts)
        # Each floor's first two places are the foot and the head of its stairs.
        flights = [[(lower, upper + 1)] for lower, upper in pairwise(starts[:-1])]
        links = [links + start for (_, links), start in zip(floors, starts, strict=False)]
        a, b = np.vstack(links + flights).T
        a, b = np.concatenate((a, b)), np.concatenate((b, a))
        effort_m = _effort_m(self.xy[b] - self.xy[a], self.floor[b] - self.floor[a])
        self._graph = csr_array((effort_m, (a, b)), shape=(len(self.xy),) * 2)
        _, part = connected_components(self._graph, directed=False)
        self.reachable = np.flatnonzero(part == np.bincount(part).argmax())
        self._next_toward: dict[int, Codes] = {}
        self.in_zone: dict[str, Ints] = {}
        for zone in site.zones:
            places = self.on_floor(zone.floor or site.floor_ids[0])
            inside = shapely.contains_xy(polygon(zone.outline), *self.xy[places].T)
            self.in_zone[zone.id] = places[inside]

    def on_floor(self, floor: str) -> Ints:
        places: Ints = self.reachable[self.floor_ids[self.floor[self.reachable]] == floor]
        return places

    def nearest(self, point: Point) -> int:
        return int(self.reachable[np.hypot(*(self.xy[self.reachable] - point).T).argmin()])

    def tour(
        self, stops: list[int], stay_s: Floats, speed_m_s: float, rng: np.random.Generator
    ) -> Walk:
        """Walk from stop to stop by the shortest ways, from time 0, and stay at each."""
        way, arrivals = [stops[0]], [0]
        for stop in stops[1:]:
            toward = self._toward(stop)
            while way[-1] != stop:
                way.append(toward[way[-1]])
            arrivals.append(len(way) - 1)
        places = np.array(way)
        # Swaying by less than the clearance gives everyone a line of their own that hits nothing.
        xy = self.xy[places] + rng.uniform(-self._sway_m, self._sway_m, (len(places), 2))
        effort_m = _effort_m(np.diff(xy, axis=0), np.diff(self.floor[places]))
        steps_s = np.zeros((len(places), 2))  # to reach each place, and to stay there
        steps_s[1:, 0] = effort_m / (speed_m_s * rng.lognormal(0, _PACE_SPREAD, len(effort_m)))
        np.add.at(steps_s[:, 1], arrivals, stay_s)
        x, y = np.repeat(xy, 2, axis=0).T
        return Walk(np.cumsum(steps_s), x, y, np.repeat(self.floor_ids[self.floor[places]], 2))

    def _toward(self, goal: int) -> Codes:
        if goal not in self._next_toward:
            _, previous = dijkstra(self._graph, indices=[goal], return_predecessors=True)
            self._next_toward[goal] = previous[0]
        return self._next_toward[goal]


def _effort_m(across_xy: Floats, storeys: Codes) -> Floats:
    effort_m: Floats = np.hypot(*across_xy.T) + _FLIGHT_M * np.abs(storeys)
    return effort_m


def _places_and_links(
    floor: Floor, rng: np.random.Generator, spacing_m: float, clearance_m: float
) -> tuple[Floats, Ints]:
    solid = shapely.union(area_of(floor.obstacles), shapely.MultiLineString(floor.walls))
    free = shapely.difference(
        area_of([floor.outline]).buffer(-clearance_m),
        solid.buffer(clearance_m, cap_style="square", join_style="mitre"),
    )
    left, bottom, right, top = free.bounds
    cells = np.mgrid[left:right:spacing_m, bottom:top:spacing_m].reshape(2, -1).T
    scattered = cells + rng.uniform(0, spacing_m, cells.shape)
    # Places by the corners make sure of a way through each door and aisle.
    corners = shapely.get_coordinates(free.buffer(-clearance_m / 10, join_style="mitre"))
    places = np.vstack(
        (
            _stair_ends(floor),
            np.unique(corners, axis=0),
            scattered[shapely.contains_xy(free, *scattered.T)],
        )
    )
    pairs = KDTree(places).query_pairs(_REACH_SPACINGS * spacing_m, output_type="ndarray")
    rim = edges_of(free)
    blocked = crossed_weight(places[pairs[:, 0]], places[pairs[:, 1]], rim, np.ones(rim.shape[1]))
    return places, pairs[blocked == 0]


def _stair_ends(floor: Floor) -> Floats:
    if not floor.stairs:
        return np.empty((0, 2))
    ends: Floats = np.array(floor.stairs[0]).reshape(2, 2, 2).mean(axis=1)
    return ends + _STAIR_INSET * (ends[::-1] - ends)
