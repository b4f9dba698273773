"""The command that runs the live service."""

from pathlib import Path
from typing import Annotated

from typer import Option

import radiofix
from radiofix.cli import options


def serve(
    site: options.Site = None,
    model: options.Model = None,
    data: Annotated[Path, Option(metavar="DIR", help="Where history is kept.")] = Path(
        "radiofix-data"
    ),
    host: Annotated[str, Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", help="The port; 0 picks a free one.")] = 8750,
    mqtt: Annotated[
        str | None, Option(metavar="URL", help="A broker: mqtt://user@host or mqtts://.")
    ] = None,
    keep: Annotated[
        str | None, Option(metavar="TIME", help="Delete history older than this.")
    ] = None,
    demo: Annotated[bool, Option("--demo", help="Show a simulated store.")] = False,
) -> None:
    """Track readings as they arrive, and show them on a live map."""
    radiofix.serve(
        site=site, model=model, data=data, host=host, port=port, mqtt=mqtt, keep=keep, demo=demo
    )
