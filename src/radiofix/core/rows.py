"""Readings as they were read: clean, but in no order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from radiofix.core.arrays import Bools, Codes, Floats, starts_of
from radiofix.core.errors import counted, log
from radiofix.core.ids import Labels
from radiofix.core.readings import NO_PACKET, Readings


@dataclass(frozen=True, slots=True, kw_only=True)
class Recording:
    """Readings, with the positions that their rows carry if those were asked for."""

    readings: Readings
    dated: bool
    xy: Floats | None = None
    floor: Labels | None = None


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
            anchors=Labels(self.anchors.names, self.anchors.codes[keep]),
            floor=self.floor.where(keep),
        )

    def sorted(self) -> Recording:
        """Put the rows in an order that does not depend on the file's, and drop exact repeats."""
        rows = self.numbers.with_columns(device=self.device.codes, anchor=self.anchor)
        if self.floor.names:
            rows = rows.with_columns(floor=self.floor.codes)
        rows = rows.sort(
            "device", "time", "anchor", "rssi", *(["packet"] if "packet" in rows else [])
        )
        rows = rows.filter(pl.any_horizontal(pl.all().ne_missing(pl.all().shift())))
        if repeats := len(self.numbers) - len(rows):
            log.warning(f"Set aside {counted(repeats, 'row')} that repeated another exactly.")
        sizes = np.bincount(rows["device"].to_numpy())
        packet = pl.col("packet").fill_null(NO_PACKET) if "packet" in rows else NO_PACKET
        rows = rows.with_columns(packet=packet).cast({"packet": pl.Int64})
        readings = Readings(
            device_ids=self.device.names,
            anchor_ids=self.anchors.names,
            device=np.flatnonzero(sizes).astype(np.int32),
            starts=starts_of(sizes[sizes > 0]),
            # numba compiles anew for read-only arrays, so they are all writable.
            **{c: rows[c].to_numpy(writable=True) for c in ("time", "anchor", "rssi", "packet")},
        )
        return Recording(
            readings=readings,
            dated=self.dated,
            xy=rows.select("x", "y").to_numpy(order="c") if "x" in rows else None,
            floor=Labels(self.floor.names, rows["floor"].to_numpy()) if self.floor.names else None,
        )
