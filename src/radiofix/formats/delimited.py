"""CSV and its relatives: find the header and the separator, then let polars read the rest."""

import csv
import io
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import polars as pl

from radiofix.core.errors import InputError
from radiofix.formats.columns import Schema
from radiofix.formats.sensors import ACCELEROMETER, COMPASS, GYROSCOPE, ROTATION

SEPARATORS = ",;\t| "
_ENCODINGS = ["utf-8", "windows-1252"]  # after a byte-order mark, which also tells UTF-16
_NUMBERS = ("time", "rssi", "x", "y", "radius", *ACCELEROMETER, *GYROSCOPE, *COMPASS, *ROTATION)
_TYPES = dict.fromkeys(_NUMBERS, pl.Float64) | {"packet": pl.Int64}
_HEADER_WITHIN_LINES = 100
_HEADER_WITHIN_BYTES = 1 << 20


class Header(NamedTuple):
    line: int
    separator: str
    cells: list[str]


def as_utf8(content: bytes) -> bytes:
    """Return text that was saved as UTF-8, UTF-16 or Windows-1252, with newlines."""
    if not content.isascii():
        from bs4 import UnicodeDammit

        content = (UnicodeDammit(content, user_encodings=_ENCODINGS).unicode_markup or "").encode()
    return content if b"\n" in content else content.replace(b"\r", b"\n")


def find_header(content: bytes, name: str, schema: Schema) -> Header:
    """Return the first line that names the required columns, else the one that comes nearest."""
    head = content[:_HEADER_WITHIN_BYTES].decode(errors="replace")
    if "\0" in head:
        raise InputError(
            f"{name} is not text: it holds zero bytes. Save it as CSV, xlsx or Parquet."
        )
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
        extra_columns="ignore",
        truncate_ragged_lines=True,
        raise_if_empty=False,
    )
    typed = {str(i): _TYPES.get(fields.get(i, ""), pl.String) for i in range(width + 1)}
    try:
        cells = read(schema=typed)
    except pl.exceptions.PolarsError:
        try:
            cells = read(schema=dict.fromkeys(typed, pl.String))
        except pl.exceptions.PolarsError:
            raise InputError(_diagnosis(content, name, header, lines_before)) from None
    surplus = cells[str(width)]
    if surplus.null_count() < len(cells) and len(
        rows := (surplus.str.strip_chars() != "").arg_true()
    ):
        raise InputError(
            f"{name}, line {lines_before + skipped + 1 + rows[0]}: more cells than the header's "
            f"{width}. A value that holds {header.separator!r}, such as a decimal comma, needs "
            "quotes."
        )
    cells = cells.drop(surplus.name)
    return _without_headers(cells, header) if fields else cells


def _without_headers(cells: pl.DataFrame, header: Header) -> pl.DataFrame:
    """Empty the rows that repeat the header, as where files were joined end to end."""
    last = cells[:, -1]
    if set(cells.dtypes) != {pl.String} or not last.str.ends_with(header.cells[-1]).any():
        return cells
    again = pl.all_horizontal(
        pl.col(column).fill_null("").str.ends_with(name)
        for column, name in zip(cells.columns, header.cells, strict=True)
    )
    return cells.select(pl.when(~again).then(pl.all()))


def is_cut_short(content: bytes, header: Header) -> bool:
    """Whether the last line was still being written."""
    last = content[content.rfind(b"\n") + 1 :]
    return bool(last.strip()) and last.count(header.separator.encode()) + 1 < len(header.cells)


def _diagnosis(content: bytes, name: str, header: Header, lines_before: int) -> str:
    for number, row in enumerate(io.BytesIO(content), start=lines_before + 1):
        if number > header.line and row.count(b'"') % 2:
            return f"{name}, line {number}: a quotation mark is never closed."
    return f"{name} is not valid CSV: a quotation mark stands inside a cell."
