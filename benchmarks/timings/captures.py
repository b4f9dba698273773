"""Reading captures, beside dpkt."""

import io
from collections.abc import Sequence

import numpy as np

from benchmarks.tables import Table
from benchmarks.timings.clock import best_seconds
from tests.io import capture_writer
from tests.io.capture_writer import read_captures

_PACKETS, _DEVICES, _SNIFFERS = 250_000, 2000, 4
_DPKT_FRAMES = 10_000


def capture_speed() -> Table:
    """A million probe requests of 2,000 devices, from bytes in memory to rows."""
    rng = np.random.default_rng(0)
    time = (capture_writer.EPOCH_S + np.sort(rng.uniform(0, 3600, _PACKETS))).tolist()
    drawn = rng.integers((1, 0, -90), (_DEVICES + 1, 4096, -30), (_PACKETS, 3)).tolist()
    frames = [capture_writer.frame(*each) for each in drawn]
    table = []
    for write in (capture_writer.pcap, capture_writer.pcapng):
        files = [
            (f"{i}.pcap", write(zip((t + i for t in time), frames, strict=True)))
            for i in range(_SNIFFERS)
        ]
        few = write(zip(time[:_DPKT_FRAMES], frames, strict=False))
        peer_rate = _DPKT_FRAMES / best_seconds(lambda few=few: _with_dpkt(few), budget_s=1)
        rates = {
            "radiofix, one sniffer": _rate([("one.pcap", content) for _, content in files]),
            "radiofix, four sniffers, clocks aligned": _rate(files),
            "dpkt": peer_rate,
        }
        table += [
            {
                "": name,
                "Format": write.__name__,
                "Frames a second": f"{rate:,.0f}",
                "Ratio": f"{rate / peer_rate:,.0f}",
            }
            for name, rate in rates.items()
        ]
    return table


def _rate(files: Sequence[tuple[str, bytes]]) -> float:
    return _PACKETS * _SNIFFERS / best_seconds(lambda: read_captures(files, None), budget_s=1)


def _with_dpkt(content: bytes) -> list[tuple[float, bytes, int, int]]:
    import dpkt

    rows = []
    for time, data in dpkt.pcap.UniversalReader(io.BytesIO(content)):
        radio = dpkt.radiotap.Radiotap(data)
        rows.append((time, radio.data.mgmt.src, radio.ant_sig.db, radio.data.mgmt.frag_seq))
    return rows
