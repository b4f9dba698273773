"""Stays in zones, and what they add up to: dwell, occupancy and flows. Times are seconds."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import shapely

from radiofix.analysis.timeline import Timeline
from radiofix.data.ids import Labels
from radiofix.errors import InputError
from radiofix.kernels.arrays import Floats, owners_of
from radiofix.site.layout import polygon
from radiofix.site.schema import Site

MAX_OCCUPANCY_ROWS = 20_000_000
_HOUR_S = 3600
_ENCLOSED_SHARE = 0.9  # A zone that is drawn by hand may stick out of its parent a little.


def runs_of(timeline: Timeline) -> pl.DataFrame:
    """Return `stay, device, zone, enter, leave` by number, for each run in one innermost zone."""
    opens = np.diff(timeline.zone, prepend=-2) != 0
    opens[timeline.starts[:-1]] = True
    firsts = np.flatnonzero(opens)
    lasts = np.append(firsts[1:], len(opens))[: len(firsts)] - 1
    stay = owners_of(timeline.starts)[firsts]
    columns = {"stay": stay, "device": timeline.device[stay], "zone": timeline.zone[firsts]}
    leave = np.where(
        timeline.seconds[lasts] > 0, np.roll(timeline.time[firsts], -1), timeline.time[lasts]
    )
    return pl.DataFrame(columns | {"enter": timeline.time[firsts], "leave": leave})


def joined_runs(
    parts: Sequence[tuple[tuple[str, ...], pl.DataFrame]],
) -> tuple[Labels, pl.DataFrame]:
    """Join the runs of several timelines, each given with its devices' ids."""
    device = Labels.joined([Labels(ids, runs["device"].to_numpy()) for ids, runs in parts])
    opens = pl.col("stay").diff().fill_null(1) != 0
    joined = pl.concat(runs.with_columns(opens) for _, runs in parts)
    return device, joined.with_columns(pl.col("stay").cum_sum(), device=device.codes)


def visits_of(runs: pl.DataFrame, site: Site) -> pl.DataFrame:
    """Return `device, zone, enter, leave, seconds`. A stay counts for the enclosing zones too."""
    within = runs.with_row_index("run").join(_enclosing(site), on="zone").drop("zone")
    within = within.rename({"outer": "zone"}).sort("zone", "run")
    opens = (
        (pl.col("run").cast(pl.Int64).diff() != 1)
        | (pl.col("zone").diff() != 0)
        | (pl.col("stay").diff() != 0)
    )
    visits = within.group_by(opens.fill_null(True).cum_sum().alias("visit")).agg(
        pl.first("device", "zone"), pl.min("enter"), pl.max("leave")
    )
    seconds = (pl.col("leave") - pl.col("enter")).round(6)
    return visits.drop("visit").with_columns(seconds=seconds).sort("device", "enter", "zone")


def dwell_of(visits: pl.DataFrame, site: Site) -> pl.DataFrame:
    """Return a row for each zone, the most dwelt in first."""
    totals = visits.group_by("zone").agg(
        visits=pl.len(),
        devices=pl.n_unique("device"),
        seconds=pl.sum("seconds"),
        mean_seconds=pl.mean("seconds"),
        median_seconds=pl.median("seconds"),
    )
    zones = pl.DataFrame({"zone": np.arange(len(site.zones), dtype=np.int32)})
    every = zones.join(totals, on="zone", how="left").with_columns(
        pl.col("visits", "devices", "seconds").fill_null(0)
    )
    return every.sort("seconds", "zone", descending=[True, False])


def flows_of(runs: pl.DataFrame) -> pl.DataFrame:
    """Return `origin, destination, moves`: each innermost zone and the next of its stay."""
    named = runs.filter(pl.col("zone") >= 0)
    pairs = named.select(
        origin=pl.col("zone").shift(), destination="zone", same=pl.col("stay").diff() == 0
    )
    moves = pairs.filter("same", pl.col("origin") != pl.col("destination"))
    counts = moves.group_by("origin", "destination").agg(moves=pl.len())
    return counts.sort("moves", "origin", "destination", descending=[True, False, False])


def bin_edges(spans: pl.DataFrame, interval_s: float, series: int = 1) -> Floats:
    """Return the whole multiples of an interval that take in all spans."""
    if spans.is_empty():
        return np.zeros(1)
    first, last = spans.select(pl.min("enter") / interval_s, pl.max("leave") / interval_s).row(0)
    if (last - first) * series > MAX_OCCUPANCY_ROWS:
        raise InputError(f"That makes over {MAX_OCCUPANCY_ROWS:,} rows. Choose a longer interval.")
    return np.arange(np.floor(first), max(np.ceil(last), np.floor(first) + 1) + 1) * interval_s


def mean_present(spans: pl.DataFrame, edges: Floats) -> Floats:
    """Return the mean number of spans, each from `enter` to `leave`, between each two edges."""

    def seconds_since(column: str) -> Floats:
        times = np.sort(spans[column].to_numpy() - edges[0])
        passed = np.searchsorted(times, edges - edges[0])
        total: Floats = passed * (edges - edges[0]) - np.append(0, np.cumsum(times))[passed]
        return total

    present: Floats = np.diff(seconds_since("enter") - seconds_since("leave")) / np.diff(edges)
    return np.maximum(present, 0).round(6)


def recorded_hours(runs: pl.DataFrame, timezone: str) -> pl.DataFrame:
    """Return, as spans, the clock hours in which any device was there. The others are gaps."""
    if runs.is_empty():
        return runs.select("enter", "leave")
    first, last = runs.select(pl.min("enter"), pl.max("leave")).row(0)
    utc_offset = datetime.fromtimestamp(max(first, 0), ZoneInfo(timezone)).utcoffset()
    shift_s = (utc_offset or timedelta()).seconds % _HOUR_S
    enter, leave = (runs.sort("enter")[end].to_numpy() + shift_s for end in ("enter", "leave"))
    enter = np.floor(enter / _HOUR_S)
    leave = np.maximum.accumulate(np.maximum(np.ceil(leave / _HOUR_S), enter + 1))
    opens = np.append(True, enter[1:] > leave[:-1])
    ends = {"enter": enter[opens], "leave": leave[np.roll(opens, -1)]}
    return pl.DataFrame({k: np.clip(v * _HOUR_S - shift_s, first, last) for k, v in ends.items()})


def mean_while_recorded(present: Floats, recorded: Floats) -> Floats:
    """Return means over the recorded share of each interval, and NaN for a gap."""
    return present / np.where(recorded > 0, recorded, np.nan)


def _enclosing(site: Site) -> pl.DataFrame:
    """Return `zone, outer` for each zone with itself, and with each larger one that holds it."""
    shapes = np.array([polygon(zone.outline) for zone in site.zones], object)
    inner, outer = shapely.STRtree(shapes).query(shapes, "intersects")
    floor = np.array([zone.floor or site.floor_ids[0] for zone in site.zones])
    area = shapely.area(shapes)
    shared = shapely.area(shapely.intersection(shapes[inner], shapes[outer]))
    holds = (
        (floor[inner] == floor[outer])
        & (area[outer] >= area[inner])
        & (shared >= _ENCLOSED_SHARE * area[inner])
    )
    return pl.DataFrame({"zone": inner[holds], "outer": outer[holds]}).cast(pl.Int32)
