"""Which anchors are working. A dead one's silence must not be read as "far away"."""

import numpy as np
from numpy.typing import NDArray

from radiofix.core.arrays import Codes, Floats, Ints, Singles
from radiofix.core.compiled import kernel
from radiofix.core.errors import log
from radiofix.core.layout import Layout

EPOCH_S = 30
WORKING, SILENT, STUCK = range(3)
Status = NDArray[np.int8]

_NEIGHBOURS = 4
# Readings that its neighbours took while an anchor took none: to ignore it, and to say so.
_MISSED_TO_IGNORE, _MISSED_TO_NAME = 20, 150
_REPEATS_TO_IGNORE = 40
_LIVELY_RANGE_DB = 6.0


def epoch_of(time: Floats) -> Ints:
    return (np.ceil(time).astype(np.int64) - 1) // EPOCH_S


def no_activity(epochs: int, anchors: int) -> Singles:
    """Return each anchor's count and lowest and highest level: (epochs, 3, anchors)."""
    return np.full((epochs, 3, anchors), [[0], [np.inf], [-np.inf]], np.float32)


@kernel
def add_activity(
    out: Singles, epoch: Ints, starts: Ints, anchor: Codes, level: Floats, count: Floats
) -> None:
    """Take in groups of levels, each group of one epoch. Without counts, each level is one."""
    for group in range(len(epoch)):
        own = out[epoch[group]]
        for i in range(starts[group], starts[group + 1]):
            a = anchor[i]
            own[0, a] += count[i] if len(count) else 1.0
            own[1, a], own[2, a] = min(own[1, a], level[i]), max(own[2, a], level[i])


class AnchorWatch:
    """Judges each anchor, epoch by epoch, beside its nearest neighbours."""

    def __init__(self, layout: Layout, *, named: set[int] | None = None) -> None:
        self._ids = layout.anchor_ids
        self._named = set() if named is None else named
        # A floor between two anchors parts them far more than its height does.
        place = np.column_stack(
            (layout.anchor_xyz[:, :2], 10 * layout.device_z[layout.anchor_floor])
        )
        self._near = np.array(
            [np.argsort(((place - own) ** 2).sum(axis=1))[1 : _NEIGHBOURS + 1] for own in place]
        )
        self._missed, self._repeats, self._value = np.zeros((3, len(place)))
        self.status: Status = np.zeros(len(place), np.int8)

    def update(self, epoch_activity: Singles) -> Status:
        if len(self._ids) < 3:
            return self.status
        count, low, high = epoch_activity
        heard, steady = count > 0, high - low < 1e-6
        around = np.sort(count[self._near], axis=1)[:, 1]  # One neighbour may be dead too.
        self._missed = np.where(heard, 0, self._missed + around)
        lively = ((high - low)[self._near] >= _LIVELY_RANGE_DB).sum(axis=1) >= 2
        same = steady & (~heard | (np.abs(low - self._value) < 1e-6))
        self._repeats = self._repeats * same + count * (steady & lively)
        self._value = np.where(heard, low, self._value)
        stuck = self._repeats >= _REPEATS_TO_IGNORE
        silent = np.where(self._missed >= _MISSED_TO_IGNORE, SILENT, WORKING)
        self.status = np.where(stuck, STUCK, silent).astype(np.int8)
        for a in (
            set(np.flatnonzero(stuck | (self._missed >= _MISSED_TO_NAME)).tolist()) - self._named
        ):
            self._named.add(a)
            fault = f"repeats {self._value[a]:.0f} dBm" if stuck[a] else "is silent"
            log.warning(
                f"Anchor {self._ids[a]!r} {fault} while those around it hear changing signals. "
                "It is left out for as long as that lasts."
            )
        return self.status


def status_in_hindsight(layout: Layout, activities: Singles) -> Status:
    """Return (epochs, anchors). Watching both ways also catches the start of a fault."""
    named: set[int] = set()
    onward, backward = AnchorWatch(layout, named=named), AnchorWatch(layout, named=named)
    early = [onward.update(epoch) for epoch in activities]
    late = [backward.update(epoch) for epoch in activities[::-1]]
    status: Status = np.maximum(early, late[::-1])
    return status
