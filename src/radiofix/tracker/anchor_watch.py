"""Which anchors are working. A dead one's silence must not be read as "far away"."""

import numpy as np
from numpy.typing import NDArray

from radiofix.errors import log
from radiofix.kernels.arrays import Codes, Floats, Ints, Singles
from radiofix.kernels.compiled import kernel
from radiofix.site.layout import Layout

EPOCH_S = 30
WORKING, SILENT, STUCK = range(3)
Status = NDArray[np.int8]

_NEIGHBOURS, _WITNESSES = 4, 12
_MISSED_TO_IGNORE = 20  # readings that its neighbours took while an anchor took none
_DUE_TO_NAME = 40  # readings that it should have taken
_AS_FAR, _CLEAR_DBM = 0.9, -85.0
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
    """Judges each anchor, epoch by epoch, beside its nearest neighbours.

    Ignoring a sound anchor costs little, so `status` is quick to. `faults` has only those that
    the evidence accuses.
    """

    def __init__(self, layout: Layout, *, named: set[int] | None = None) -> None:
        self._ids = layout.anchor_ids
        self._named = set() if named is None else named
        # A floor between two anchors parts them far more than its height does.
        place = np.column_stack(
            (layout.anchor_xyz[:, :2], 10 * layout.device_z[layout.anchor_floor])
        )
        self._near = np.array(
            [np.argsort(((place - own) ** 2).sum(axis=1))[1 : _WITNESSES + 1] for own in place]
        )
        self._xy, self._storey = layout.anchor_xyz[:, :2], layout.storey[layout.anchor_floor]
        self._missed, self._due, self._repeats, self._value = np.zeros((4, len(place)))
        self._taken, self._offered = np.full((2, len(place)), float(_DUE_TO_NAME))
        self.faults: Status = np.zeros(len(place), np.int8)
        self.status: Status = np.zeros(len(place), np.int8)

    def update(self, epoch_activity: Singles) -> Status:
        if len(self._ids) < 3:
            return self.status
        count, low, high = epoch_activity
        heard, steady = count > 0, high - low < 1e-6
        near = self._near[:, :_NEIGHBOURS]
        around = np.sort(count[near], axis=1)[:, 1]  # One neighbour may be dead too.
        self._missed = np.where(heard, 0, self._missed + around)
        lively = ((high - low)[near] >= _LIVELY_RANGE_DB).sum(axis=1) >= 2
        same = steady & (~heard | (np.abs(low - self._value) < 1e-6))
        self._repeats = self._repeats * same + count * (steady & lively)
        self._value = np.where(heard, low, self._value)
        stuck = self._repeats >= _REPEATS_TO_IGNORE
        silent = np.where(self._missed >= _MISSED_TO_IGNORE, SILENT, WORKING)
        self.status = np.where(stuck, STUCK, silent).astype(np.int8)
        offered = np.minimum(around, self._heard_farther_off(count, high))
        self._taken, self._offered = (
            self._taken + np.minimum(count, offered),
            self._offered + offered * heard,
        )
        self._due = np.where(heard, 0, self._due + offered * self._taken / self._offered)
        self.faults = self.status * (stuck | (self._due >= _DUE_TO_NAME))
        for a in set(np.flatnonzero(self.faults).tolist()) - self._named:
            self._named.add(a)
            fault = f"repeats {self._value[a]:.0f} dBm" if stuck[a] else "is silent"
            log.warning(
                f"Anchor {self._ids[a]!r} {fault} while those around it hear devices. "
                "It is left out for as long as that lasts."
            )
        return self.status

    def _heard_farther_off(self, count: Singles, high: Singles) -> Floats:
        """Return how many readings two anchors took clearly, from no nearer than each anchor is.

        A silence says nothing if the devices were out of reach. They are by the loudest neighbour.
        """
        near = self._near
        loudest = np.take_along_axis(near, high[near].argmax(axis=1)[:, None], 1)
        others, own = near[loudest[:, 0]], np.arange(len(near))[:, None]

        across_m, own_m = (
            np.linalg.norm(self._xy[anchor] - self._xy[loudest], axis=2) for anchor in (others, own)
        )
        slabs, own_slabs = (np.abs(self._storey[a] - self._storey[loudest]) for a in (others, own))
        as_far = (across_m >= _AS_FAR * own_m) & (slabs >= own_slabs)
        clear = count[others] * (as_far & (high[others] >= _CLEAR_DBM))
        return np.sort(clear, axis=1)[:, -2].astype(np.float64)


def status_in_hindsight(layout: Layout, activities: Singles) -> tuple[Status, Status]:
    """Return status and faults as (epochs, anchors). Watching both ways catches a fault's start."""
    named: set[int] = set()
    onward, backward = AnchorWatch(layout, named=named), AnchorWatch(layout, named=named)
    early = [(onward.update(epoch), onward.faults) for epoch in activities]
    late = [(backward.update(epoch), backward.faults) for epoch in activities[::-1]]
    status, faults = np.maximum(early, late[::-1]).swapaxes(0, 1).copy()
    return status, faults
