"""From the frames of several sniffers to readings on one clock."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from radiofix.batch.parallel import in_parallel
from radiofix.batch.rows import Rows
from radiofix.batch.spill import Shelf
from radiofix.clocks.estimation import Clocks, estimate_clocks
from radiofix.clocks.matches import Sightings, drawn_from
from radiofix.clocks.witnesses import NEVER_SET_S
from radiofix.data.ids import Labels
from radiofix.data.readings import NO_PACKET, WEAKEST_DBM
from radiofix.errors import InputError, and_others, counted, log
from radiofix.io.captures.containers import Container, Interface, Places
from radiofix.io.captures.frames import BAD_CHECKSUM, GOOD, MALFORMED, NO_SENDER, decode
from radiofix.io.captures.interfaces import anchors_of
from radiofix.kernels.arrays import Bools, Codes, Floats, Ints

_LATEST_S = 2.0**33  # The year 2242.
_PARTS_AHEAD = 3
_CHECKSUM, _NO_SIGNAL, _MALFORMED = "with a bad checksum", "with no signal strength", "malformed"
_FOREIGN = "of another link type or with no time"
_ACCESS_POINTS, _NO_SENDER = "from access points", "with no sender"
_FAULTS = (_CHECKSUM, _NO_SIGNAL, _MALFORMED, _FOREIGN)


class _Heard(NamedTuple):
    """The frames of a part of a file that name their sender."""

    time: Floats
    interface: NDArray[np.int16]
    sender: Ints
    sequence: NDArray[np.int16]
    rssi_dbm: NDArray[np.int8]


class _File(NamedTuple):
    name: str
    interfaces: list[Interface]
    parts: list[Callable[[], _Heard]]
    anchors: Sequence[str] = ()  # of each interface, known once all files have been added


class Captures:
    """Who is an access point, and how the clocks stand, is known only when all have been added."""

    def __init__(self, anchor_ids: Sequence[str] | None) -> None:
        self._anchor_ids, self._shelf = anchor_ids, Shelf()
        self._files: list[_File] = []
        self._access_points: set[int] = set()
        self._aside = Counter[str]()

    @property
    def names(self) -> list[str]:
        return sorted(file.name for file in self._files)

    def add(self, name: str, chunks: Iterable[bytes]) -> None:
        """Decode a file, which may come in chunks of any size."""
        container, parts = Container(name), []
        for heard, statuses, senders in in_parallel(
            _decoded, container.places(chunks), ahead=_PARTS_AHEAD
        ):
            parts.append(self._shelf.put(heard, rows=len(heard.time)))
            self._access_points.update(senders)
            self._aside.update(statuses)
        self._aside[_FOREIGN] += container.foreign
        self._files.append(_File(name, container.interfaces, parts))

    def rows(self, *, align_clocks: bool = True) -> Iterator[Rows]:
        """Yield what visitors sent."""
        if not self._files:
            return
        names = self.names
        self._files = [
            file._replace(anchors=anchors_of(file.name, file.interfaces, self._anchor_ids, names))
            for file in self._files
        ]
        anchors = Labels.joined([Labels.each(file.anchors) for file in self._files]).names
        clocks = self._clocks(anchors) if align_clocks and anchors else None
        access_points = np.fromiter(self._access_points, np.int64)

        def visitors(part: tuple[_Heard, Codes]) -> tuple[Rows, int, int]:
            return _visitors(*part, anchors, access_points, clocks)

        kept, aside = 0, self._aside.copy()
        for rows, heard, visiting in in_parallel(
            visitors, self._parts(anchors), ahead=_PARTS_AHEAD
        ):
            aside.update({_ACCESS_POINTS: heard - visiting, _NO_SIGNAL: visiting - len(rows)})
            kept += len(rows)
            yield rows
        self._report(kept, aside)
        if clocks:
            clocks.warn(anchors * 2)

    def _parts(self, anchors: tuple[str, ...]) -> Iterator[tuple[_Heard, Codes]]:
        """Yield frames with their clocks. A sniffer that counts from 1970 at first has two."""
        for file in self._files:
            anchor = Labels.each(file.anchors).codes_in(anchors)
            for part in file.parts:
                heard = part()
                unset = (heard.time < NEVER_SET_S) * np.int32(len(anchors))
                yield heard, anchor[heard.interface] + unset

    def _clocks(self, anchors: tuple[str, ...]) -> Clocks | None:
        """Access points are no visitors, but their frames show the clocks as well as any."""
        counts = np.zeros(2 * len(anchors))
        for _, clock in self._parts(anchors):
            counts += np.bincount(clock, minlength=len(counts))
        if np.count_nonzero(counts) < 2:
            return None
        sightings = (
            Sightings(heard.time, heard.sender, clock, heard.sequence.astype(np.int64))
            for heard, clock in self._parts(anchors)
        )
        return estimate_clocks(*drawn_from(sightings, counts), len(counts))

    def _report(self, kept: int, aside: Counter[str]) -> None:
        name, order = and_others(self.names), (*_FAULTS, _ACCESS_POINTS, _NO_SENDER)
        reasons = ", ".join(f"{aside[why]:,} {why}" for why in order if aside[why])
        if not kept:
            raise InputError(f"{name}: no frame is of use ({reasons or 'there are none'}).")
        if reasons:
            tell = log.warning if any(aside[why] for why in _FAULTS) else log.info
            tell(f"{name}: set aside {counted(aside.total(), 'frame')}: {reasons}.")


def _decoded(places: Places) -> tuple[_Heard, dict[str, int], list[int]]:
    """Return the good frames, the counts of the others, and the senders that are access points."""
    # A frame with an absurd time is given no bytes, which makes it malformed.
    sizes = np.where(np.abs(places.time) < _LATEST_S, places.size, 0)
    frames = decode(places.content, places.start, sizes)
    good = frames.status == GOOD
    heard = _Heard(
        places.time[good],
        places.interface.astype(np.int16)[good],
        frames.sender[good],
        frames.sequence.astype(np.int16)[good],
        frames.rssi_dbm.astype(np.int8)[good],
    )
    counts = np.bincount(frames.status, minlength=NO_SENDER + 1).tolist()
    aside = {_CHECKSUM: BAD_CHECKSUM, _MALFORMED: MALFORMED, _NO_SENDER: NO_SENDER}
    access_points = np.unique(frames.sender[good & frames.from_access_point]).tolist()
    return heard, {why: counts[status] for why, status in aside.items()}, access_points


def _visitors(
    heard: _Heard,
    clock: Codes,
    anchors: tuple[str, ...],
    access_points: Ints,
    clocks: Clocks | None,
) -> tuple[Rows, int, int]:
    """Return the readings, the number of frames, and how many of those visitors sent."""
    addresses = np.sort(pl.Series(heard.sender).unique().to_numpy())
    device = np.searchsorted(addresses, heard.sender).astype(np.int32)
    visiting = ~np.isin(addresses, access_points)[device]
    keep: Bools = visiting & (heard.rssi_dbm >= WEAKEST_DBM) & (heard.rssi_dbm < 0)
    time, clock = heard.time[keep], clock[keep]
    numbers = pl.DataFrame(
        {
            "time": clocks.corrected(time, clock) if clocks else time,
            "packet": heard.sequence[keep].astype(np.int64),
            "rssi": heard.rssi_dbm[keep].astype(np.float64),
        }
    )
    names = tuple(address.to_bytes(6).hex(":") for address in addresses.tolist())
    rows = Rows(
        numbers=numbers.with_columns(pl.when(pl.col("packet") != NO_PACKET).then("packet")),
        device=Labels(names, device).where(keep),
        anchors=Labels(anchors, clock % np.int32(max(len(anchors), 1))).trimmed(),
        floor=Labels.empty(len(time)),
        dated=False,
    )
    return rows, len(keep), int(visiting.sum())
