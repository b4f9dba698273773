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

    @classmethod
    def of(cls, recording: Recording) -> Self:
        readings, xy = recording.readings, recording.xy
        numbers = {"time": readings.time, "rssi": readings.rssi, "packet": readings.packet}
        return cls(
            numbers=pl.DataFrame(
                numbers if xy is None else numbers | {"x": xy[:, 0], "y": xy[:, 1]}
            ),
            device=Labels(readings.device_ids, readings.device[owners_of(readings.starts)]),
            anchors=Labels(readings.anchor_ids, readings.anchor),
            floor=recording.floor or Labels.empty(len(readings.time)),
            dated=recording.dated,
        )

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
            device=self.device.where(keep),
            anchors=self.anchors.taken(keep),
            floor=self.floor.where(keep),
        )

    def sorted(self) -> Recording:
        """Put the rows in an order that does not depend on the file's, and drop exact repeats."""
        packet = pl.col("packet").fill_null(NO_PACKET) if "packet" in self.numbers else NO_PACKET
        numbers = self.numbers.with_columns(packet=packet, anchor=self.anchor)
        keys = numbers.select("time", "anchor", "rssi", pl.col("packet").cast(pl.Int64))
        columns = [key.to_numpy() for key in keys]
        if placed := "x" in numbers:
            columns.append(np.arange(len(numbers)))
        readings, carried = in_order(self.device, self.anchors.names, columns)
        if not placed:
            return Recording(readings=readings, dated=self.dated)
        (rows,) = carried
        return Recording(
            readings=readings,
            dated=self.dated,
            xy=numbers.select("x", "y").to_numpy()[rows],
            floor=self.floor.taken(rows) if self.floor.names else None,
        )


def in_order(
    device: Labels, anchor_ids: tuple[str, ...], columns: list[NDArray[Any]]
) -> tuple[Readings, list[NDArray[Any]]]:
    """Sort a reading's four columns, without exact repeats. Any others are carried along."""
    starts = starts_of(np.bincount(device.codes, minlength=len(device.names)))

    def by_device(column: NDArray[Any]) -> NDArray[Any]:
        # As read-only integers, all columns share two compiled loops.
        bits, out = column.view(f"i{column.itemsize}"), np.empty_like(column)
        bits.flags.writeable = False
        _deal(device.codes, starts, bits, out.view(bits.dtype))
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

    ordered, fresh = list(in_parallel(by_device, columns)), np.empty(starts[-1], bool)
    list(in_parallel(by_time, shards(starts)))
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
def _deal(group: Codes, starts: Ints, values: NDArray[Any], out: NDArray[Any]) -> None:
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
