"""The commands that look at a finished track."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

import radiofix
from radiofix.cli import options


def score(
    track: options.Track,
    truth: options.Truth = None,
    path: Annotated[
        Path | None, Option(metavar="FILE", help="The x, y vertices of the path that was walked.")
    ] = None,
    site: Annotated[
        Path | None, Option(metavar="FILE", help="The site whose time zone the truth's dates use.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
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
    print(json.dumps(scores.as_dict(), indent=2) if as_json else scores)


def plot(
    track: options.Track,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="A .png, .svg or .pdf file.")
    ],
    site: options.Site = None,
    truth: options.Truth = None,
    device: Annotated[
        list[str] | None, Option(metavar="ID", help="Draw this device. May be repeated.")
    ] = None,
) -> None:
    """Draw a track on the floor plan."""
    radiofix.plot(track, site=site, truth=truth, devices=device, output=output)
