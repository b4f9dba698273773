"""The commands that need no data."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import radiofix

Folder = Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to write.")]


def demo(output: Folder = Path("radiofix-demo")) -> None:
    """Simulate a store, track it, score every method and draw it."""
    print(radiofix.demo(output=output))


def simulate(
    kind: Annotated[Literal["store", "home"], Argument(help="The site to simulate.")],
    output: Folder,
    devices: Annotated[
        int | None, Option(metavar="N", help="Visitors: 40 in a store and 3 at home, by default.")
    ] = None,
    duration: Annotated[str, Option(metavar="TIME", help="How long to record.")] = "10m",
    seed: Annotated[int, Option(metavar="N", help="Picks the layout and the traffic.")] = 0,
) -> None:
    """Write a simulated site, its readings, their truth and a survey."""
    made = radiofix.simulate(kind, devices=devices, duration=duration, seed=seed, output=output)
    print(f"Wrote {len(made.readings):,} simulated readings, site, truth and survey to {output}.")
