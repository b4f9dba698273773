"""CSV and its relatives: find the header and the separator, then let polars read the rest."""

import csv
import io
from typing import NamedTuple

import polars as pl

from radiofix.core.errors import InputError
from radiofix.formats.columns import Schema

SEPARATORS = ",;\t| "
_HEADER_WITHIN_LINES = 100
_HEADER_WITHIN_BYTES = 1 << 20


class Header(NamedTuple):
    line: int
    separator: str
    cells: list[str]


def find_header(content: bytes, name: str, schema: Schema) -> Header:
    """Return the first line that names the required columns, else the one that comes nearest."""
    head = content[:_HEADER_WITHIN_BYTES].decode("utf-8-sig", errors="replace")
    if "\0" in head:
        raise InputError(f"{name} is not UTF-8 text. Save it as CSV in UTF-8, or as Parquet.")
    best, best_rank = None, (-1, 0)
    lines = head.split("\n", _HEADER_WITHIN_LINES)[:_HEADER_WITHIN_LINES]
    for number, line in enumerate(lines, start=1):
        for separator in SEPARATORS if line.strip() else "":
            try:
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            except csv.Error:
                continue
            found = schema.candidates(cells)
            # A title is words between spaces too, so there every word must be a column.
            if separator == " " and len(found) < len(cells):
                continue
            rank = (sum(column in found for column in schema.required), len(cells))
            if rank[0] == len(schema.required):
                return Header(number, separator, cells)
            if rank > best_rank:
                best, best_rank = Header(number, separator, cells), rank
    if best is None:
        raise InputError(f"{name} is empty.")
    return best


def read_cells(content: bytes, name: str, header: Header) -> pl.DataFrame:
    """Return a row of text for each line after the header, with columns named "0", "1", ..."""
    width = len(header.cells)
    try:
        cells = pl.read_csv(
            content,
            has_header=False,
            skip_lines=header.line,
            separator=header.separator,
            schema={str(i): pl.String for i in range(width + 1)},
            missing_columns="insert",
            extra_columns="ignore",
            truncate_ragged_lines=True,
            raise_if_empty=False,
        )
    except pl.exceptions.PolarsError:
        raise InputError(_diagnosis(content, name, header)) from None
    surplus = cells[str(width)]
    if surplus.null_count() < len(cells) and len(
        rows := (surplus.str.strip_chars() != "").arg_true()
    ):
        raise InputError(
            f"{name}, line {header.line + 1 + rows[0]}: more cells than the header's {width}. "
            f"A value that holds {header.separator!r}, such as a decimal comma, needs quotes."
        )
    return cells.drop(surplus.name)


def _diagnosis(content: bytes, name: str, header: Header) -> str:
    try:
        text = content.decode()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        return f"{name}, line {line}: this is not UTF-8 text. Save the file as CSV in UTF-8."
    for number, row in enumerate(io.StringIO(text), start=1):
        if number > header.line and row.count('"') % 2:
            return f"{name}, line {number}: a quotation mark is never closed."
    return f"{name} is not valid CSV: a quotation mark stands inside a cell."
