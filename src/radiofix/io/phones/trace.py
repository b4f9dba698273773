"""Phone traces of the Indoor Location Competition: `unix_ms`, a type and values, between tabs."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

import polars as pl

from radiofix.errors import InputError
from radiofix.io.files import File
from radiofix.io.phones.exports import of_device, with_latest
from radiofix.io.tables.cells import Origin
from radiofix.io.tables.columns import ACCELEROMETER, COMPASS, GYROSCOPE, ROTATION
from radiofix.io.tables.readers import Part, frame_table
from radiofix.io.tables.table import LINE

OLDEST_WIFI_S = 10.0  # A scan repeats access points that it has not heard for a while.
START = rb"(\xef\xbb\xbf)?(#\tstartTime:|(#[^\n]*\n|\r?\n)*\d+\tTYPE_[A-Z])"


def read(file: File, origin: Origin) -> Iterator[Part]:
    table = partial(trace_table, file.whole(), file.name, origin.schema.kind)
    yield partial(frame_table, table, origin, 0)


def trace_table(content: bytes, name: str, kind: str) -> pl.DataFrame:
    """Return a trace's readings, its motion or else its truth, for a device named after it."""
    lines = _lines(content, name)
    if kind == "readings":
        rows = _readings(lines, name)
    elif kind == "motion":
        rows = _imu(lines, name)
    else:
        rows = _records(lines, name, "TYPE_WAYPOINT", {"x": 2, "y": 3})
    return of_device(rows, Path(name).stem)


def _lines(content: bytes, name: str) -> pl.DataFrame:
    # An SSID is any bytes, so it need not be UTF-8.
    text = pl.Series("text", [content.decode("utf-8-sig", errors="replace")]).str.split("\n")[0]
    line = pl.col("text")
    lines: pl.DataFrame = (
        text.str.strip_suffix("\r")
        .to_frame("text")
        .with_row_index(LINE, offset=1)
        .filter(~line.str.starts_with("#"), line.str.strip_chars() != "")
        .with_columns(type=line.str.splitn("\t", 3).struct[1])
    )
    bad = lines.filter(~pl.col("type").str.starts_with("TYPE_").fill_null(False))
    if len(bad):
        raise InputError(
            f"{name}, line {bad[LINE][0]}: {bad['text'][0][:60]!r} is not a time, a type and "
            "values, between tabs. Mend or remove the line."
        )
    return lines


def _records(lines: pl.DataFrame, name: str, kind: str, places: Mapping[str, int]) -> pl.DataFrame:
    """Return the cells at `places` in the lines of one type. All but `anchor` are numbers."""
    places = {"time": 0, **places}
    cells = pl.col("text").str.split("\t").list
    texts = lines.filter(pl.col("type") == kind).select(
        LINE, *(cells.get(at, null_on_oob=True).alias(column) for column, at in places.items())
    )
    rows = texts.drop(LINE).with_columns(pl.exclude("anchor").cast(pl.Float64, strict=False))
    for column in rows:
        good = (column != "" if column.name == "anchor" else column.is_finite()).fill_null(False)
        if not good.all():
            bad = texts.filter(~good).row(0, named=True)
            cell = bad[column.name]
            problem = f"{cell[:60]!r}, which is not a number" if cell else "missing"
            raise InputError(
                f"{name}, line {bad[LINE]}: {column.name} of this {kind} is {problem}. "
                "Mend or remove the line."
            )
    return rows.with_columns(time=rows["time"].to_numpy() / 1e3)


def _readings(lines: pl.DataFrame, name: str) -> pl.DataFrame:
    # Counted from the end, because an SSID may hold a tab.
    wifi = _records(lines, name, "TYPE_WIFI", {"anchor": -4, "rssi": -3, "seen": -1})
    wifi = wifi.with_columns(seen=wifi["seen"].to_numpy() / 1e3)
    # Many beacons share an iBeacon id, so only the address tells them apart.
    beacons = _records(lines, name, "TYPE_BEACON", {"anchor": 8, "rssi": 6})
    fresh = wifi.filter(pl.col("time") - pl.col("seen") <= OLDEST_WIFI_S)
    return pl.concat([fresh, beacons.with_columns(seen="time")])


def _imu(lines: pl.DataFrame, name: str) -> pl.DataFrame:
    def sensor(kind: str, axes: tuple[str, ...]) -> pl.DataFrame:
        return _records(lines, name, kind, {axis: 2 + i for i, axis in enumerate(axes)})

    # The trace leaves w out. Android keeps it positive, so the unit norm gives it.
    w = (1 - pl.sum_horizontal(pl.col(ROTATION[:3]) ** 2)).clip(lower_bound=0).sqrt()
    others = [
        sensor("TYPE_GYROSCOPE", GYROSCOPE),
        sensor("TYPE_MAGNETIC_FIELD", COMPASS),
        sensor("TYPE_ROTATION_VECTOR", ROTATION[:3]).with_columns(qw=w),
    ]
    return with_latest(sensor("TYPE_ACCELEROMETER", ACCELEROMETER), others)
