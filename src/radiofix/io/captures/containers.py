"""The two containers, pcap and pcapng: their interfaces, and each frame's place and time."""

import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from radiofix.errors import InputError, counted, log
from radiofix.io.captures import records as walks
from radiofix.io.captures.records import HIGH, INTERFACE, LOW, SIZE, START
from radiofix.kernels.arrays import Floats, Ints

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
    walks.LONG_FRAME: f"a frame claims more than {walks.LARGEST_FRAME_BYTES:,} bytes",
    walks.LONG_BLOCK: f"a block claims more than {walks.LARGEST_BLOCK_BYTES:,} bytes",
    walks.BAD_BLOCK: "a block's lengths or byte order make no sense",
    walks.NO_INTERFACE: "a frame names an interface that the file has not described",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Interface:
    link_type: int
    ticks_per_s: float
    offset_s: float = 0.0
    name: str = ""
    description: str = ""
    index: int = 0  # Within its section.


@dataclass(frozen=True, slots=True, kw_only=True)
class Places:
    """The radiotap frames in a part of a file, each `size` bytes from `start`."""

    content: bytes
    interface: Ints
    start: Ints
    size: Ints
    time: Floats


def is_capture(head: bytes) -> bool:
    """Whether a file's first four bytes are those of pcap, pcapng or btsnoop."""
    return head[:4] in (_PCAPNG, _BTSNOOP, *_PCAP)


class Container:
    """Walks one file, a part at a time."""

    def __init__(self, name: str) -> None:
        self.interfaces: list[Interface] = []
        self.foreign = 0  # Frames of another link type, or in a block that is not read.
        self._name = name
        self._walked = self._frames = 0
        self._is_pcapng = self._big = False
        self._section_start = 0  # the number of the section's first interface

    def places(self, chunks: Iterable[bytes]) -> Iterator[Places]:
        """The first chunk must hold the header. A frame may run on from one into the next."""
        left = b""
        for chunk in chunks:
            content = left + (chunk if self._walked or left else self._after_header(chunk))
            records, at = self._walk(content)
            self._walked, left = self._walked + at, content[at:]
            yield self._placed(content, records)
        if self.interfaces and all(each.link_type != RADIOTAP for each in self.interfaces):
            self._refuse_link()
        if left:
            frames = counted(self._frames, "whole frame")
            log.warning(f"{self._name} is cut off. Read its {frames}.")

    def _after_header(self, head: bytes) -> bytes:
        if not is_capture(head):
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
            records, ending, at = walks.walk_pcap(content, self._big)
            self._require_sound(ending, at)
            return records, at
        records, blocks, untimed, ending, at, self._big, self._section_start = walks.walk_pcapng(
            content, self._big, self._section_start, len(self.interfaces)
        )
        self._require_sound(ending, at)
        self.interfaces += [self._interface(content, *block) for block in blocks.tolist()]
        self.foreign += untimed
        return records, at

    def _placed(self, content: bytes, records: Ints) -> Places:
        self._frames += len(records)
        radiotap = np.array([each.link_type == RADIOTAP for each in self.interfaces], bool)
        if not radiotap.all():
            readable = radiotap[records[:, INTERFACE]]
            records, self.foreign = records[readable], self.foreign + int((~readable).sum())
        interface = records[:, INTERFACE].copy()
        ticks_per_s = np.array([each.ticks_per_s for each in self.interfaces])[interface]
        high_s = 2.0**32 / ticks_per_s if self._is_pcapng else 1.0
        time = records[:, HIGH] * high_s + records[:, LOW] / ticks_per_s
        return Places(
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
        if ending == walks.MANY_INTERFACES:
            most = walks.MOST_INTERFACES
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
                self._require_sound(walks.BAD_BLOCK, start)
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
