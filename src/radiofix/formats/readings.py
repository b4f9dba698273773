"""The readings table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from radiofix.core.arrays import Bools, Codes, Floats, Ints, starts_of
from radiofix.core.errors import InputError, counted, log, suggestion
from radiofix.core.ids import Labels
from radiofix.core.progress import progress
from radiofix.core.readings import NO_PACKET, Readings
from radiofix.formats.columns import Schema
from radiofix.formats.sources import Source, Sources, listed, read_table
from radiofix.formats.table import Table
from radiofix.formats.times import Dialect, read_time

READINGS = Schema("readings", ("time", "anchor", "rssi"), ("device", "packet"))
SURVEY = replace(READINGS, optional=(*READINGS.optional, "x", "y", "floor"))
WEAKEST_DBM = -126.0  # -127 and -128 are what radios report for "no value".
_STRANGERS_NAMED = 3


@dataclass(frozen=True, slots=True, kw_only=True)
class Recording:
    """Readings, with the positions that their rows carry if those were asked for."""

    readings: Readings
    dated: bool
    xy: Floats | None = None
    floor: Labels | None = None


@dataclass(frozen=True, slots=True)
class _File:
    numbers: pl.DataFrame
    device: Labels
    anchor: Labels
    floor: Labels
    dated: bool
    assumed_seconds: bool

    @classmethod
    def read(cls, table: Table, dialect: Dialect) -> Self:
        clock = read_time(table, dialect)
        numbers = pl.DataFrame({"time": clock.seconds, "rssi": _levels(table)})
        if "packet" in table:
            numbers = numbers.with_columns(packet=_packet_ids(table))
        if "x" in table and "y" in table:
            xy = table.points(required=False)
            numbers = numbers.with_columns(x=xy[:, 0], y=xy[:, 1])
        nothing = Labels((), np.full(len(table), -1, np.int32))
        floor = table.labels("floor", required=False) if "floor" in table else nothing
        anchor = table.labels("anchor")
        return cls(numbers, _devices(table), anchor, floor, clock.dated, clock.assumed)


def read_readings(
    sources: Sources,
    dialect: Dialect,
    *,
    anchor_ids: Sequence[str] | None = None,
    with_positions: bool = False,
) -> Recording:
    """Read, clean and sort. What cannot be used is set aside and counted in a warning."""
    paths: list[Source] = listed(sources)
    if not paths:
        raise InputError("No readings were given.")
    files, names = [], []
    for source in progress(paths, total=len(paths), label="Reading"):
        table = read_table(source, SURVEY if with_positions else READINGS)
        files.append(_File.read(table, dialect))
        names.append(table.name)
    name = names[0] if len(names) == 1 else f"{names[0]} and {counted(len(names) - 1, 'other')}"
    device = Labels.joined([file.device for file in files])
    anchor = Labels.joined([file.anchor for file in files])
    floor = Labels.joined([file.floor for file in files])
    if twins := device.twins():
        log.warning(f"{name}: {twins[0]!r} and {twins[1]!r} are taken for two devices.")
    anchor_ids = tuple(anchor.names if anchor_ids is None else anchor_ids)
    rows = pl.concat([file.numbers for file in files], how="diagonal")
    if rows.is_empty():
        raise InputError(f"{name}: there is a header, but there are no readings.")
    rows = rows.with_columns(device=device.codes, anchor=_known(anchor, anchor_ids, name))
    if floor.names:
        rows = rows.with_columns(floor=floor.codes)
    rows = _sorted_once_each(rows.filter(pl.col("anchor") >= 0, pl.col("rssi").is_not_nan()))
    if rows.is_empty():
        raise InputError(f"{name}: no reading is left to use.")
    readings = _as_readings(rows, device.names, anchor_ids)
    if any(file.assumed_seconds for file in files):
        _require_seconds(readings, name)
    return Recording(
        readings=readings,
        dated=any(file.dated for file in files),
        xy=rows.select("x", "y").to_numpy(order="c") if "x" in rows else None,
        floor=Labels(floor.names, rows["floor"].to_numpy()) if floor.names else None,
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


def _known(anchor: Labels, anchor_ids: tuple[str, ...], name: str) -> Codes:
    codes = anchor.codes_in(anchor_ids)
    if (codes >= 0).all():
        return codes
    counts = np.bincount(anchor.codes[codes < 0])
    commonest = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    strangers = [anchor.names[code] for code in commonest]
    message = f"{name}: " + " ".join(
        f"The site has no anchor {stranger!r}.{suggestion(stranger, anchor_ids)}"
        for stranger in strangers[:_STRANGERS_NAMED]
    )
    if (codes < 0).all():
        raise InputError(f"{message} None of its anchors is in the readings.")
    log.warning(
        f"{message} Set aside {counted(int(counts.sum()), 'reading')} from "
        f"{counted(len(strangers), 'unknown anchor')}."
    )
    return codes


def _sorted_once_each(rows: pl.DataFrame) -> pl.DataFrame:
    """Put rows in an order that does not depend on the file's, and drop exact repeats."""
    key = ["device", "time", "anchor", "rssi", *(["packet"] if "packet" in rows else [])]
    rows = rows.sort(key)
    once = rows.filter(pl.any_horizontal(pl.all().ne_missing(pl.all().shift())))
    if repeats := len(rows) - len(once):
        log.warning(f"Set aside {counted(repeats, 'row')} that repeated another exactly.")
    return once


def _as_readings(
    rows: pl.DataFrame, device_ids: tuple[str, ...], anchor_ids: tuple[str, ...]
) -> Readings:
    sizes: Ints = np.bincount(rows["device"].to_numpy())
    packet = pl.col("packet").fill_null(NO_PACKET) if "packet" in rows else NO_PACKET
    rows = rows.with_columns(packet=packet).cast({"packet": pl.Int64})
    return Readings(
        device_ids=device_ids,
        anchor_ids=anchor_ids,
        device=np.flatnonzero(sizes).astype(np.int32),
        starts=starts_of(sizes[sizes > 0]),
        # numba compiles anew for read-only arrays, so they are all writable.
        **{c: rows[c].to_numpy(writable=True) for c in ("time", "anchor", "rssi", "packet")},
    )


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
