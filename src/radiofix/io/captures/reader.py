"""From the frames of several sniffers to readings, by anchor and on one clock."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from radiofix.batch.parallel import PARTS_AHEAD, in_parallel
from radiofix.batch.rows import Rows
from radiofix.batch.spill import Spool
from radiofix.clocks.estimation import NEVER_SET_S, Clocks, estimate_clocks
from radiofix.clocks.matches import drawn_from
from radiofix.data.ids import Labels
from radiofix.data.readings import NO_PACKET, is_possible_rssi
from radiofix.errors import InputError, and_others, counted, log
from radiofix.io.captures.frames import BAD_CHECKSUM, GOOD, MALFORMED, NO_SENDER, decode
from radiofix.io.captures.pcap import RADIOTAP, FrameIndex, Interface, PcapReader
from radiofix.io.sniffer_names import anchor_named_by, first_known
from radiofix.kernels.arrays import Codes, Floats, Ints

_LATEST_S = 2.0**33  # The year 2242.
_CHECKSUM, _NO_SIGNAL, _MALFORMED = "with a bad checksum", "with no signal strength", "malformed"
_FOREIGN = "of another link type or with no time"
_ACCESS_POINTS, _NO_SENDER = "from access points", "with no sender"
_FAULTS = (_CHECKSUM, _NO_SIGNAL, _MALFORMED, _FOREIGN)
_ON_ANY_MACHINE = re.compile(r"(?:wlan|wlp|mon|phy|en|ath)\d\w*")
_KISMET_SOURCE = re.compile(r"Kismet datasource (.+?) \([^(]* - ")


class _Sent(NamedTuple):
    """The frames of a part of a file that name their sender."""

    time: Floats
    interface: NDArray[np.int16]
    sender: Ints
    sequence: NDArray[np.int16]
    rssi_dbm: NDArray[np.int8]


class _Capture(NamedTuple):
    name: str
    interfaces: list[Interface]
    parts: list[Callable[[], _Sent]]


class Captures:
    """Who is an access point, and how the clocks stand, is known only when all have been added."""

    def __init__(self, anchor_ids: Sequence[str] | None) -> None:
        self._anchor_ids, self._spool = anchor_ids, Spool()
        self._files: list[_Capture] = []
        self._access_points: set[int] = set()
        self._aside = Counter[str]()

    @property
    def names(self) -> list[str]:
        return sorted(file.name for file in self._files)

    def add(self, name: str, chunks: Iterable[bytes]) -> None:
        """Decode a file, which may come in chunks of any size."""
        file, parts = PcapReader(name), []
        for heard, statuses, senders in in_parallel(
            _decoded, file.frames(chunks), ahead=PARTS_AHEAD
        ):
            parts.append(self._spool.put(heard, rows=len(heard.time)))
            self._access_points.update(senders)
            self._aside.update(statuses)
        self._aside[_FOREIGN] += file.foreign
        self._files.append(_Capture(name, file.interfaces, parts))

    def rows(self, *, align_clocks: bool = True) -> Iterator[Rows]:
        """Yield what visitors sent."""
        if not self._files:
            return
        names = self.names
        own = [anchors_of(name, each, self._anchor_ids, names) for name, each, _ in self._files]
        anchors = Labels.joined(list(map(Labels.each, own))).names

        def parts() -> Iterator[tuple[_Sent, Codes]]:
            """Yield frames with their clocks. A sniffer that counts from 1970 at first has two."""
            for file, ids in zip(self._files, own, strict=True):
                anchor = Labels.each(ids).codes_in(anchors)
                for heard in (part() for part in file.parts):
                    unset = (heard.time < NEVER_SET_S) * np.int32(len(anchors))
                    yield heard, anchor[heard.interface] + unset

        clocks = _clocks(parts, 2 * len(anchors)) if align_clocks and anchors else None
        visitors = partial(_visitors, anchors, np.fromiter(self._access_points, np.int64), clocks)
        kept, aside = 0, self._aside.copy()
        for rows, heard, visiting in in_parallel(visitors, parts(), ahead=PARTS_AHEAD):
            aside.update({_ACCESS_POINTS: heard - visiting, _NO_SIGNAL: visiting - len(rows)})
            kept += len(rows)
            yield rows
        self._report(kept, aside)
        if clocks:
            clocks.warn(anchors * 2)

    def _report(self, kept: int, aside: Counter[str]) -> None:
        name, order = and_others(self.names), (*_FAULTS, _ACCESS_POINTS, _NO_SENDER)
        reasons = ", ".join(f"{aside[why]:,} {why}" for why in order if aside[why])
        if not kept:
            raise InputError(f"{name}: no frame is of use ({reasons or 'there are none'}).")
        if reasons:
            tell = log.warning if any(aside[why] for why in _FAULTS) else log.info
            tell(f"{name}: set aside {counted(aside.total(), 'frame')}: {reasons}.")


def _decoded(index: FrameIndex) -> tuple[_Sent, dict[str, int], list[int]]:
    """Return the good frames, the counts of the others, and the senders that are access points."""
    # A frame with an absurd time is given no bytes, which makes it malformed.
    sizes = np.where(np.abs(index.time) < _LATEST_S, index.size, 0)
    frames = decode(index.content, index.start, sizes)
    good = frames.status == GOOD
    heard = _Sent(
        index.time[good],
        index.interface.astype(np.int16)[good],
        frames.sender[good],
        frames.sequence.astype(np.int16)[good],
        frames.rssi_dbm.astype(np.int8)[good],
    )
    counts = np.bincount(frames.status, minlength=NO_SENDER + 1).tolist()
    aside = {_CHECKSUM: BAD_CHECKSUM, _MALFORMED: MALFORMED, _NO_SENDER: NO_SENDER}
    access_points = np.unique(frames.sender[good & frames.from_access_point]).tolist()
    return heard, {why: counts[status] for why, status in aside.items()}, access_points


def _clocks(parts: Callable[[], Iterator[tuple[_Sent, Codes]]], count: int) -> Clocks | None:
    """Access points are no visitors, but their frames show the clocks as well as any."""
    counts = sum((np.bincount(clock, minlength=count) for _, clock in parts()), np.zeros(count))
    if np.count_nonzero(counts) < 2:
        return None
    columns = ((own.time, own.sender, at, own.sequence.astype(np.int64)) for own, at in parts())
    time, sender, clock, sequence = drawn_from(columns, counts)
    return estimate_clocks(time, sender, clock, sequence, count)


def _visitors(
    anchors: tuple[str, ...], access_points: Ints, clocks: Clocks | None, part: tuple[_Sent, Codes]
) -> tuple[Rows, int, int]:
    """Return the readings, the number of frames, and how many of those visitors sent."""
    heard, clock = part
    addresses = np.sort(pl.Series(heard.sender).unique().to_numpy())
    device = np.searchsorted(addresses, heard.sender).astype(np.int32)
    visiting = ~np.isin(addresses, access_points)[device]
    keep = visiting & is_possible_rssi(heard.rssi_dbm)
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


def anchors_of(
    file_name: str,
    interfaces: Sequence[Interface],
    anchor_ids: Sequence[str] | None,
    among: Sequence[str] = (),
) -> list[str]:
    """Return a name for each interface, which is empty for those without radiotap.

    `among` is all the captures that are read together.
    """
    sniffer = anchor_named_by(file_name, anchor_ids, among)
    by_file = first_known([sniffer], anchor_ids)
    names = [_name_of(each, anchor_ids) for each in interfaces]
    # Each section describes its interfaces anew, and merged files may all have had a `wlan0`.
    indices: dict[str, set[int]] = defaultdict(set)
    for name, each in zip(names, interfaces, strict=True):
        if each.link_type == RADIOTAP:
            indices[name].add(each.index)
    several = sum(map(len, indices.values())) > 1

    def anchor(name: str, interface: Interface) -> str:
        if not several:
            # Other sniffers' sources may have the same name, so their files' names come first.
            is_chosen = name != interface.name and not _ON_ANY_MACHINE.fullmatch(name)
            own = (
                name if is_chosen and (len(among) < 2 or sniffer.startswith("Kismet")) else sniffer
            )
            return by_file or first_known([name, interface.name], anchor_ids) or own
        numbered = f"{sniffer}/{interface.index}"
        if not name or len(indices[name]) > 1:
            return first_known([numbered], anchor_ids) or by_file or numbered
        own = f"{sniffer}/{name}" if _ON_ANY_MACHINE.fullmatch(name) else name
        return first_known([own, name, interface.name, numbered], anchor_ids) or by_file or own

    return [
        anchor(name, each) if each.link_type == RADIOTAP else ""
        for name, each in zip(names, interfaces, strict=True)
    ]


def _name_of(interface: Interface, anchor_ids: Sequence[str] | None) -> str:
    """Kismet names an interface as its host does, and its source in the description."""
    if source := _KISMET_SOURCE.match(interface.description):
        return source[1]
    return first_known([interface.description], anchor_ids) or interface.name
