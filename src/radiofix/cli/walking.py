"""The command that finds steps."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import radiofix
from radiofix.cli import options


def steps(
    imu: Annotated[
        list[Path],
        Argument(
            metavar="IMU",
            help="Tables of time, ax, ay, az; phone traces; Sensor Logger zips or folders.",
        ),
    ],
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="A .csv or .parquet file, not the screen."),
    ] = None,
    time_unit: options.TimeUnit = None,
    date_order: options.DateOrder = None,
    column: options.Column = None,
) -> None:
    """Find steps, with their length and direction, in a phone's motion."""
    radiofix.steps(
        imu,
        output=output or sys.stdout.buffer,
        time_unit=time_unit,
        date_order=date_order,
        columns=options.columns(column),
    )
