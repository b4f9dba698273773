"""A store of format version 1, which has a Parquet table for each batch, as blocks."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from pyarrow.parquet import ParquetFile

from radiofix.errors import counted, log
from radiofix.service.block_file import HISTORY, Block, blocks_of

_TEXT = ("device", "anchor", "floor", "zone")
_COLUMNS = {
    "readings": ["time", "device", "anchor", "rssi"],
    "tracks": ["time", "device", "x", "y", "floor", "radius", "zone"],
    "marks": ["time", "device", "x", "y", "floor"],
}
_SCHEMAS = {
    kind: pa.schema((name, pa.large_string() if name in _TEXT else pa.float64()) for name in names)
    for kind, names in _COLUMNS.items()
}
_MOST_TABLES, _MOST_ROWS, _BATCHES_A_NOTE = 2000, 200_000, 100_000


def migrated(
    rows: Iterable[tuple[int, Sequence[Any]]], report: Callable[[str], None]
) -> Iterator[Block]:
    """Take the rows of `batches`, by id, and of `settings`. Only a few are held at a time."""
    waiting: dict[str, list[tuple[pa.Table, float]]] = {kind: [] for kind in HISTORY}
    held, lost, settings = Counter[str](), Counter[str](), dict[str, Any]()
    marks, latest = count(1), None
    for done, (number, values) in enumerate(rows, start=1):
        if not done % _BATCHES_A_NOTE:
            log.info(f"{done:,} batches are done.")
        if len(values) == 2 and values[0] in ("basis", "marked") and isinstance(values[1], str):
            settings[values[0]] = values[1]
        # A damaged file may yield a row twice.
        if len(values) != 6 or number == latest:
            continue
        latest, (_, kind, first, last, stored, content) = number, values
        table = _table(kind, first, last, content) if kind in _COLUMNS else None
        if table is None or not isinstance(stored, int | float):
            lost[kind if kind in _COLUMNS else "some kind"] += 1
        elif kind == "marks":
            # Its readings are added from the history, as a new mark's are.
            yield Block("mark", pl.DataFrame(), table.to_pylist()[0] | {"id": next(marks)})
        else:
            waiting[kind].append((table, stored))
            held[kind] += len(table)
            if len(waiting[kind]) >= _MOST_TABLES or held[kind] >= _MOST_ROWS:
                yield from blocks_of(kind, _joined(waiting[kind]))
                waiting[kind], held[kind] = [], 0
    for kind, tables in waiting.items():
        yield from blocks_of(kind, _joined(tables)) if tables else ()
    ids = list(range(1, next(marks)))
    # Id 0 stands for any marks that had taught the model, and had since been taken back.
    taught_by = [0, *ids] if settings.pop("marked", "") else []
    yield Block("settings", pl.DataFrame(), settings | {"marks": len(ids), "taught_by": taught_by})
    for kind, batches in lost.items():
        report(f"The store was damaged before its upgrade: {counted(batches, 'write')} of {kind}.")


def _table(kind: str, first: Any, last: Any, content: Any) -> pa.Table | None:
    """Return a batch, unless it is damaged. It has no checksum, but its span was noted."""
    schema = _SCHEMAS[kind]
    try:
        # pyarrow opens a tiny file several times as fast as polars does.
        table = ParquetFile(pa.BufferReader(content)).read(use_threads=False)
        table.validate(full=True)
        if table.schema != schema:
            table = table.select(schema.names).cast(schema)
        time = table["time"].to_numpy()
        return table if (time.min(), time.max()) == (first, last) else None
    except (pa.ArrowException, OSError, KeyError, TypeError, ValueError):
        return None


def _joined(batches: list[tuple[pa.Table, float]]) -> pl.DataFrame:
    tables, stored = zip(*batches, strict=True)
    rows = pl.DataFrame(pa.concat_tables(tables).combine_chunks())
    stamps = np.repeat(np.ceil(stored, dtype=float), list(map(len, tables)))
    return rows.with_columns(stored=stamps, host_ahead=0.0)
