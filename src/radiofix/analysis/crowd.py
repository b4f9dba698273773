"""Which devices are visitors, and which are fixed equipment or only passing."""

import numpy as np
import shapely

from radiofix.analysis.timeline import Timeline
from radiofix.core.arrays import Codes, Floats
from radiofix.core.layout import polygon

VISITOR, FIXED, PASSING = range(3)
SHORTEST_VISIT_S = 30.0
FIXED_FOR_S = 2 * 3600.0
FIXED_WITHIN_M = 3.0
_EDGE_M = 0.1


def kinds_of(timeline: Timeline) -> Codes:
    """Return each device's kind. One that was never placed is passing."""
    device, seconds = timeline.row_device, timeline.seconds
    total = np.bincount(device, seconds, len(timeline.device_ids))

    def mean(values: Floats) -> Floats:
        return np.bincount(device, values * seconds, len(total)) / np.maximum(total, 1e-9)

    spread = sum(mean((axis - mean(axis)[device]) ** 2) for axis in timeline.xy.T)
    # Methods with no outside pin a passer-by to the outline, or put it beyond.
    inside = np.ones(len(device))
    for number, floor in enumerate(timeline.site.floors):
        shapely.prepare(area := polygon(floor.outline).buffer(-_EDGE_M))
        rows = (timeline.floor == number) & np.isnan(timeline.radius)
        inside[rows] = shapely.contains_xy(area, timeline.xy[rows, 0], timeline.xy[rows, 1])
    passing = (total < SHORTEST_VISIT_S) | (mean(inside) < 0.25)
    fixed = (total >= FIXED_FOR_S) & (np.sqrt(spread) <= FIXED_WITHIN_M)
    return np.select([fixed, passing], [FIXED, PASSING], VISITOR).astype(np.int32)
