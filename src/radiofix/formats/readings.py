"""Readings from any number of tables and captures: read in parts, cleaned and sorted."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from os import PathLike

import numpy as np

from radiofix.core.alignment import on_one_clock
from radiofix.core.arrays import group_by, owners_of
from radiofix.core.errors import InputError, and_others, log
from radiofix.core.ids import Labels
from radiofix.core.parallel import in_parallel
from radiofix.core.progress import progress
from radiofix.core.rows import Recording, Rows
from radiofix.core.shelf import Shelf
from radiofix.core.sorting import sort
from radiofix.core.traffic import Traffic
from radiofix.formats.captures import Captures, is_capture
from radiofix.formats.columns import OtherTable, Schema
from radiofix.formats.dates import AmbiguousDates
from radiofix.formats.files import Source, Sources, listed
from radiofix.formats.reading_rows import READINGS, SURVEY, Read, rows_of, warn_of_impossible
from radiofix.formats.sensor_logger import is_sensor_logger
from radiofix.formats.sources import PARTS_AHEAD, Part, parts_of, read_table
from radiofix.formats.strangers import Strangers
from radiofix.formats.streams import opened
from radiofix.formats.table import Table
from radiofix.formats.times import DateOrder, Dialect


def read_traffic(
    sources: Sources,
    dialect: Dialect,
    strangers: Strangers | None,
    *,
    with_positions: bool = False,
    align_clocks: bool = True,
    whole: bool = False,
) -> Traffic:
    """Read, clean and sort. What cannot be used is set aside and counted in a warning.

    With `strangers`, anchors are numbered as in the site. Unless it is read `whole`, it needs
    those, has no positions, and takes bounded memory.
    """
    if not (given := listed(sources)):
        raise InputError("No readings were given.")
    schema = (SURVEY if with_positions else READINGS).naming(dialect.columns)
    schema = replace(schema, anchor_ids=(strangers or dialect).anchor_ids)
    captures = Captures(schema.anchor_ids or None)
    cleaner = _Cleaner(strangers)

    def reads() -> Iterator[Read]:
        yield from _tables(_parts(given, schema, captures), dialect, with_positions)
        # Captures come last and together, since they set one another's clocks.
        for rows in captures.rows(align_clocks=align_clocks):
            yield Read(name=captures.names[0], rows=rows)
        cleaner.names |= dict.fromkeys(captures.names)

    try:
        traffic = sort(map(cleaner.cleaned, reads()), whole=whole)
    except OtherTable as error:
        hint = " If it holds no readings, keep it apart from the files that do."
        raise InputError(f"{error}{hint * (len(given) > 1)}") from None
    cleaner.conclude(traffic)
    if cleaner.lone:
        return replace(traffic, lone=Labels.joined(cleaner.lone))
    traffic = on_one_clock(traffic) if align_clocks else traffic
    if cleaner.bare_clock:
        _require_seconds(traffic, cleaner.name)
    return traffic


def read_readings(
    sources: Sources,
    dialect: Dialect,
    *,
    anchor_ids: Sequence[str] | None = None,
    with_positions: bool = False,
) -> Recording:
    """As `read_traffic`, all in memory."""
    strangers = None if anchor_ids is None else Strangers(anchor_ids)
    return read_traffic(
        sources, dialect, strangers, with_positions=with_positions, whole=True
    ).whole()


def read_rows(
    source: Source, dialect: Dialect, anchor_ids: Sequence[str], *, strangers_expected: bool
) -> Rows:
    """Read a part of a stream, which may well hold nothing of use."""
    read = rows_of(read_table(source, READINGS.naming(dialect.columns)), dialect)
    if read.lone:
        raise InputError(f"{read.name} needs a time column.")
    cleaner = _Cleaner(Strangers(anchor_ids, expected=strangers_expected))
    rows = cleaner.cleaned(read)
    cleaner.warn()
    return rows


def scan_names(first: int, count: int) -> tuple[str, ...]:
    """Each scan without time becomes a device, and their names sort as the rows do."""
    return tuple(f"{row:010}" for row in range(first, first + count))


def _parts(sources: list[Source], schema: Schema, captures: Captures) -> Iterator[Part]:
    """Yield the tables' parts, and hand the captures over."""
    for source in progress(sources, total=len(sources), label="Reading"):
        if not isinstance(source, str | PathLike) or is_sensor_logger(source):
            yield from parts_of(source, schema)
            continue
        with opened(source) as file:
            if is_capture(file.content):
                captures.add(file.name.removesuffix(".gz"), file.chunks())
            else:
                yield from parts_of(file, schema)


def _tables(parts: Iterable[Part], dialect: Dialect, with_positions: bool) -> Iterator[Read]:
    """A part whose days could be months waits for the rest of its file, which may tell."""

    def read(part: Part) -> Read | Table:
        table = part()
        try:
            return rows_of(table, dialect, with_positions=with_positions)
        except AmbiguousDates:
            return table

    shelf, waiting = Shelf(), list[Callable[[], Table]]()
    orders: dict[str, set[DateOrder | None]] = defaultdict(set)

    def decided() -> Iterator[Read]:
        while waiting:
            table = waiting.pop(0)()
            told = orders[table.name] - {None}
            own = replace(dialect, date_order=told.pop() if len(told) == 1 else None)
            yield rows_of(table, own, with_positions=with_positions)

    name = None
    for found in in_parallel(read, parts, ahead=PARTS_AHEAD):
        if found.name != name:
            name = found.name
            yield from decided()
        if isinstance(found, Table):
            waiting.append(shelf.put(found, rows=len(found)))
        else:
            orders[name].add(found.date_order)
            yield found
    yield from decided()


class _Cleaner:
    """Takes out what cannot be used, and keeps count, so that each fault is told once."""

    def __init__(self, strangers: Strangers | None) -> None:
        self.names: dict[str, None] = {}
        self.lone: list[Labels] = []
        self.bare_clock = False
        self._strangers = strangers
        self._timed = False
        self._rows = self._scans = self._impossible = 0
        self._first_impossible = ""

    @property
    def name(self) -> str:
        return and_others(list(self.names))

    def cleaned(self, read: Read) -> Rows:
        rows = read.rows
        if read.remark and read.name not in self.names:
            log.warning(read.remark)
        self.names[read.name] = None
        self.bare_clock |= read.bare_clock
        self._timed |= not read.lone
        self._rows += len(rows)
        self._impossible += read.impossible
        self._first_impossible = self._first_impossible or read.first_impossible
        if read.lone:
            names = scan_names(self._scans, len(read.lone.codes))
            rows = replace(rows, device=Labels(names, rows.device.codes))
            self._scans += len(names)
            self.lone.append(read.lone)
        if self.lone and self._timed:
            raise InputError(
                f"{self.name}: some tables have times and some have none. Give them apart."
            )
        rows = self._strangers.left_out_of(rows) if self._strangers else rows
        return rows.where(rows.numbers["rssi"].is_not_nan().to_numpy()) if read.impossible else rows

    def warn(self) -> None:
        warn_of_impossible(self._impossible, self._first_impossible)
        if self._strangers:
            self._strangers.warn(self.name)

    def conclude(self, traffic: Traffic) -> None:
        if not self._rows:
            raise InputError(f"{self.name}: there is a header, but there are no readings.")
        if self._strangers and not self.lone:
            self._strangers.require_some_known()
        self.warn()
        if not traffic.count and not self.lone:
            raise InputError(f"{self.name}: no reading is left to use.")
        if twins := Labels.each(next(iter(traffic)).device_ids).twins():
            log.warning(f"{self.name}: {twins[0]!r} and {twins[1]!r} are taken for two devices.")


def _require_seconds(traffic: Traffic, name: str) -> None:
    """Refuse a bare clock whose readings come at a rate that no radio has in seconds."""
    sample = traffic.glimpse.sample(50_000, 2000)
    order, _ = group_by(sample.anchor, len(sample.anchor_ids))
    one_link = (np.diff(sample.anchor[order]) | np.diff(owners_of(sample.starts)[order])) == 0
    gaps = np.diff(sample.time[order])[one_link]
    if not gaps.any():
        return
    short, usual, long = np.quantile(gaps[gaps > 0], [0.1, 0.5, 0.9])
    found = f"{name}: read as seconds, an anchor hears a device every {usual:,.6g} s."
    if long < 1e-3:
        raise InputError(f"{found} If these are a spreadsheet's days, format them as dates.")
    if (short >= 100 or long >= 1000) and np.count_nonzero(gaps) >= 20:
        raise InputError(f"{found} Name the time's unit with --time-unit (s, ms, us or ns).")
