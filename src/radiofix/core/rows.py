"""Readings as they were read: clean, but in no order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from radiofix.core.arrays import Bools, Codes, Floats, Ints, group_by, starts_of
from radiofix.core.compiled import kernel
from radiofix.core.errors import counted, log
from radiofix.core.ids import Labels
from radiofix.core.parallel import in_parallel, shards
from radiofix.core.readings import NO_PACKET, Readings


@dataclass(frozen=True, slots=True, kw_only=True)
class Recording:
    """Readings, with the positions that their rows carry if those were asked for."""

    readings: Readings
    dated: bool
    xy: Floats | None = None
    floor: Labels | None = None
    # For scans without time: the device to show for each. In `readings`, each is its own device.
    lone: Labels | None = None

    @property
    def scan_rows(self) -> Ints:
        """For scans without time, the row that each stay came from."""
        return np.array(self.readings.stay_devices, dtype=str).astype(np.int64)


@dataclass(frozen=True, slots=True, kw_only=True)
class Rows:
    """`numbers` has `time` and `rssi`, and may have `packet`, `x` and `y`."""

    numbers: pl.DataFrame
    device: Labels
    anchors: Labels
    floor: Labels
    dated: bool

    @property
    def time(self) -> Floats:
        return self.numbers["time"].to_numpy()

    @property
    def anchor(self) -> Codes:
        return self.anchors.codes

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        return cls(
            numbers=pl.concat([part.numbers for part in parts], how="diagonal"),
            device=Labels.joined([part.device for part in parts]),
            anchors=Labels.joined([part.anchors for part in parts]),
            floor=Labels.joined([part.floor for part in parts]),
            dated=any(part.dated for part in parts),
        )

    def where(self, keep: Bools) -> Self:
        if keep.all():
            return self
        return replace(
            self,
            numbers=self.numbers.filter(keep),
            device=self.device.where(keep),
            anchors=self.anchors.taken(keep),
            floor=self.floor.where(keep),
        )

    def sorted(self) -> Recording:
        """Put the rows in an order that does not depend on the file's, and drop exact repeats."""
        packet = pl.col("packet").fill_null(NO_PACKET) if "packet" in self.numbers else NO_PACKET
        numbers = self.numbers.with_columns(packet=packet, anchor=self.anchor)
        keys = numbers.select("time", "anchor", "rssi", pl.col("packet").cast(pl.Int64))
        order, starts = group_by(self.device.codes, len(self.device.names))
        time, anchor, rssi, ids = (key.to_numpy(writable=True) for key in keys)

        def sort(span: slice) -> tuple[Ints, Floats, Codes, Floats, Ints]:
            rows = order[starts[span.start] : starts[span.stop]]
            own = time[rows], anchor[rows], rssi[rows], ids[rows]
            inner = _order_within(starts[span.start : span.stop + 1] - starts[span.start], *own)
            return rows[inner], own[0][inner], own[1][inner], own[2][inner], own[3][inner]

        rows, *columns = map(
            np.concatenate, zip(*in_parallel(sort, shards(starts) or [slice(0, 0)]), strict=True)
        )
        if repeats := len(order) - len(rows):
            log.warning(f"Set aside {counted(repeats, 'row')} that repeated another exactly.")
        sizes = np.diff(starts) if not repeats else np.bincount(self.device.codes[rows])
        readings = Readings(
            device_ids=self.device.names,
            anchor_ids=self.anchors.names,
            device=np.flatnonzero(sizes).astype(np.int32),
            starts=starts_of(sizes[sizes > 0]),
            **dict(zip(keys.columns, columns, strict=True)),
        )
        return Recording(
            readings=readings,
            dated=self.dated,
            xy=numbers.select("x", "y").to_numpy()[rows] if "x" in numbers else None,
            floor=self.floor.taken(rows) if self.floor.names else None,
        )


@kernel
def _order_within(starts: Ints, time: Floats, anchor: Codes, rssi: Floats, packet: Ints) -> Ints:
    """Order each group by the four keys, and leave out exact repeats.

    Logs are nearly in order already, which a merge sort that skips ordered halves makes linear.
    """
    order, left, kept = np.arange(len(time)), np.empty(len(time), np.int64), 0

    def before(i: int, j: int) -> bool:
        return bool(
            (time[i], anchor[i], rssi[i], packet[i]) < (time[j], anchor[j], rssi[j], packet[j])
        )

    for group in range(len(starts) - 1):
        first, end, width = starts[group], starts[group + 1], 1
        while width < end - first:
            for middle in range(first + width, end, 2 * width):
                if not before(order[middle], order[middle - 1]):
                    continue
                for i in range(width):
                    left[i] = order[middle - width + i]
                i, j, high = 0, middle, min(middle + width, end)
                while i < width:
                    if j < high and before(order[j], left[i]):
                        order[j - width + i], j = order[j], j + 1
                    else:
                        order[j - width + i], i = left[i], i + 1
            width *= 2
        for k in range(first, end):
            if k == first or before(order[kept - 1], order[k]):
                order[kept], kept = order[k], kept + 1
    return order[:kept]
