"""A reader for each format of table: data frames, delimited text, Parquet, JSON and workbooks.

A reader yields a table in parts. Each is a function, so that any thread can do the parsing.
"""

import io
import json
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from logging import INFO, WARNING

import numpy as np
import polars as pl

from radiofix.errors import InputError
from radiofix.io.files import MAX_UNPACKED_BYTES, File, unpacked_limit
from radiofix.io.tables.cells import Origin, flattened, table_of
from radiofix.io.tables.columns import OtherTable, Schema
from radiofix.io.tables.delimited import find_header, is_cut_short, read_cells
from radiofix.io.tables.headerless import numbered
from radiofix.io.tables.ledger import quoted
from radiofix.io.tables.table import LINE, Table
from radiofix.io.tables.wide import heard_in

PART_ROWS = 500_000
MAX_NESTING = 32
_JSON = re.compile(rb'(?:\xef\xbb\xbf)?(?:(?:#|//|```)[^\n]*\n)*\s*(\[\s*)?\{\s*"')
_NOT_FINITE = re.compile(rb'([^\\\\]":\s*)(?:NaN|-?Infinity)(?=\s*[,}])')  # as Python writes them
_POLARS_FAILURES = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)

Part = Callable[[], Table]
Reader = Callable[[File, Origin], Iterable[Part]]


def read_frame(frame: pl.DataFrame, origin: Origin) -> Iterator[Part]:
    return _in_slices(frame.slice, len(frame), frame.columns, origin)


def read_parquet(file: File, origin: Origin) -> Iterator[Part]:
    source = file.path if file.has_more and file.is_plain else file.whole()

    @contextmanager
    def scan() -> Iterator[pl.LazyFrame]:
        try:
            yield pl.scan_parquet(source, glob=False, hive_partitioning=False)
        except _POLARS_FAILURES as error:
            raise InputError(f"{file.name} is a damaged Parquet file: {error}") from None

    def rows(start: int, count: int) -> pl.DataFrame:
        with scan() as table:
            return table.slice(start, count).collect()

    with scan() as table:
        header, count = table.collect_schema().names(), table.select(pl.len()).collect().item()
    return _in_slices(rows, count, header, origin)


def _in_slices(
    rows: Callable[[int, int], pl.DataFrame], count: int, header: Sequence[str], origin: Origin
) -> Iterator[Part]:
    size = max(count, 1) if _is_one_part(header, origin.schema) else PART_ROWS
    for start in range(0, max(count, 1), size):
        yield partial(frame_table, partial(rows, start, size), origin, start)


def _is_one_part(header: Sequence[str], schema: Schema) -> bool:
    """Only all rows together tell a wide table's anchors, and a timeless one's scans."""
    found = schema.candidates(header).keys()
    timeless = "time" not in found and bool(found & {"x", "scan"})
    return bool(schema.wide) and (timeless or schema.for_header(header) is not schema)


def frame_table(load: Callable[[], pl.DataFrame], origin: Origin, start: int) -> Table:
    frame = load().rename({LINE: f"{LINE} "}, strict=False).with_row_index(LINE, offset=start + 1)
    return table_of(flattened(frame, origin.schema), origin, is_first=not start)


def read_delimited(file: File, origin: Origin) -> Iterator[Part]:
    is_one_part, parse = _parser(file.text(), origin)
    if is_one_part:
        file.whole()
    return (partial(parse, lines, text) for lines, text in file.texts(quoting=True))


def _parser(head: bytes, origin: Origin) -> tuple[bool, Callable[[int, bytes], Table]]:
    """From the start of delimited text, find whether it is one part, and how to parse a part."""
    schema, name = origin.schema, origin.name
    header = find_header(head, name, schema)
    if header.numbered:
        schema = numbered(read_cells(head, name, header), schema, name)
    columns = schema.for_header(header.cells).match(header.cells, f"{name}, line {header.line}")
    fields = {at.position: column for column, at in columns.items()}
    origin = origin._replace(schema=schema, header=header)

    def parse(lines: int, text: bytes) -> Table:
        cells = read_cells(text, name, header, fields, lines_before=lines)
        cells = cells.with_row_index(LINE, offset=(lines or header.line) + 1)
        return table_of(cells, origin, is_first=not lines, is_cut_short=is_cut_short(text, header))

    return _is_one_part(header.cells, schema), parse


def is_json(file: File) -> bool:
    return bool(_JSON.match(file.content) or _JSON.match(file.text()))


def read_json(file: File, origin: Origin) -> Iterator[Part]:
    """Read JSON Lines, or one array of objects, which cannot be cut between its lines."""
    if file.has_more and not _is_array(file.content):
        first = _json_frame(file.name, file.text(), 0).with_row_index(LINE)
        if _is_one_part(flattened(first, origin.schema).columns, origin.schema):
            file.whole()
    else:
        file.whole()
    for lines, text in file.texts(quoting=False):
        yield partial(frame_table, partial(_json_frame, file.name, text, lines), origin, lines)


def _is_array(text: bytes) -> bool:
    return bool((start := _JSON.match(text)) and start[1])


def _json_frame(name: str, text: bytes, lines_before: int) -> pl.DataFrame:
    require_shallow(name, text)
    is_array = _is_array(text)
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


def read_workbook(file: File, origin: Origin) -> Iterator[Part]:
    file.whole()
    yield partial(_workbook_table, file, origin)


def _workbook_table(file: File, origin: Origin) -> Table:
    tables: dict[str, Table] = {}
    failures: dict[str, InputError] = {}
    for sheet, text in _sheets_as_csv(file):
        if not text.strip():
            continue
        try:
            _, parse = _parser(text, origin)
            table = parse(0, text)
            if origin.schema.wide and "rssi" not in table:
                heard_in(table)  # A sheet of notes passes for scans until its values are seen.
            tables[sheet] = table
        except InputError as failure:
            failures[sheet] = failure
    complete = [s for s, table in tables.items() if all(c in table for c in origin.schema.required)]
    if len(chosen := complete or list(tables)) > 1:
        raise InputError(
            f"{file.name} has {len(chosen)} sheets of {origin.schema.kind}: {quoted(chosen)}. "
            "Save each by itself."
        )
    if not chosen:
        raise next(iter(failures.values()), InputError(f"{file.name} is empty."))
    table = tables.pop(chosen[0])
    if others := [*tables, *failures]:
        note = f"{file.name}: read the sheet {chosen[0]!r}, and left out {quoted(others)}."
        doubtful = tables or not all(isinstance(f, OtherTable) for f in failures.values())
        table.ledger.note(
            ("sheets", bool(doubtful)), file.name, note, WARNING if doubtful else INFO
        )
    return table


def _sheets_as_csv(file: File) -> Iterator[tuple[str, bytes]]:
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
