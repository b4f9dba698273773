"""The service under a steady load over HTTP, from a sender on the same machine."""

import json
import os
import re
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import polars as pl

import radiofix
from benchmarks.tables import Table
from tests.service.process import Service, wait_for

DEVICES, READINGS_A_SECOND = 2000, 20_000
DURATION_S = int(os.environ.get("RADIOFIX_LOAD_SECONDS", "300"))
_REQUEST_S, _WARM_UP_S = 0.1, 5


def _traffic(folder: Path) -> list[pl.DataFrame]:
    """Return each request's readings: the shoppers who are there throughout, several times over."""
    store = radiofix.simulate(
        "store", devices=1500, duration=DURATION_S + _WARM_UP_S, seed=19, output=folder
    )
    span = (pl.max("time") - pl.min("time")).over("device")
    staying = store.readings.filter(span > 0.7 * DURATION_S).drop("packet")
    copies = [
        staying.with_columns(pl.col("device") + f"-{i}")
        for i in range(-(-DEVICES // staying["device"].n_unique()))
    ]
    rows = pl.concat(copies)
    rows = rows.filter(pl.col("device").rank("dense") <= DEVICES)
    # Repeats a moment later make up the rate, as more talkative phones would.
    wanted = READINGS_A_SECOND * (DURATION_S + _WARM_UP_S)
    repeats = rows.sample(max(wanted - len(rows), 0), with_replacement=True, seed=0)
    rows = pl.concat(
        [
            rows,
            repeats.with_columns(
                pl.col("time") + np.random.default_rng(0).uniform(0.01, 0.5, len(repeats))
            ),
        ]
    )
    return (
        rows.sort("time")
        .with_columns(request=pl.col("time") // _REQUEST_S)
        .partition_by("request", include_key=False)
    )


def _resident_mb(pid: int) -> float:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1000


def service_load() -> Table:
    """Simulated shoppers in real time. A position's delay is from its second's end to its event."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        requests = _traffic(folder)
        with Service(folder / "site.toml", folder / "data") as service:
            service.send(requests[0].with_columns(pl.col("time") + time.time()))
            wait_for(lambda: service.http.get("/v1/positions").json())
            arrivals: dict[float, tuple[float, int]] = {}

            def listen() -> None:
                with service.http.stream("GET", "/v1/stream") as events:
                    for line in filter(None, events.iter_lines()):
                        now, rows = time.time(), json.loads(line[6:])
                        if rows:
                            arrivals.setdefault(rows[0]["time"], (now, len(rows)))
                        if now > begin + DURATION_S:
                            return

            begin, memory, refused = time.time(), [], 0
            (listener := threading.Thread(target=listen)).start()
            for rows in requests:
                time.sleep(max(begin + rows["time"][-1] - time.time(), 0))
                refused += not service.send(rows.with_columns(pl.col("time") + begin)).is_success
                memory.append(_resident_mb(service.process.pid))
            elapsed = time.time() - begin
            listener.join()
    # A second that was skipped went out with the next event.
    given = np.array(sorted(arrivals))
    seconds = np.arange(np.ceil(begin), given[-1] + 1)
    out, present = np.array([arrivals[t] for t in given[np.searchsorted(given, seconds)]]).T
    fifths = [f"{np.max(part):,.0f}" for part in np.array_split(memory, 5)]
    return [
        {
            "Seconds": f"{elapsed:.0f}",
            "Devices present, median": f"{np.median(present):,.0f}",
            "Readings a second": f"{sum(map(len, requests)) / elapsed:,.0f}",
            "Requests refused": f"{refused}",
            "Median delay": f"{np.median(out - seconds):.2f} s",
            "Out within 1 s": f"{np.average(out - seconds <= 1, weights=present):.1%}",
            "Memory by fifths, MB": ", ".join(fifths),
        }
    ]
