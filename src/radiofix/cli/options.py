"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

Readings = Annotated[
    list[Path],
    Argument(metavar="READINGS", help="Tables of time, device, anchor, rssi: CSV or Parquet."),
]
Track = Annotated[Path, Argument(metavar="TRACK", help="What `radiofix track` wrote.")]
Site = Annotated[
    Path | None, Option(metavar="FILE", help="A TOML site file, or a table of anchors: id, x, y.")
]
Truth = Annotated[
    Path | None, Option(metavar="FILE", help="A table of true positions: time, device, x, y.")
]
TimeUnit = Annotated[
    Literal["s", "ms", "us", "ns"] | None,
    Option(help="The unit of a numeric time that is not an epoch."),
]
DateOrder = Annotated[
    Literal["dmy", "mdy"] | None, Option(help="How to read a date such as 01/02/2024.")
]
