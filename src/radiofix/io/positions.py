"""The truth, track, asked-times and path tables."""

import math
from collections.abc import Iterator

import numpy as np
import polars as pl

from radiofix.batch.tracks import Tracks
from radiofix.data.ids import Labels
from radiofix.data.positions import Positions, Times
from radiofix.errors import InputError
from radiofix.io.files import Source, Sources, listed
from radiofix.io.sources import read_table, read_tables
from radiofix.io.tables.columns import Schema
from radiofix.io.tables.table import Table
from radiofix.io.tables.times import Clock, Dialect, read_time
from radiofix.kernels.arrays import Floats

_ROWS_AT_ONCE = 1_100_000  # A spreadsheet's rows, so that all its dates tell their order together.
_PLACED = ("time", "device", "x", "y")
TIMES = Schema("times", ("time",), ("device",), orders=(("time",), ("time", "device")))
TRUTH = Schema(
    "truth", ("x", "y"), ("time", "device", "floor"), orders=(_PLACED, (*_PLACED, "floor"))
)
TRACK = Schema("track", ("x", "y"), ("time", "device", "floor", "radius", "silence"))
PATH = Schema("path", ("x", "y"), ("part",), orders=(("x", "y"),))


def read_times(sources: Sources, dialect: Dialect) -> Times:
    parts = []
    for table, named in _tables(sources, TIMES.naming(dialect.columns), math.inf):
        table.refuse(table.frame["time"].is_null().to_numpy(), "time", "which is no time.")
        parts.append(_times(table, dialect, named=named))
    return Times.joined(parts)


def read_positions(sources: Sources, schema: Schema, dialect: Dialect) -> Positions:
    """Rows without times, as for scans that stand alone, get NaN."""
    return Positions.joined(list(_positions(sources, schema, dialect, math.inf)))


def read_tracks(sources: Sources, dialect: Dialect) -> Tracks:
    """Read a track of any size, in bounded memory."""
    return Tracks(_positions(sources, TRACK, dialect, _ROWS_AT_ONCE))


def _tables(sources: Sources, schema: Schema, rows: float) -> Iterator[tuple[Table, bool]]:
    """Among several tables, one with no device column is about the device of its name."""
    if not (given := listed(sources)):
        raise InputError("No table was given.")
    for source in given:
        for table in read_tables(source, schema, rows):
            yield table, len(given) > 1


def _positions(
    sources: Sources, schema: Schema, dialect: Dialect, rows: float
) -> Iterator[Positions]:
    total, first = 0, None
    for table, named in _tables(sources, schema.naming(dialect.columns), rows):
        times, floor = _times(table, dialect, named=named), _optional(table, "floor")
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


def _optional(table: Table, column: str) -> Labels:
    if column in table:
        return table.labels(column, required=False)
    return Labels.empty(len(table))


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


def _times(table: Table, dialect: Dialect, *, named: bool) -> Times:
    timed = "time" in table and table.frame["time"].null_count() < len(table)
    clock = read_time(table, dialect) if timed else Clock(np.full(len(table), np.nan))
    device = Labels.same(table.stem, len(table)) if named else None
    return Times(
        source=table.name,
        time=clock.seconds,
        dated=clock.dated,
        device=table.labels("device") if "device" in table else device,
    )
