"""CSV exports of the phyphox app, which has motion sensors and no radio."""

import re
from pathlib import Path

import polars as pl

from radiofix.errors import InputError, log
from radiofix.io.phones.app_exports import Member, require_one_recording
from radiofix.io.phones.sensors import ACCELEROMETER, COMPASS, GYROSCOPE, with_latest
from radiofix.io.tables.table import Table

_HEADER = re.compile(rb'(?:\xef\xbb\xbf)?"?time \(s\)"?[,;\t]')
_SENSORS = {"accelerometer.csv": ACCELEROMETER, "gyroscope.csv": GYROSCOPE}
_SENSORS |= {"magnetometer.csv": COMPASS}
_ONLY_SENSOR = "raw data.csv"
_FILES = {*_SENSORS, _ONLY_SENSOR, "linear acceleration.csv", "linear accelerometer.csv"}


def is_phyphox(members: list[Member]) -> bool:
    return any(each.file in _FILES and _HEADER.match(each.header()) for each in members)


def phyphox_imu(path: Path, members: list[Member]) -> pl.DataFrame:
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
