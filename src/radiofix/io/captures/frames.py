"""Kernels that read a frame: its radiotap header, then its 802.11 header."""

from typing import NamedTuple

import numpy as np

from radiofix.data.readings import NO_PACKET
from radiofix.io.captures.pcap import u16
from radiofix.kernels.arrays import Bools, Codes, Ints
from radiofix.kernels.compiled import as_int, kernel

GOOD, MALFORMED, BAD_CHECKSUM, NO_SENDER = range(4)
NO_SIGNAL = -128

# Radiotap's fields 0 to 27.
_SIZE = np.array(
    [8, 1, 1, 4, 2, 1, 1, 2, 2, 2, 1, 1, 1, 1, 2, 2, 1, 1, 8, 3, 8, 12, 12, 12, 12, 6, 1, 4]
)
_ALIGN = np.array(
    [8, 1, 1, 2, 2, 1, 1, 2, 2, 2, 1, 1, 1, 1, 2, 2, 1, 1, 4, 1, 4, 2, 8, 2, 2, 2, 1, 2]
)
_FLAGS, _SIGNAL, _RX_FLAGS, _TLV = 1, 5, 14, 28
_RESTART, _VENDOR = 1 << 29, 1 << 30
_BAD_FCS, _BAD_PLCP = 0x40, 0x02

_MANAGEMENT, _CONTROL, _DATA = range(3)
_FROM_DS = 0x02
# Sets of subtypes, a bit each.
_ACCESS_POINTS_OWN = 1 << 1 | 1 << 3 | 1 << 5 | 1 << 8  # Three kinds of response, and beacons.
_CONTROL_WITH_SENDER = 0b1111_0011_0100  # Triggers, sounding, block acks, PS-Poll and RTS.


class Frames(NamedTuple):
    """The last three columns mean something only where the status is GOOD."""

    status: Codes
    rssi_dbm: Codes
    sender: Ints
    sequence: Ints
    from_access_point: Bools


@kernel
def _radiotap(data: bytes, start: int, length: int) -> tuple[int, int]:
    """Return the flags and the first signal. At a field of unknown size, keep what was read."""
    flags, signal, at = 0, NO_SIGNAL, 8
    while data[start + at - 1] & 0x80:
        at += 4
        if at > length:
            return flags, signal
    vendor, numbered_from_0, heard = False, True, False
    for word_at in range(start + 4, start + at, 4):
        word = u16(data, word_at) | u16(data, word_at + 2) << 16
        fields, bit = 0 if vendor else word & (_RESTART - 1), 0
        while fields >> bit:
            if fields >> bit & 1:
                if bit == _TLV or not numbered_from_0:
                    return flags, signal
                at += -at & (_ALIGN[bit] - 1)
                if at + _SIZE[bit] > length:
                    return flags, signal
                value = as_int(data[start + at])
                if bit == _FLAGS:
                    flags |= value
                elif bit == _RX_FLAGS and value & _BAD_PLCP:
                    flags |= _BAD_FCS
                elif bit == _SIGNAL and not heard:
                    signal, heard = (value ^ 128) - 128, True
                at += _SIZE[bit]
            bit += 1
        numbered_from_0 = word & _RESTART != 0
        if word & _VENDOR:
            at += at & 1
            if at + 6 > length:
                break
            at, vendor = at + 6 + u16(data, start + at + 4), True
        elif numbered_from_0:
            vendor = False
    return flags, signal


@kernel
def _decode(data: bytes, starts: Ints, sizes: Ints, out: Frames) -> None:
    for i in range(len(starts)):
        start, size = starts[i], sizes[i]
        length = u16(data, start + 2) if size >= 8 else 0
        if length < 8 or length > size or data[start] != 0:
            continue
        flags, out.rssi_dbm[i] = _radiotap(data, start, length)
        if flags & _BAD_FCS:
            out.status[i] = BAD_CHECKSUM
            continue
        # A short snap length cuts the checksum off, so the flag for it says nothing of the size.
        at, left = start + length, size - length
        if left < 10 or data[at] & 3:
            continue
        kind, subtype = as_int(data[at]) >> 2 & 3, as_int(data[at]) >> 4
        if kind > _DATA or (kind == _CONTROL and not _CONTROL_WITH_SENDER >> subtype & 1):
            out.status[i] = NO_SENDER
            continue
        if left < (16 if kind == _CONTROL else 24):
            continue
        sender = 0
        for k in range(10, 16):
            sender = sender << 8 | as_int(data[at + k])
        if kind == _CONTROL:
            sender &= ~(1 << 40)  # Here the group bit signals bandwidth.
        else:
            out.sequence[i] = u16(data, at + 22) >> 4
        if kind == _MANAGEMENT:
            out.from_access_point[i] = _ACCESS_POINTS_OWN >> subtype & 1
        elif kind == _DATA:
            out.from_access_point[i] = data[at + 1] & _FROM_DS != 0
        out.status[i], out.sender[i] = GOOD, sender


def decode(data: bytes, starts: Ints, sizes: Ints) -> Frames:
    """Read the frames at some places, all of which lie within the data."""
    frames = Frames(
        status=np.full(len(starts), MALFORMED, np.int32),
        rssi_dbm=np.full(len(starts), NO_SIGNAL, np.int32),
        sender=np.zeros(len(starts), np.int64),
        sequence=np.full(len(starts), NO_PACKET, np.int64),
        from_access_point=np.zeros(len(starts), np.bool_),
    )
    _decode(data, starts, sizes, frames)
    return frames
