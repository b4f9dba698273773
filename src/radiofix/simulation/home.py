"""A 12 x 9 m home of three floors with 9, 2 and 2 anchors, and the people who live in it."""

import numpy as np

from radiofix.simulation.geometry import rectangle
from radiofix.simulation.walk import Roadmap, Walk
from radiofix.site.layout import STOREY_M
from radiofix.site.schema import Anchor, Floor, Line, Site, Zone

_Box = tuple[float, float, float, float]  # left, bottom, right, top

_HALL: _Box = (4.5, 0, 7.5, 9)
_FOUR_ROOMS: tuple[_Box, ...] = ((0, 0, 4.5, 5), (0, 5, 4.5, 9), (7.5, 0, 12, 4), (7.5, 4, 12, 9))
_TWO_ROOMS: tuple[_Box, ...] = ((0, 0, 4.5, 9), (7.5, 0, 12, 9))
_HALLS = ("hall", "landing", "attic-landing")
_ROOMS = (
    dict(zip(("living-room", "dining-room", "study", "kitchen"), _FOUR_ROOMS, strict=True)),
    dict(zip(("bedroom", "nursery", "bathroom", "guest-room"), _FOUR_ROOMS, strict=True)),
    dict(zip(("studio", "box-room"), _TWO_ROOMS, strict=True)),
)
_FURNITURE: tuple[tuple[_Box, ...], ...] = (
    ((0, 1.5, 0.9, 3.7), (1.4, 6.5, 3, 7.5), (11.4, 4, 12, 9), (9.5, 0, 11.3, 0.8)),
    ((0, 1.6, 2, 3.4), (11.2, 0, 12, 1.8), (10, 6, 12, 7.4)),
    ((0, 4, 0.8, 6),),
)
_ANCHORED_ROOMS = (
    ("living-room", "living-room", "dining-room", "dining-room", "study", "study", "kitchen",
     "kitchen", "hall"),
    ("bedroom", "guest-room"),
    ("studio", "box-room"),
)  # fmt: skip
_STAIRS: _Box = (6.3, 5.5, 7.5, 9)
_DOOR_M = 0.9
_STAY_S = (15.0, 240.0)  # Short enough for ten minutes to take in every floor.


def home_site(rng: np.random.Generator) -> Site:
    """Return the home. The plan is always the same; the anchors' places are drawn."""
    floors, zones, anchors = [], [], []
    for level, rooms in enumerate(_ROOMS):
        floor, boxes = str(level), rooms | {_HALLS[level]: _HALL}
        floors.append(
            Floor(
                id=floor,
                elevation=level * STOREY_M,
                outline=rectangle(0, 0, 12, 9),
                obstacles=tuple(rectangle(*box) for box in _FURNITURE[level]),
                walls=tuple(wall for box in rooms.values() for wall in _walls(box)),
                stairs=(rectangle(*_STAIRS),),
            )
        )
        zones += [Zone(id=name, outline=rectangle(*b), floor=floor) for name, b in boxes.items()]
        for i, room in enumerate(_ANCHORED_ROOMS[level]):
            number = _ANCHORED_ROOMS[level][: i + 1].count(room)
            x, y, z = _by_a_wall(boxes[room], rng, at_back=number == 2)
            anchors.append(Anchor(id=f"{room}-{number}", x=x, y=y, z=z, floor=floor))
    return Site(
        name="Simulated home", floors=tuple(floors), anchors=tuple(anchors), zones=tuple(zones)
    )


def resident_walk(roadmap: Roadmap, duration_s: float, rng: np.random.Generator) -> Walk:
    """From room to room, in rounds: one room on each floor, then two anywhere."""
    stay_s = np.empty(0)
    while stay_s.sum() < duration_s:
        more_s = rng.lognormal(np.log(60), 0.7, 5 + len(stay_s))
        stay_s = np.append(stay_s, np.clip(more_s, *_STAY_S))
    stay_s = stay_s[: np.searchsorted(np.cumsum(stay_s), duration_s) + 1]
    levels: list[int] = []
    while len(levels) < len(stay_s):
        levels += [*rng.permutation(len(_ROOMS)), *rng.integers(len(_ROOMS), size=2)]
    rooms = [rng.choice(list(_ROOMS[level])) for level in levels[: len(stay_s)]]
    stops = [int(rng.choice(roadmap.in_zone[room])) for room in rooms]
    return roadmap.tour(stops, stay_s, rng.uniform(0.8, 1.1), rng).between(0, duration_s)


def _walls(room: _Box) -> list[Line]:
    """Return the wall to the hall, on both sides of its door, and any wall to the room in front."""
    left, bottom, right, top = room
    x, door = (right if right == _HALL[0] else left), bottom + 0.4
    walls: list[Line] = [((x, bottom), (x, door)), ((x, round(door + _DOOR_M, 2)), (x, top))]
    return [*walls, ((left, bottom), (right, bottom))] if bottom else walls


def _by_a_wall(room: _Box, rng: np.random.Generator, *, at_back: bool) -> list[float]:
    left, bottom, right, top = room
    gap_m = rng.uniform(0.15, 0.5)
    x, y = rng.uniform(left + 0.3, right - 0.3), top - gap_m if at_back else bottom + gap_m
    return [round(value, 2) for value in (x, y, rng.uniform(0.4, 1.8))]
