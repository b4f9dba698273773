"""CSV and its relatives: where the table starts, what separates its cells, and those cells."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Literal, NamedTuple

import polars as pl

from radiofix.errors import InputError
from radiofix.io.files import count_lines
from radiofix.io.tables.columns import DATE_AND_TIME, EPOCH, SENSOR_COLUMNS, Schema

SEPARATORS = "\t;|, "  # A cell is likelier to hold a later one.
_WITHIN_LINES = 100
_WITHIN_BYTES = 1 << 20
_NUMBER = re.compile(rf"[\u2212-]?\d+([.,]\d+)?|{DATE_AND_TIME}")
_NO_NAME = re.compile(rf"[\u2212-]\d+([.,]\d+)?|\d+[.,]\d+|{EPOCH}|{DATE_AND_TIME}")
_UNIT = re.compile(r"[(\[]?([mc]?m|ft|met(?:er|re)s|feet|[mun]?s|dbm?|utc|deg|°)[)\]]?|-*", re.I)
_NUMBERS = ("time", "rssi", "x", "y", "radius", "silence", *SENSOR_COLUMNS)
_TYPES = dict.fromkeys(_NUMBERS, pl.Float64) | {"packet": pl.Int64}
_SURPLUS_CELLS = 32  # beyond the header's, that are checked to be empty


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


def read_cells(
    content: bytes,
    name: str,
    header: Header,
    fields: Mapping[int, str] = {},
    *,
    lines_before: int = 0,
) -> pl.DataFrame:
    """Return a row for each line after the header, with columns named "0", "1", ...

    Numbers are parsed as they are read, which is quickest. A file that is not so clean is read
    again as text, for the table to make sense of.
    """
    width, skipped = len(header.cells), 0 if lines_before else header.line
    read = partial(
        pl.read_csv,
        content,
        has_header=False,
        skip_lines=skipped,
        separator=header.separator,
        missing_columns="insert",
        raise_if_empty=False,
    )
    typed = {str(i): _TYPES.get(fields.get(i, ""), pl.String) for i in range(width + 1)}
    ragged = {str(i): pl.String for i in range(width + _SURPLUS_CELLS)}
    for schema in (typed, dict.fromkeys(typed, pl.String), ragged):
        with suppress(pl.exceptions.PolarsError):
            extra: Literal["ignore", "raise"] = "ignore" if schema is ragged else "raise"
            cells = read(schema=schema, extra_columns=extra, truncate_ragged_lines=schema is ragged)
            break
    else:
        raise InputError(_diagnosis(content, name, header, lines_before))

    def refuse(bad: pl.Series, problem: str) -> None:
        if len(rows := bad.arg_true()):
            raise InputError(f"{name}, line {lines_before + skipped + 1 + rows[0]}: {problem}")

    for surplus in cells.get_columns()[width:]:
        if surplus.null_count() < len(cells):
            refuse(
                surplus.str.strip_chars() != "",
                f"more cells than the header's {width}. A value that holds {header.separator!r}, "
                "such as a decimal comma, needs quotes.",
            )
    if width > 1 and b'"' in content and count_lines(content) > skipped + len(cells):
        for texts in cells.select(pl.col(pl.String)):
            breaks = texts.str.count_matches("\n", literal=True)
            gaps = texts.str.count_matches(header.separator, literal=True)
            refuse(
                (breaks > 0) & (gaps >= breaks * (width - 1)) & texts.str.contains(r"\d"),
                "a quotation mark is not closed, so that this cell takes in the next rows.",
            )
    return cells[:, :width]


def is_cut_short(content: bytes, header: Header) -> bool:
    """Whether the last line was still being written."""
    last = content[content.rfind(b"\n") + 1 :]
    return bool(last.strip()) and last.count(header.separator.encode()) + 1 < len(header.cells)


def _diagnosis(content: bytes, name: str, header: Header, lines_before: int) -> str:
    for number, row in enumerate(io.BytesIO(content), start=lines_before + 1):
        if number > header.line and row.count(b'"') % 2:
            return f"{name}, line {number}: a quotation mark is never closed."
    return f"{name} is not valid CSV: a quotation mark stands inside a cell."
