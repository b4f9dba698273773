"""The report on a large track."""

import tempfile
from pathlib import Path

import polars as pl

import radiofix
from benchmarks.tables import Table
from benchmarks.timings.clock import run_command

_ROWS = 10_000_000


def report_cost() -> Table:
    """The whole `radiofix report` command on ten million rows: one simulated hour, repeated."""
    table = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        store = radiofix.simulate("store", devices=100, duration="1h", seed=17, output=folder)
        hour = radiofix.track(store.readings, site=store.site)
        track = pl.concat(
            hour.with_columns(pl.col("time") + 1.7e9 + 3600 * i, pl.col("device") + f"-{i}")
            for i in range(_ROWS // len(hour) + 1)
        ).head(_ROWS)
        track.write_parquet(folder / "track.parquet")
        track.write_csv(folder / "track.csv")
        for kind in ("parquet", "csv"):
            line = ["report", f"track.{kind}", "--site", "site.toml", "-o", "report.html"]
            seconds, peak_mb = run_command(line, folder)
            size_mb = (folder / "report.html").stat().st_size / 1e6
            table.append(
                {
                    "Track": kind,
                    "Time": f"{seconds:.1f} s",
                    "Peak memory": f"{peak_mb:,.0f} MB",
                    "Page": f"{size_mb:.2f} MB",
                }
            )
    return table
