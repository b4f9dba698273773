"""Coverage-guided fuzzing of the capture reader: only InputError may escape it.

    python -m fuzz.captures -max_total_time=600

Options are libFuzzer's. Kernels run as Python, so that coverage and every index are seen.
"""

import contextlib
import logging
import os
import sys
import tempfile
import warnings
from pathlib import Path

os.environ["NUMBA_DISABLE_JIT"] = "1"

import atheris

with atheris.instrument_imports(include=["radiofix"]):
    from radiofix.errors import InputError, log
    from tests.io import capture_writer as w

_NEXT_FILE = b"NEXT"
_LIMITS = ["-max_len=4096", "-timeout=10", "-rss_limit_mb=1500"]


def _seeds() -> list[bytes]:
    vendor = w.radiotap([0xC0000002, 0xA0000001, 0x4020], bytes(6) + b"\2\0ab\xc4\0\0\0")
    frames = [w.frame(kind=kind) for kind in (w.BEACON, w.DATA, w.RTS, w.ACK)]
    mixed = list(enumerate([*frames, w.frame(2, header=vendor), w.frame(3, flags=0x40)]))
    shared = [(i * i, w.frame(2 + i % 3, i)) for i in range(9)]
    two = w.section() + w.interface("a", resolution=0x8A, offset_s=5) + w.interface("door")
    two += b"".join(w.packet(9, w.frame(), index=i) for i in range(2)) + w.block(3, bytes(8))
    return [
        *(write(mixed, order=order) for write in (w.pcap, w.pcapng) for order in "<>"),
        w.pcap(mixed[:1], nano=True),
        two,
        *(
            w.pcap(shared) + _NEXT_FILE + w.pcapng([(t + gap_s, data) for t, data in shared])
            for gap_s in (2, 3600)
        ),
    ]


def read(data: bytes) -> None:
    files = [(f"door{i}_1.pcap", part) for i, part in enumerate(data.split(_NEXT_FILE, 2))]
    with contextlib.suppress(InputError):
        ids = ["door", "door1"] if len(data) % 2 else None
        rows = w.read_captures(files, ids, chunk=30 + len(data) % 200)
        assert rows.numbers["time"].is_finite().all()
        assert min(rows.anchor.min(), rows.device.codes.min()) >= 0


if __name__ == "__main__":
    log.setLevel(logging.ERROR)
    warnings.simplefilter("error", RuntimeWarning)
    with tempfile.TemporaryDirectory() as corpus:
        for i, seed in enumerate(_seeds()):
            read(seed)  # Late imports happen here, outside the time limit.
            Path(corpus, str(i)).write_bytes(seed)
        atheris.Setup([sys.argv[0], *_LIMITS, *sys.argv[1:], corpus], read)
        atheris.Fuzz()
