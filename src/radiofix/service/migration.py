"""A store of format version 1, which has a Parquet table for each batch, as blocks."""

import io
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count
from typing import Any

import polars as pl

from radiofix.core.errors import counted, log
from radiofix.service.block_file import HISTORY, Block, blocks_of

_TEXT = ("device", "anchor", "floor", "zone")
_COLUMNS = {
    "readings": ["time", "device", "anchor", "rssi"],
    "tracks": ["time", "device", "x", "y", "floor", "radius", "zone"],
    "marks": ["time", "device", "x", "y", "floor"],
}
_MOST_TABLES, _MOST_ROWS, _BATCHES_A_NOTE = 2000, 200_000, 100_000

Row = tuple[int, Sequence[Any]]


def migrated(rows: Iterable[Row], report: Callable[[str], None]) -> Iterator[Block]:
    """Take the rows of `batches`, by id, and of `settings`. Only a few are held at a time."""
    waiting: dict[str, list[pl.DataFrame]] = {kind: [] for kind in HISTORY}
    held, lost, settings = Counter[str](), Counter[str](), dict[str, Any]()
    marks, latest = count(1), None
    for done, (number, values) in enumerate(rows, start=1):
        if not done % _BATCHES_A_NOTE:
            log.info(f"{done:,} batches are done.")
        if len(values) == 2 and values[0] in ("basis", "marked") and isinstance(values[1], str):
            settings[values[0]] = values[1]
        # A damaged file may yield a row twice.
        if len(values) != 6 or values[1] not in _COLUMNS or number == latest:
            continue
        latest, (_, kind, first, last, stored, content) = number, values
        table = _table(kind, first, last, content)
        if table is None or not isinstance(stored, int | float):
            lost[kind] += 1
        elif kind == "marks":
            # Its readings are added from the history, as a new mark's are.
            yield Block("mark", pl.DataFrame(), table.row(0, named=True) | {"id": next(marks)})
        else:
            waiting[kind].append(table.with_columns(stored=float(-(-stored // 1)), host_ahead=0.0))
            held[kind] += len(table)
            if len(waiting[kind]) >= _MOST_TABLES or held[kind] >= _MOST_ROWS:
                yield from blocks_of(kind, pl.concat(waiting[kind], rechunk=True))
                waiting[kind], held[kind] = [], 0
    for kind, tables in waiting.items():
        yield from blocks_of(kind, pl.concat(tables, rechunk=True)) if tables else ()
    ids = list(range(1, next(marks)))
    # Id 0 stands for any marks that had taught the model, and had since been taken back.
    taught_by = [0, *ids] if settings.pop("marked", "") else []
    yield Block("settings", pl.DataFrame(), settings | {"marks": len(ids), "taught_by": taught_by})
    for kind, batches in lost.items():
        report(f"The store was damaged before its upgrade: {counted(batches, 'write')} of {kind}.")


def _table(kind: str, first: Any, last: Any, content: Any) -> pl.DataFrame | None:
    """Return a batch, unless it is damaged. It has no checksum, but its span was noted."""
    schema = {name: pl.String if name in _TEXT else pl.Float64 for name in _COLUMNS[kind]}
    try:
        table = pl.read_parquet(io.BytesIO(content)).select(list(schema)).cast(pl.Schema(schema))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, TypeError):
        return None
    time = table["time"]
    is_whole = len(table) and not time.has_nulls() and not time.is_nan().any()
    return table if is_whole and (time.min(), time.max()) == (first, last) else None
