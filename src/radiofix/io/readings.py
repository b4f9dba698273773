"""Readings from any number of tables and captures: read in parts, cleaned and sorted."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import chain
from os import PathLike

import numpy as np

from radiofix.batch.parallel import in_parallel
from radiofix.batch.rows import Recording, Rows
from radiofix.batch.sorting import sort
from radiofix.batch.spill import Shelf
from radiofix.batch.traffic import Traffic
from radiofix.clocks.alignment import on_one_clock
from radiofix.data.ids import Labels
from radiofix.errors import InputError, and_others, log
from radiofix.io.captures import Captures, is_capture
from radiofix.io.files import Source, Sources, listed
from radiofix.io.phones.sensor_logger import is_sensor_logger
from radiofix.io.sniffer_names import anchor_named_by
from radiofix.io.sources import PARTS_AHEAD, Part, parts_of
from radiofix.io.streams import opened
from radiofix.io.tables.columns import OtherTable, Schema
from radiofix.io.tables.dates import AmbiguousDates, RepeatedHour
from radiofix.io.tables.ledger import Ledger
from radiofix.io.tables.reading_rows import READINGS, SURVEY, Read, rows_of
from radiofix.io.tables.table import Table
from radiofix.io.tables.times import DateOrder, Dialect, unit_advice
from radiofix.io.unknown_anchors import Strangers
from radiofix.kernels.arrays import group_by, owners_of
from radiofix.terminal import progress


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

    paths = dict.fromkeys(str(own) for own in given if isinstance(own, str | PathLike))

    def sniffer(name: str) -> str | None:
        return anchor_named_by(name, schema.anchor_ids, paths) if name in paths else None

    def reads() -> Iterator[Read]:
        read = partial(rows_of, with_positions=with_positions, sniffer=sniffer)
        yield from _tables(_parts(given, schema, captures), dialect, read)
        # Captures come last and together, since they set one another's clocks.
        for rows in captures.rows(align_clocks=align_clocks):
            yield Read(
                name=captures.names[0], rows=rows, ledger=Ledger(Counter({"reading": len(rows)}))
            )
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
        _require_seconds(traffic, cleaner.name, schema)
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
    """Read a part of a stream, which may well hold nothing of use. Nothing is told twice."""
    schema = replace(READINGS.naming(dialect.columns), anchor_ids=tuple(anchor_ids))
    cleaner = _Cleaner(Strangers(anchor_ids, expected=strangers_expected))
    parts = [cleaner.cleaned(read) for read in _tables(parts_of(source, schema), dialect, rows_of)]
    if cleaner.lone:
        raise InputError(f"{cleaner.name} needs a time column.")
    cleaner.close(dialect.told)
    return Rows.joined(parts)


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


def _tables(
    parts: Iterable[Part], dialect: Dialect, read: Callable[[Table, Dialect], Read]
) -> Iterator[Read]:
    """A part waits for the rest of its file if its days could be months, or an hour repeats."""

    def attempt(part: Part) -> Read | Table:
        table = replace(part(), around=None)
        try:
            return read(table, dialect)
        except (AmbiguousDates, RepeatedHour):
            return table

    shelf, waiting = Shelf(), list[Callable[[], Table]]()
    orders = set[DateOrder | None]()

    def decided() -> Iterator[Read]:
        told = orders - {None}
        own = replace(dialect, date_order=told.pop()) if len(told) == 1 else dialect
        outlines: list[list[datetime]] = []
        repeating = []
        for take in waiting:
            try:
                yield read(take(), own)
            except RepeatedHour as hour:
                outlines.append(hour.outline)
                repeating.append(take)
        for i, take in enumerate(repeating):
            around = list(chain(*outlines[:i])), list(chain(*outlines[i + 1 :]))
            yield read(replace(take(), around=around), own)
        waiting.clear()
        orders.clear()

    name = None
    for found in in_parallel(attempt, parts, ahead=PARTS_AHEAD):
        if found.name != name:
            name = found.name
            yield from decided()
        if isinstance(found, Table):
            waiting.append(shelf.put(found, rows=len(found)))
        else:
            orders.add(found.date_order)
            yield found
    yield from decided()


class _Cleaner:
    """Takes out the readings of unknown anchors, and keeps one ledger for all the parts."""

    def __init__(self, strangers: Strangers | None) -> None:
        self.names: dict[str, None] = {}
        self.lone: list[Labels] = []
        self.bare_clock = False
        self._strangers = strangers
        self._ledger = Ledger()
        self._timed = False
        self._scans = 0

    @property
    def name(self) -> str:
        return and_others(list(self.names))

    def cleaned(self, read: Read) -> Rows:
        rows = read.rows
        self.names[read.name] = None
        self.bare_clock |= read.bare_clock
        self._timed |= not read.lone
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
        self._ledger.add(read.ledger).used["reading"] += len(rows)
        return rows

    def close(self, told: set[Hashable] | None = None) -> None:
        if self._strangers:
            self._strangers.enter_in(self._ledger, self.name, complete=told is None)
        self._ledger.close(told)

    def conclude(self, traffic: Traffic) -> None:
        if not self._ledger.given["reading"]:
            raise InputError(f"{self.name}: there is a header, but there are no readings.")
        if self._strangers and self._strangers.readings and not (self.lone or traffic.count):
            self._ledger.tell(set())
            self._strangers.require_some_known()
        self.close()
        if not traffic.count and not self.lone:
            raise InputError(f"{self.name}: no reading is left to use.")
        first = next(iter(traffic))
        anchor_ids = () if self._strangers else first.anchor_ids
        for kind, names in (("devices", first.device_ids), ("anchors", anchor_ids)):
            if twins := Labels.each(names).twins():
                log.warning(f"{self.name}: {twins[0]!r} and {twins[1]!r} are taken for two {kind}.")


def _require_seconds(traffic: Traffic, name: str, schema: Schema) -> None:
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
        raise InputError(f"{found} {unit_advice(schema)}")
