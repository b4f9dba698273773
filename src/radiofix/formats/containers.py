"""Tables that are not delimited text: Parquet, JSON Lines and spreadsheets."""

import io
import re
import zipfile
from collections.abc import Iterator

import numpy as np
import polars as pl

from radiofix.core.errors import InputError
from radiofix.formats.files import File, unpacked_limit

MAX_NESTING = 32
_JSON = re.compile(rb'\s*(\[\s*)?\{\s*"')
_POLARS_FAILURES = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)


def parquet_frame(file: File) -> pl.DataFrame | None:
    if not file.content.startswith(b"PAR1"):
        return None
    try:
        return pl.read_parquet(io.BytesIO(file.content))
    except _POLARS_FAILURES as error:
        raise InputError(f"{file.name} is a damaged Parquet file: {error}") from None


def json_frame(name: str, text: bytes) -> pl.DataFrame | None:
    """Read JSON Lines, or one array of objects."""
    if not (start := _JSON.match(text)):
        return None
    require_shallow(name, text)
    read = pl.read_json if start[1] else pl.read_ndjson
    try:
        return read(io.BytesIO(text), infer_schema_length=None)
    except _POLARS_FAILURES as error:
        lines = enumerate(text.splitlines(), start=1)
        odd = (n for n, line in lines if line.strip() and not line.strip().endswith(b"}"))
        where = "" if start[1] or not (number := next(odd, None)) else f", line {number}"
        raise InputError(
            f"{name}{where}: this is not JSON: {str(error).splitlines()[0][:200]}"
        ) from None


def require_shallow(name: str, text: bytes) -> None:
    codes = np.frombuffer(text, np.uint8) | 32  # Square brackets become curly ones.
    brackets = codes[(codes == ord("{")) | (codes == ord("}"))]
    if np.cumsum(ord("|") - brackets.astype(np.int64)).max(initial=0) > MAX_NESTING:
        raise InputError(f"{name} is nested more than {MAX_NESTING} deep.")


def sheets_as_csv(file: File) -> Iterator[bytes]:
    """Yield each sheet of a workbook as text, row for row, so that one reader serves both."""
    import fastexcel

    try:
        with zipfile.ZipFile(io.BytesIO(file.content)) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > (most := unpacked_limit(len(file.content))):
            raise InputError(f"{file.name} unpacks to over {most >> 20:,} MiB. Save it as CSV.")
        book = fastexcel.read_excel(file.content)
        for sheet in book.sheet_names:
            cells = book.load_sheet(
                sheet, header_row=None, skip_rows=0, dtypes="string"
            ).to_polars()
            yield cells.write_csv(include_header=False).encode() if cells.width else b""
    except (zipfile.BadZipFile, fastexcel.FastExcelError) as error:
        raise InputError(f"{file.name} is no xlsx workbook: {str(error).splitlines()[0]}") from None
