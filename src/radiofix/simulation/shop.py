"""An 84 x 110 m store with 85 ceiling sensors, its shoppers and the people who pass it."""

import numpy as np

from radiofix.simulation.geometry import rectangle, spread_out
from radiofix.simulation.walk import WALKING_M_S, Roadmap, Walk
from radiofix.site.schema import Anchor, Floor, Ring, Site, Zone

WIDTH_M, DEPTH_M = 84.0, 110.0
SENSORS = 85
USUAL_VISIT_S = 1000.0
# A loop of 496 m through the aisles.
ROUTE = (
    (28, 12), (28, 34), (4.5, 34), (4.5, 56), (28, 56), (28, 78), (4.5, 78), (4.5, 99),
    (79.5, 99), (79.5, 78), (43.9, 78), (43.9, 56), (79.5, 56), (79.5, 34), (56, 34),
    (56, 25.1), (83, 25.1), (83, 12), (28, 12),
)  # fmt: skip

_DEPARTMENTS = (  # from the front to the back, left to right
    ("produce", "bakery", "drinks"),
    ("dairy", "frozen", "pantry"),
    ("household", "health", "clothing"),
    ("toys", "electronics", "hardware"),
)
_FRONT_M, _BACK_M = 12.0, 100.0
_DEPARTMENT_M = (28.0, 22.0)
_HALF_MAIN_AISLE_M = 2.0
_SHELF_M = 1.2
_WAY_IN, _WAY_OUT = (10.0, 0.0), (22.0, 0.0)
_PAVEMENT_M = (5.0, 15.0)


def store_site(rng: np.random.Generator) -> Site:
    """Return the store. The plan is always the same; the sensors' places are drawn."""
    zones = {
        "entrance": rectangle(0, 0, 20, _FRONT_M),
        "checkout": rectangle(20, 0, 64, _FRONT_M),
        "cafe": rectangle(64, 0, WIDTH_M, _FRONT_M),
        "stock-room": rectangle(0, _BACK_M, 56, DEPTH_M),
        "garden": rectangle(56, _BACK_M, WIDTH_M, DEPTH_M),
    }
    obstacles = [rectangle(x, 4, x + 1, 9) for x in range(25, 61, 5)]  # the tills
    width, depth = _DEPARTMENT_M
    for row, names in enumerate(_DEPARTMENTS):
        for column, name in enumerate(names):
            left, bottom = column * width, _FRONT_M + row * depth
            zones[name] = rectangle(left, bottom, left + width, bottom + depth)
            obstacles += _shelves(left, bottom, front_to_back=(row + column) % 2 == 1)
    floor = Floor(
        id="0",
        outline=rectangle(0, 0, WIDTH_M, DEPTH_M),
        obstacles=tuple(obstacles),
        walls=(
            ((0, _BACK_M), (26.5, _BACK_M)),
            ((29.5, _BACK_M), (56, _BACK_M), (56, DEPTH_M)),
            ((64, 0), (64, 8)),
        ),
    )
    return Site(
        name="Simulated store",
        floors=(floor,),
        anchors=_sensors(rng),
        zones=tuple(Zone(id=name, outline=ring, floor=floor.id) for name, ring in zones.items()),
    )


def shopper_walk(roadmap: Roadmap, duration_s: float, rng: np.random.Generator) -> Walk:
    """In by the entrance, round some departments, and out by the checkout."""
    # Up one side of the store and down the other, as people shop, with some departments skipped.
    order = [row[0] for row in _DEPARTMENTS] + ["garden"]
    order += [name for row in _DEPARTMENTS[::-1] for name in row[1:]] + ["cafe"]
    wanted = rng.choice(len(order), rng.integers(2, 10), replace=False)
    wanted = np.sort(wanted)[:: rng.choice([1, -1])]
    zones = [order[i] for i in np.repeat(wanted, rng.integers(1, 6, len(wanted)))] + ["checkout"]
    stops = [int(rng.choice(roadmap.in_zone[zone])) for zone in zones]
    stay_s = np.clip(rng.lognormal(np.log(18), 1.0, len(stops)), 2, 300)
    stay_s[-1] = rng.uniform(30, 150)
    stops = [roadmap.nearest(_WAY_IN), *stops, roadmap.nearest(_WAY_OUT)]
    walk = roadmap.tour(stops, np.concatenate(([0], stay_s, [0])), _speed_m_s(rng), rng)
    return _at_some_time(walk, duration_s, rng)


def passer_walk(duration_s: float, rng: np.random.Generator) -> Walk:
    """Along the front of the store, outside it."""
    x = np.linspace(-10, WIDTH_M + 10, 9)[:: rng.choice([1, -1])]
    away_m = np.clip(rng.uniform(*_PAVEMENT_M) + rng.normal(0, 0.7, len(x)), *_PAVEMENT_M)
    walk = Walk.along(np.column_stack((x, -away_m)), speed_m_s=_speed_m_s(rng))
    return _at_some_time(walk, duration_s, rng)


def _speed_m_s(rng: np.random.Generator) -> float:
    return float(np.clip(rng.normal(WALKING_M_S, 0.15), 0.9, 1.9))


def _at_some_time(walk: Walk, duration_s: float, rng: np.random.Generator) -> Walk:
    """Place a walk in the recording, which may cut off its start or its end."""
    least_seen_s = min(walk.end_s, duration_s) / 2
    start_s = rng.uniform(least_seen_s - walk.end_s, duration_s - least_seen_s)
    return walk.delayed(start_s).between(0, duration_s)


def _shelves(left: float, bottom: float, *, front_to_back: bool) -> list[Ring]:
    """Fill a department with shelves that leave aisles of 2.6 or 3 m."""
    x0, y0 = left + _HALF_MAIN_AISLE_M, bottom + _HALF_MAIN_AISLE_M
    x1, y1 = (np.add((left, bottom), _DEPARTMENT_M) - _HALF_MAIN_AISLE_M).tolist()
    if front_to_back:
        return [rectangle(x, y0, x + _SHELF_M, y1) for x in np.linspace(x0, x1 - _SHELF_M, 7)]
    return [rectangle(x0, y, x1, y + _SHELF_M) for y in np.linspace(y0, y1 - _SHELF_M, 5)]


def _sensors(rng: np.random.Generator) -> tuple[Anchor, ...]:
    candidates = rng.uniform((1, 1), (WIDTH_M - 1, DEPTH_M - 1), (2000, 2))
    xy = candidates[spread_out(candidates, SENSORS, 8, rng)]
    xyz = np.column_stack((xy[xy[:, 1].argsort()], rng.uniform(2.8, 3.2, SENSORS))).round(2)
    return tuple(
        Anchor(id=f"sensor-{number:02}", x=x, y=y, z=z, floor="0")
        for number, (x, y, z) in enumerate(xyz.tolist(), start=1)
    )
