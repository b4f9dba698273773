"""A track of any size and in any order, as groups that each hold their devices whole."""

import zlib
from collections.abc import Iterable, Iterator

import numpy as np

from radiofix.batch.spill import Partitions, in_groups
from radiofix.data.ids import Labels, id_key
from radiofix.data.positions import Positions
from radiofix.kernels.arrays import group_by

GROUP_ROWS = 500_000
_PARTITIONS = 256
_READINGS_A_ROW = 2  # in memory


class Tracks:
    def __init__(self, parts: Iterable[Positions]) -> None:
        self.rows = self.placed = 0
        self.dated = False
        self.extent = np.array([[np.inf, np.inf], [-np.inf, -np.inf]])
        self._partitions = Partitions[int, Positions]()
        last = None
        for part in parts:
            if last is None:
                self.source = part.source
            else:
                self._distribute(last)
            self._note(last := part)
        assert last is not None
        self._only = None if self._partitions.rows else last
        if not self._only:
            self._distribute(last)

    def __iter__(self) -> Iterator[Positions]:
        if self._only:
            yield self._only
        rows = self._partitions.rows
        for keys in in_groups(sorted(rows), _READINGS_A_ROW * GROUP_ROWS, rows.__getitem__):
            yield Positions.joined([part for key in keys for part in self._partitions[key]])

    def around(self, device: str) -> Positions:
        """Return some devices, among which is the given one if it is anywhere."""
        parts = self._partitions[_partition_of(device)]
        return Positions.joined(parts) if parts else next(iter(self))

    def _note(self, part: Positions) -> None:
        self.rows += len(part.time)
        self.placed += int(np.count_nonzero(~np.isnan(part.xy[:, 0])))
        self.dated |= part.dated
        for axis, (low, high) in enumerate(self.extent.T):
            values = part.xy[:, axis]
            self.extent[:, axis] = (
                np.fmin.reduce(values, initial=low),
                np.fmax.reduce(values, initial=high),
            )

    def _distribute(self, part: Positions) -> None:
        device = part.device or Labels.same("device", len(part.time))
        partition = np.array([_partition_of(name) for name in device.names], np.int32)[device.codes]
        order, starts = group_by(partition, _PARTITIONS)
        for number in np.flatnonzero(np.diff(starts)).tolist():
            rows = order[starts[number] : starts[number + 1]]
            self._partitions.put(number, part.taken(rows), rows=_READINGS_A_ROW * len(rows))


def _partition_of(device: str) -> int:
    return zlib.crc32(id_key(device).casefold().encode()) % _PARTITIONS
