"""From the frames of several sniffers to readings on one clock."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from radiofix.core.arrays import Bools, Floats, Ints
from radiofix.core.clocks import NEVER_SET_S, estimate_clocks
from radiofix.core.errors import InputError, counted, log
from radiofix.core.ids import Labels
from radiofix.core.parallel import in_parallel
from radiofix.core.readings import NO_PACKET
from radiofix.core.rows import Rows
from radiofix.formats.captures.containers import open_container
from radiofix.formats.captures.frames import (
    BAD_CHECKSUM,
    GOOD,
    MALFORMED,
    NO_SENDER,
    NO_SIGNAL,
    Frames,
    decode,
)
from radiofix.formats.captures.naming import anchors_of

_LATEST_S = 2.0**33  # The year 2242.


def read_captures(
    files: Sequence[tuple[str, bytes]],
    anchor_ids: Sequence[str] | None,
    *,
    align_clocks: bool = True,
) -> Rows:
    """Return what visitors sent, from each file's name and content."""
    if not files:
        raise InputError("No captures were given.")
    name = files[0][0] + (f" and {counted(len(files) - 1, 'other')}" if files[1:] else "")
    parts, times, labels, foreign = zip(
        *in_parallel(lambda file: _read(*file, anchor_ids), files), strict=True
    )
    frames = Frames(*map(np.concatenate, zip(*parts, strict=True)))
    time, anchors = np.concatenate(times), Labels.joined(labels)
    good = frames.status == GOOD
    addresses, device = _numbered(frames.sender)
    is_access_point = np.zeros(len(addresses), bool)
    is_access_point[device[good & frames.from_access_point]] = True
    visiting = good & ~is_access_point[device]
    keep: Bools = visiting & (frames.rssi_dbm > NO_SIGNAL + 1) & (frames.rssi_dbm < 0)

    statuses = np.bincount(frames.status, minlength=NO_SENDER + 1)
    faulty = {
        "with a bad checksum": statuses[BAD_CHECKSUM],
        "with no signal strength": visiting.sum() - keep.sum(),
        "malformed": statuses[MALFORMED],
        "of another link type or with no time": sum(foreign),
    }
    usual = {
        "from access points": good.sum() - visiting.sum(),
        "with no sender": statuses[NO_SENDER],
    }
    reasons = ", ".join(f"{count:,} {why}" for why, count in (faulty | usual).items() if count)
    if not keep.any():
        raise InputError(f"{name}: no frame is of use ({reasons or 'there are none'}).")
    if reasons:
        aside = counted(len(keep) + sum(foreign) - int(keep.sum()), "frame")
        (log.warning if any(faulty.values()) else log.info)(
            f"{name}: set aside {aside}: {reasons}."
        )

    if align_clocks:
        # A sniffer that counts from 1970 until it learns the time has two clocks.
        clock = anchors.codes + (time < NEVER_SET_S) * np.int32(len(anchors.names))
        # Access points are no visitors, but their frames show the clocks as well as any.
        clocks = estimate_clocks(time, device, clock, frames.sequence, 2 * len(anchors.names))
        clocks.warn(anchors.names * 2)
        time[keep] = clocks.corrected(time[keep], clock[keep])
    numbers = pl.DataFrame(
        {
            "time": time[keep],
            "packet": frames.sequence[keep],
            "rssi": frames.rssi_dbm[keep].astype(np.float64),
        }
    )
    names = tuple(address.to_bytes(6).hex(":") for address in addresses.tolist())
    return Rows(
        numbers=numbers.with_columns(pl.when(pl.col("packet") != NO_PACKET).then("packet")),
        device=Labels(names, device.astype(np.int32)).where(keep),
        anchors=anchors.where(keep),
        floor=Labels((), np.full(len(numbers), -1, np.int32)),
        dated=False,
    )


def _read(
    name: str, content: bytes, anchor_ids: Sequence[str] | None
) -> tuple[Frames, Floats, Labels, int]:
    container = open_container(name, content)
    # A frame with an absurd time is given no bytes, which makes it malformed.
    sizes = np.where(np.abs(container.time) < _LATEST_S, container.size, 0)
    names = tuple(anchors_of(name, container.interfaces, anchor_ids))
    anchors = Labels.joined([Labels(names, container.interface.astype(np.int32))])
    return decode(content, container.start, sizes), container.time, anchors, container.foreign


def _numbered(sender: Ints) -> tuple[Ints, Ints]:
    addresses = np.sort(pl.Series(sender).unique().to_numpy())
    return addresses, np.searchsorted(addresses, sender)
