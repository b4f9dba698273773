"""The truth, track, asked-times and path tables."""

import math
from collections.abc import Iterator

import numpy as np
import polars as pl

from radiofix.batch.tracks import Tracks
from radiofix.data.fixes import OUTSIDE, Fixes
from radiofix.data.ids import Labels
from radiofix.data.positions import Positions, Times
from radiofix.errors import InputError
from radiofix.io.files import Source, Sources
from radiofix.io.formats import listed, parts_of, read_table, tables_of
from radiofix.io.tables.columns import Schema
from radiofix.io.tables.table import Table
from radiofix.io.tables.times import ReadOptions, TimeColumn, read_time
from radiofix.kernels.arrays import Floats, Ints, owners_of, ranges, starts_of
from radiofix.site.layout import Layout

_ROWS_AT_ONCE = 1_100_000  # A spreadsheet's rows, so that all its dates tell their order together.
_PLACED = ("time", "device", "x", "y")
TIMES = Schema("times", ("time",), ("device",), orders=(("time",), ("time", "device")))
TRUTH = Schema(
    "truth", ("x", "y"), ("time", "device", "floor"), orders=(_PLACED, (*_PLACED, "floor"))
)
# Some command reads each of these with no --column.
TRACK = Schema(
    "track", ("x", "y"), ("time", "device", "floor", "radius", "silence"), nameable=False
)
PATH = Schema("path", ("x", "y"), ("part",), orders=(("x", "y"),), nameable=False)
FRAME_RATES = (1, 2, 4, 5, 10, 25)
_LONGEST_GAP_S = 10.0


def read_times(sources: Sources, options: ReadOptions) -> Times:
    parts = []
    for table, named in _tables(sources, TIMES.naming(options.columns), math.inf):
        table.refuse(table.frame["time"].is_null().to_numpy(), "time", "which is no time.")
        parts.append(_times(table, options, named=named))
    return Times.joined(parts)


def read_positions(sources: Sources, schema: Schema, options: ReadOptions) -> Positions:
    """Rows without times, as for scans that stand alone, get NaN."""
    return Positions.joined(list(_positions(sources, schema, options, math.inf)))


def read_tracks(sources: Sources, options: ReadOptions) -> Tracks:
    """Read a track of any size, in bounded memory."""
    return Tracks(_positions(sources, TRACK, options, _ROWS_AT_ONCE))


def _tables(sources: Sources, schema: Schema, rows: float) -> Iterator[tuple[Table, bool]]:
    """Among several tables, one with no device column is about the device of its name."""
    if not (given := listed(sources)):
        raise InputError("No table was given.")
    for source in given:
        for table in tables_of(parts_of(source, schema), rows):
            yield table, len(given) > 1


def _positions(
    sources: Sources, schema: Schema, options: ReadOptions, rows: float
) -> Iterator[Positions]:
    total, first = 0, None
    for table, named in _tables(sources, schema.naming(options.columns), rows):
        times, floor = _times(table, options, named=named), table.labels("floor", required=False)
        total, first = total + len(table), first or table.name
        yield Positions(
            source=times.source,
            time=times.time,
            dated=times.dated,
            device=times.device,
            xy=table.points(required=False),
            floor=floor if floor.names else None,
            radius=table.metres("radius", required=False) if "radius" in table else None,
            last_heard=times.time - table.numbers("silence") if "silence" in table else None,
        )
    if not total:
        raise InputError(f"{first} has no rows.")


def read_path(source: Source) -> list[Floats]:
    """Return the vertices of each of the path's lines."""
    table = read_table(source, PATH)
    if not len(table):
        raise InputError(f"{table.name} has no rows.")
    xy = table.points(required=True)
    part = table.labels("part") if "part" in table else Labels.same("", len(table))
    return [xy[part.codes == code] for code in range(len(part.names))]


def time_column(seconds: Floats, *, dated: bool) -> pl.Series:
    if dated:
        microseconds = np.round(seconds * 1e6).astype(np.int64)
        return pl.Series("time", microseconds).cast(pl.Datetime("us", "UTC"))
    return pl.Series("time", seconds, nan_to_null=True)


def id_column(name: str, labels: Labels) -> pl.Series:
    # Code -1 takes the last name, which is the null.
    return pl.Series(name, [*labels.names, None], pl.String).gather(labels.codes)


def metres_column(name: str, values: Floats) -> pl.Series:
    return pl.Series(name, np.round(values, 3) + 0.0, nan_to_null=True)  # -0.0 + 0.0 is 0.0


def _times(table: Table, options: ReadOptions, *, named: bool) -> Times:
    timed = "time" in table and table.frame["time"].null_count() < len(table)
    clock = read_time(table, options) if timed else TimeColumn(np.full(len(table), np.nan))
    device = table.devices() if named or "device" in table else None
    return Times(source=table.name, time=clock.seconds, dated=clock.dated, device=device)


def track_table(fixes: Fixes, device: pl.Series, layout: Layout, *, dated: bool) -> pl.DataFrame:
    """Return a row for each fix."""
    return pl.DataFrame(
        [
            time_column(fixes.moments.time, dated=dated),
            device.alias("device"),
            metres_column("x", fixes.xy[:, 0]),
            metres_column("y", fixes.xy[:, 1]),
            id_column("floor", Labels(layout.floor_ids, np.maximum(fixes.floor, -1))),
            metres_column("radius", fixes.radius),
            id_column("zone", Labels(tuple(zone.id for zone in layout.site.zones), fixes.zone)),
            pl.Series(
                "silence", np.round(fixes.moments.time - fixes.last_heard, 3), nan_to_null=True
            ),
        ]
    )


def present_rows(fixes: Fixes, devices: list[str], layout: Layout, *, dated: bool) -> pl.DataFrame:
    """Return the rows of stays, one for each of `devices`, while they are not outside the site."""
    stay = np.repeat(np.arange(len(devices)), np.diff(fixes.moments.starts))
    device = pl.Series(devices, dtype=pl.String).gather(stay)
    return track_table(fixes, device, layout, dated=dated).filter(fixes.floor != OUTSIDE)


def pedpy_text(starts: Ints, time: Floats, xy: Floats, height: Floats) -> bytes:
    """Resample stays at about their own rate. Each run without a long gap is one pedestrian."""
    gaps = np.diff(time)
    starts = np.union1d(starts, np.flatnonzero(gaps > _LONGEST_GAP_S) + 1)
    usual_s = np.median(gaps[gaps > 0]) if (gaps > 0).any() else 1.0
    rate = min(FRAME_RATES, key=lambda candidate: abs(np.log(candidate * usual_s)))
    ticks = (time - np.floor(time.min())) * rate
    low, high = np.ceil(ticks[starts[:-1]] - 1e-6), np.floor(ticks[starts[1:] - 1] + 1e-6)
    sizes = (high - low + 1).astype(np.int64)
    frame, person = ranges(low.astype(np.int64), sizes), owners_of(starts_of(sizes))
    # Runs are set far apart on one axis, so that one interpolation serves them all.
    apart = np.ceil(ticks.max()) + 2
    known, asked = ticks + apart * owners_of(starts), frame + apart * person
    x, y, z = (np.interp(asked, known, axis).round(3) for axis in (*xy.T, height))
    rows = pl.DataFrame({"id": person + 1, "frame": frame, "x": x, "y": y, "z": z})
    header = f"# framerate: {rate}\n# id frame x/m y/m z/m\n"
    return (
        header + rows.write_csv(separator=" ", include_header=False, float_scientific=False)
    ).encode()
