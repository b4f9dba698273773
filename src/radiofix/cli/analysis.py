"""The commands that look at a finished track."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

import radiofix
from radiofix.cli import options

_Site = Annotated[Path, Option(metavar="FILE", help="The site file, with its zones.")]


def score(
    track: options.Track,
    truth: options.Truth = None,
    path: Annotated[
        Path | None, Option(metavar="FILE", help="The x, y vertices of the path that was walked.")
    ] = None,
    site: Annotated[
        Path | None, Option(metavar="FILE", help="The site whose time zone the truth's dates use.")
    ] = None,
    as_json: options.Json = False,
    time_unit: options.TimeUnit = None,
    date_order: options.DateOrder = None,
    column: options.Column = None,
) -> None:
    """Measure a track's error against the truth or a path."""
    scores = radiofix.score(
        track,
        truth=truth,
        path=path,
        site=site,
        time_unit=time_unit,
        date_order=date_order,
        columns=options.columns(column),
    )
    options.show(scores, as_json=as_json)


def plot(
    track: options.Track,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="A .png, .svg or .pdf file.")
    ],
    site: options.Site = None,
    truth: options.Truth = None,
    device: options.Device = None,
    time_unit: options.TimeUnit = None,
    date_order: options.DateOrder = None,
    column: options.Column = None,
) -> None:
    """Draw a track on the floor plan."""
    radiofix.plot(
        track,
        site=site,
        truth=truth,
        devices=device,
        output=output,
        time_unit=time_unit,
        date_order=date_order,
        columns=options.columns(column),
    )


def visits(
    track: options.Track,
    site: _Site,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="A .csv or .parquet file.")
    ] = None,
    away_after: Annotated[
        str, Option(metavar="TIME", help="The longest gap in the track that a stay bridges.")
    ] = "120s",
) -> None:
    """List each device's stays in the site's zones."""
    radiofix.visits(track, site=site, output=output or sys.stdout.buffer, away_after=away_after)


def report(
    track: options.Track,
    site: _Site,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The .html file.")],
    device: options.Device = None,
) -> None:
    """Write a report to send: heat map, dwell, occupancy and flows."""
    radiofix.report(track, site=site, output=output, devices=device)
