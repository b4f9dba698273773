"""The readings table."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from radiofix.core.arrays import Bools, Floats
from radiofix.core.errors import InputError, counted, log, suggestion
from radiofix.core.ids import Labels
from radiofix.core.progress import progress
from radiofix.core.readings import Readings
from radiofix.core.rows import Recording, Rows
from radiofix.formats.columns import Schema
from radiofix.formats.sources import Source, Sources, listed, read_table
from radiofix.formats.table import Table
from radiofix.formats.times import Clock, Dialect, read_time

READINGS = Schema("readings", ("time", "anchor", "rssi"), ("device", "packet"))
SURVEY = replace(READINGS, optional=(*READINGS.optional, "x", "y", "floor"))
WEAKEST_DBM = -126.0  # -127 and -128 are what radios report for "no value".
_STRANGERS_NAMED = 3


def read_readings(
    sources: Sources,
    dialect: Dialect,
    *,
    anchor_ids: Sequence[str] | None = None,
    with_positions: bool = False,
) -> Recording:
    """Read, clean and sort. What cannot be used is set aside and counted in a warning."""
    given = listed(sources)
    if not given:
        raise InputError("No readings were given.")
    parts, names, bare_clock = [], [], False
    for source in progress(given, total=len(given), label="Reading"):
        table = read_table(source, SURVEY if with_positions else READINGS)
        clock = read_time(table, dialect)
        parts.append(_rows(table, clock))
        names.append(table.name)
        bare_clock |= clock.assumed
    name = names[0] if len(names) == 1 else f"{names[0]} and {counted(len(names) - 1, 'other')}"
    rows = Rows.joined(parts)
    if not len(rows.time):
        raise InputError(f"{name}: there is a header, but there are no readings.")
    if twins := rows.device.twins():
        log.warning(f"{name}: {twins[0]!r} and {twins[1]!r} are taken for two devices.")
    if anchor_ids is not None:
        if (rows.anchors.codes_in(anchor_ids) < 0).all():
            strangers = _strangers(rows.anchors, anchor_ids)
            raise InputError(f"{name}: {strangers} None of its anchors is in the readings.")
        rows = _of_anchors(rows, anchor_ids, name)
    rows = rows.where(rows.numbers["rssi"].is_not_nan().to_numpy())
    if not len(rows.time):
        raise InputError(f"{name}: no reading is left to use.")
    recording = rows.sorted()
    if bare_clock:
        _require_seconds(recording.readings, name)
    return recording


def read_rows(source: Source, dialect: Dialect, anchor_ids: Sequence[str]) -> Rows:
    """Read a part of a stream, which may well hold nothing of use."""
    table = read_table(source, READINGS)
    rows = _of_anchors(_rows(table, read_time(table, dialect)), anchor_ids, table.name)
    return rows.where(rows.numbers["rssi"].is_not_nan().to_numpy())


def _rows(table: Table, clock: Clock) -> Rows:
    numbers = pl.DataFrame({"time": clock.seconds, "rssi": _levels(table)})
    if "packet" in table:
        numbers = numbers.with_columns(packet=_packet_ids(table))
    if "x" in table and "y" in table:
        xy = table.points(required=False)
        numbers = numbers.with_columns(x=xy[:, 0], y=xy[:, 1])
    nothing = Labels((), np.full(len(table), -1, np.int32))
    return Rows(
        numbers=numbers,
        device=_devices(table),
        anchors=table.labels("anchor"),
        floor=table.labels("floor", required=False) if "floor" in table else nothing,
        dated=clock.dated,
    )


def _devices(table: Table) -> Labels:
    if "device" in table:
        return table.labels("device")
    if table.unused:
        log.warning(
            f"{table.name} has no device column, so it is read as one device, {table.stem!r}. "
            f"Columns not used: {', '.join(map(repr, table.unused[:8]))}."
        )
    return Labels.same(table.stem, len(table))


def _levels(table: Table) -> Floats:
    """Return the rssi column, with NaN for what no radio can have measured."""
    rssi = table.numbers("rssi")
    possible: Bools = (rssi >= WEAKEST_DBM) & (rssi < 0)
    if possible.all():
        return rssi
    unsigned = (rssi > 0) & (rssi < 100)
    if unsigned.sum() > possible.sum():
        problem = "and most of the column is positive. Give dBm, with the minus sign."
        table.refuse(unsigned, "rssi", problem)
    row = int(possible.argmin())
    log.warning(
        f"Set aside {counted(int((~possible).sum()), 'reading')} with no rssi or an impossible "
        f"one, the first at {table.where(row)} ({rssi[row]:g})."
    )
    return np.where(possible, rssi, np.nan)


def _packet_ids(table: Table) -> pl.Series:
    cells = table.frame["packet"]
    if not cells.dtype.is_integer():
        cells = table.text("packet").str.strip_chars().replace("", None)
    ids = cells.cast(pl.Int64, strict=False)
    if ids.null_count() == cells.null_count():
        return ids
    hashed = (cells.hash() // 2).cast(pl.Int64)
    return ids.zip_with(ids.is_not_null() | cells.is_null(), hashed)


def _of_anchors(rows: Rows, anchor_ids: Sequence[str], name: str) -> Rows:
    """Return the rows of the site's anchors, which are then numbered as in the site."""
    codes = rows.anchors.codes_in(anchor_ids)
    if (codes < 0).any():
        unknown = rows.anchors.where(codes < 0)
        log.warning(
            f"{name}: {_strangers(unknown, anchor_ids)} Set aside "
            f"{counted(len(unknown.codes), 'reading')} from "
            f"{counted(len(unknown.names), 'unknown anchor')}."
        )
    return replace(rows, anchors=Labels(tuple(anchor_ids), codes)).where(codes >= 0)


def _strangers(unknown: Labels, anchor_ids: Sequence[str]) -> str:
    commonest = np.argsort(-np.bincount(unknown.codes), kind="stable")[:_STRANGERS_NAMED]
    names = [unknown.names[code] for code in commonest]
    return " ".join(f"The site has no anchor {n!r}.{suggestion(n, anchor_ids)}" for n in names)


def _require_seconds(readings: Readings, name: str) -> None:
    """Refuse a bare clock whose readings come at a rate that no radio has in seconds."""
    sample = readings.sample(100_000, 10_000)
    stay = np.repeat(np.arange(len(sample.device)), np.diff(sample.starts))
    link = stay * len(sample.anchor_ids) + sample.anchor
    order = np.argsort(link, kind="stable")
    gaps = np.diff(sample.time[order])[np.diff(link[order]) == 0]
    if not gaps.any():
        return
    short, usual, long = np.quantile(gaps[gaps > 0], [0.1, 0.5, 0.9])
    found = f"{name}: read as seconds, an anchor hears a device every {usual:,.6g} s."
    if long < 1e-3:
        raise InputError(f"{found} If these are a spreadsheet's days, format them as dates.")
    if (short >= 100 or long >= 1000) and np.count_nonzero(gaps) >= 20:
        raise InputError(f"{found} Name the time's unit with --time-unit (s, ms, us or ns).")
