"""A table of text and numbers as a few bytes a row, exactly, under a checksum.

Parquet spends 2 KB on a table of one row, and does not notice most damage. Here a table is a
CRC-32 and then, deflated, a line of JSON that names the columns, and each column as integers:
their differences, zigzagged, with the bytes of equal weight side by side.
"""

import json
import zlib
from typing import Any

import numpy as np
import polars as pl

from radiofix.core.arrays import Floats, Ints

_DECIMALS = (0, 3, 6)
_NULL = -(2**62)
_QUICK_FROM_BYTES = 1 << 15  # Under load, time matters more than the last tenth of the size.


def pack(rows: pl.DataFrame, about: dict[str, Any]) -> bytes:
    columns, values = {}, np.zeros((rows.width, rows.height + 1), "<i8")
    for i, column in enumerate(rows):
        columns[column.name], values[i, 1:] = _as_integers(column)
    steps = values[:, 1:] - values[:, :-1]
    planes = ((steps << 1) ^ (steps >> 63)).view(np.uint8).reshape(*steps.shape, 8)
    head = json.dumps([about, rows.height, columns], separators=(",", ":")).encode()
    level = 1 if len(head) > _QUICK_FROM_BYTES else 6
    body = zlib.compress(head + b"\n" + planes.transpose(0, 2, 1).tobytes(), level)
    return _checksum(body) + body


def is_intact(content: bytes) -> bool:
    return content[:4] == _checksum(content[4:])


def unpack(content: bytes) -> tuple[pl.DataFrame, dict[str, Any]]:
    head, _, body = zlib.decompress(content[4:]).partition(b"\n")
    about, height, columns = json.loads(head)
    planes = np.frombuffer(body, np.uint8).reshape(len(columns), 8, height)
    zigzag = planes.transpose(0, 2, 1).copy().view("<u8")[..., 0]
    values = np.cumsum((zigzag >> 1).view(np.int64) ^ -(zigzag & 1).view(np.int64), axis=1)
    return pl.DataFrame(list(map(_as_column, columns, columns.values(), values))), about


def _checksum(body: bytes) -> bytes:
    return zlib.crc32(body, 1).to_bytes(4)  # From 1, so that nothing but zeros is not intact.


def _as_integers(column: pl.Series) -> tuple[list[str | None] | int | None, Ints]:
    """Return the texts that the integers index, or their decimals, or None for a float's bits."""
    if column.dtype == pl.String:
        codes: dict[str | None, int] = {}
        indices = [codes.setdefault(text, len(codes)) for text in column.to_list()]
        return list(codes), np.array(indices, np.int64)
    numbers = np.asarray(column.to_numpy(), np.float64)
    if not (np.abs(numbers) > 1e12).any():
        for decimals in _DECIMALS:
            whole = np.where(np.isnan(numbers), _NULL, np.rint(numbers * 10**decimals))
            integers = whole.astype(np.int64)
            if _scaled(integers, decimals).tobytes() == numbers.tobytes():
                return decimals, integers
    return None, numbers.view(np.int64)


def _as_column(name: str, code: list[str | None] | int | None, integers: Ints) -> pl.Series:
    if isinstance(code, list):
        return pl.Series(name, code, pl.String).gather(integers)
    numbers = integers.view(np.float64) if code is None else _scaled(integers, code)
    return pl.Series(name, numbers, nan_to_null=True)


def _scaled(integers: Ints, decimals: int) -> Floats:
    return np.where(integers == _NULL, np.nan, integers / 10**decimals)
