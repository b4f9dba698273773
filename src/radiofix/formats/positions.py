"""The truth, track, asked-times and path tables."""

import numpy as np
import polars as pl

from radiofix.core.arrays import Floats
from radiofix.core.errors import InputError
from radiofix.core.ids import Labels
from radiofix.core.positions import Positions, Times
from radiofix.formats.columns import Schema
from radiofix.formats.sources import Source, read_table
from radiofix.formats.table import Table
from radiofix.formats.times import Dialect, read_time

TIMES = Schema("times", ("time",), ("device",))
TRUTH = Schema("truth", ("time", "x", "y"), ("device", "floor"))
TRACK = Schema("track", ("time", "x", "y"), ("device", "floor", "radius"))
PATH = Schema("path", ("x", "y"), ("part",))


def read_times(source: Source, dialect: Dialect) -> Times:
    return _times(read_table(source, TIMES), dialect)


def read_positions(source: Source, schema: Schema, dialect: Dialect) -> Positions:
    table = read_table(source, schema)
    if not len(table):
        raise InputError(f"{table.name} has no rows.")
    times = _times(table, dialect)
    floor = table.labels("floor", required=False) if "floor" in table else None
    return Positions(
        source=times.source,
        time=times.time,
        dated=times.dated,
        device=times.device,
        xy=table.points(required=False),
        floor=floor if floor and floor.names else None,
        radius=table.metres("radius", required=False) if "radius" in table else None,
    )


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
    return pl.Series("time", seconds)


def id_column(name: str, labels: Labels) -> pl.Series:
    # Code -1 takes the last name, which is the null.
    return pl.Series(name, [*labels.names, None], pl.String).gather(labels.codes)


def metres_column(name: str, values: Floats) -> pl.Series:
    return pl.Series(name, np.round(values, 3) + 0.0, nan_to_null=True)  # -0.0 + 0.0 is 0.0


def _times(table: Table, dialect: Dialect) -> Times:
    clock = read_time(table, dialect)
    device = table.labels("device") if "device" in table else None
    return Times(source=table.name, time=clock.seconds, dated=clock.dated, device=device)
