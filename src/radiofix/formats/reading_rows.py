"""A table of readings, long or wide, as rows of numbers."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from radiofix.core.arrays import Bools, Floats
from radiofix.core.errors import counted, log
from radiofix.core.ids import Labels
from radiofix.core.readings import WEAKEST_DBM
from radiofix.core.rows import Rows
from radiofix.formats.columns import Schema
from radiofix.formats.scans import Heard, heard_in
from radiofix.formats.table import Table
from radiofix.formats.times import Clock, DateOrder, Dialect, read_time

_SCANS = Schema("scans", (), ("time", "device", "x", "y", "floor"))
READINGS = Schema("readings", ("time", "anchor", "rssi"), ("device", "packet"), wide=_SCANS)
SURVEY = replace(READINGS, optional=(*READINGS.optional, "x", "y", "floor"))


@dataclass(frozen=True, slots=True, kw_only=True)
class Read:
    """A table's rows, with what else it showed. Levels that no radio can measure are NaN."""

    name: str
    rows: Rows
    lone: Labels | None = None  # the devices to show, if each scan stands alone
    bare_clock: bool = False  # Nothing said what unit the time is in.
    date_order: DateOrder | None = None  # the only one that fits its dates
    impossible: int = 0
    first_impossible: str = ""
    remark: str = ""


def rows_of(table: Table, dialect: Dialect, *, with_positions: bool = False) -> Read:
    wide = "rssi" not in table
    heard = heard_in(table) if wide else Heard(None, table.labels("anchor"), table.numbers("rssi"))
    clock = _clock(table, dialect, wide=wide)
    device = table.labels("device") if "device" in table else Labels.same(table.stem, len(table))
    numbers = pl.DataFrame({"time": clock.seconds if clock else np.zeros(len(table))})
    if "packet" in table:
        numbers = numbers.with_columns(packet=_packet_ids(table))
    floor = Labels.empty(len(table))
    if with_positions and "x" in table and "y" in table:
        xy = table.points(required=False)
        numbers = numbers.with_columns(x=xy[:, 0], y=xy[:, 1])
        floor = table.labels("floor", required=False) if "floor" in table else floor
    own = device if clock else Labels((), np.arange(len(table), dtype=np.int32))
    if heard.row is not None:
        numbers, own, floor = numbers[heard.row], own.taken(heard.row), floor.taken(heard.row)
    rssi, impossible, first = _possible(table, heard)
    return Read(
        name=table.name,
        rows=Rows(
            numbers=numbers.with_columns(rssi=rssi),
            device=own,
            anchors=heard.anchor,
            floor=floor,
            dated=bool(clock and clock.dated),
        ),
        lone=None if clock else device,
        bare_clock=bool(clock and clock.assumed),
        date_order=clock.date_order if clock else None,
        impossible=impossible,
        first_impossible=first,
        remark="" if wide or "device" in table or not table.unused else _one_device(table),
    )


def warn_of_impossible(count: int, first: str) -> None:
    if count:
        log.warning(
            f"Set aside {counted(count, 'reading')} with no rssi or an impossible one, "
            f"the first at {first}."
        )


def _clock(table: Table, dialect: Dialect, *, wide: bool) -> Clock | None:
    if "time" not in table:
        return None
    clock = read_time(table, dialect)
    # A survey's "timestamp" often only notes when each scan was taken, in no order.
    noted = wide and "time" in table.guessed and "device" not in table
    return None if noted and (np.diff(clock.seconds) < 0).any() else clock


def _one_device(table: Table) -> str:
    return (
        f"{table.name} has no device column, so it is read as one device, {table.stem!r}. "
        f"Columns not used: {', '.join(map(repr, table.unused[:8]))}. "
        "Name one with --column device=NAME."
    )


def _possible(table: Table, heard: Heard) -> tuple[Floats, int, str]:
    """Return the levels with NaN for the impossible ones, their count, and where the first is."""
    rssi = heard.rssi
    possible: Bools = (rssi >= WEAKEST_DBM) & (rssi < 0)
    if possible.all():
        return rssi, 0, ""
    unsigned = (rssi > 0) & (rssi < 100)
    if heard.row is None and unsigned.sum() > possible.sum():
        problem = "and most of the column is positive. Give dBm, with the minus sign."
        table.refuse(unsigned, "rssi", problem)
    first = int(possible.argmin())
    where = table.where(first if heard.row is None else int(heard.row[first]))
    return np.where(possible, rssi, np.nan), int((~possible).sum()), f"{where} ({rssi[first]:g})"


def _packet_ids(table: Table) -> pl.Series:
    cells = table.frame["packet"]
    if not cells.dtype.is_integer():
        cells = table.text("packet").str.strip_chars().replace("", None)
    ids = cells.cast(pl.Int64, strict=False)
    if ids.null_count() == cells.null_count():
        return ids
    hashed = (cells.hash() // 2).cast(pl.Int64)
    return ids.zip_with(ids.is_not_null() | cells.is_null(), hashed)
