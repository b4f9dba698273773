"""Readings from any number of tables and captures: read in parts, cleaned and sorted."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, groupby
from logging import DEBUG, INFO, WARNING
from operator import itemgetter

import numpy as np

from radiofix.batch.parallel import PARTS_AHEAD, in_parallel
from radiofix.batch.recording import Recording, sort
from radiofix.batch.rows import Rows
from radiofix.batch.spill import Spool
from radiofix.clocks.alignment import on_one_clock
from radiofix.data.ids import Labels
from radiofix.data.readings import Readings
from radiofix.errors import InputError, and_others, counted, log, suggestion
from radiofix.io.captures.reader import Captures
from radiofix.io.files import Source, Sources
from radiofix.io.formats import Input, listed, parts_of
from radiofix.io.sniffer_names import anchor_named_by
from radiofix.io.tables.columns import OtherTable, Schema
from radiofix.io.tables.ledger import Ledger, Reason
from radiofix.io.tables.readers import Part
from radiofix.io.tables.reading_rows import READINGS, SURVEY, rows_of
from radiofix.io.tables.table import Table
from radiofix.io.tables.times import (
    AmbiguousDates,
    DateOrder,
    ReadOptions,
    RepeatedHour,
    TimeColumn,
    unit_advice,
)
from radiofix.kernels.arrays import Bools, Codes, group_by, owners_of
from radiofix.terminal import progress

_NAMED = 3
_UNKNOWN = Reason("reading", "of unknown anchors", DEBUG)  # A note names them.
_RowsOf = Callable[[Table, ReadOptions], tuple[Rows, Ledger, TimeColumn | None]]


class NoKnownAnchor(InputError):
    """The readings and the site have no anchor in common."""


class UnknownAnchors:
    """Numbers anchors as the site does, and counts the others' readings.

    Where others are `expected` they get a brief note, and with `quiet` none.
    """

    def __init__(
        self, anchor_ids: Sequence[str], *, expected: bool = False, quiet: bool = False
    ) -> None:
        self.anchor_ids, self.readings = tuple(anchor_ids), Counter[str]()
        self._level = DEBUG if quiet else INFO if expected else WARNING
        self._heard: set[int] = set()

    def codes(self, heard: Labels) -> Codes:
        own = Labels.each(heard.names).codes_in(self.anchor_ids)
        present = np.ones(len(own), bool)
        if (own < 0).any():
            counts = np.bincount(heard.codes, minlength=len(own))
            present = counts > 0
            others = np.flatnonzero(present & (own < 0)).tolist()
            self.readings.update({heard.names[i]: int(counts[i]) for i in others})
        self._heard.update(own[present & (own >= 0)].tolist())
        return own[heard.codes]

    def left_out_of(self, rows: Rows) -> Rows:
        codes = self.codes(rows.anchors)
        return replace(rows, anchors=Labels(self.anchor_ids, codes)).where(codes >= 0)

    def require_some_known(self) -> None:
        if not self._heard:
            raise NoKnownAnchor(f"{self._commonest()} None of its anchors is in the readings.")

    def enter_in(self, ledger: Ledger, source: str, *, complete: bool = True) -> None:
        """Only `complete` readings show which anchors have none, and so may have been meant."""
        if not self.readings:
            return
        ledger.set_aside(_UNKNOWN, self.readings.total(), source)
        what = (
            f"Set aside {counted(self.readings.total(), 'reading')} from "
            f"{counted(len(self.readings), 'unknown anchor')}."
        )
        if self._level == WARNING:
            what = f"{self._commonest(suggest=complete)} {what}"
        names = frozenset(self.readings if self._level == WARNING else [""])
        ledger.note(names, source, f"{source}: {what}", self._level)

    def _commonest(self, *, suggest: bool = True) -> str:
        unheard = [name for i, name in enumerate(self.anchor_ids) if i not in self._heard]
        return " ".join(
            f"The site has no anchor {name!r}.{suggestion(name, unheard if suggest else ())}"
            for name, _ in self.readings.most_common(_NAMED)
        )


def of_anchors(readings: Readings, anchor_ids: Sequence[str]) -> tuple[Bools, Readings]:
    """Return which readings are of a site's anchors, and those, numbered as in the site."""
    unknown = UnknownAnchors(anchor_ids)
    codes = unknown.codes(Labels(readings.anchor_ids, readings.anchor))
    unknown.require_some_known()
    known = codes >= 0
    ledger = Ledger(Counter({"reading": len(known)}), Counter({"reading": int(known.sum())}))
    unknown.enter_in(ledger, "The readings")
    ledger.close()
    return known, replace(readings, anchor_ids=tuple(anchor_ids), anchor=codes).where(known)


def read_readings(
    sources: Sources,
    options: ReadOptions,
    unknown: UnknownAnchors | None = None,
    *,
    with_positions: bool = False,
    align_clocks: bool = True,
) -> Recording:
    """Read, clean and sort. What cannot be used is set aside and counted in a warning.

    With `unknown`, anchors are numbered as in the site, and memory is bounded. Only without
    can the rows' own positions be kept.
    """
    if not (given := listed(sources)):
        raise InputError("No readings were given.")
    reader = _Reader(SURVEY if with_positions else READINGS, options, unknown)
    schema, captures = reader.schema, Captures(reader.schema.anchor_ids)
    paths = dict.fromkeys(str(own) for own in given if isinstance(own, Input))

    def sniffer(name: str) -> str | None:
        return anchor_named_by(name, schema.anchor_ids, paths) if name in paths else None

    def rows() -> Iterator[Rows]:
        each = progress(given, total=len(given), label="Reading")
        parts = (part for source in each for part in parts_of(source, schema, captures))
        yield from reader.rows(
            parts, partial(rows_of, with_positions=with_positions, sniffer=sniffer)
        )
        # Captures come last and together, since they set one another's clocks.
        for own in captures.rows(align_clocks=align_clocks):
            yield reader.cleaned(captures.names[0], own, Ledger(Counter({"reading": len(own)})))
        reader.names |= dict.fromkeys(captures.names)

    try:
        recording = sort(rows(), whole=unknown is None)
    except OtherTable as error:
        hint = " If it holds no readings, keep it apart from the files that do."
        raise InputError(f"{error}{hint * (len(given) > 1)}") from None
    reader.conclude(recording)
    if reader.untimed_scans:
        return replace(recording, untimed_scans=Labels.joined(reader.untimed_scans))
    recording = on_one_clock(recording) if align_clocks else recording
    if reader.unit_assumed:
        _require_seconds(recording, reader.name, schema)
    return recording


def read_rows(source: Source, options: ReadOptions, unknown: UnknownAnchors) -> Rows:
    """Read a part of a stream, which may well hold nothing of use. Nothing is told twice."""
    reader = _Reader(READINGS, options, unknown)
    parts = list(reader.rows(parts_of(source, reader.schema), rows_of))
    if reader.untimed_scans:
        raise InputError(f"{reader.name} needs a time column.")
    reader.close(options.told)
    return Rows.joined(parts)


def scan_names(first: int, count: int) -> tuple[str, ...]:
    """Each scan without time becomes a device, and their names sort as the rows do."""
    return tuple(f"{row:010}" for row in range(first, first + count))


class _Reader:
    """Turns parts into rows of the site's anchors, and keeps one ledger for them all."""

    def __init__(
        self, schema: Schema, options: ReadOptions, unknown: UnknownAnchors | None
    ) -> None:
        anchor_ids = (unknown or options).anchor_ids
        self.schema = replace(schema, named=options.columns, anchor_ids=anchor_ids)
        self.names: dict[str, None] = {}
        self.untimed_scans: list[Labels] = []
        self.unit_assumed = self._timed = False
        self._options, self._unknown, self._ledger, self._scans = options, unknown, Ledger(), 0

    @property
    def name(self) -> str:
        return and_others(list(self.names))

    def rows(self, parts: Iterable[Part], read: _RowsOf) -> Iterator[Rows]:
        """A part waits for the rest of its file if its days could be months, or an hour repeats."""

        def attempt(part: Part) -> tuple[str, Table | tuple[Rows, Ledger, TimeColumn | None]]:
            table = replace(part(), around=None)
            try:
                return table.name, read(table, self._options)
            except (AmbiguousDates, RepeatedHour):
                return table.name, table

        spool = Spool()
        for name, file in groupby(in_parallel(attempt, parts, ahead=PARTS_AHEAD), itemgetter(0)):
            waiting, orders = list[Part](), set[DateOrder | None]()
            for _, found in file:
                if isinstance(found, Table):
                    waiting.append(spool.put(found, rows=len(found)))
                else:
                    orders.add(found[2] and found[2].date_order)
                    yield self.cleaned(name, *found)
            told, options = orders - {None}, self._options
            options = replace(options, date_order=told.pop()) if len(told) == 1 else options
            yield from (self.cleaned(name, *found) for found in _again(waiting, read, options))

    def cleaned(
        self, name: str, rows: Rows, ledger: Ledger, clock: TimeColumn | None = None
    ) -> Rows:
        self.names[name] = None
        self.unit_assumed |= bool(clock and clock.assumed)
        self._timed |= not rows.untimed_scans
        if untimed_scans := rows.untimed_scans:
            names = scan_names(self._scans, len(untimed_scans.codes))
            rows = replace(rows, device=Labels(names, rows.device.codes), untimed_scans=None)
            self._scans += len(names)
            self.untimed_scans.append(untimed_scans)
        if self.untimed_scans and self._timed:
            raise InputError(
                f"{self.name}: some tables have times and some have none. Give them apart."
            )
        rows = self._unknown.left_out_of(rows) if self._unknown else rows
        self._ledger.add(ledger).used["reading"] += len(rows)
        return rows

    def close(self, told: set[Hashable] | None = None) -> None:
        if self._unknown:
            self._unknown.enter_in(self._ledger, self.name, complete=told is None)
        self._ledger.close(told)

    def conclude(self, recording: Recording) -> None:
        if not self._ledger.given["reading"]:
            raise InputError(f"{self.name}: there is a header, but there are no readings.")
        if self._unknown and self._unknown.readings and not (self.untimed_scans or recording.count):
            self._ledger.tell(set())
            self._unknown.require_some_known()
        self.close()
        if not recording.count and not self.untimed_scans:
            raise InputError(f"{self.name}: no reading is left to use.")
        first = next(iter(recording))
        anchor_ids = () if self._unknown else first.anchor_ids
        for kind, names in (("devices", first.device_ids), ("anchors", anchor_ids)):
            if twins := Labels.each(names).twins():
                log.warning(f"{self.name}: {twins[0]!r} and {twins[1]!r} are taken for two {kind}.")


def _again(
    waiting: list[Part], read: _RowsOf, options: ReadOptions
) -> Iterator[tuple[Rows, Ledger, TimeColumn | None]]:
    """Read the parts that waited. Those with a repeated hour are shown the others' times."""
    outlines, repeating = [], []
    for part in waiting:
        try:
            yield read(part(), options)
        except RepeatedHour as hour:
            outlines.append(hour.outline)
            repeating.append(part)
    for i, part in enumerate(repeating):
        around = list(chain(*outlines[:i])), list(chain(*outlines[i + 1 :]))
        yield read(replace(part(), around=around), options)


def _require_seconds(recording: Recording, name: str, schema: Schema) -> None:
    """Refuse a bare clock whose readings come at a rate that no radio has in seconds."""
    sample = recording.sample.sample(50_000, 2000)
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
