"""The IMU and steps tables, from tables, phone traces and Sensor Logger recordings."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from radiofix.data.ids import Labels
from radiofix.data.motion import GRAVITY_M_S2, Imu, Steps
from radiofix.errors import InputError, counted, log
from radiofix.io.files import Source
from radiofix.io.formats import Input, read_table
from radiofix.io.positions import id_column, metres_column, time_column
from radiofix.io.tables.columns import (
    ACCELEROMETER,
    COMPASS,
    GYROSCOPE,
    ROTATION,
    SENSOR_COLUMNS,
    Schema,
)
from radiofix.io.tables.table import Table
from radiofix.io.tables.times import ReadOptions, TimeColumn, read_time
from radiofix.kernels.arrays import Floats, Ints, group_by

_MOTION = Schema("motion", ("time",), ("device", *SENSOR_COLUMNS, "length", "dx", "dy"))
_AROUND_STEPS_S = 2.0
_LONGEST_STEP_M = 40.0  # A row may sum several steps, but 70 is a step in centimetres.
_USUAL_G = (0.7, 2.0)  # Of the median acceleration, lying still or running.
_SLOWEST_HZ, _FASTEST_HZ = 4.0, 50_000.0
_FASTEST_TURN_RAD_S = 40.0  # beyond the range of a phone's gyroscope
_ENOUGH_TO_JUDGE, _JUDGED_BY = 20, 20_000


def read_motion(source: Source, options: ReadOptions) -> tuple[Table, TimeColumn]:
    """Read a listed source of IMU samples, which has `ax`, or else of steps."""
    table = read_table(source, _MOTION.naming(options.columns))
    if isinstance(source, Input) and source.is_recording:
        if not len(table):
            log.warning(f"{source} has no accelerometer samples, and so no steps.")
        return table, TimeColumn(table.finite("time"))
    if not any(_has(table, columns) for columns in (ACCELEROMETER, ("dx", "dy"), ("length",))):
        raise InputError(
            f"{table.name} is neither an IMU table (time, ax, ay, az) nor a table of steps (time, "
            f"with length or dx, dy). It has {', '.join([*table.units, *table.unused][:12])}."
        )
    return table, read_time(table, options)


def imu_samples(table: Table, clock: TimeColumn) -> Iterator[tuple[str, Imu]]:
    """Yield each device's samples. A row without an acceleration is no sample."""
    acceleration, turning, field, rotation = (
        _vectors(table, axes) for axes in (ACCELEROMETER, GYROSCOPE, COMPASS, ROTATION)
    )
    measured = np.asarray(np.isfinite(acceleration).all(axis=1))
    if not measured.all():
        log.warning(
            f"Set aside {counted(int((~measured).sum()), 'sample')} with no acceleration, "
            f"the first at {table.where(int(measured.argmin()))}."
        )
    for device, rows in _by_device(table, clock):
        if len(rows := rows[measured[rows]]):
            own = slice(rows[0], rows[-1] + 1) if (np.diff(rows) == 1).all() else rows
            imu = Imu(
                time_s=clock.seconds[own],
                acceleration_m_s2=acceleration[own],
                turning_rad_s=turning[own],
                field_ut=field[own],
                rotation=rotation[own],
            )
            _require_units(imu, table.name)
            yield device, imu


def ready_steps(table: Table, clock: TimeColumn) -> Iterator[Steps]:
    """Yield each device's rows of a steps table."""
    nothing = np.full(len(table), np.nan)
    length, dx, dy = (
        table.metres(column, required=False) if column in table else nothing
        for column in ("length", "dx", "dy")
    )
    moved = np.hypot(dx, dy)
    east_north = np.where(np.isnan(moved)[:, None], np.nan, np.column_stack([dx, dy]))
    length = np.where(np.isnan(length), moved, length)
    if (bad := ~((length >= 0) & (np.fmax(length, moved) <= _LONGEST_STEP_M))).any():
        problem = f"a step needs a length, or dx and dy, of 0 to {_LONGEST_STEP_M:g} metres."
        table.fail(int(bad.argmax()), problem)
    for device, rows in _by_device(table, clock):
        time = clock.seconds[rows]
        yield Steps(
            device=Labels.same(device, len(rows)),
            time=time,
            length=length[rows],
            east_north=east_north[rows],
            recorded=np.array([[time[0] - _AROUND_STEPS_S, time[-1] + _AROUND_STEPS_S]]),
            dated=clock.dated,
        )


def steps_table(steps: Steps) -> pl.DataFrame:
    return pl.DataFrame(
        [
            time_column(steps.time, dated=steps.dated),
            id_column("device", steps.device),
            metres_column("length", steps.length),
            metres_column("dx", steps.east_north[:, 0]),
            metres_column("dy", steps.east_north[:, 1]),
        ]
    )


def _has(table: Table, columns: tuple[str, ...]) -> bool:
    present = [column for column in columns if column in table]
    if missing := present and [column for column in columns if column not in table]:
        raise InputError(f"{table.name} has {present[0]} but no {missing[0]}. Give all or none.")
    return bool(present)


def _vectors(table: Table, axes: tuple[str, ...]) -> Floats:
    if not _has(table, axes):
        return np.full((len(table), len(axes)), np.nan)
    return np.array([table.numbers(axis) for axis in axes]).T  # Each axis is used by itself.


def _by_device(table: Table, clock: TimeColumn) -> Iterator[tuple[str, Ints]]:
    """Yield each device's rows, in order of time."""
    if not len(table):
        return
    device = table.devices()
    order, starts = group_by(device.codes, len(device.names))
    for name, rows in zip(device.names, np.split(order, starts[1:-1]), strict=True):
        yield name, rows[np.argsort(clock.seconds[rows], kind="stable")]


def _require_units(imu: Imu, name: str) -> None:
    """Refuse rather than guess: a guess from the whole file would let its end change its start."""
    if len(imu.time_s) < _ENOUGH_TO_JUDGE:
        return
    some = slice(None, None, len(imu.time_s) // _JUDGED_BY + 1)
    gaps_s = np.diff(imu.time_s)
    gap_s = np.median(gaps_s[gaps_s > 0]) if gaps_s.any() else 0.0
    if not 1 / _FASTEST_HZ <= gap_s <= 1 / _SLOWEST_HZ:
        raise InputError(
            f"{name}: samples come every {gap_s:,.6g} s, and steps need {_SLOWEST_HZ:g} to "
            f"{_FASTEST_HZ:,g} a second. If time is not in seconds, name its unit with --time-unit."
        )
    usual = np.median(np.linalg.norm(imu.acceleration_m_s2[some], axis=1))
    if not _USUAL_G[0] <= usual / GRAVITY_M_S2 <= _USUAL_G[1]:
        in_g = f" If it is in g, multiply it by {GRAVITY_M_S2}." if usual < 2 else ""
        raise InputError(
            f"{name}: the acceleration is usually {usual:.3g}, where gravity alone gives 9.8. "
            f"Give ax, ay, az in m/s², with gravity included.{in_g}"
        )
    if np.mean((np.abs(imu.turning_rad_s[some]) > _FASTEST_TURN_RAD_S).any(axis=1)) > 0.01:
        raise InputError(f"{name}: gx, gy, gz look like degrees a second. Give them in rad/s.")
