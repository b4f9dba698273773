"""Recordings of the Sensor Logger app: a CSV file for each sensor, or one JSON array for all."""

import math
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import polars as pl

from radiofix.errors import InputError, counted, log
from radiofix.io.files import File
from radiofix.io.phones.exports import (
    DAMAGE,
    Member,
    as_table,
    export_table,
    members_of,
    require_one_recording,
    with_latest,
)
from radiofix.io.tables.cells import Origin
from radiofix.io.tables.columns import ACCELEROMETER, COMPASS, GYROSCOPE, ROTATION
from radiofix.io.tables.readers import Part, read_frame, require_shallow
from radiofix.io.tables.table import LINE, Table

_RADIOS = ("wifi", "bluetooth")
_ACCELERATIONS = ("totalacceleration", "accelerometer", "gravity")
_MOTION = (*_ACCELERATIONS, "gyroscope", "magnetometer", "orientation")
_FIELDS = ("time", "bssid", "level", "id", "rssi", *"xyz", *ROTATION, "platform", "standardisation")
_JSON = re.compile(rb'\s*\[\s*\{(?=.*"sensor"\s*:)(?=.*"seconds_elapsed"\s*:)', re.DOTALL)


def is_export(file: File) -> bool:
    """Go by the files' contents as well as their names."""
    with suppress(*DAMAGE), members_of(file.path) as members:
        # In a folder, a JSON export is one recording among others.
        return _has_csv_files(members) or bool(file.path.is_file() and _json_in(members))
    return False


def brings(path: Path, kind: str) -> bool:
    """An export has no truth, and has motion if it has the sensors that steps need."""
    if kind != "motion":
        return False
    sensors = set[str | None]()
    with suppress(*DAMAGE), members_of(path) as members:
        if whole := _json_in(members):
            require_one_recording(path, [whole])
            content = whole.content().lower()
            sensors = {name for name in _ACCELERATIONS if f'"{name}"'.encode() in content}
        else:
            files = (each for each in members if _sensor_of(each.file) in _ACCELERATIONS)
            sensors = {_sensor_of(each.file) for each in files if b"\n" in each.head().strip()}
    return "totalacceleration" in sensors or sensors >= {"accelerometer", "gravity"}


def read(file: File, origin: Origin) -> Iterator[Part]:
    return read_frame(sensor_logger_table(file.path, origin.schema.kind), origin)


def sensor_logger_table(path: Path, kind: str) -> pl.DataFrame:
    """Return the readings, or else the motion in Android's conventions."""
    rows, sensors = (_readings, _RADIOS) if kind == "readings" else (_imu, (*_MOTION, "metadata"))
    return export_table(path, lambda members: rows(_Export(path, members, sensors)))


def _sensor_of(file: str) -> str | None:
    """The free app writes `bluetooth-ID.csv` for each beacon."""
    if not file.endswith(".csv"):
        return None
    return "bluetooth" if file.startswith("bluetooth-") else file.removesuffix(".csv")


def _has_csv_files(members: list[Member]) -> bool:
    sensors = [each for each in members if _sensor_of(each.file) in (*_RADIOS, *_MOTION)]
    metadata = (each.header() for each in members if each.file == "metadata.csv")
    return any(b"seconds_elapsed" in each.header() for each in sensors) or bool(
        sensors and any(re.search(rb"platform.*(appversion|standardisation)", h) for h in metadata)
    )


def _json_in(members: list[Member]) -> Member | None:
    files = [each for each in members if each.file.endswith(".json") and each.file[0] != "."]
    if len(files) != 1 or _has_csv_files(members):
        return None
    return files[0] if _JSON.match(files[0].head()) else None


def _json_tables(member: Member) -> list[tuple[str, Table]]:
    require_shallow(member.name, content := member.content())
    try:
        frame = pl.read_json(content, schema=dict.fromkeys(("sensor", *_FIELDS), pl.String))
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{member.name} is not JSON: {str(error).splitlines()[0][:200]}") from None
    sensors = frame.with_row_index(LINE, offset=1).partition_by("sensor", as_dict=True)
    return [
        (f"{sensor}.csv".lower(), as_table(member.name, _without_empty_columns(rows), "entry"))
        for (sensor,), rows in sensors.items()
    ]


def _without_empty_columns(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.select(column.name for column in rows if column.count())


class _Export:
    def __init__(self, path: Path, members: list[Member], sensors: Collection[str]) -> None:
        self.path = path
        whole = _json_in(members)
        files = [whole] if whole else [m for m in members if _sensor_of(m.file) in sensors]
        require_one_recording(path, files)
        self._tables = _json_tables(whole) if whole else [(m.file, m.table()) for m in files]

    def rows(self, sensor: str, columns: Mapping[str, str]) -> pl.DataFrame:
        """Return `time` and some columns, which are given as new name: name in the file."""
        parts = []
        for table in self._of(sensor):
            if missing := [name for name in ("time", *columns.values()) if name not in table]:
                raise InputError(f"{table.name}: Sensor Logger's {sensor} has no {missing[0]!r}.")
            values = {
                new: table.text(old) if new == "anchor" else table.numbers(old)
                for new, old in columns.items()
            }
            rows = pl.DataFrame({"time": table.finite("time") / 1e9} | values)
            parts.append(rows.drop_nulls().drop_nans())
            if lost := len(rows) - len(parts[-1]):
                log.warning(f"{table.name}: set aside {counted(lost, 'row')} with an empty cell.")
        return pl.concat(parts) if parts else pl.DataFrame()

    def vectors(self, sensor: str, axes: tuple[str, ...]) -> pl.DataFrame:
        return self.rows(sensor, dict(zip(axes, "xyz", strict=True)))

    def setting(self, name: str) -> str:
        values = (table.text(name)[0] for table in self._of("metadata") if name in table)
        return (next(values, None) or "").strip().lower()

    def _of(self, sensor: str) -> list[Table]:
        return [table for file, table in self._tables if _sensor_of(file) == sensor and len(table)]


def _readings(export: _Export) -> pl.DataFrame:
    radios = [
        export.rows("wifi", {"anchor": "bssid", "rssi": "level"}),
        export.rows("bluetooth", {"anchor": "id", "rssi": "rssi"}),
    ]
    if not any(map(len, radios)):
        raise InputError(
            f"{export.path} has no readings. In Sensor Logger, turn on WiFi or Bluetooth."
        )
    return pl.concat(filter(len, radios))


def _imu(export: _Export) -> pl.DataFrame:
    acceleration = _with_gravity(export)
    others = [export.vectors("gyroscope", GYROSCOPE), export.vectors("magnetometer", COMPASS)]
    rotation = export.rows("orientation", {part: part for part in ROTATION})
    if export.setting("platform") != "ios":
        return with_latest(acceleration, [*others, rotation])
    if export.setting("standardisation") == "true":
        # What standardising does to an iPhone's quaternion differs between the app's versions.
        if len(rotation) and not all(map(len, others)):
            log.warning(
                f"{export.path}: an iPhone's standardised orientation is not used, so steps "
                "have no heading. Record Gyroscope and Magnetometer too, or do not standardise."
            )
        return with_latest(acceleration, others)
    if len(rotation):
        # The x axis of iOS's world points north, and Android's east: a quarter turn apart.
        x, y, z, w = (pl.col(part) * math.sqrt(0.5) for part in ROTATION)
        rotation = rotation.with_columns(qx=x - y, qy=y + x, qz=z + w, qw=w - z)
    return with_latest(acceleration.with_columns(-pl.col(ACCELEROMETER)), [*others, rotation])


def _with_gravity(export: _Export) -> pl.DataFrame:
    if len(total := export.vectors("totalacceleration", ACCELEROMETER)):
        return total
    own = export.vectors("accelerometer", ACCELEROMETER)
    gravity = export.vectors("gravity", ("x", "y", "z"))
    if not (len(own) and len(gravity)):
        raise InputError(
            f"{export.path} has no acceleration with gravity. Record with Accelerometer and "
            "Gravity turned on, or with Total Acceleration."
        )
    sums = (pl.col(f"a{axis}") + pl.col(axis) for axis in "xyz")
    return with_latest(own, [gravity]).select("time", *sums).drop_nulls()
