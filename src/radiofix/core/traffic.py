"""Any number of readings, in order of device and time, a batch at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from radiofix.core.arrays import Floats
from radiofix.core.ids import Labels, id_key
from radiofix.core.readings import Readings, sample_from
from radiofix.core.rows import Recording
from radiofix.core.shelf import Shelf


@dataclass(frozen=True, slots=True, kw_only=True)
class Traffic:
    """A device's readings may run on from one batch into the next, under the same name."""

    batches: tuple[Callable[[], Recording], ...]
    anchor_ids: tuple[str, ...]
    dated: bool
    heard: Floats  # (3, anchors): each one's count of readings, and its first and last time
    lone: Labels | None = None  # as in a `Recording`

    @classmethod
    def of(cls, batches: Iterable[Recording]) -> Self:
        """Keep one batch or more. One alone stays in memory, however large it is."""
        shelf, kept, tallies = Shelf(), list[Callable[[], Recording]](), []
        for batch in batches:
            kept.append(shelf.put(batch, rows=len(batch.readings.time) if kept else 0))
            tallies.append(_heard(batch.readings))
        count, first, last = np.swapaxes(tallies, 0, 1)
        return cls(
            batches=tuple(kept),
            anchor_ids=batch.readings.anchor_ids,
            dated=batch.dated,
            heard=np.array([count.sum(axis=0), first.min(axis=0), last.max(axis=0)]),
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

    def sample(self, most: int, excerpt: int) -> Readings:
        return sample_from(self.__iter__, most, excerpt)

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
