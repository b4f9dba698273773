"""The command that looks for mistakes in a site and its anchors."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import radiofix
from radiofix.cli import options


def check(
    site: Annotated[
        Path, Option(metavar="FILE", help="A TOML site file, or a table of anchors: id, x, y.")
    ],
    readings: Annotated[
        list[Path] | None,
        Argument(metavar="[READINGS]", help="Ordinary traffic, to check the anchors against."),
    ] = None,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="The picture of the accuracy to expect: .png, .svg or .pdf.",
            show_default="SITE-accuracy.png",
        ),
    ] = None,
    as_json: options.Json = False,
    time_unit: options.TimeUnit = None,
    date_order: options.DateOrder = None,
    column: options.Column = None,
) -> None:
    """Find mistakes in a site and faulty anchors, and draw the accuracy to expect."""
    picture = output or Path(f"{site.stem}-accuracy.png")
    checkup = radiofix.check(
        readings or None,
        site=site,
        output=picture,
        time_unit=time_unit,
        date_order=date_order,
        columns=options.columns(column),
    )
    options.show(checkup, as_json=as_json)
    print(f"Drew the accuracy to expect in {picture}.", file=sys.stderr)
