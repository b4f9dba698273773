"""Writes made-up pcap and pcapng files. A record is a time in seconds and a frame."""

import struct
from itertools import pairwise

from radiofix.batch.rows import Rows
from radiofix.io.captures.reader import Captures

PROBE, PROBE_RESPONSE, BEACON, DATA, RTS, ACK = 0x40, 0x50, 0x80, 0x08, 0xB4, 0xD4
TO_DS, FROM_DS, RETRY = 0x01, 0x02, 0x08
EPOCH_S = 1_700_000_000


def radiotap(words, fields):
    body = struct.pack(f"<{len(words)}I", *words) + fields
    return struct.pack("<HH", 0, 4 + len(body)) + body


def frame(sender=1, sequence=0, rssi=-60, *, kind=PROBE, bits=0, flags=0, header=None):
    if header is None and rssi is None:
        header = radiotap([0x02], bytes([flags]))
    elif header is None:
        header = radiotap([0x2A], struct.pack("<BxHHb", flags, 2437, 0xA0, rssi))
    mac = bytes([kind, bits, 0, 0]) + b"\xff" * 6 + sender.to_bytes(6) + b"\xff" * 6
    mac += struct.pack("<H", sequence << 4) + bytes(2)
    return header + mac[: {ACK: 10, RTS: 16}.get(kind)]


def pcap(records, *, order="<", nano=False, link_type=127):
    magic, ticks_per_s = (0xA1B23C4D, 10**9) if nano else (0xA1B2C3D4, 10**6)
    parts = [struct.pack(f"{order}IHHIIII", magic, 2, 4, 0, 0, 65535, link_type)]
    for time, data in records:
        ticks = int(time) * ticks_per_s + round(time % 1 * ticks_per_s)
        parts += [struct.pack(f"{order}4I", *divmod(ticks, ticks_per_s), *[len(data)] * 2), data]
    return b"".join(parts)


def _padded(data):
    return data + bytes(-len(data) % 4)


def block(kind, body, order="<"):
    length = struct.pack(f"{order}I", 12 + len(_padded(body)))
    return struct.pack(f"{order}I", kind) + length + _padded(body) + length


def section(order="<"):
    return block(0x0A0D0D0A, struct.pack(f"{order}IHHq", 0x1A2B3C4D, 1, 0, -1), order)


def interface(name=None, *, about="", order="<", link_type=127, resolution=None, offset_s=None):
    options = {
        2: name and name.encode(),
        3: about.encode(),
        9: None if resolution is None else bytes([resolution]),
        14: offset_s and struct.pack(f"{order}q", offset_s),
    }
    body = struct.pack(f"{order}HHI", link_type, 0, 65535)
    for code, value in options.items():
        if value:
            body += struct.pack(f"{order}HH", code, len(value)) + _padded(value)
    return block(1, body + bytes(4), order)


def packet(ticks, data, *, index=0, order="<"):
    head = struct.pack(f"{order}5I", index, *divmod(ticks, 2**32), len(data), len(data))
    return block(6, head + data, order)


def pcapng(records, *, order="<", name=None):
    packets = (packet(round(time * 1e6), data, order=order) for time, data in records)
    return section(order) + interface(name, order=order) + b"".join(packets)


def as_captures(readings, offsets_s):
    """Return a file for each anchor of a table, and the device that each address stands for."""
    devices = sorted(set(readings["device"]))
    address = {device: 0x020000000001 + i for i, device in enumerate(devices)}
    files = []
    for i, ((anchor,), own) in enumerate(
        sorted(readings.partition_by("anchor", as_dict=True).items())
    ):
        rows = own.select("time", "device", "packet", "rssi").iter_rows()
        start_s = EPOCH_S + offsets_s[anchor]
        records = [(start_s + t, frame(address[d], p, round(r))) for t, d, p, r in rows]
        files.append((f"{anchor}.pcap", (pcapng if i % 2 else pcap)(records)))
    return files, {value.to_bytes(6).hex(":"): device for device, value in address.items()}


def read_captures(files, anchor_ids, *, chunk=16 << 20, align_clocks=True):
    """Return the rows of captures that are given as names and contents."""
    captures = Captures(anchor_ids)
    for name, content in files:
        starts = [0, *range(max(chunk, 24), len(content), chunk), len(content)]
        captures.add(name, (content[start:end] for start, end in pairwise(starts)))
    return Rows.joined(list(captures.rows(align_clocks=align_clocks)))
