import contextlib
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.experiments.captures import agreement, store_errors_m
from radiofix.errors import InputError
from radiofix.io.captures.pcap import SIGNATURES
from tests.io import capture_writer as w
from tests.io.capture_writer import read_captures

ONE = [(10.0, w.frame())]
# Each radiotap field as a C structure: its widest member sets its alignment.
FIELDS = "Q B B HH H b b H H H b B B B H H B B IHBB BBB IHBB H10B QHBB 6H 2H8B HHBB B HH"


def read(content, name="door.pcap", ids=None):
    return listed(read_captures([(name, content)], ids))


def listed(rows):
    return [
        (row["time"], rows.device.names[d], rows.anchors.names[a], row["rssi"], row["packet"])
        for row, d, a in zip(rows.numbers.to_dicts(), rows.device.codes, rows.anchor, strict=True)
    ]


def with_interfaces(*names):
    packets = (w.packet(i, w.frame(i + 1), index=i) for i in range(len(names)))
    return w.section() + b"".join(map(w.interface, names)) + b"".join(packets)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("write", [w.pcap, w.pcapng, lambda r, **k: w.pcap(r, nano=True, **k)])
@given(
    st.lists(
        st.tuples(
            st.floats(0, 4e9),
            st.integers(0, 2**48 - 1),
            st.integers(0, 4095),
            st.integers(-126, -1),
        ),
        min_size=1,
        max_size=5,
    )
)
def test_what_is_written_is_read(order, write, sent):
    content = write([(time, w.frame(*rest)) for time, *rest in sent], order=order)
    assert content.startswith(SIGNATURES)
    assert read(content) == [
        (pytest.approx(time, abs=2e-6, rel=0), sender.to_bytes(6).hex(":"), "door", rssi, sequence)
        for time, sender, sequence, rssi in sent
    ]


@given(st.sets(st.integers(0, 27).filter(lambda bit: bit != 5)), st.booleans())
def test_the_signal_is_found_after_any_fields_and_a_vendors(bits, vendor):
    words = [sum(1 << bit for bit in bits) | 1 << 31 | 1 << (30 if vendor else 29)]
    words += [0xA0000123] * vendor + [0xA0000020, 0x20]
    layout = f"@4x{len(words)}I"
    for field in (FIELDS.split()[bit] for bit in sorted(bits)):
        layout += field
    before = bytes(struct.calcsize(layout) - 4 - 4 * len(words))
    if vendor:
        before += bytes(len(before) % 2) + b"oui\0\3\0xyz"
    header = w.radiotap(words, before + struct.pack("bb", -61, -70))
    assert read(w.pcap([(1, w.frame(header=header))]))[0][3] == -61


@pytest.mark.parametrize("words", [[0x10000020], [0x80000020, 1], [0x00400020]])
def test_an_unknown_or_missing_field_keeps_what_was_read(words):
    assert read(w.pcap([(1, w.frame(header=w.radiotap(words, b"\xc4")))]))[0][3] == -60


def test_each_section_and_interface_has_its_own_byte_order_and_clock():
    content = w.section() + w.interface(link_type=1) + w.interface("mon", resolution=9)
    content += w.packet(1, b"ether") + w.block(99, b"?") + w.block(3, bytes(8))
    content += w.packet(2_500_000_000, w.frame(), index=1) + w.section(">")
    content += w.interface(order=">", link_type=1)
    content += w.interface("mon", order=">", resolution=0x8A, offset_s=100)
    content += w.packet(512, w.frame(), index=1, order=">")
    assert [(row[0], row[2]) for row in read(content)] == [(2.5, "door"), (100.5, "door")]


def test_only_visitors_good_frames_are_kept(caplog):
    frames = [
        w.frame(1, 7),
        w.frame(1, 7, bits=w.RETRY),
        w.frame(1, 8, kind=w.DATA, bits=w.TO_DS),
        w.frame(1 | 1 << 40, kind=w.RTS),
        w.frame(1, kind=w.BEACON, flags=0x40),
        w.frame(1, header=w.radiotap([0x4020], b"\xc4\0\2\0")),
        w.frame(1, rssi=None),
        w.frame(1)[:-5],
        w.frame(kind=w.ACK),
        w.frame(2, kind=w.BEACON, rssi=None),
        w.frame(3, kind=w.PROBE_RESPONSE),
        w.frame(4, kind=w.DATA, bits=w.FROM_DS),
    ]
    elsewhere = [(0, w.frame(sender)) for sender in (2, 3, 4)]
    rows = read_captures([("a", w.pcap(enumerate(frames))), ("b", w.pcap(elsewhere))], None)
    assert rows.device.names == ("00:00:00:00:00:01",)
    assert rows.numbers["packet"].to_list() == [7, 7, 8, None]
    assert caplog.messages[-1] == (
        "a and 1 other: set aside 11 frames: 2 with a bad checksum, 1 with no signal strength, "
        "1 malformed, 6 from access points, 1 with no sender."
    )


@pytest.mark.parametrize(
    ("name", "interfaces", "ids", "anchors"),
    [
        ("logs/door_2024-03-31.pcap", ["mon"], None, ["door"]),
        ("door_2024-03-31.pcap", ["mon"], ["door", "mon"], ["door"]),
        ("Door_2_monday.pcap", ["mon"], ["door", "door_2"], ["door_2"]),
        ("doorway.pcap", ["mon"], ["door"], ["doorway"]),
        ("all.pcap", ["door"], ["door"], ["door"]),
        ("all.pcap", ["door", None], None, ["door", "all/1"]),
        ("all.pcap", ["mon", "mon"], None, ["all/0", "all/1"]),
        ("door.pcap", ["mon0", "mon1", "till"], ["door", "till"], ["door", "door", "till"]),
    ],
)
def test_anchors_are_named_by_file_or_interface(name, interfaces, ids, anchors):
    assert [row[2] for row in read(with_interfaces(*interfaces), name, ids)] == anchors


@pytest.mark.parametrize("ids", [None, ["door", "till"]])
@pytest.mark.parametrize("names", [["door", "till"], ["door"]])
def test_kismets_sources_are_named_in_their_descriptions(names, ids):
    about = "Kismet datasource {0} (wlan1 - wlan1:name={0})"
    interfaces = (w.interface("wlan1", about=about.format(name)) for name in names)
    packets = (w.packet(i, w.frame(i + 1), index=i) for i in range(len(names)))
    content = b"".join([w.section(), *interfaces, *packets])
    assert [row[2] for row in read(content, "Kismet-20240331-12-00-00-1.pcapng", ids)] == names


@pytest.mark.parametrize(
    "content",
    [
        w.pcap(ONE, link_type=256),
        w.section() + w.interface(link_type=272),
        b"btsnoop\0" + bytes(8),
    ],
)
def test_a_bluetooth_capture_is_refused_as_one(content):
    with pytest.raises(InputError, match="is a Bluetooth capture, and only WiFi"):
        read(content)


def test_several_files_may_be_one_anchor():
    files = [("door_1.pcap", w.pcap(ONE)), ("door_2.pcap", w.pcapng(ONE)), ("x", w.pcap([]))]
    assert read_captures(files, ["door"]).anchors.names == ("door",)


@pytest.mark.parametrize("write", [w.pcap, w.pcapng])
def test_a_capture_cut_anywhere_gives_its_whole_frames(write, caplog):
    for size in range(len(write(ONE)) + 1, len(write(ONE * 2))):
        caplog.clear()
        assert read(write(ONE * 2)[:size]) == read(write(ONE))
        assert "door.pcap is cut off. Read its 1 whole frame." in caplog.messages


def test_a_sniffer_that_learns_the_time_midway_is_aligned_throughout():
    sent = [(w.EPOCH_S + i, w.frame(i % 5, i)) for i in range(60)]
    late = [(time - (w.EPOCH_S if i < 40 else 2), data) for i, (time, data) in enumerate(sent)]
    rows = read_captures([("a", w.pcap(sent)), ("b", w.pcap(late))], None)
    assert rows.time - w.EPOCH_S == pytest.approx([*range(60)] * 2, abs=1e-3)


REFUSED = {
    "not a pcap": b"time,rssi",
    "within its header": w.pcap([])[:9],
    "there are none": w.section(),
    "not in monitor mode": w.pcap(ONE, link_type=1),
    "without a radiotap header": w.section() + w.interface(link_type=105),
    "byte 24: a frame claims more": w.pcap([]) + b"\xff" * 16,
    "a block claims more": w.section() + struct.pack("<3I", 6, 2**31, 0),
    "byte 28: a block's lengths": w.section() + bytes(12),
    "has not described": w.section() + w.packet(0, w.frame()),
    "more than 1,024 interfaces": w.section() + w.interface() * 1025,
    "more than 256 options": w.section() + w.block(1, bytes(8) + b"\1\0\0\0" * 257),
    "1 malformed": w.section() + w.interface(resolution=0) + w.packet(2**60, w.frame()),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_refusal_names_its_cause(message):
    with pytest.raises(InputError, match=message):
        read(REFUSED[message])


@pytest.mark.parametrize(
    "content", [w.pcap(ONE * 2), with_interfaces("a", "b")], ids=["pcap", "ng"]
)
def test_any_changed_byte_is_read_or_refused(content):
    for at, value in np.ndindex(len(content), 3):
        with contextlib.suppress(InputError):
            read(content[:at] + b"\0\x7f\xff"[value : value + 1] + content[at + 1 :])


def test_every_real_frame_agrees_with_tshark(needs_data):
    agreed = [ok for path in needs_data("captures").rglob("*.tshark.tsv") for ok in agreement(path)]
    assert sum(agreed) == len(agreed) == 7434


def test_captures_with_clocks_apart_track_as_well_as_the_table(store):
    table_m, captures_m, _ = store_errors_m(store, seed=0).values()
    assert captures_m == pytest.approx(table_m, rel=0.05)


@pytest.mark.parametrize("ids", [None, ["door", "till"], ["elsewhere"]])
def test_captures_of_one_name_in_two_folders_are_two_anchors(ids):
    files = [
        (f"{s}/lab_2024-03-0{day}.pcap", w.pcap(ONE)) for s in ("door", "till") for day in "12"
    ]
    assert read_captures(files, ids).anchors.names == ("door", "till")
