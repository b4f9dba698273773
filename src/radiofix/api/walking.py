"""Steps, from a phone's motion sensors."""

from collections.abc import Mapping
from typing import Any, overload

import polars as pl

from radiofix.data.motion import Steps
from radiofix.errors import InputError
from radiofix.io.files import Sources
from radiofix.io.formats import listed
from radiofix.io.motion import imu_samples, read_motion, ready_steps, steps_table
from radiofix.io.output import TABLE_SUFFIXES, Output, check_output, deliver
from radiofix.io.tables.times import DateOrder, ReadOptions, TimeUnit
from radiofix.pdr.steps import reckon
from radiofix.terminal import progress


@overload
def steps(imu: Sources, *, output: None = None, **options: Any) -> pl.DataFrame: ...
@overload
def steps(imu: Sources, *, output: Output, **options: Any) -> None: ...
def steps(  # type: ignore[misc]
    imu: Sources,
    *,
    output: Output | None = None,
    time_unit: TimeUnit | None = None,
    date_order: DateOrder | None = None,
    columns: Mapping[str, str] | None = None,
) -> pl.DataFrame | None:
    """Find the steps in IMU tables, phone traces or Sensor Logger recordings.

    Return `time, device, length, dx, dy`, or write it to `output`. `dx` is metres east and `dy`
    metres north; both are empty when nothing gives a heading.
    """
    imu = listed(imu)
    check_output(output, imu, TABLE_SUFFIXES)
    options = ReadOptions(time_unit=time_unit, date_order=date_order, columns=columns or {})
    found = read_steps(imu, options)
    return deliver([steps_table(found)], output)


def read_steps(sources: Sources, options: ReadOptions) -> Steps:
    """Read ready steps, or find them in IMU samples. A device that took none is still named."""
    given = listed(sources)
    if not given:
        raise InputError("No IMU samples or steps were given.")
    parts: list[Steps] = []
    for source in progress(given, total=len(given), label="Finding steps"):
        table, clock = read_motion(source, options)
        if "ax" in table:
            samples = imu_samples(table, clock)
            parts.extend(reckon(device, imu, dated=clock.dated) for device, imu in samples)
        else:
            parts.extend(ready_steps(table, clock))
    return Steps.joined(parts)
