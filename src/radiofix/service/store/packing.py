"""A table of text and numbers as a few bytes a row, exactly, under a checksum.

Parquet spends 2 KB on a table of one row, and does not notice most damage. Here a table is a
CRC-32 and then, compressed, a line of JSON that names the columns, and each column as integers:
their first or second differences, zigzagged, with the bytes of equal weight side by side.
"""

import json
import lzma
import zlib
from typing import Any

import numpy as np
import polars as pl

from radiofix.kernels.arrays import Floats, Ints

_DECIMALS = (0, 3, 6)
_NULL = -(2**62)
_QUICK_FROM_BYTES = 1 << 15  # Under load, time matters more than the last tenth of the size.
_LZMA_UP_TO_BYTES, _LZMA_MARK = 1 << 20, b"L"
_LZMA = [{"id": lzma.FILTER_LZMA2, "dict_size": 1 << 18, "pb": 0}]


def pack(rows: pl.DataFrame, about: dict[str, Any], *, tight: bool = False) -> bytes:
    """`tight` takes longer, and makes slowly changing columns a quarter smaller."""
    columns, values = {}, np.zeros((rows.width, rows.height), "<i8")
    for i, column in enumerate(rows):
        columns[column.name], values[i] = _as_integers(column)
    steps, smooth = np.diff(values, prepend=0), []
    if tight := tight and values.nbytes <= _LZMA_UP_TO_BYTES:
        bends = np.diff(steps, prepend=0)
        smooth = np.flatnonzero(_bits(bends) < _bits(steps)).tolist()
        steps[smooth] = bends[smooth]
    planes = ((steps << 1) ^ (steps >> 63)).view(np.uint8).reshape(*steps.shape, 8)
    head = json.dumps([about, rows.height, columns, smooth], separators=(",", ":")).encode()
    plain = head + b"\n" + planes.transpose(0, 2, 1).tobytes()
    if tight:
        body = _LZMA_MARK + lzma.compress(plain, lzma.FORMAT_RAW, filters=_LZMA)
    else:
        body = zlib.compress(plain, 1 if len(head) > _QUICK_FROM_BYTES else 6)
    return _checksum(body) + body


def is_intact(content: bytes) -> bool:
    return content[:4] == _checksum(content[4:])


def unpack(content: bytes) -> tuple[pl.DataFrame, dict[str, Any]]:
    if content[4:5] == _LZMA_MARK:
        plain = lzma.decompress(content[5:], lzma.FORMAT_RAW, filters=_LZMA)
    else:
        plain = zlib.decompress(content[4:])
    head, _, body = plain.partition(b"\n")
    about, height, columns, smooth = json.loads(head)
    planes = np.frombuffer(body, np.uint8).reshape(len(columns), 8, height)
    zigzag = planes.transpose(0, 2, 1).copy().view("<u8")[..., 0]
    values = np.cumsum((zigzag >> 1).view(np.int64) ^ -(zigzag & 1).view(np.int64), axis=1)
    values[smooth] = np.cumsum(values[smooth], axis=1)
    return pl.DataFrame(list(map(_as_column, columns, columns.values(), values))), about


def _checksum(body: bytes) -> bytes:
    return zlib.crc32(body, 1).to_bytes(4)  # From 1, so that nothing but zeros is not intact.


def _bits(columns: Ints) -> Floats:
    bits: Floats = np.log2(1 + np.abs(columns.astype(np.float64))).sum(axis=1)
    return bits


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
