"""Any number of readings, in order of device and time, a batch at a time."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from radiofix.batch.rows import Recording
from radiofix.batch.spill import Shelf
from radiofix.data.ids import Labels, id_key
from radiofix.data.readings import Readings
from radiofix.kernels.arrays import Floats

_GLIMPSE, _GLIMPSE_EXCERPT = 200_000, 2000


@dataclass(frozen=True, slots=True, kw_only=True)
class Traffic:
    """A device's readings may run on from one batch into the next, under the same name."""

    batches: tuple[Callable[[], Recording], ...]
    anchor_ids: tuple[str, ...]
    dated: bool
    heard: Floats  # (3, anchors): each one's count of readings, and its first and last time
    glimpse: Readings  # an even sample, for checks
    lone: Labels | None = None  # as in a `Recording`

    @classmethod
    def of(cls, batches: Iterable[Recording], *, rows: int = 0) -> Self:
        """Keep one batch or more, of about `rows` in all. The first stays in memory."""
        shelf, kept, tallies, glimpses = Shelf(), list[Callable[[], Recording]](), [], []
        for batch in batches:
            readings, size = batch.readings, len(batch.readings.time)
            kept.append(shelf.put(batch, rows=size if kept else 0))
            tallies.append(_heard(readings))
            share = math.ceil(_GLIMPSE * size / max(rows, size, 1))
            glimpses.append(readings.sample(share, _GLIMPSE_EXCERPT) if size else readings)
        count, first, last = np.swapaxes(tallies, 0, 1)
        return cls(
            batches=tuple(kept),
            anchor_ids=readings.anchor_ids,
            dated=batch.dated,
            heard=np.array([count.sum(axis=0), first.min(axis=0), last.max(axis=0)]),
            glimpse=Readings.joined(glimpses),
        )

    def __iter__(self) -> Iterator[Readings]:
        return (batch().readings for batch in self.batches)

    @property
    def count(self) -> int:
        return int(self.heard[0].sum())

    @property
    def span(self) -> tuple[float, float]:
        return self.heard[1].min(), self.heard[2].max()

    def whole(self) -> Recording:
        (only,) = self.batches
        return replace(only(), lone=self.lone)

    def device_ids(self, like: Iterable[str] | None = None) -> tuple[str, ...]:
        """Return the devices that some names could mean, or all. An only device always counts."""
        keys = None if like is None else {id_key(name).casefold() for name in like}
        found: dict[str, None] = {}
        few: set[str] = set()
        for readings in self:
            names = readings.device_ids
            few.update(names[:2])
            found |= dict.fromkeys(n for n in names if keys is None or id_key(n).casefold() in keys)
        return tuple(few if len(few) == 1 else found)


def _heard(readings: Readings) -> Floats:
    anchors = len(readings.anchor_ids)
    first, last = np.full((2, anchors), [[np.inf], [-np.inf]])
    np.minimum.at(first, readings.anchor, readings.time)
    np.maximum.at(last, readings.anchor, readings.time)
    return np.array([np.bincount(readings.anchor, minlength=anchors), first, last])
