"""The two containers, pcap and pcapng: their interfaces, and each frame's place and time."""

import struct
from dataclasses import dataclass

import numpy as np

from radiofix.core.arrays import Floats, Ints
from radiofix.core.errors import InputError, counted, log
from radiofix.formats.captures import records as walks
from radiofix.formats.captures.records import HIGH, INTERFACE, LOW, SIZE, START

RADIOTAP = 127
MOST_OPTIONS = 256
_PCAPNG = b"\x0a\x0d\x0d\x0a"
_PCAP = {  # The byte order, and the ticks in a second.
    b"\xd4\xc3\xb2\xa1": ("<", 1e6),
    b"\xa1\xb2\xc3\xd4": (">", 1e6),
    b"\x4d\x3c\xb2\xa1": ("<", 1e9),
    b"\xa1\xb2\x3c\x4d": (">", 1e9),
}
_NAME, _RESOLUTION, _OFFSET = 2, 9, 14
_LINKS = {
    1: "Ethernet frames, as from an interface that is not in monitor mode",
    105: "802.11 frames without a radiotap header, and so without signal strength",
    113: "Linux cooked frames, as from the interface 'any'",
    119: "802.11 frames with a Prism header",
    163: "802.11 frames with an AVS header",
    192: "frames with a PPI header",
    251: "Bluetooth frames",
    256: "Bluetooth frames",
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
    index: int = 0  # Within its section.


@dataclass(frozen=True, slots=True, kw_only=True)
class Container:
    """The radiotap frames of a file, each `size` bytes from `start`."""

    interfaces: list[Interface]
    interface: Ints
    start: Ints
    size: Ints
    time: Floats
    foreign: int  # How many frames were of another link type, or in a block that is not read.


def is_capture(head: bytes) -> bool:
    """Whether a file's first four bytes are those of pcap or pcapng."""
    return head[:4] == _PCAPNG or head[:4] in _PCAP


def open_container(name: str, content: bytes) -> Container:
    if not is_capture(content):
        raise InputError(f"{name} is not a pcap or pcapng capture.")
    if len(content) < walks.PCAP_HEADER_BYTES:
        raise InputError(f"{name} is cut off within its header.")
    if content.startswith(_PCAPNG):
        records, blocks, untimed, ending, at = walks.walk_pcapng(content)
        _require_sound(name, ending, at)
        interfaces = [_interface(name, content, *block) for block in blocks.tolist()]
        high_ticks = 2.0**32
    else:
        order, high_ticks = _PCAP[content[:4]]
        link_type = struct.unpack_from(f"{order}I", content, 20)[0] & 0xFFFF
        interfaces, untimed = [Interface(link_type=link_type, ticks_per_s=high_ticks)], 0
        records, ending, at = walks.walk_pcap(content, order == ">")
        _require_sound(name, ending, at)
    radiotap = np.array([each.link_type == RADIOTAP for each in interfaces], bool)
    if interfaces and not radiotap.any():
        link_type = interfaces[0].link_type
        raise InputError(
            f"{name} holds {_LINKS.get(link_type, 'frames of another kind')} (link type "
            f"{link_type}). Capture in monitor mode with radiotap headers (link type {RADIOTAP}), "
            "as `tcpdump -I -y IEEE802_11_RADIO` does."
        )
    if ending == walks.CUT_OFF:
        log.warning(f"{name} is cut off. Read its {counted(len(records), 'whole frame')}.")
    total = len(records) + untimed
    if not radiotap.all():
        records = records[radiotap[records[:, INTERFACE]]]
    interface = records[:, INTERFACE].copy()
    ticks_per_s = np.array([each.ticks_per_s for each in interfaces])[interface]
    time = records[:, HIGH] * (high_ticks / ticks_per_s) + records[:, LOW] / ticks_per_s
    return Container(
        interfaces=interfaces,
        interface=interface,
        start=records[:, START].copy(),
        size=records[:, SIZE].copy(),
        time=time + np.array([each.offset_s for each in interfaces])[interface],
        foreign=total - len(records),
    )


def _require_sound(name: str, ending: int, at: int) -> None:
    if ending == walks.MANY_INTERFACES:
        raise InputError(f"{name} has more than {walks.MOST_INTERFACES:,} interfaces. Split it.")
    if ending in _DAMAGE:
        raise InputError(
            f"{name} is damaged at byte {at:,}: {_DAMAGE[ending]}. "
            "What comes before that byte can be read if the file is cut there."
        )


def _interface(name: str, content: bytes, start: int, end: int, big: int, index: int) -> Interface:
    order, at = ">" if big else "<", start + 16
    options: dict[int, bytes] = {}
    for _ in range(MOST_OPTIONS + 1):
        code, size = struct.unpack_from(f"{order}HH", content, at) if at + 8 <= end else (0, 0)
        if not code:
            break
        if at + 8 + size > end or size != {_RESOLUTION: 1, _OFFSET: 8}.get(code, size):
            _require_sound(name, walks.BAD_BLOCK, start)
        options[code] = content[at + 4 : at + 4 + size]
        at += 4 + size + -size % 4
    else:
        raise InputError(f"{name} has an interface with more than {MOST_OPTIONS} options.")
    resolution = options.get(_RESOLUTION, b"\x06")[0]
    return Interface(
        link_type=struct.unpack_from(f"{order}H", content, start + 8)[0],
        ticks_per_s=(2.0 if resolution & 0x80 else 10.0) ** (resolution & 0x7F),
        offset_s=float(struct.unpack(f"{order}q", options.get(_OFFSET, bytes(8)))[0]),
        name=options.get(_NAME, b"").decode(errors="replace").strip("\0 "),
        index=index,
    )
