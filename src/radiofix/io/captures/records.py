"""Kernels that find the frames in a pcap or pcapng file. No length in a file is trusted."""

import numpy as np

from radiofix.kernels.arrays import Ints
from radiofix.kernels.compiled import as_int, inlined, kernel

LARGEST_FRAME_BYTES = 262_144  # libpcap's own limit.
LARGEST_BLOCK_BYTES = 16_777_216
MOST_INTERFACES = 1024

# The columns of a record. HIGH and LOW are the two words of its time.
START, SIZE, HIGH, LOW, INTERFACE = range(5)
# Why a walk ended.
WHOLE, CUT_OFF, LONG_FRAME, LONG_BLOCK, BAD_BLOCK, NO_INTERFACE, MANY_INTERFACES = range(7)

_SECTION, _INTERFACE_BLOCK, _PACKET_BLOCK = 0x0A0D0D0A, 1, 6
_OLD_PACKET_BLOCK, _SIMPLE_PACKET_BLOCK = 2, 3
_BYTE_ORDER_MARK = 0x1A2B3C4D


@inlined
def u16(data: bytes, at: int) -> int:
    return as_int(data[at]) | as_int(data[at + 1]) << 8


@kernel
def u32(data: bytes, at: int, big: bool) -> int:
    value = 0
    for i in range(4):
        value = value << 8 | as_int(data[at + (i if big else 3 - i)])
    return value


@kernel
def walk_pcap(data: bytes, big: bool) -> tuple[Ints, int, int]:
    """Walk from a record's start. Return the records, why the walk ended, and at which byte."""
    records = np.empty((len(data) // 16, 5), np.int64)
    at, count, ending = 0, 0, WHOLE
    while at < len(data):
        size = u32(data, at + 8, big) if at + 16 <= len(data) else 0
        if size > LARGEST_FRAME_BYTES or at + 16 + size > len(data):
            ending = LONG_FRAME if size > LARGEST_FRAME_BYTES else CUT_OFF
            break
        records[count, START], records[count, SIZE], records[count, INTERFACE] = at + 16, size, 0
        records[count, HIGH], records[count, LOW] = u32(data, at, big), u32(data, at + 4, big)
        at, count = at + 16 + size, count + 1
    return records[:count], ending, at


@kernel
def walk_pcapng(
    data: bytes, big: bool, first: int, before: int
) -> tuple[Ints, Ints, int, int, int, bool, int]:
    """Walk from a block's start, in a section whose interfaces are from `first` up to `before`.

    Return the records, the new interfaces, the count of untimed frames, the ending and its byte,
    and `big` and `first` for the next walk. An interface is its block's start and end, whether it
    is big-endian, and its index in its section. Records number them through the whole file.
    """
    records = np.empty((len(data) // 32, 5), np.int64)
    interfaces = np.empty((MOST_INTERFACES, 4), np.int64)
    at, count, known, untimed, ending = 0, 0, before, 0, WHOLE
    while at < len(data):
        if at + 12 > len(data):
            ending = CUT_OFF
            break
        kind = u32(data, at, big)
        if kind == _SECTION:
            big, first = data[at + 8] == _BYTE_ORDER_MARK >> 24, known
        length = u32(data, at + 4, big)
        least = 32 if kind == _PACKET_BLOCK else 20 if kind == _INTERFACE_BLOCK else 12
        unmarked = kind == _SECTION and u32(data, at + 8, big) != _BYTE_ORDER_MARK
        if unmarked or length < least or length % 4:
            ending = BAD_BLOCK
        elif length > LARGEST_BLOCK_BYTES:
            ending = LONG_BLOCK
        elif at + length > len(data):
            ending = CUT_OFF
        elif u32(data, at + length - 4, big) != length:
            ending = BAD_BLOCK
        elif kind == _INTERFACE_BLOCK and known == MOST_INTERFACES:
            ending = MANY_INTERFACES
        elif kind == _INTERFACE_BLOCK:
            interfaces[known, 0], interfaces[known, 1] = at, at + length
            interfaces[known, 2], interfaces[known, 3] = big, known - first
            known += 1
        elif kind == _PACKET_BLOCK:
            interface, size = first + u32(data, at + 8, big), u32(data, at + 20, big)
            if size > length - 32:
                ending = BAD_BLOCK
            elif interface >= known:
                ending = NO_INTERFACE
            else:
                records[count, START], records[count, SIZE] = at + 28, size
                records[count, HIGH] = u32(data, at + 12, big)
                records[count, LOW] = u32(data, at + 16, big)
                records[count, INTERFACE] = interface
                count += 1
        elif _OLD_PACKET_BLOCK <= kind <= _SIMPLE_PACKET_BLOCK:
            untimed += 1
        if ending != WHOLE:
            break
        at += length
    return records[:count], interfaces[before:known], untimed, ending, at, big, first
