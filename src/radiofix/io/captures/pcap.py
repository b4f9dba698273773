"""pcap and pcapng: their interfaces, and each frame's place and time. No length is trusted."""

import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from radiofix.errors import InputError, counted, log
from radiofix.kernels.arrays import Floats, Ints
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
RADIOTAP = 127
MOST_OPTIONS = 256
_PCAP_HEADER_BYTES = 24
_PCAPNG = b"\x0a\x0d\x0d\x0a"
_PCAP = {  # The byte order, and the ticks in a second.
    b"\xd4\xc3\xb2\xa1": ("<", 1e6),
    b"\xa1\xb2\xc3\xd4": (">", 1e6),
    b"\x4d\x3c\xb2\xa1": ("<", 1e9),
    b"\xa1\xb2\x3c\x4d": (">", 1e9),
}
_BTSNOOP = b"btsn"  # Android's and btmon's Bluetooth logs
SIGNATURES = (_PCAPNG, _BTSNOOP, *_PCAP)
_BLUETOOTH_LINKS = (187, 201, 251, 254, 255, 256, 272)
_NAME, _DESCRIPTION, _RESOLUTION, _OFFSET = 2, 3, 9, 14
_LINKS = {
    1: "Ethernet frames, as from an interface that is not in monitor mode",
    105: "802.11 frames without a radiotap header, and so without signal strength",
    113: "Linux cooked frames, as from the interface 'any'",
    119: "802.11 frames with a Prism header",
    163: "802.11 frames with an AVS header",
    192: "frames with a PPI header",
    276: "Linux cooked frames, as from the interface 'any'",
}
_DAMAGE = {
    LONG_FRAME: f"a frame claims more than {LARGEST_FRAME_BYTES:,} bytes",
    LONG_BLOCK: f"a block claims more than {LARGEST_BLOCK_BYTES:,} bytes",
    BAD_BLOCK: "a block's lengths or byte order make no sense",
    NO_INTERFACE: "a frame names an interface that the file has not described",
}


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


@dataclass(frozen=True, slots=True, kw_only=True)
class Interface:
    link_type: int
    ticks_per_s: float
    offset_s: float = 0.0
    name: str = ""
    description: str = ""
    index: int = 0  # Within its section.


@dataclass(frozen=True, slots=True, kw_only=True)
class FrameIndex:
    """The radiotap frames in a part of a file, each `size` bytes from `start`."""

    content: bytes
    interface: Ints
    start: Ints
    size: Ints
    time: Floats


class PcapReader:
    """Walks one file, a part at a time."""

    def __init__(self, name: str) -> None:
        self.interfaces: list[Interface] = []
        self.foreign = 0  # Frames of another link type, or in a block that is not read.
        self._name = name
        self._walked = self._frames = 0
        self._is_pcapng = self._big = False
        self._section_start = 0  # the number of the section's first interface

    def frames(self, chunks: Iterable[bytes]) -> Iterator[FrameIndex]:
        """The first chunk must hold the header. A frame may run on from one into the next."""
        left = b""
        for chunk in chunks:
            content = left + (chunk if self._walked or left else self._after_header(chunk))
            records, at = self._walk(content)
            self._walked, left = self._walked + at, content[at:]
            yield self._indexed(content, records)
        if self.interfaces and all(each.link_type != RADIOTAP for each in self.interfaces):
            self._refuse_link()
        if left:
            frames = counted(self._frames, "whole frame")
            log.warning(f"{self._name} is cut off. Read its {frames}.")

    def _after_header(self, head: bytes) -> bytes:
        if not head.startswith(SIGNATURES):
            raise InputError(f"{self._name} is not a pcap or pcapng capture.")
        if head.startswith(_BTSNOOP):
            self._refuse_bluetooth()
        if len(head) < _PCAP_HEADER_BYTES:
            raise InputError(f"{self._name} is cut off within its header.")
        if head.startswith(_PCAPNG):
            self._is_pcapng = True
            return head
        order, ticks_per_s = _PCAP[head[:4]]
        link_type = struct.unpack_from(f"{order}I", head, 20)[0] & 0xFFFF
        self.interfaces.append(Interface(link_type=link_type, ticks_per_s=ticks_per_s))
        if link_type != RADIOTAP:
            self._refuse_link()
        self._big, self._walked = order == ">", _PCAP_HEADER_BYTES
        return head[_PCAP_HEADER_BYTES:]

    def _walk(self, content: bytes) -> tuple[Ints, int]:
        if not self._is_pcapng:
            records, ending, at = walk_pcap(content, self._big)
            self._require_sound(ending, at)
            return records, at
        records, blocks, untimed, ending, at, self._big, self._section_start = walk_pcapng(
            content, self._big, self._section_start, len(self.interfaces)
        )
        self._require_sound(ending, at)
        self.interfaces += [self._interface(content, *block) for block in blocks.tolist()]
        self.foreign += untimed
        return records, at

    def _indexed(self, content: bytes, records: Ints) -> FrameIndex:
        self._frames += len(records)
        radiotap = np.array([each.link_type == RADIOTAP for each in self.interfaces], bool)
        if not radiotap.all():
            readable = radiotap[records[:, INTERFACE]]
            records, self.foreign = records[readable], self.foreign + int((~readable).sum())
        interface = records[:, INTERFACE].copy()
        ticks_per_s = np.array([each.ticks_per_s for each in self.interfaces])[interface]
        high_s = 2.0**32 / ticks_per_s if self._is_pcapng else 1.0
        time = records[:, HIGH] * high_s + records[:, LOW] / ticks_per_s
        return FrameIndex(
            content=content,
            interface=interface,
            start=records[:, START].copy(),
            size=records[:, SIZE].copy(),
            time=time + np.array([each.offset_s for each in self.interfaces])[interface],
        )

    def _refuse_link(self) -> None:
        if any(each.link_type in _BLUETOOTH_LINKS for each in self.interfaces):
            self._refuse_bluetooth()
        link_type = self.interfaces[0].link_type
        raise InputError(
            f"{self._name} holds {_LINKS.get(link_type, 'frames of another kind')} (link type "
            f"{link_type}). Capture in monitor mode with radiotap headers (link type {RADIOTAP}), "
            "as `tcpdump -I -y IEEE802_11_RADIO` does."
        )

    def _refuse_bluetooth(self) -> None:
        raise InputError(
            f"{self._name} is a Bluetooth capture, and only WiFi captures are read. Export each "
            "packet's time, address and signal from Wireshark, as a CSV file with the columns "
            "time, device and rssi, and name that file after its sniffer."
        )

    def _require_sound(self, ending: int, at: int) -> None:
        if ending == MANY_INTERFACES:
            most = MOST_INTERFACES
            raise InputError(f"{self._name} has more than {most:,} interfaces. Split it.")
        if ending in _DAMAGE:
            raise InputError(
                f"{self._name} is damaged at byte {self._walked + at:,}: {_DAMAGE[ending]}. "
                "What comes before that byte can be read if the file is cut there."
            )

    def _interface(self, content: bytes, start: int, end: int, big: int, index: int) -> Interface:
        order, at = ">" if big else "<", start + 16
        options: dict[int, bytes] = {}
        for _ in range(MOST_OPTIONS + 1):
            code, size = struct.unpack_from(f"{order}HH", content, at) if at + 8 <= end else (0, 0)
            if not code:
                break
            if at + 8 + size > end or size != {_RESOLUTION: 1, _OFFSET: 8}.get(code, size):
                self._require_sound(BAD_BLOCK, start)
            options[code] = content[at + 4 : at + 4 + size]
            at += 4 + size + -size % 4
        else:
            raise InputError(
                f"{self._name} has an interface with more than {MOST_OPTIONS} options."
            )
        resolution = options.get(_RESOLUTION, b"\x06")[0]
        name, description = (
            options.get(code, b"").decode(errors="replace").strip("\0 ")
            for code in (_NAME, _DESCRIPTION)
        )
        return Interface(
            link_type=struct.unpack_from(f"{order}H", content, start + 8)[0],
            ticks_per_s=(2.0 if resolution & 0x80 else 10.0) ** (resolution & 0x7F),
            offset_s=float(struct.unpack(f"{order}q", options.get(_OFFSET, bytes(8)))[0]),
            name=name,
            description=description,
            index=index,
        )
