"""The service's store: its size on disk, and how fast history comes out of it."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import radiofix
from benchmarks.tables import Table
from benchmarks.timings.clock import best_seconds
from radiofix.service.store.database import Database
from radiofix.service.store.folder import DataFolder
from radiofix.service.store.history import Store
from tests.service.process import Service
from tests.service.store.version_1 import write_version_1

_T0, _DAY_S, _READINGS_A_DAY = 1_767_225_600.0, 86_400, 430_000
_SIZED_AT = (2_000, 5_000)
_OLD_BATCHES = 20_000


@contextmanager
def _opened(path: Path) -> Iterator[Store]:
    with closing(DataFolder(path)) as folder, closing(Database(folder)) as database:
        yield Store(database)


def _home(count: int, a_second: float, folder: Path | None = None) -> tuple[pl.DataFrame, object]:
    """Return a simulated home's readings at a given rate, with times as a node's would be."""
    home = radiofix.simulate("home", duration="2h", seed=5, output=folder)
    rows, rng = home.readings.sample(count, with_replacement=True, seed=0), np.random.default_rng(0)
    moment = rows["time"].to_numpy() + 7200 * rng.integers(0, -(-count // (a_second * 7200)), count)
    rows = rows.select("device", "anchor", pl.col("rssi") + rng.uniform(-0.5, 0.5, count).round(2))
    times = pl.Series("time", _T0 + moment + rng.uniform(0, 0.01, count))
    return rows.select(times, "device", "anchor", pl.col("rssi").round(2)).sort("time"), home.site


def store_size() -> Table:
    """Bytes a reading, with the live track's rows, when each reading is a write."""
    table = []
    for name, a_second in {"5 a second": 5, "one in 3 s": 1 / 3, "one in 6 s": 1 / 6}.items():
        rows, site = _home(max(_SIZED_AT[-1], int(7200 * a_second)), a_second)
        row = {"Readings": name}
        for count in _SIZED_AT:
            tracker = radiofix.Tracker(site=site, time_unit="s")
            tracks = pl.concat([tracker.push(rows[:count]), tracker.flush()])
            with TemporaryDirectory() as scratch:
                with _opened(Path(scratch)) as store:
                    for part in rows[:count].iter_slices(1):
                        store.append("readings", part)
                    for part in tracks.iter_slices(20):
                        store.append("tracks", part)
                size = Path(scratch, "store.sqlite").stat().st_size
            row["Track rows a reading"] = f"{len(tracks) / count:.1f}"
            row[f"Bytes a reading, after {count:,}"] = f"{size / count:.0f}"
        table.append(row)
    return table


def store_export() -> Table:
    """Readings as CSV over HTTP. One in a thousand has a time anywhere in a hundred years."""
    table = []
    with TemporaryDirectory() as scratch:
        folder, rng = Path(scratch), np.random.default_rng(0)
        day, _ = _home(_READINGS_A_DAY, _READINGS_A_DAY / _DAY_S, folder)
        for days in (1, 365):
            with _opened(data := folder / f"data-{days}") as store:
                for number in range(1 - days, 1):
                    wild = rng.uniform(-1.6e9, 1.6e9, len(day)) * (rng.random(len(day)) < 0.001)
                    shift = pl.Series(wild + number * _DAY_S)
                    store.append("readings", day.with_columns(pl.col("time") + shift))
            size = (data / "store.sqlite").stat().st_size
            with Service(folder / "site.toml", data) as service:

                def export_s(span_s: float, service: Service = service) -> float:
                    span = {"from": _T0 + _DAY_S - span_s, "to": _T0 + _DAY_S}
                    return best_seconds(
                        lambda: service.http.get("/v1/readings", params=span).raise_for_status()
                    )

                table.append(
                    {
                        "Days stored": f"{days}",
                        "Readings": f"{days * len(day):,}",
                        "File": f"{size / 1e6:,.0f} MB",
                        "The last day": f"{export_s(_DAY_S):.2f} s",
                        "The last hour": f"{1000 * export_s(3600):.0f} ms",
                    }
                )
    return table


def store_upgrade() -> Table:
    """A store of format version 1 in which each reading was a write."""
    rows, _ = _home(_OLD_BATCHES, 5)
    with TemporaryDirectory() as scratch:
        batches = (("readings", part, _T0) for part in rows.iter_slices(1))
        before = (file := write_version_1(Path(scratch), batches)).stat().st_size
        began = time.perf_counter()
        with _opened(Path(scratch)):
            seconds = time.perf_counter() - began
        return [
            {
                "Before": f"{before / 1e6:.0f} MB",
                "After": f"{file.stat().st_size / 1e6:.2f} MB",
                "Seconds": f"{seconds:.1f}",
            }
        ]
