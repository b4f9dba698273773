"""Reading a clean CSV, beside polars alone."""

import tempfile
from pathlib import Path

import polars as pl

import radiofix
from benchmarks.tables import Table
from benchmarks.timings.clock import best_seconds
from radiofix.io.readings import UnknownAnchors, read_readings, read_rows
from radiofix.io.tables.times import ReadOptions


def csv_speed() -> Table:
    """A clean CSV of about four million simulated readings."""
    store = radiofix.simulate("store", devices=900, seed=13)
    anchors = [anchor.id for anchor in store.site.anchors]
    with tempfile.TemporaryDirectory() as folder:
        store.readings.write_csv(path := Path(folder, "readings.csv"))
        runs = {
            "`polars.read_csv`": lambda: pl.read_csv(path),
            "radiofix: read, checked, with ids matched": lambda: read_rows(
                path, ReadOptions(), UnknownAnchors(anchors)
            ),
            "and with clocks aligned, sorted by device and time": lambda: read_readings(
                path, ReadOptions(), UnknownAnchors(anchors)
            ),
        }
        seconds = {name: best_seconds(run) for name, run in runs.items()}
    polars_s = next(iter(seconds.values()))
    return [
        {"": name, "Time": f"{s:.2f} s", "Over polars'": f"{s / polars_s:.1f}"}
        for name, s in seconds.items()
    ]
