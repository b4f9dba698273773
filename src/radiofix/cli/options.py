"""Arguments and options that several commands share."""

import json
from collections.abc import Callable
from functools import wraps
from inspect import Signature, signature
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from radiofix.errors import InputError


def output(what: str, **more: Any) -> Any:
    return Option("--output", "-o", help=what, **{"metavar": "FILE", **more})


Readings = Annotated[
    list[Path],
    Argument(
        metavar="READINGS",
        help="Tables, captures, phone recordings or folders; - is standard input.",
    ),
]
Track = Annotated[Path, Argument(metavar="TRACK", help="What `radiofix track` wrote.")]
Site = Annotated[
    Path | None, Option(metavar="FILE", help="A TOML site file, or a table of anchors: id, x, y.")
]
ZonedSite = Annotated[Path, Option(metavar="FILE", help="The site file, with its zones.")]
Table = Annotated[Path | None, output("A .csv or .parquet file, not the screen.")]
Folder = Annotated[Path, output("The folder to write.", metavar="DIR")]
Data = Annotated[Path, Option(metavar="DIR", help="Where history is kept.")]
Model = Annotated[Path | None, Option(metavar="FILE", help="What `calibrate` wrote.")]
Truth = Annotated[
    list[Path] | None,
    Option(metavar="FILE", help="True positions: time, device, x, y. May be repeated."),
]
Motion = Annotated[
    list[Path] | None, Option(metavar="FILE", help="IMU samples or steps. May be repeated.")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Pseudonymize = Annotated[bool, Option("--pseudonymize", help="Name devices by a keyed hash.")]
Device = Annotated[
    list[str] | None, Option(metavar="ID", help="Draw this device. May be repeated.")
]


def _reading(
    time_unit: Annotated[
        Literal["s", "ms", "us", "ns"] | None,
        Option(help="The unit of a numeric time that is not an epoch."),
    ] = None,
    date_order: Annotated[
        Literal["dmy", "mdy"] | None, Option(help="How to read a date such as 01/02/2024.")
    ] = None,
    column: Annotated[
        list[str] | None,
        Option(metavar="FIELD=NAME", help="A column's name, such as x=LONGITUDE. May be repeated."),
    ] = None,
) -> dict[str, Any]:
    for pair in column or []:
        if "=" not in pair:
            raise InputError(f"--column is {pair!r}. Write FIELD=NAME, such as rssi=Level.")
    pairs = (pair.split("=", 1) for pair in column or [])
    columns = {field.strip().lower(): name for field, name in pairs}
    return {"time_unit": time_unit, "date_order": date_order, "columns": columns}


def reads_tables(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options that say how to read a table, in place of its `**reading`."""
    *own, _ = signature(command).parameters.values()
    shared = signature(_reading).parameters

    @wraps(command)
    def run(**given: Any) -> None:
        reading = _reading(**{name: given.pop(name) for name in shared})
        command(**given, **reading)

    run.__signature__ = Signature([*own, *shared.values()])  # type: ignore[attr-defined]
    return run


def show(found: Any, *, as_json: bool) -> None:
    print(json.dumps(found.as_dict(), indent=2) if as_json else found)
