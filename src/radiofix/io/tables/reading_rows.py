"""A table of readings, long or wide, as rows of numbers."""

from collections.abc import Callable
from dataclasses import replace
from logging import INFO, WARNING

import numpy as np
import polars as pl

from radiofix.batch.rows import Rows
from radiofix.data.ids import Labels
from radiofix.data.readings import is_possible_rssi
from radiofix.errors import InputError
from radiofix.io.tables.columns import Schema
from radiofix.io.tables.ledger import Ledger, Reason, quoted
from radiofix.io.tables.table import Table
from radiofix.io.tables.times import ReadOptions, TimeColumn, read_time
from radiofix.io.tables.wide import heard_in
from radiofix.kernels.arrays import Bools, Codes, Floats, Ints

_PLACE = ("x", "y", "floor")
READINGS = Schema(
    "readings",
    ("time", "anchor", "rssi"),
    ("device", "packet", "scan"),
    inferred=("time", "anchor"),
    wide=Schema("scans", (), ("time", "device", *_PLACE)),
)
SURVEY = replace(READINGS, optional=(*READINGS.optional, *_PLACE))

_IMPOSSIBLE = Reason("reading", "with no rssi or an impossible one")
_SILENT = Reason("row", "in which no anchor is heard", INFO)
_SAMPLE_ROWS = 200

Sniffer = Callable[[str], str | None]  # From a table's name, the anchor that wrote it.


def rows_of(
    table: Table,
    options: ReadOptions,
    *,
    with_positions: bool = False,
    sniffer: Sniffer | None = None,
) -> tuple[Rows, Ledger, TimeColumn | None]:
    """Return the readings, a ledger that has them as given but not yet as used, and their time."""
    table = replace(table, ledger=Ledger().add(table.ledger))  # A part may be read twice.
    if "rssi" in table:
        table = _without_silent_scans(table)
        row, anchors, rssi = None, _anchors(table, sniffer), table.numbers("rssi")
    else:
        table, row, anchors, rssi = heard_in(table)
    if not (with_positions and _is_placed(table)):
        table = table.without(*_PLACE)
    clock = _clock(table, options)
    table = table.without("scan") if clock else table.without("time", "date")
    device, untimed_scans = table.devices(), None
    if clock and "device" not in table:
        _note_one_device(table)
    numbers = pl.DataFrame({"time": clock.seconds if clock else np.zeros(len(table))})
    if "packet" in table:
        numbers = numbers.with_columns(packet=_packet_ids(table))
    if "x" in table:
        xy = table.points(required=False)
        numbers = numbers.with_columns(x=xy[:, 0], y=xy[:, 1])
    floor = table.labels("floor", required=False)
    if not clock:
        scan = _scans(table, anchors) if row is None else np.arange(len(table), dtype=np.int32)
        device, untimed_scans = (
            Labels((), scan),
            device.taken(np.unique(scan, return_index=True)[1]),
        )
    ledger = table.settled()
    if row is not None:
        numbers, device, floor = numbers[row], device.taken(row), floor.taken(row)
        if len(silent := np.flatnonzero(np.bincount(row, minlength=len(table)) == 0)):
            ledger.used["row"] -= len(silent)
            ledger.set_aside(_SILENT, len(silent), table.where(int(silent[0])))
    ledger.given["reading"] += len(rssi)
    dated = bool(clock and clock.dated)
    rows = Rows(numbers.with_columns(rssi=rssi), device, anchors, floor, dated, untimed_scans)
    return rows.where(_possible(table, rssi, row, ledger)), ledger, clock


def _without_silent_scans(table: Table) -> Table:
    """A scan whose nested list is empty leaves a row with neither anchor nor level."""
    if "anchor" not in table or not table.frame["anchor"].null_count() or table.line_word == "line":
        return table
    silent = table.frame["anchor"].is_null() & table.frame["rssi"].is_null()
    table.ledger.set_aside(_SILENT, int(silent.sum()), table.where(silent.arg_max() or 0))
    rest = table.rest.filter(~silent) if table.unused else table.rest
    return replace(table, frame=table.frame.filter(~silent), rest=rest)


def _anchors(table: Table, sniffer: Sniffer | None) -> Labels:
    """Without a column for it, the anchor is the sniffer that the file is named after."""
    if "anchor" in table:
        return table.labels("anchor")
    schema, header = table.schema, [*table.headings.values(), *table.unused]
    name = sniffer(table.name) if sniffer else None
    if not (is_known := name in schema.anchor_ids) and (column := _likely_anchors(table)):
        raise InputError(
            f"{table.name} has no column 'anchor', but {column!r} seems to hold anchors. "
            + schema.advice("Rename it", f"--column anchor={column}")
        )
    if name is None or (not is_known and ("anchor" in schema.named or "x" in table)):
        raise schema.lacking(["anchor"], header, table.name)
    note = f"{table.name} has no anchor column, so it is read as one anchor, {name!r}."
    if not is_known and (others := table.without("device").unused):
        note += f" If the anchor is among {quoted(others)}, "
        note += schema.advice("rename it", "--column anchor=NAME")
    table.ledger.note(("anchor", is_known), table.name, note, INFO if is_known else WARNING)
    return Labels.same(name, len(table))


def _likely_anchors(table: Table) -> str | None:
    """Return a column of the site's ids, or of names that tell the rows of each moment apart."""
    own = table.frame.head(_SAMPLE_ROWS).select(pl.selectors.matches("^(time|device|scan)$"))
    is_crowded = own.width and 1.5 * own.n_unique() < len(own)
    for column in table.without("device").rest.head(_SAMPLE_ROWS).select(pl.col(pl.String)):
        names = column.drop_nulls().unique()
        if (Labels.each(names.to_list()).codes_in(table.schema.anchor_ids) >= 0).any():
            return column.name
        is_text = names.cast(pl.Float64, strict=False).null_count()
        if is_crowded and is_text and own.with_columns(column.alias("anchor")).is_unique().all():
            return column.name
    return None


def _is_placed(table: Table) -> bool:
    return all(axis in table and table.frame[axis].null_count() < len(table) for axis in "xy")


def _clock(table: Table, options: ReadOptions) -> TimeColumn | None:
    if "time" not in table:
        return None
    clock = read_time(table, options)
    if not table.may_be_timeless:
        return clock
    heading, gaps = table.headings["time"], np.diff(clock.seconds)
    is_coarse = clock.dated and not gaps.all() and not (clock.seconds % 60).any()
    if not (is_coarse or gaps.min(initial=0) < 0 < gaps.max(initial=0)):
        return clock
    fault = "has no seconds" if is_coarse else "is in no order"
    note = f"{table.name}: {heading!r} {fault}, so each scan stands alone. To follow a walk, "
    remedy = table.schema.advice("call it 'time'", f"--column time={heading}")
    note += "export the times whole." if is_coarse else remedy
    table.ledger.note("lone", table.name, note, INFO if "x" in table else WARNING)
    return None


def _note_one_device(table: Table) -> None:
    others = table.unknown
    if "rssi" not in table:  # A wide table has many other columns, and a device's repeats itself.
        sample = table.rest.head(_SAMPLE_ROWS)
        others = [name for name in others if 2 < 2 * sample[name].n_unique() <= len(sample)]
    if others:
        note = (
            f"{table.name} has no device column, so it is read as one device, {table.stem!r}. "
            f"If the device is among {quoted(others)}, "
        )
        note += table.schema.advice("rename it", "--column device=NAME")
        table.ledger.note("device", table.name, note)


def _scans(table: Table, anchors: Labels) -> Codes:
    """Number the scans of a long table without time, in the order of their first rows."""
    if not len(table):
        return np.empty(0, np.int32)
    if "scan" not in table and "x" not in table:
        raise InputError(
            f"{table.name}: no column 'time' among "
            f"{quoted([*table.headings.values(), *table.unused])}. Readings without one need a "
            "column 'scan' that tells which belong together, or to be a survey with x and y. "
            + table.schema.advice("Add or rename a column", "--column time=NAME")
        )
    place = [column for column in ("device", "scan", *_PLACE) if column in table]
    rows = table.frame.with_columns(anchor=anchors.codes).with_row_index("row")
    link = [*place, "anchor"]
    rows = rows.with_columns(nth=pl.int_range(pl.len()).over(link), count=pl.len().over(link))
    # A place has as many scans as its commonest anchor has readings. Rarer ones are spread evenly.
    rows = rows.with_columns(
        nth=pl.col("nth") * pl.col("count").max().over(place) // pl.col("count")
    )
    first = rows.select(pl.col("row").min().over([*place, "nth"])).to_series().to_numpy()
    if "scan" not in table:
        note = f"{table.name} has no time column, so the rows of each place are read as its scans."
        table.ledger.note("timeless", table.name, note, WARNING if table.unknown else INFO)
    return np.unique(first, return_inverse=True)[1].astype(np.int32)


def _possible(table: Table, rssi: Floats, row: Ints | None, ledger: Ledger) -> Bools:
    possible: Bools = is_possible_rssi(rssi)
    if possible.all():
        return possible
    unsigned = (rssi > 0) & (rssi < 100)
    if row is None and unsigned.sum() > possible.sum():
        problem = "and most of the column is positive. Give dBm, with the minus sign."
        table.refuse(unsigned, "rssi", problem)
    first = int(possible.argmin())
    where = table.where(first if row is None else int(row[first]))
    ledger.set_aside(_IMPOSSIBLE, int((~possible).sum()), f"{where} ({rssi[first]:g})")
    return possible


def _packet_ids(table: Table) -> pl.Series:
    cells = table.frame["packet"]
    if not cells.dtype.is_integer():
        cells = table.text("packet").str.strip_chars().replace("", None)
    ids = cells.cast(pl.Int64, strict=False)
    if ids.null_count() == cells.null_count():
        return ids
    hashed = (cells.hash() // 2).cast(pl.Int64)
    return ids.zip_with(ids.is_not_null() | cells.is_null(), hashed)
