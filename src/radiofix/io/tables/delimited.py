"""The cells of CSV and its relatives."""

import io
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Literal

import numpy as np
import polars as pl

from radiofix.errors import InputError
from radiofix.io.phones.sensors import ACCELEROMETER, COMPASS, GYROSCOPE, ROTATION
from radiofix.io.tables.headers import Header

_ENCODINGS = ["utf-8", "windows-1252"]  # after a byte-order mark, which also tells UTF-16
_NUMBERS = (
    "time",
    "rssi",
    "x",
    "y",
    "radius",
    "silence",
    *ACCELEROMETER,
    *GYROSCOPE,
    *COMPASS,
    *ROTATION,
)
_TYPES = dict.fromkeys(_NUMBERS, pl.Float64) | {"packet": pl.Int64}
_SURPLUS_CELLS = 32  # beyond the header's, that are checked to be empty


def as_utf8(content: bytes) -> bytes:
    """Return text that was saved as UTF-8, UTF-16 or Windows-1252, with newlines."""
    if not content.isascii():
        from bs4 import UnicodeDammit

        content = (UnicodeDammit(content, user_encodings=_ENCODINGS).unicode_markup or "").encode()
    return content if b"\n" in content else content.replace(b"\r", b"\n")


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


def count_lines(content: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord("\n")))


def is_cut_short(content: bytes, header: Header) -> bool:
    """Whether the last line was still being written."""
    last = content[content.rfind(b"\n") + 1 :]
    return bool(last.strip()) and last.count(header.separator.encode()) + 1 < len(header.cells)


def _diagnosis(content: bytes, name: str, header: Header, lines_before: int) -> str:
    for number, row in enumerate(io.BytesIO(content), start=lines_before + 1):
        if number > header.line and row.count(b'"') % 2:
            return f"{name}, line {number}: a quotation mark is never closed."
    return f"{name} is not valid CSV: a quotation mark stands inside a cell."
