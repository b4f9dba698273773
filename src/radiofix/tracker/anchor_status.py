"""Which anchors are working. A dead one's silence must not be read as "far away"."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from radiofix.data.readings import Readings
from radiofix.errors import log
from radiofix.kernels.arrays import Codes, Floats, Ints, Singles
from radiofix.kernels.compiled import kernel
from radiofix.site.layout import Layout
from radiofix.tracker.observations import Evidence, tick_edges
from radiofix.tracker.parameters import Parameters

EPOCH_S = 30
WORKING, SILENT, STUCK = range(3)
Status = NDArray[np.int8]


def epoch_of(time: Floats) -> Ints:
    return (np.ceil(time).astype(np.int64) - 1) // EPOCH_S


class AnchorStatus(NamedTuple):
    epochs: Ints  # those with readings
    status: Status  # (epochs, anchors)

    @classmethod
    def always(cls, status: Status) -> Self:
        return cls(np.zeros(1, np.int64), status[None])

    def row_at(self, time: Floats) -> Ints:
        return np.searchsorted(self.epochs[:-1], epoch_of(time))


def activity_of(batches: Iterable[Readings], anchors: int) -> tuple[Ints, Singles]:
    """Return the epochs that have readings, and what each of the first anchors heard in each."""
    epochs, activity = np.empty(0, np.int64), no_activity(0, anchors)
    for readings in batches:
        edges = tick_edges(readings)[:-1]
        epoch = epoch_of(readings.time[edges])
        opens = np.append(True, epoch[1:] != epoch[:-1])
        if len(more := np.union1d(epochs, epoch[opens])) > len(epochs):
            known, activity = activity, no_activity(len(more), anchors)
            activity[np.searchsorted(more, epochs)], epochs = known, more
        rows = np.searchsorted(epochs, epoch[opens])
        starts = np.append(edges[opens], len(readings.time))
        add_activity(activity, rows, starts, readings.anchor, readings.rssi, np.empty(0))
    return epochs, activity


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
            if a >= own.shape[1]:
                continue
            own[0, a] += count[i] if len(count) else 1.0
            own[1, a], own[2, a] = min(own[1, a], level[i]), max(own[2, a], level[i])


class AnchorWatch:
    """Judges each anchor, epoch by epoch, beside its nearest neighbours.

    Ignoring a sound anchor costs little, so `status` is quick to. `faults` has only those that
    the evidence accuses.
    """

    def __init__(self, layout: Layout, p: Parameters, named: set[int] | None = None) -> None:
        self._ids, self._p = layout.anchor_ids, p
        self._named = set() if named is None else named
        # A floor between two anchors parts them far more than its height does.
        place = np.column_stack(
            (layout.anchor_xyz[:, :2], 10 * layout.device_z[layout.anchor_floor])
        )
        self._near = np.array(
            [np.argsort(((place - own) ** 2).sum(axis=1))[1 : p.witnesses + 1] for own in place]
        )
        self._xy, self._storey = layout.anchor_xyz[:, :2], layout.storey[layout.anchor_floor]
        self._missed, self._due, self._repeats, self._value = np.zeros((4, len(place)))
        self._taken, self._offered = np.full((2, len(place)), float(p.due_to_name))
        self.faults: Status = np.zeros(len(place), np.int8)
        self.status: Status = np.zeros(len(place), np.int8)

    def hear(self, levels: Evidence) -> None:
        activity = no_activity(1, len(self._ids))
        add_activity(activity, np.zeros(len(levels.starts) - 1, np.int64), *levels)
        self.update(activity[0])

    def update(self, epoch_activity: Singles) -> Status:
        if len(self._ids) < 3:
            return self.status
        (count, low, high), p = epoch_activity, self._p
        heard, steady = count > 0, high - low < 1e-6
        near = self._near[:, : p.neighbours]
        around = np.sort(count[near], axis=1)[:, 1]  # One neighbour may be dead too.
        self._missed = np.where(heard, 0, self._missed + around)
        lively = ((high - low)[near] >= p.lively_db).sum(axis=1) >= 2
        same = steady & (~heard | (np.abs(low - self._value) < 1e-6))
        self._repeats = self._repeats * same + count * (steady & lively)
        self._value = np.where(heard, low, self._value)
        stuck = self._repeats >= p.repeats_to_ignore
        silent = np.where(self._missed >= p.missed_to_ignore, SILENT, WORKING)
        self.status = np.where(stuck, STUCK, silent).astype(np.int8)
        offered = np.minimum(around, self._heard_farther_off(count, high))
        self._taken = self._taken + np.minimum(count, offered)
        self._offered = self._offered + offered * heard
        self._due = np.where(heard, 0, self._due + offered * self._taken / self._offered)
        is_dead = (self._missed >= p.missed_to_name) & (self._due >= p.due_to_name)
        self.faults = self.status * (stuck | is_dead)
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
        as_far = (across_m >= self._p.witness_distance * own_m) & (slabs >= own_slabs)
        clear = count[others] * (as_far & (high[others] >= self._p.clear_dbm))
        return np.sort(clear, axis=1)[:, -2].astype(np.float64)


def in_hindsight(
    layout: Layout, p: Parameters, epochs: Ints, activities: Singles
) -> tuple[AnchorStatus, Status]:
    """Return the status, and each epoch's faults. Watching both ways catches a fault's start."""
    named: set[int] = set()
    onward, backward = AnchorWatch(layout, p, named), AnchorWatch(layout, p, named)
    early = [(onward.update(epoch), onward.faults) for epoch in activities]
    late = [(backward.update(epoch), backward.faults) for epoch in activities[::-1]]
    status, faults = np.maximum(early, late[::-1]).swapaxes(0, 1).copy()
    return AnchorStatus(epochs, status), faults
