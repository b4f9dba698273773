"""The simulated radio: its parameters, and what shelves, walls and floor slabs take from it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from radiofix.kernels.arrays import Floats
from radiofix.simulation.geometry import area_of, crossed_weight, edges_of
from radiofix.site.layout import DEVICE_HEIGHT_M, Layout
from radiofix.site.schema import Floor

_STAIR_WELL_SAVING = 0.65  # the share of a slab's loss that the opening saves
_STAIR_WELL_REACH_M = 1.5


@dataclass(frozen=True, slots=True, kw_only=True)
class Radio:
    """A spread is a standard deviation. The defaults are the store's WiFi."""

    one_metre_dbm: float = -21.0
    exponent: float = 3.6  # steep, for the clutter that no plan shows
    obstacle_db: float = 1.0
    wall_db: float = 5.0
    outer_wall_db: float = 8.0
    slab_db: float = 13.0
    shadow_spread_db: float = 4.0
    shadow_length_m: float = 5.0
    # Steady over scattered power: 0 is Rayleigh fading and infinity is none. The echoes around a
    # still device barely change, so most of their effect is part of the shadowing.
    still_rice_factor: float = 30.0
    moving_rice_factor: float = 3.0
    body_db: float = 3.0  # toward anchors straight behind whoever carries the device
    grip_db: float = 21.0  # toward every anchor, at the worst of hand, pocket and bag
    gain_spread_db: float = 6.0
    power_spread_db: float = 4.0
    sensitivity_dbm: float = -82.0  # where half of the packets are decoded
    sensitivity_spread_db: float = 1.5
    packet_loss: float = 0.04


STORE_WIFI = Radio()
HOME_BLUETOOTH = Radio(
    one_metre_dbm=-56.0,
    exponent=2.0,
    wall_db=4.0,
    shadow_length_m=1.5,
    still_rice_factor=4.0,  # Bluetooth hops between channels, each with its own fade.
    moving_rice_factor=1.0,
    body_db=7.0,
    grip_db=5.0,
    gain_spread_db=3.0,
    sensitivity_dbm=-95.0,
    packet_loss=0.2,
)


@dataclass(frozen=True, slots=True)
class _Storey:
    edges: Floats
    edge_db: Floats
    stairs: BaseGeometry

    @classmethod
    def of(cls, floor: Floor | None, radio: Radio) -> Self:
        if floor is None:
            return cls(np.empty((4, 0)), np.empty(0), area_of(()))
        kinds = (
            (edges_of(area_of(floor.obstacles)), radio.obstacle_db / 2),  # half in, half out
            (edges_of(shapely.MultiLineString(floor.walls)), radio.wall_db),
            (edges_of(area_of([floor.outline])), radio.outer_wall_db),
        )
        return cls(
            np.ascontiguousarray(np.hstack([edges for edges, _ in kinds])),
            np.concatenate([np.full(edges.shape[1], float(loss)) for edges, loss in kinds]),
            area_of(floor.stairs),
        )

    def slab_share(self, xy: Floats) -> Floats:
        """Return how much of a whole slab's loss this storey's own has at each point."""
        if self.stairs.is_empty:
            return np.ones(len(xy))
        away_m = shapely.distance(self.stairs, shapely.points(xy))
        return 1 - _STAIR_WELL_SAVING * np.exp(-away_m / _STAIR_WELL_REACH_M)


def obstruction_db(layout: Layout, radio: Radio, xy: Floats, floor: int) -> Floats:
    """Return the loss along the line from each device position to each anchor: (n, anchors)."""
    site = layout.site
    storeys = [_Storey.of(plan, radio) for plan in site.floors or [None] * len(layout.floor_ids)]
    height_m = DEVICE_HEIGHT_M if site.device_height is None else site.device_height
    slab_z = layout.device_z - height_m
    loss_db = np.zeros((len(layout.anchor_ids), len(xy)))
    for loss, xyz, last in zip(loss_db, layout.anchor_xyz, layout.anchor_floor, strict=True):
        # The line meets each storey's walls only while it is between that storey's slabs.
        step, rise_m = (1 if last > floor else -1), xyz[2] - layout.device_z[floor]
        start = xy
        for storey in range(floor, last, step):
            upper = max(storey, storey + step)
            along = np.clip((slab_z[upper] - layout.device_z[floor]) / (rise_m or 1.0), 0, 1)
            end = xy + along * (xyz[:2] - xy)
            loss += crossed_weight(start, end, storeys[storey].edges, storeys[storey].edge_db)
            loss += radio.slab_db * storeys[upper].slab_share(end)
            start = end
        end = np.tile(xyz[:2], (len(xy), 1))
        loss += crossed_weight(start, end, storeys[last].edges, storeys[last].edge_db)
    return loss_db.T
