"""Where the table starts in delimited text, and what separates its cells."""

import csv
import re
from collections.abc import Sequence
from typing import NamedTuple

from radiofix.errors import InputError
from radiofix.io.tables.columns import DATE_AND_TIME, EPOCH, Schema

SEPARATORS = "\t;|, "  # A cell is likelier to hold a later one.
_WITHIN_LINES = 100
_WITHIN_BYTES = 1 << 20
_NUMBER = re.compile(rf"[\u2212-]?\d+([.,]\d+)?|{DATE_AND_TIME}")
_NO_NAME = re.compile(rf"[\u2212-]\d+([.,]\d+)?|\d+[.,]\d+|{EPOCH}|{DATE_AND_TIME}")
_UNIT = re.compile(r"[(\[]?([mc]?m|ft|met(?:er|re)s|feet|[mun]?s|dbm?|utc|deg|°)[)\]]?|-*", re.I)


class Header(NamedTuple):
    line: int  # the last before the rows
    separator: str
    cells: list[str]  # "1", "2", ... if `numbered`
    numbered: bool = False
    units: Sequence[str | None] = ()  # from a row of their own
    titles: Sequence[int] = ()  # the lines above that hold anything
    rows_above: Sequence[int] = ()  # or that look like rows of the table


class _Line(NamedTuple):
    number: int
    cells: list[str]
    filled: int
    is_data: bool


def find_header(content: bytes, name: str, schema: Schema) -> Header:
    """Return the first line that names the required columns, else the fullest above the data."""
    head = content[:_WITHIN_BYTES].decode(errors="replace")
    if "\0" in head:
        raise InputError(
            f"{name} is not text: it holds zero bytes. A table is CSV, xlsx, JSON Lines or Parquet."
        )
    texts = head.split("\n", _WITHIN_LINES)[:_WITHIN_LINES]
    split: dict[str, list[_Line]] = {separator: [] for separator in SEPARATORS}
    for number, text in enumerate(texts, start=1):
        for separator, lines in split.items() if text.strip() else ():
            if (line := _line(number, text, separator, schema)).filled:
                lines.append(line)
                if _names_all(line, separator, schema):
                    return _header(line, lines, texts, separator)
    # A title has spaces too, so a separator is known by the values and names that it frees.
    separator = max(
        split,
        key=lambda own: (
            sum(len(line.cells) > 1 and line.is_data for line in split[own])
            + (own != " " and any(_named(line, schema) > 1 for line in split[own])),
            own != " " and sum(len(line.cells) > 1 for line in split[own]),
        ),
    )
    if not (lines := split[separator]):
        raise InputError(f"{name} is empty.")
    data = [line for line in lines if line.is_data]
    fullest = max(data, key=lambda line: line.filled, default=None)
    values = {cell for line in data for cell in enumerate(line.cells) if cell[1][:1].isalpha()}

    def could_head(line: _Line) -> bool:
        has_number = any(map(_NUMBER.fullmatch, line.cells))
        if fullest is None or (_named(line, schema) > 1 and not has_number):
            return True
        # A header may lack a name for an index, and a row with a gap may hold no value.
        is_full = line.filled >= min(fullest.filled, max(2, fullest.filled - 1))
        is_row = line.is_data or (has_number and not values.isdisjoint(enumerate(line.cells)))
        return line.number < fullest.number and is_full and not is_row

    heads = list(filter(could_head, lines))
    if heads or fullest is None:
        best = max(heads, key=lambda line: len(set(line.cells) - {""}) + _named(line, schema))
        return _header(best, lines, texts, separator)
    # The first rows may have gaps, by which they hold no values.
    first = next(line for line in lines if line.is_data or 2 * line.filled > fullest.filled)
    return Header(
        line=first.number - 1,
        separator=separator,
        cells=[str(i + 1) for i in range(len(fullest.cells))],
        numbered=True,
        titles=[line.number for line in lines if line.number < first.number],
    )


def _cells(text: str, separator: str) -> list[str]:
    try:
        cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []
    return [cell.strip() for cell in cells]


def _line(number: int, text: str, separator: str, schema: Schema) -> _Line:
    """A wide table's header may well name anchors by numbers, such as 7, or 1.2 beside a time."""
    cells = _cells(text, separator)
    is_data = any(map((_NO_NAME if schema.wide else _NUMBER).fullmatch, cells))
    if is_data and schema.wide and not any(cell.startswith("-") for cell in cells):
        found = schema.wide.candidates(cells)
        is_data = not (("time" in found or "x" in found) and sum(map(bool, cells)) > 2)
    return _Line(number, cells, sum(map(bool, cells)), is_data)


def _named(line: _Line, schema: Schema) -> int:
    return 0 if line.is_data else len(schema.for_header(line.cells).candidates(line.cells))


def _names_all(line: _Line, separator: str, schema: Schema) -> bool:
    # `--column anchor=3` numbers a column, and must not find a 3 among the data.
    words = [cell for cell in line.cells if not (line.is_data and _NUMBER.fullmatch(cell))]
    found = schema.candidates(words)
    # A title is words between spaces too, so there every word must be a column.
    return found.keys() >= set(schema.required) and (separator != " " or len(found) == line.filled)


def _header(line: _Line, lines: list[_Line], texts: list[str], separator: str) -> Header:
    above = {
        other.number: other.is_data and other.filled > 2 and len(other.cells) == len(line.cells)
        for other in lines
        if other.number < line.number
    }
    below = _cells("".join(texts[line.number : line.number + 1]), separator)
    units = [_UNIT.fullmatch(cell) for cell in below]
    has_units = any(below) and all(units)
    return Header(
        line=line.number + has_units,
        separator=separator,
        cells=line.cells,
        units=[unit and unit[1] and unit[1].lower() for unit in units] if has_units else (),
        titles=[n for n, is_row in above.items() if not is_row] + [line.number + 1] * has_units,
        rows_above=[n for n, is_row in above.items() if is_row],
    )
