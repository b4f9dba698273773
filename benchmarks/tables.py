"""Run benchmarks by name, print their tables, and keep those in the docs current."""

import argparse
import logging
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmarks.datasets.archives import MissingData

Table = list[dict[str, str]]
_DOCS = Path(__file__).parents[1] / "docs"


def main(description: str, benchmarks: Sequence[Callable[[], Table]]) -> None:
    by_name = {benchmark.__name__: benchmark for benchmark in benchmarks}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("names", nargs="*", help=f"all by default: {', '.join(by_name)}")
    parser.add_argument("--write", action="store_true", help="put the tables into docs/")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(by_name):
        parser.error(f"no benchmark named {', '.join(unknown)}")
    logging.getLogger("radiofix").setLevel(logging.ERROR)
    for name in arguments.names or by_name:
        print(f"\n{name}: {by_name[name].__doc__}\n", flush=True)
        try:
            table = _markdown(by_name[name]())
        except MissingData as reason:
            print(f"Skipped: {reason}.")
            continue
        print(table, flush=True)
        if arguments.write:
            _write(name, table)


def _markdown(table: Table) -> str:
    header = list(dict.fromkeys(column for row in table for column in row))
    rows = [header, ["---"] * len(header), *([row.get(c, "") for c in header] for row in table)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _write(name: str, table: str) -> None:
    """Replace the table that follows the comment `<!-- name -->`."""
    place = re.compile(rf"(<!-- {name} -->\n)(\|.*\n)*")
    for page in _DOCS.rglob("*.md"):
        page.write_text(place.sub(lambda found: f"{found[1]}{table}\n", page.read_text()))
