"""Recordings of the Sensor Logger app: a zip or a folder with a CSV file for each sensor."""

import lzma
import math
import zipfile
import zlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path, PurePosixPath
from typing import Literal

import polars as pl

from radiofix.core.errors import InputError
from radiofix.formats.sensors import ACCELEROMETER, COMPASS, GYROSCOPE, ROTATION, with_latest
from radiofix.formats.table import LINE, Table

LARGEST_UNPACKED_BYTES = 2**30  # of the files that one table is made from, together
_FILES = {
    "readings": ("wifi", "bluetooth"),
    "IMU": (
        *("totalacceleration", "accelerometer", "gravity"),
        *("gyroscope", "magnetometer", "orientation", "metadata"),
    ),
}
_SENSORS = {*_FILES["readings"], *_FILES["IMU"]} - {"metadata"}
_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, OSError)


def is_sensor_logger(path: str | PathLike[str]) -> bool:
    """Say whether this is a zip or folder with a file of one of the app's sensors."""
    try:
        if Path(path).is_dir():
            return any(_sensor_of(file.name) in _SENSORS for file in Path(path).iterdir())
        if not Path(path).is_file():  # Looking into a pipe would use it up.
            return False
        with zipfile.ZipFile(path) as archive:
            return any(_sensor_of(name) in _SENSORS for name in archive.namelist())
    except _DAMAGE:
        return False


def sensor_logger_table(
    path: str | PathLike[str], kind: Literal["readings", "IMU"]
) -> pl.DataFrame:
    """Return a table in Android's conventions, for a device named after the zip or folder."""
    path = Path(path)
    try:
        files = _Files(path, _contents(path, _FILES[kind]))
    except _DAMAGE as error:
        raise InputError(f"Cannot read {path}: {error}. Export the recording again.") from None
    rows = (_readings(files) if kind == "readings" else _imu(files)).sort(
        "time", maintain_order=True
    )
    device = path.resolve().name if path.is_dir() else path.stem
    return rows.select("time", pl.lit(device).alias("device"), pl.exclude("time"))


def _sensor_of(name: str) -> str | None:
    file = PurePosixPath(name.lower())
    return file.stem if file.suffix == ".csv" else None


def _contents(path: Path, sensors: Collection[str]) -> dict[str, tuple[str, bytes]]:
    """Return the name and the content of each sensor's file."""

    def check(files: list[tuple[str, int]]) -> None:
        if len({_sensor_of(name) for name, _ in files}) < len(files):
            raise InputError(f"{path} holds several recordings. Unpack it and name each folder.")
        if (size := sum(size for _, size in files)) > LARGEST_UNPACKED_BYTES:
            raise InputError(
                f"{path} holds {size:,} bytes of sensor data, and the limit is "
                f"{LARGEST_UNPACKED_BYTES:,}. Record in shorter parts, or at a lower rate."
            )

    if path.is_dir():
        files = [file for file in path.iterdir() if _sensor_of(file.name) in sensors]
        check([(file.name, file.stat().st_size) for file in files])
        found = [(file.name, file.read_bytes()) for file in files]
    else:
        with zipfile.ZipFile(path) as archive:
            members = [m for m in archive.infolist() if _sensor_of(m.filename) in sensors]
            check([(member.filename, member.file_size) for member in members])
            found = []
            for member in members:
                with archive.open(member) as stream:  # No more than the size that was checked.
                    found.append((member.filename, stream.read(member.file_size)))
    return {str(_sensor_of(name)): (name, content) for name, content in found}


@dataclass(frozen=True, slots=True)
class _Files:
    path: Path
    contents: dict[str, tuple[str, bytes]]

    def table(self, sensor: str) -> Table:
        """The app leaves an empty file for a sensor that reported nothing."""
        file, content = self.contents.get(sensor, (sensor, b""))
        name, frame = str(self.path / file), pl.DataFrame()
        try:
            if content.strip():
                frame = pl.read_csv(
                    content, infer_schema=False, encoding="utf8-lossy", truncate_ragged_lines=True
                ).filter(pl.any_horizontal(pl.all().is_not_null()))
        except pl.exceptions.PolarsError as error:
            raise InputError(f"{name} is not CSV: {str(error).splitlines()[0]}") from None
        return Table(
            name=name,
            stem=sensor,
            frame=frame.with_row_index(LINE, offset=2),
            units=dict.fromkeys(frame.columns),
            rest=pl.DataFrame(),
            line_word="line",
        )

    def rows(self, sensor: str, columns: Mapping[str, str]) -> pl.DataFrame:
        """Return `time` and some columns, which are given as new name: name in the file."""
        table = self.table(sensor)
        if not len(table):
            return pl.DataFrame()
        if missing := [column for column in ("time", *columns.values()) if column not in table]:
            raise InputError(f"{table.name}: no column {missing[0]!r}. Export the recording again.")
        values = {
            new: table.text(old) if new == "anchor" else table.numbers(old)
            for new, old in columns.items()
        }
        rows = pl.DataFrame({"time": table.finite("time") / 1e9} | values)
        return rows.drop_nulls().drop_nans()

    def vectors(self, sensor: str, axes: tuple[str, ...]) -> pl.DataFrame:
        return self.rows(sensor, dict(zip(axes, "xyz", strict=True)))

    def setting(self, name: str) -> str:
        table = self.table("metadata")
        return (table.text(name)[0] or "").strip().lower() if len(table) and name in table else ""


def _readings(files: _Files) -> pl.DataFrame:
    radios = [
        files.rows("wifi", {"anchor": "bssid", "rssi": "level"}),
        files.rows("bluetooth", {"anchor": "id", "rssi": "rssi"}),
    ]
    if not any(map(len, radios)):
        raise InputError(f"{files.path} has no readings. Record with WiFi or Bluetooth turned on.")
    return pl.concat(filter(len, radios))


def _imu(files: _Files) -> pl.DataFrame:
    acceleration = _with_gravity(files)
    rotation = files.rows("orientation", {part: part for part in ROTATION})
    if files.setting("platform") == "ios":
        if files.setting("standardisation") != "true":
            acceleration = acceleration.with_columns(-pl.col(ACCELEROMETER))
        if len(rotation):
            # The x axis of iOS's world points north, and Android's east: a quarter turn apart.
            x, y, z, w = (pl.col(part) * math.sqrt(0.5) for part in ROTATION)
            rotation = rotation.with_columns(qx=x - y, qy=y + x, qz=z + w, qw=w - z)
    others = [files.vectors("gyroscope", GYROSCOPE), files.vectors("magnetometer", COMPASS)]
    return with_latest(acceleration, [*others, rotation])


def _with_gravity(files: _Files) -> pl.DataFrame:
    if len(total := files.vectors("totalacceleration", ACCELEROMETER)):
        return total
    own = files.vectors("accelerometer", ACCELEROMETER)
    gravity = files.vectors("gravity", ("x", "y", "z"))
    if not (len(own) and len(gravity)):
        raise InputError(
            f"{files.path} has no acceleration with gravity. Record with Accelerometer and "
            "Gravity turned on, or with Total Acceleration."
        )
    sums = (pl.col(f"a{axis}") + pl.col(axis) for axis in "xyz")
    return with_latest(own, [gravity]).select("time", *sums).drop_nulls()
