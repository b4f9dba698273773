"""The truth, track, asked-times and path tables."""

import numpy as np
import polars as pl

from radiofix.core.arrays import Floats
from radiofix.core.errors import InputError
from radiofix.core.ids import Labels
from radiofix.core.positions import Positions, Times
from radiofix.formats.columns import Schema
from radiofix.formats.files import Source, Sources, listed
from radiofix.formats.sources import read_table
from radiofix.formats.table import Table
from radiofix.formats.times import Clock, Dialect, read_time

_PLACED = ("time", "device", "x", "y")
TIMES = Schema("times", ("time",), ("device",), orders=(("time",), ("time", "device")))
TRUTH = Schema(
    "truth", ("x", "y"), ("time", "device", "floor"), orders=(_PLACED, (*_PLACED, "floor"))
)
TRACK = Schema("track", ("x", "y"), ("time", "device", "floor", "radius"))
PATH = Schema("path", ("x", "y"), ("part",), orders=(("x", "y"),))


def read_times(sources: Sources, dialect: Dialect) -> Times:
    tables = [read_table(source, TIMES.naming(dialect.columns)) for source in listed(sources)]
    for table in tables:
        table.refuse(table.frame["time"].is_null().to_numpy(), "time", "which is no time.")
    return _joined_times(tables, dialect)


def read_positions(sources: Sources, schema: Schema, dialect: Dialect) -> Positions:
    """Rows without times, as for scans that stand alone, get NaN."""
    tables = [read_table(source, schema.naming(dialect.columns)) for source in listed(sources)]
    if not sum(map(len, tables)):
        raise InputError(f"{tables[0].name if tables else 'The ' + schema.kind} has no rows.")
    times = _joined_times(tables, dialect)
    floor = Labels.joined([_optional(table, "floor") for table in tables])
    radii = [table.metres("radius", required=False) for table in tables if "radius" in table]
    return Positions(
        source=times.source,
        time=times.time,
        dated=times.dated,
        device=times.device,
        xy=np.concatenate([table.points(required=False) for table in tables]),
        floor=floor if floor.names else None,
        radius=np.concatenate(radii) if len(radii) == len(tables) else None,
    )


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


def _joined_times(tables: list[Table], dialect: Dialect) -> Times:
    """Among several tables, one with no device column is about the device of its name."""
    if not tables:
        raise InputError("No table was given.")
    clocks = [
        read_time(table, dialect)
        if "time" in table and table.frame["time"].null_count() < len(table)
        else Clock(np.full(len(table), np.nan))
        for table in tables
    ]
    devices = [t.labels("device") if "device" in t else Labels.same(t.stem, len(t)) for t in tables]
    return Times(
        source=tables[0].name,
        time=np.concatenate([clock.seconds for clock in clocks]),
        dated=clocks[0].dated,
        device=Labels.joined(devices) if len(tables) > 1 or "device" in tables[0] else None,
    )
