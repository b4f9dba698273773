"""Readings as they were read: clean, but in no order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from radiofix.batch.parallel import in_parallel, shards
from radiofix.data.ids import Labels
from radiofix.data.readings import COLUMNS, NO_PACKET, Readings
from radiofix.kernels.arrays import Bools, Codes, Floats, Ints, owners_of, starts_of
from radiofix.kernels.compiled import kernel


@dataclass(frozen=True, slots=True)
class Rows:
    """`numbers` has `time` and `rssi`, and may have `packet`, `x` and `y`."""

    numbers: pl.DataFrame
    device: Labels
    anchors: Labels
    floor: Labels
    dated: bool
    # For scans without time: the device to show for each. `device` then numbers the scans.
    untimed_scans: Labels | None = None

    def __len__(self) -> int:
        return len(self.numbers)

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
            device=self.device.taken(keep) if self.untimed_scans else self.device.where(keep),
            anchors=self.anchors.taken(keep),
            floor=self.floor.where(keep),
        )

    def sorted(self) -> Readings:
        """Put the rows in an order that does not depend on the file's, and drop exact repeats."""
        return in_order(self.device, self.anchors.names, self.columns())[0]

    def columns(self) -> list[NDArray[Any]]:
        packet = pl.col("packet").fill_null(NO_PACKET) if "packet" in self.numbers else NO_PACKET
        numbers = self.numbers.with_columns(packet=packet, anchor=self.anchor)
        return [own.to_numpy() for own in numbers.cast({"packet": pl.Int64}).select(*COLUMNS)]


def in_order(
    device: Labels, anchor_ids: tuple[str, ...], columns: list[NDArray[Any]]
) -> tuple[Readings, list[NDArray[Any]]]:
    """Sort a reading's four columns, without exact repeats. Any others are carried along."""
    starts = starts_of(np.bincount(device.codes, minlength=len(device.names)))

    def by_device(column: NDArray[Any]) -> NDArray[Any]:
        # As read-only integers, all columns share two compiled loops.
        bits, out = column.view(f"i{column.itemsize}"), np.empty_like(column)
        bits.flags.writeable = False
        _scatter(device.codes, starts, bits, out.view(bits.dtype))
        return out

    def by_time(span: slice) -> None:
        rows = slice(starts[span.start], starts[span.stop])
        own = [column[rows] for column in ordered]
        order = _order_within(starts[span.start : span.stop + 1] - rows.start, *own[:4])
        moved = np.flatnonzero(order != np.arange(len(order)))
        source = order[moved]
        for column in own:
            column[moved] = column[source]
        fresh[rows] = _unrepeated(*own[:4])

    spans, fresh = shards(starts), np.empty(starts[-1], bool)
    # For a few rows, threads take longer to start than to work.
    ordered = list((in_parallel if len(spans) > 1 else map)(by_device, columns))
    list(in_parallel(by_time, spans))
    sizes = np.diff(starts)
    fresh[starts[:-1][sizes > 0]] = True
    if not fresh.all():
        sizes = np.bincount(owners_of(starts)[fresh])
        ordered = [column[fresh] for column in ordered]
    readings = Readings(
        device_ids=device.names,
        anchor_ids=anchor_ids,
        device=np.flatnonzero(sizes).astype(np.int32),
        starts=starts_of(sizes[sizes > 0]),
        **dict(zip(COLUMNS, ordered, strict=False)),
    )
    return readings, ordered[len(COLUMNS) :]


def _unrepeated(*columns: NDArray[Any]) -> Bools:
    """Return which rows differ from the one before."""
    differs = np.zeros(len(columns[0]), bool)
    for column in columns:
        differs[1:] |= column[1:] != column[:-1]
    return differs


@kernel
def _scatter(group: Codes, starts: Ints, values: NDArray[Any], out: NDArray[Any]) -> None:
    free = starts.copy()
    for i in range(len(group)):
        out[free[group[i]]] = values[i]
        free[group[i]] += 1


@kernel
def _order_within(starts: Ints, time: Floats, anchor: Codes, rssi: Floats, packet: Ints) -> Ints:
    """Order each group by the four keys.

    Logs are nearly in order already, which a merge sort that skips ordered halves makes linear.
    """
    order, left = np.arange(len(time)), np.empty(len(time), np.int64)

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
    return order
