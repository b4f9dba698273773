"""Which devices are visitors, and which are fixed equipment, only passing, or the site's own."""

import numpy as np
import shapely

from radiofix.analysis.timeline import Timeline
from radiofix.data.ids import Labels
from radiofix.data.pseudonyms import is_pseudonym, load_key, pseudonym
from radiofix.kernels.arrays import Bools, Codes, Floats
from radiofix.site.layout import polygon

VISITOR, FIXED, PASSING, OWN = range(4)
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
    kinds = np.select([_is_own(timeline), fixed, passing], [OWN, FIXED, PASSING], VISITOR)
    return kinds.astype(np.int32)


def _is_own(timeline: Timeline) -> Bools:
    """A track may have the site's devices under their ids, or under this user's pseudonyms."""
    own = [device.id for device in timeline.site.devices]
    if own and any(map(is_pseudonym, timeline.device_ids)):
        key = load_key()
        own += [pseudonym(device, key) for device in own]
    return Labels.each(timeline.device_ids).codes_in(own) >= 0
