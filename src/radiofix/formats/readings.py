"""The readings table."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike

import numpy as np
import polars as pl

from radiofix.core.alignment import sorted_on_one_clock
from radiofix.core.arrays import Bools, Codes, Floats
from radiofix.core.errors import InputError, counted, log, suggestion
from radiofix.core.ids import Labels
from radiofix.core.parallel import in_parallel
from radiofix.core.readings import Readings
from radiofix.core.rows import Recording, Rows
from radiofix.formats.captures import is_capture, read_captures
from radiofix.formats.columns import Schema
from radiofix.formats.files import File, Source, Sources, listed, read_file
from radiofix.formats.scans import Heard, heard_in
from radiofix.formats.sensor_logger import is_sensor_logger
from radiofix.formats.sources import read_table
from radiofix.formats.table import Table
from radiofix.formats.times import Dialect, read_time

_SCANS = Schema("scans", (), ("time", "device", "x", "y", "floor"))
READINGS = Schema("readings", ("time", "anchor", "rssi"), ("device", "packet"), wide=_SCANS)
SURVEY = replace(READINGS, optional=(*READINGS.optional, "x", "y", "floor"))
WEAKEST_DBM = -126.0  # -127 and -128 are what radios report for "no value".
_STRANGERS_NAMED = 3


def read_readings(
    sources: Sources,
    dialect: Dialect,
    *,
    anchor_ids: Sequence[str] | None = None,
    strangers_expected: bool = False,
    with_positions: bool = False,
    align_clocks: bool = True,
) -> Recording:
    """Read, clean and sort. What cannot be used is set aside and counted in a warning."""
    given = listed(sources)
    if not given:
        raise InputError("No readings were given.")
    parts, names, bare_clock = [], [], False
    lone: list[Labels] = []
    schema = (SURVEY if with_positions else READINGS).naming(dialect.columns)
    schema = replace(schema, anchor_ids=tuple(anchor_ids or dialect.anchor_ids))

    captures: list[tuple[str, bytes]] = []

    def read(source: Source) -> tuple[str, Rows, Labels | None, bool] | None:
        opened: Source | File = source
        if isinstance(source, str | PathLike) and not is_sensor_logger(source):
            opened = read_file(source, in_place=True)
        if isinstance(opened, File) and is_capture(opened.content):
            captures.append((opened.name.removesuffix(".gz"), opened.content))
            return None
        table = read_table(opened, schema)
        return (table.name, *_rows(table, dialect, with_positions))

    for name, rows, shown, assumed in filter(None, in_parallel(read, given, label="Reading")):
        if shown:  # Each such row becomes a device, and their names sort as the rows do.
            first = sum(len(earlier.codes) for earlier in lone)
            rows = replace(
                rows, device=Labels(_row_names(first, len(shown.codes)), rows.device.codes)
            )
            lone.append(shown)
        parts.append(rows)
        names.append(name)
        bare_clock |= assumed
    if captures:  # They are read together, since they set one another's clocks.
        parts.append(
            read_captures(sorted(captures), schema.anchor_ids or None, align_clocks=align_clocks)
        )
        names += sorted(name for name, _ in captures)
    name = names[0] if len(names) == 1 else f"{names[0]} and {counted(len(names) - 1, 'other')}"
    if 0 < len(lone) < len(parts):
        raise InputError(f"{name}: some tables have times and some have none. Give them apart.")
    rows = Rows.joined(parts)
    if not len(rows.time):
        raise InputError(f"{name}: there is a header, but there are no readings.")
    if twins := rows.device.twins():
        log.warning(f"{name}: {twins[0]!r} and {twins[1]!r} are taken for two devices.")
    if anchor_ids is not None:
        rows = _of_anchors(
            rows, anchor_ids, None if strangers_expected else name, required=not lone
        )
    rows = rows.where(rows.numbers["rssi"].is_not_nan().to_numpy())
    if not len(rows.time) and not lone:
        raise InputError(f"{name}: no reading is left to use.")
    recording = sorted_on_one_clock(rows) if align_clocks and not lone else rows.sorted()
    if bare_clock:
        _require_seconds(recording.readings, name)
    return replace(recording, lone=Labels.joined(lone) if lone else None)


def read_rows(
    source: Source, dialect: Dialect, anchor_ids: Sequence[str], *, strangers_expected: bool
) -> Rows:
    """Read a part of a stream, which may well hold nothing of use."""
    table = read_table(source, READINGS.naming(dialect.columns))
    rows, lone, _ = _rows(table, dialect, with_positions=False)
    if lone:
        raise InputError(f"{table.name} needs a time column.")
    rows = _of_anchors(rows, anchor_ids, None if strangers_expected else table.name, required=False)
    return rows.where(rows.numbers["rssi"].is_not_nan().to_numpy())


def _row_names(first: int, count: int) -> tuple[str, ...]:
    return tuple(f"{row:010}" for row in range(first, first + count))


def _rows(table: Table, dialect: Dialect, with_positions: bool) -> tuple[Rows, Labels | None, bool]:
    """Return the rows; the devices to show, if each scan stands alone; and if the clock is bare."""
    wide = "rssi" not in table
    heard = heard_in(table) if wide else Heard(None, table.labels("anchor"), table.numbers("rssi"))
    clock = read_time(table, dialect) if "time" in table else None
    device = _devices(table, warn=not wide)
    # A survey's "timestamp" often only notes when each scan was taken, in no order.
    if (
        wide
        and clock
        and "time" in table.guessed
        and "device" not in table
        and (np.diff(clock.seconds) < 0).any()
    ):
        clock = None
    numbers = pl.DataFrame({"time": clock.seconds if clock else np.zeros(len(table))})
    if "packet" in table:
        numbers = numbers.with_columns(packet=_packet_ids(table))
    floor = Labels((), np.full(len(table), -1, np.int32))
    if with_positions and "x" in table and "y" in table:
        xy = table.points(required=False)
        numbers = numbers.with_columns(x=xy[:, 0], y=xy[:, 1])
        floor = table.labels("floor", required=False) if "floor" in table else floor
    own = device if clock else Labels((), np.arange(len(table), dtype=np.int32))
    if heard.row is not None:
        numbers, own, floor = numbers[heard.row], own.taken(heard.row), floor.taken(heard.row)
    numbers = numbers.with_columns(rssi=_possible(table, heard))
    rows = Rows(
        numbers=numbers,
        device=own,
        anchors=heard.anchor,
        floor=floor,
        dated=bool(clock and clock.dated),
    )
    return rows, None if clock else device, bool(clock and clock.assumed)


def _devices(table: Table, *, warn: bool) -> Labels:
    if "device" in table:
        return table.labels("device")
    if warn and table.unused:
        log.warning(
            f"{table.name} has no device column, so it is read as one device, {table.stem!r}. "
            f"Columns not used: {', '.join(map(repr, table.unused[:8]))}."
        )
    return Labels.same(table.stem, len(table))


def _possible(table: Table, heard: Heard) -> Floats:
    """Return the levels, with NaN for what no radio can have measured."""
    rssi = heard.rssi
    possible: Bools = (rssi >= WEAKEST_DBM) & (rssi < 0)
    if possible.all():
        return rssi
    unsigned = (rssi > 0) & (rssi < 100)
    if heard.row is None and unsigned.sum() > possible.sum():
        problem = "and most of the column is positive. Give dBm, with the minus sign."
        table.refuse(unsigned, "rssi", problem)
    first = int(possible.argmin())
    row = first if heard.row is None else int(heard.row[first])
    log.warning(
        f"Set aside {counted(int((~possible).sum()), 'reading')} with no rssi or an impossible "
        f"one, the first at {table.where(row)} ({rssi[first]:g})."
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


def of_anchors(readings: Readings, anchor_ids: Sequence[str]) -> tuple[Bools, Readings]:
    """Return which readings are of a site's anchors, and those, numbered as in the site."""
    codes = _site_codes(Labels(readings.anchor_ids, readings.anchor), anchor_ids, "The readings")
    return codes >= 0, replace(readings, anchor_ids=tuple(anchor_ids), anchor=codes).where(
        codes >= 0
    )


def _of_anchors(rows: Rows, anchor_ids: Sequence[str], name: str | None, *, required: bool) -> Rows:
    codes = _site_codes(rows.anchors, anchor_ids, name, required=required)
    return replace(rows, anchors=Labels(tuple(anchor_ids), codes)).where(codes >= 0)


def _site_codes(
    heard: Labels, anchor_ids: Sequence[str], name: str | None, *, required: bool = True
) -> Codes:
    """Strangers are reported if their source is named."""
    codes = heard.codes_in(anchor_ids)
    if required and (codes < 0).all():
        raise InputError(f"{_strangers(heard, anchor_ids)} None of its anchors is in the readings.")
    if name and (codes < 0).any():
        unknown = heard.where(codes < 0)
        log.warning(
            f"{name}: {_strangers(unknown, anchor_ids)} Set aside "
            f"{counted(len(unknown.codes), 'reading')} from "
            f"{counted(len(unknown.names), 'unknown anchor')}."
        )
    return codes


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
