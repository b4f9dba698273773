"""Readings as the methods see them: flat arrays, one stay after another."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from itertools import compress
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from radiofix.kernels.arrays import Bools, Codes, Floats, Ints, owners_of, ranges, starts_of

NO_PACKET = -1
WEAKEST_DBM = -126.0  # -127 and -128 are what radios report for "no value".
LATEST_S = 1e11  # about the year 5000
COLUMNS = {"time": np.float64, "anchor": np.int32, "rssi": np.float64, "packet": np.int64}


def is_possible_rssi(dbm: Any) -> Any:
    """The check for files, captures, HTTP and MQTT, of a number, an array or a polars column."""
    return (dbm >= WEAKEST_DBM) & (dbm < 0)


def is_possible_time(seconds: Any) -> Any:
    return abs(seconds) <= LATEST_S


@dataclass(frozen=True, slots=True, kw_only=True)
class Readings:
    """Signal strengths, in order of device and then time.

    A *stay* is a run of one device's readings. Methods treat each stay by itself, so nothing is
    ever smoothed across devices or across the absences at which `split_at` cuts.
    """

    device_ids: tuple[str, ...]
    anchor_ids: tuple[str, ...]
    device: Codes  # (stays,)
    starts: Ints  # (stays + 1,)
    time: Floats
    anchor: Codes
    rssi: Floats
    packet: Ints  # NO_PACKET where the log names none

    @classmethod
    def joined(cls, parts: Sequence[Self], *, running_on: bool = False) -> Self:
        """Put consecutive parts end to end. With `running_on`, a stay goes on across a seam."""
        if len(parts) == 1:
            return parts[0]
        names: list[str] = []
        device, sizes = [], []
        for part in parts:
            same = bool(names) and names[-1] == part.device_ids[0]
            device.append(part.device + np.int32(len(names) - same))
            names += part.device_ids[same:]
            sizes.append(np.diff(part.starts))
        codes, starts = np.concatenate(device), starts_of(np.concatenate(sizes))
        if running_on:
            seams = np.cumsum([len(own) for own in device[:-1]])
            seams = seams[codes[seams] == codes[seams - 1]]
            codes, starts = np.delete(codes, seams), np.delete(starts, seams)
        return cls(
            device_ids=tuple(names),
            anchor_ids=parts[0].anchor_ids,
            device=codes,
            starts=starts,
            **{name: np.concatenate([getattr(part, name) for part in parts]) for name in COLUMNS},
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """On disk and on the wire, a reading usually takes 12 bytes in place of 28."""
        narrow = {name: _narrowed(getattr(self, name)) for name in COLUMNS if name != "time"}
        return _widened, ({own.name: getattr(self, own.name) for own in fields(self)} | narrow,)

    @property
    def first_time(self) -> Floats:
        return self.time[self.starts[:-1]]

    @property
    def last_time(self) -> Floats:
        return self.time[self.starts[1:] - 1]

    @property
    def stay_devices(self) -> list[str]:
        return [self.device_ids[device] for device in self.device.tolist()]

    def split_at(self, silence_s: float) -> Self:
        """Start a new stay after every longer silence."""
        starts = np.union1d(self.starts, np.flatnonzero(np.diff(self.time) > silence_s) + 1)
        parent = np.searchsorted(self.starts, starts[:-1], side="right") - 1
        return replace(self, starts=starts, device=self.device[parent])

    def rows(self, start: int, stop: int | None = None) -> Self:
        """Return a view of one or more consecutive readings, with only their devices' names."""
        stop = len(self.time) if stop is None else min(stop, len(self.time))
        low, high = self.starts.searchsorted(start, "right") - 1, self.starts.searchsorted(stop)
        device, starts = self.device[low:high], self.starts[low : high + 1] - start
        starts[0], starts[-1] = 0, stop - start
        names = self.device_ids[device[0] : device[-1] + 1]
        return replace(self._with(slice(start, stop), device - device[0], starts), device_ids=names)

    def where(self, keep: Bools) -> Self:
        """Return some of the readings, without the stays that this leaves empty."""
        sizes = np.bincount(owners_of(self.starts)[keep], minlength=len(self.device))
        return self._with(keep, self.device[sizes > 0], starts_of(sizes[sizes > 0]))

    def sample(self, most: int, excerpt: int) -> "Readings":
        return sample_from(lambda: [self], most, excerpt)

    def excerpts(self, size: int) -> Self:
        """Start a new stay after every so many readings of one."""
        pieces = -(-np.diff(self.starts) // size)
        stay = owners_of(starts_of(pieces))
        firsts = self.starts[stay] + size * ranges(np.zeros_like(pieces), pieces)
        return replace(self, device=self.device[stay], starts=np.append(firsts, len(self.time)))

    def of_stays(self, stays: Ints) -> Self:
        """Return a copy of some stays, with only their devices' names."""
        sizes = np.diff(self.starts)[stays]
        used, device = np.unique(self.device[stays], return_inverse=True)
        own = self._with(
            ranges(self.starts[stays], sizes), device.astype(np.int32), starts_of(sizes)
        )
        return replace(own, device_ids=tuple(self.device_ids[code] for code in used.tolist()))

    def _with(self, rows: slice | Bools | Ints, device: Codes, starts: Ints) -> Self:
        columns = {name: getattr(self, name)[rows] for name in COLUMNS}
        return replace(self, device=device, starts=starts, **columns)


def sample_from(parts: Callable[[], Iterable[Readings]], most: int, excerpt: int) -> Readings:
    """Return about `most` readings, as evenly spread stays of at most `excerpt` each."""
    sizes = [(len(part.excerpts(excerpt).device), len(part.time)) for part in parts()]
    excerpts, readings = np.sum(sizes, axis=0)
    count = min(excerpts, int(np.ceil(excerpts * most / readings)))
    chosen = np.linspace(0, excerpts - 1, count).round().astype(np.int64)
    firsts = starts_of(np.array(sizes)[:, 0])
    shares = np.split(chosen, np.searchsorted(chosen, firsts[1:-1]))
    return Readings.joined(
        [
            part.excerpts(excerpt).of_stays(own - first)
            for part, own, first in zip(parts(), shares, firsts, strict=False)
            if len(own)
        ]
    )


def _narrowed(values: NDArray[Any]) -> NDArray[Any]:
    low, high = values.min(initial=0), values.max(initial=0)
    for kind in (np.int8, np.int16, np.int32):
        if np.iinfo(kind).min <= low and high <= np.iinfo(kind).max:
            narrow = values.astype(kind)
            return narrow if values.dtype.kind == "i" or (narrow == values).all() else values
    return values


def _widened(own: dict[str, Any]) -> Readings:
    # A buffer that came over a network may be read-only, for which kernels would compile anew.
    for name, kind in (COLUMNS | {"device": np.int32, "starts": np.int64}).items():
        own[name] = np.require(own[name], kind, "W")
    return Readings(**own)


@dataclass(frozen=True, slots=True, kw_only=True)
class Survey:
    """Readings, and where the device was at each."""

    readings: Readings
    xy: Floats  # (readings, 2)
    floor: Codes

    def where(self, keep: Bools) -> Self:
        return replace(
            self, readings=self.readings.where(keep), xy=self.xy[keep], floor=self.floor[keep]
        )

    def of_anchors(self, kept: Bools) -> Self:
        """Return what some anchors heard, numbered among themselves."""
        own = self.where(kept[self.readings.anchor])
        ids = tuple(compress(own.readings.anchor_ids, kept))
        numbers = np.cumsum(kept, dtype=np.int32) - 1
        return replace(
            own, readings=replace(own.readings, anchor_ids=ids, anchor=numbers[own.readings.anchor])
        )
