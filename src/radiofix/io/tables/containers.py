"""Tables that are not delimited text: Parquet, JSON Lines and spreadsheets."""

import io
import json
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import polars as pl

from radiofix.errors import InputError
from radiofix.io.streams import MAX_UNPACKED_BYTES, File, unpacked_limit

MAX_NESTING = 32
_JSON = re.compile(rb'(?:\xef\xbb\xbf)?(?:(?:#|//|```)[^\n]*\n)*\s*(\[\s*)?\{\s*"')
_NOT_FINITE = re.compile(rb'([^\\\\]":\s*)(?:NaN|-?Infinity)(?=\s*[,}])')  # as Python writes them
_POLARS_FAILURES = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)


class Parquet:
    def __init__(self, file: File) -> None:
        self._name, self._source = file.name, (file.rest and file.path) or file.whole().content
        with self._scan() as scan:
            self.columns = scan.collect_schema().names()
            self.rows = int(scan.select(pl.len()).collect().item())

    def slice(self, start: int, rows: int) -> pl.DataFrame:
        with self._scan() as scan:
            return scan.slice(start, rows).collect()

    @contextmanager
    def _scan(self) -> Iterator[pl.LazyFrame]:
        try:
            yield pl.scan_parquet(self._source, glob=False, hive_partitioning=False)
        except _POLARS_FAILURES as error:
            raise InputError(f"{self._name} is a damaged Parquet file: {error}") from None


def is_json(text: bytes) -> bool:
    return bool(_JSON.match(text))


def is_json_array(text: bytes) -> bool:
    return bool((start := _JSON.match(text)) and start[1])


def json_frame(name: str, text: bytes, lines_before: int) -> pl.DataFrame:
    """Read JSON Lines, or one array of objects."""
    require_shallow(name, text)
    is_array = is_json_array(text)
    if b"NaN" in text or b"Infinity" in text:
        text = _NOT_FINITE.sub(rb"\1null", text)
    try:
        return (pl.read_json if is_array else pl.read_ndjson)(
            io.BytesIO(text), infer_schema_length=None
        )
    except _POLARS_FAILURES as error:
        lines = enumerate(text.splitlines(), start=lines_before + 1)
        odd = (n for n, line in lines if line.strip() and not _is_object(line))
        where = "" if is_array or not (number := next(odd, None)) else f", line {number}"
        raise InputError(
            f"{name}{where}: this is not JSON: {str(error).splitlines()[0][:200]}"
        ) from None


def _is_object(line: bytes) -> bool:
    try:
        return isinstance(json.loads(line), dict)
    except ValueError:
        return False


def require_shallow(name: str, text: bytes) -> None:
    codes = np.frombuffer(text, np.uint8) | 32  # Square brackets become curly ones.
    brackets = codes[(codes == ord("{")) | (codes == ord("}"))]
    if np.cumsum(ord("|") - brackets.astype(np.int64)).max(initial=0) > MAX_NESTING:
        raise InputError(f"{name} is nested more than {MAX_NESTING} deep.")


def sheets_as_csv(file: File) -> Iterator[tuple[str, bytes]]:
    """Yield each sheet's name and its rows as text, so that one reader serves both."""
    import fastexcel

    try:
        with zipfile.ZipFile(io.BytesIO(file.content)) as archive:
            if not any(name.endswith(".xml") for name in archive.namelist()):
                raise InputError(f"{file.name} is a zip archive, not a workbook. Unpack it.")
            size = sum(member.file_size for member in archive.infolist())
        if size > (most := min(unpacked_limit(len(file.content)), MAX_UNPACKED_BYTES)):
            raise InputError(f"{file.name} unpacks to over {most >> 20:,} MiB. Save it as CSV.")
        book = fastexcel.read_excel(file.content)
        for sheet in book.sheet_names:
            cells = book.load_sheet(
                sheet, header_row=None, skip_rows=0, dtypes="string"
            ).to_polars()
            yield sheet, cells.write_csv(include_header=False).encode() if cells.width else b""
    except (zipfile.BadZipFile, fastexcel.FastExcelError) as error:
        raise InputError(f"{file.name} is no xlsx workbook: {str(error).splitlines()[0]}") from None
