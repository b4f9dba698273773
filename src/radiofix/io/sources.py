"""One reader for every table: files of any kind, and polars, pandas or Arrow data frames.

A large table comes in parts. Each is a function, so that any thread can do the parsing.
"""

import math
import mimetypes
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from logging import INFO, WARNING
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from radiofix.batch.parallel import in_parallel
from radiofix.errors import InputError
from radiofix.io import streams
from radiofix.io.files import Source
from radiofix.io.phones.sensor_logger import is_sensor_logger, sensor_logger_table
from radiofix.io.phones.trace import is_trace, trace_table
from radiofix.io.streams import File, opened
from radiofix.io.tables import containers
from radiofix.io.tables.cells import Origin, flattened, table_of
from radiofix.io.tables.columns import OtherTable, Schema
from radiofix.io.tables.delimited import as_utf8, count_lines, is_cut_short, read_cells
from radiofix.io.tables.headerless import numbered
from radiofix.io.tables.headers import Header, find_header
from radiofix.io.tables.ledger import Ledger, quoted
from radiofix.io.tables.table import LINE, Table
from radiofix.io.tables.wide import heard_in

PART_ROWS = 500_000
PARTS_AHEAD = 3  # polars spreads each part over the cores by itself.
_WITHOUT_OPTIONS = ("track", "path", "anchors")  # Some command reads each with no --column.

Part = Callable[[], Table]


def read_table(source: Source | File, schema: Schema) -> Table:
    """Return the columns that `schema` knows, without the empty rows."""
    (table,) = read_tables(source, schema, math.inf)
    return table


def read_tables(source: Source | File, schema: Schema, rows: float) -> Iterator[Table]:
    """Yield a table in one piece or more, of about so many rows, and log what is left out."""
    parts: list[Table] = []
    ledger = Ledger()
    for table in in_parallel(lambda part: part(), parts_of(source, schema), ahead=PARTS_AHEAD):
        if sum(map(len, parts)) >= rows:
            yield _joined(parts)
            parts = []
        parts.append(table)
        ledger.add(table.settled())
    ledger.close()
    yield _joined(parts)


def _joined(parts: list[Table]) -> Table:
    if len(parts) == 1:
        return parts[0]
    return replace(
        parts[0],
        frame=pl.concat([part.frame for part in parts], how="diagonal_relaxed"),
        rest=pl.concat([part.rest for part in parts], how="diagonal_relaxed"),
    )


def parts_of(source: Source | File, schema: Schema) -> Iterator[Part]:
    """Yield one part or more."""
    if schema.kind in _WITHOUT_OPTIONS or not isinstance(source, str | PathLike | File):
        schema = replace(schema, nameable=False)
    with ExitStack() as stack:
        if isinstance(source, str | PathLike):
            if schema.kind == "readings" and is_sensor_logger(source):
                origin = Origin(schema, str(source), Path(source).stem)
                yield from _frame_parts(sensor_logger_table(source, "readings"), origin)
                return
            source = stack.enter_context(opened(source))
        if isinstance(source, File):
            yield from _file_parts(source, schema)
        else:
            origin = Origin(schema, f"the {schema.kind} table", "device")
            yield from _frame_parts(_as_polars(source, schema), origin)


def _file_parts(file: File, schema: Schema) -> Iterator[Part]:
    origin = Origin(schema, file.name, file.stem)
    media = mimetypes.guess_type(file.name)[0] or ""
    if media.startswith("image/") or media == "application/pdf":
        raise OtherTable(
            f"{file.name} is a picture, not a table. To draw on a plan, name a PNG or JPEG of it "
            'in the site file, under [[floors]]: image = { file = "plan.png", bounds = [0, 0, 20, '
            "12] }."
        )
    if file.content.startswith(b"PK\x03\x04"):
        yield partial(_from_workbook, file.whole(), origin)
    elif schema.kind in ("readings", "truth", "times") and is_trace(file.content):
        content = file.whole().content
        kind = "readings" if schema.kind == "readings" else "truth"
        yield lambda: _frame_table(origin, 0, trace_table(content, file.name, kind))  # type: ignore[arg-type]
    elif file.content.startswith(b"PAR1"):
        parquet = containers.Parquet(file)
        for start, rows in _spans(parquet.rows, parquet.columns, schema):
            yield partial(_parquet_table, origin, parquet, start, rows)
    else:
        yield from _text_parts(file, origin)


def _spans(rows: int, header: Sequence[str], schema: Schema) -> Iterable[tuple[int, int]]:
    if _is_one_part(header, schema) or rows <= PART_ROWS:
        return [(0, rows)]
    return ((start, PART_ROWS) for start in range(0, rows, PART_ROWS))


def _is_one_part(header: Sequence[str], schema: Schema) -> bool:
    """Only all rows together tell a wide table's anchors, and a timeless one's scans."""
    found = schema.candidates(header).keys()
    timeless = "time" not in found and bool(found & {"x", "scan"})
    return bool(schema.wide) and (timeless or schema.for_header(header) is not schema)


def _frame_parts(frame: pl.DataFrame, origin: Origin) -> Iterator[Part]:
    for start, rows in _spans(len(frame), frame.columns, origin.schema):
        yield partial(_frame_table, origin, start, frame.slice(start, rows))


def _frame_table(origin: Origin, start: int, frame: pl.DataFrame) -> Table:
    frame = frame.rename({LINE: f"{LINE} "}, strict=False).with_row_index(LINE, offset=start + 1)
    return table_of(flattened(frame, origin.schema), origin, is_first=not start)


def _parquet_table(origin: Origin, parquet: containers.Parquet, start: int, rows: int) -> Table:
    return _frame_table(origin, start, parquet.slice(start, rows))


def _text_parts(file: File, origin: Origin) -> Iterator[Part]:
    if b"\0" in file.content or b"\n" not in file.content or containers.is_json_array(file.content):
        file = file.whole()  # UTF-16, old Macintosh lines and JSON arrays cannot be cut at "\n".
    if file.rest:
        file = file._replace(content=file.rest.to_end_of_row(file.content, quoting=False))
    head = as_utf8(file.content)
    if containers.is_json(head):
        if file.rest:
            first = flattened(_json_table(origin, 0, head).with_row_index(LINE), origin.schema)
            file = file.whole() if _is_one_part(first.columns, origin.schema) else file
        for lines, text in _texts(file, quoting=False):
            yield partial(_json_part, origin, lines, text)
        return
    header, origin, fields = _layout(head, origin)
    file = file.whole() if _is_one_part(header.cells, origin.schema) else file
    for lines, text in _texts(file, quoting=True):
        yield partial(_delimited_table, origin, header, fields, lines, text)


def _texts(file: File, *, quoting: bool) -> Iterator[tuple[int, bytes]]:
    """Yield whole rows of text, and how many lines came before them."""
    if not file.rest:
        yield 0, file.content
        return
    lines, text = 0, file.content + file.rest.lines(streams.PART_BYTES)
    while text:
        text = file.rest.to_end_of_row(text, quoting=quoting)
        yield lines, text
        lines += count_lines(text)
        text = file.rest.lines(streams.PART_BYTES)


def _json_table(origin: Origin, lines: int, text: bytes) -> pl.DataFrame:
    return containers.json_frame(origin.name, as_utf8(text), lines)


def _json_part(origin: Origin, lines: int, text: bytes) -> Table:
    return _frame_table(origin, lines, _json_table(origin, lines, text))


def _layout(text: bytes, origin: Origin) -> tuple[Header, Origin, dict[int, str]]:
    """From the start of delimited text, find its header and which field each column holds."""
    schema, name = origin.schema, origin.name
    header = find_header(text, name, schema)
    if header.numbered:
        schema = numbered(read_cells(text, name, header), schema, name)
    columns = schema.for_header(header.cells).match(header.cells, f"{name}, line {header.line}")
    fields = {at.position: column for column, at in columns.items()}
    return header, origin._replace(schema=schema, header=header), fields


def _delimited_table(
    origin: Origin, header: Header, fields: dict[int, str], lines: int, text: bytes
) -> Table:
    text = as_utf8(text)
    cells = read_cells(text, origin.name, header, fields, lines_before=lines)
    cells = cells.with_row_index(LINE, offset=(lines or header.line) + 1)
    return table_of(cells, origin, is_first=not lines, is_cut_short=is_cut_short(text, header))


def _from_workbook(file: File, origin: Origin) -> Table:
    tables: dict[str, Table] = {}
    failures: dict[str, InputError] = {}
    for sheet, text in containers.sheets_as_csv(file):
        if not text.strip():
            continue
        try:
            header, own, fields = _layout(text, origin)
            table = _delimited_table(own, header, fields, 0, text)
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


def _as_polars(source: object, schema: Schema) -> pl.DataFrame:
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source.lazy().collect()
    if not hasattr(source, "__arrow_c_stream__"):
        raise InputError(
            f"The {schema.kind} must be a path or a polars, pandas or Arrow table, "
            f"not {type(source).__name__}."
        )
    return pl.DataFrame(_with_index(source) if hasattr(source, "reset_index") else source)


def _with_index(frame: Any) -> Any:
    """A pandas index is data too, if it has a name or holds times."""
    if frame.index.name is None and frame.index.dtype.kind in "mM":
        frame = frame.rename_axis("time")
    levels = [name for name in frame.index.names if name not in (None, *frame.columns)]
    return frame.reset_index(levels) if levels else frame
