"""CSV exports of the phyphox app, which has motion sensors and no radio."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import polars as pl

from radiofix.errors import InputError, log
from radiofix.io.files import File
from radiofix.io.phones.exports import (
    DAMAGE,
    Member,
    export_table,
    members_of,
    require_one_recording,
    with_latest,
)
from radiofix.io.tables.cells import Origin
from radiofix.io.tables.columns import ACCELEROMETER, COMPASS, GYROSCOPE
from radiofix.io.tables.readers import Part, read_frame
from radiofix.io.tables.table import Table

_HEADER = re.compile(rb'(?:\xef\xbb\xbf)?"?time \(s\)"?[,;\t]')
_SENSORS = {"accelerometer.csv": ACCELEROMETER, "gyroscope.csv": GYROSCOPE}
_SENSORS |= {"magnetometer.csv": COMPASS}
_ONLY_SENSOR = "raw data.csv"
_FILES = {*_SENSORS, _ONLY_SENSOR, "linear acceleration.csv", "linear accelerometer.csv"}


def is_export(file: File) -> bool:
    with suppress(*DAMAGE), members_of(file.path) as members:
        return any(each.file in _FILES and _HEADER.match(each.header()) for each in members)
    return False


def read(file: File, origin: Origin) -> Iterator[Part]:
    if origin.schema.kind == "readings":
        raise InputError(
            f"{file.path} is a phyphox export, which has motion but no signal strengths. "
            "Give it to `radiofix steps`, or to `radiofix track` as --motion."
        )
    return read_frame(export_table(file.path, partial(_imu, file.path)), origin)


def _imu(path: Path, members: list[Member]) -> pl.DataFrame:
    """The app gives Android's axes and signs on every phone."""
    require_one_recording(path, (each for each in members if each.file in _FILES))
    files = {each.file: each for each in members}
    if _ONLY_SENSOR in files and re.search(
        rb'[,;\t]"?acceleration x', files[_ONLY_SENSOR].header()
    ):
        files["accelerometer.csv"] = files[_ONLY_SENSOR]
    if "accelerometer.csv" not in files:
        raise InputError(
            f"{path} is a phyphox export without acceleration with gravity. "
            "Record with 'Acceleration with g'."
        )
    first, *others = (_samples(files[f], axes) for f, axes in _SENSORS.items() if f in files)
    samples = with_latest(first, others)
    if "time.csv" not in files:
        log.warning(f"{path} has no meta/time.csv, so its times count from the recording's start.")
        return samples
    # The experiment's clock stands still in a pause.
    starts = _starts(_table(files["time.csv"]))
    return samples.join_asof(starts, on="time").select(
        pl.col("time") + pl.col("offset").fill_null(starts["offset"][0]),
        pl.exclude("time", "offset"),
    )


def _table(member: Member) -> Table:
    return member.table(next((chr(mark) for mark in b"\t;" if mark in member.header()), ","))


def _samples(member: Member, axes: tuple[str, ...]) -> pl.DataFrame:
    table = _table(member)
    if len(columns := [*table.units][:4]) < 4:
        raise InputError(f"{table.name} is of phyphox, but lacks a time, x, y and z.")
    numbers = zip(("time", *axes), map(table.numbers, columns), strict=True)
    return pl.DataFrame(dict(numbers)).drop_nans()


def _starts(table: Table) -> pl.DataFrame:
    if not (len(table) and {"event", "experiment time", "system time"} <= table.units.keys()):
        raise InputError(f"{table.name} does not say when phyphox started. Export it again.")
    time = table.finite("experiment time")
    events = pl.DataFrame({"time": time, "offset": table.finite("system time") - time})
    return events.filter(table.text("event") == table.text("event")[0]).sort("time")
