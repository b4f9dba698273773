"""The entry point: the commands, and how their failures reach the terminal."""

import gc
import logging
import sys
from typing import Annotated

import typer

from radiofix.cli import commands
from radiofix.cli.stopping import stoppable
from radiofix.errors import InputError

app = typer.Typer(
    name="radiofix",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for name in commands.__all__:
    command = getattr(commands, name)
    # The service stops in its own way, having first stored what it was sent.
    app.command()(command if command is commands.serve else stoppable(command))


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"radiofix {version('radiofix')}")
        raise typer.Exit


@app.callback()
def _radiofix(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version)
    ] = False,
) -> None:
    """Indoor positions from WiFi and Bluetooth signal strengths. Start with `radiofix demo`."""


def main() -> None:
    gc.set_threshold(100_000)  # Imports make many objects and no garbage.
    logging.basicConfig(format="radiofix: %(message)s")
    logging.getLogger("radiofix").setLevel(logging.INFO)
    try:
        app()
    except InputError as mistake:
        print(f"radiofix: error: {mistake}", file=sys.stderr)
        sys.exit(2)
    finally:
        gc.freeze()  # Nor is it worth a search on the way out.
