"""One phone, standing at known places in turn."""

import numpy as np
import polars as pl

from radiofix.simulation.hearing import readings_table, receive
from radiofix.simulation.roadmap import Roadmap
from radiofix.simulation.scatter import spread_out
from radiofix.simulation.traffic import steady_times
from radiofix.simulation.walk import Walk
from radiofix.simulation.world import World

_PACKETS_PER_POINT = 50
_PACKETS_PER_S = 4 / 3
_BETWEEN_POINTS_S = 30.0


def survey_of(
    world: World, roadmap: Roadmap, points_per_floor: int, rng: np.random.Generator
) -> pl.DataFrame:
    """Return readings with `x, y, floor`. Each point has a device id of its own."""
    stand_s = _PACKETS_PER_POINT / _PACKETS_PER_S
    received: dict[str, pl.DataFrame] = {}
    points = []
    for floor in world.layout.floor_ids:
        places = roadmap.xy[roadmap.on_floor(floor)].round(2)
        for x, y in places[spread_out(places, points_per_floor, 4, rng)].tolist():
            start_s = len(received) * (stand_s + _BETWEEN_POINTS_S)
            time_s = steady_times(start_s, start_s + stand_s, rng, packets_per_s=_PACKETS_PER_S)
            device = f"survey-{len(received) + 1:03}"
            received[device] = receive(world, Walk(start_s, x, y, floor), time_s, 0.0, rng)
            points.append({"device": device, "x": x, "y": y, "floor": floor})
    readings = readings_table(world, received)
    return readings.join(pl.DataFrame(points), on="device", maintain_order="left")
