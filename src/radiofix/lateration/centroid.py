"""The power-weighted centroid: the baseline, and where lateration starts."""

import math

import numpy as np

from radiofix.data.packets import Packets
from radiofix.kernels.arrays import Codes, Floats, Ints
from radiofix.kernels.compiled import kernel
from radiofix.site.layout import Layout

_NEPERS_PER_DB = math.log(10) / 10


def weighted_centroid(packets: Packets, layout: Layout) -> tuple[Floats, Codes]:
    """Return each packet's mean anchor position, by milliwatts, and its loudest floor."""
    milliwatts = np.exp(packets.rssi * _NEPERS_PER_DB)
    return _centroids(
        packets.starts, packets.anchor, milliwatts, layout.anchor_xyz, layout.anchor_floor
    )


@kernel
def _centroids(
    starts: Ints, anchor: Codes, weight: Floats, anchor_xyz: Floats, anchor_floor: Codes
) -> tuple[Floats, Codes]:
    xy = np.empty((len(starts) - 1, 2))
    floor = np.full(len(starts) - 1, -1, np.int32)
    for packet in range(len(floor)):
        x = y = total = loudest = 0.0
        for i in range(starts[packet], starts[packet + 1]):
            x += weight[i] * anchor_xyz[anchor[i], 0]
            y += weight[i] * anchor_xyz[anchor[i], 1]
            total += weight[i]
            if weight[i] > loudest:
                loudest, floor[packet] = weight[i], anchor_floor[anchor[i]]
        xy[packet, 0], xy[packet, 1] = x / total, y / total  # NaN for an empty packet
    return xy, floor
