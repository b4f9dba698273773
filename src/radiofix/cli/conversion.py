"""The command that turns one kind of file into another."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import radiofix
from radiofix.cli import options


def convert(
    inputs: Annotated[
        list[Path],
        Argument(metavar="INPUT", help="Readings in any form, a plan or config, or a track."),
    ],
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Readings: .csv, .parquet. A site: .toml. PedPy: .txt.",
        ),
    ] = None,
    site: options.Site = None,
    pseudonymize: options.Pseudonymize = False,
    time_unit: options.TimeUnit = None,
    date_order: options.DateOrder = None,
    column: options.Column = None,
) -> None:
    """Write any input as a clean readings table, or a plan as a site file."""
    radiofix.convert(
        inputs,
        output=output or sys.stdout.buffer,
        site=site,
        pseudonymize=pseudonymize,
        time_unit=time_unit,
        date_order=date_order,
        columns=options.columns(column),
    )
