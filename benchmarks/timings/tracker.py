"""The default tracker: the whole command on the office survey, and live in the store."""

import tempfile
from pathlib import Path

import polars as pl

import radiofix
from benchmarks.datasets import office
from benchmarks.experiments.tracker import office_model
from benchmarks.tables import Table
from benchmarks.timings.clock import best_seconds, run_command
from benchmarks.timings.lateration import scipy_loop

_SEED = 11


def tracker_command_speed() -> Table:
    """`radiofix track` with a model on the office survey's 3.3 million readings, start to exit."""
    _, scipy_s, _ = scipy_loop()
    table = [{"": "SciPy loop on the same packets, from its rate", "Time": f"{scipy_s:,.0f} s"}]
    with tempfile.TemporaryDirectory() as name:
        folder, readings = Path(name), office.survey().drop("x", "y")
        office_model(obstacles=True).save(folder / "model")
        readings.write_csv(folder / "readings.csv")
        readings.write_parquet(folder / "readings.parquet")
        for kind in ("csv", "parquet"):
            line = ["track", f"readings.{kind}", "--model", "model", "-o", f"track.{kind}"]
            seconds, peak_mb = min(run_command(line, folder) for _ in range(3))
            table.append(
                {
                    "": f"`radiofix track`, {kind}",
                    "Time": f"{seconds:.1f} s",
                    "Ratio": f"{scipy_s / seconds:,.0f}",
                    "Peak memory": f"{peak_mb:,.0f} MB",
                }
            )
    return table


def tracker_store_speed() -> Table:
    """`radiofix.track` in a simulated store of 2,000 shoppers in ten minutes, learning included."""
    store = radiofix.simulate("store", devices=2000, seed=_SEED)
    heard = store.readings.group_by("device").agg(span=pl.max("time") - pl.min("time"))
    model = radiofix.calibrate(store.survey, site=store.site)
    table = []
    for live in (True, False):
        for known, options in (
            ("anchors and plan", {"site": store.site}),
            ("survey", {"model": model}),
        ):
            seconds = best_seconds(lambda: radiofix.track(store.readings, live=live, **options))  # noqa: B023
            table.append(
                {
                    "": f"{'live' if live else 'recording'}: {known}",
                    "Device-seconds a second": f"{heard['span'].sum() / seconds:,.0f}",
                    "Readings a second": f"{len(store.readings) / seconds:,.0f}",
                }
            )
    return table
