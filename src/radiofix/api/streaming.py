"""Readings to positions as they arrive."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from radiofix.api.inputs import ModelSource, SiteSource, model_from
from radiofix.api.walking import read_steps
from radiofix.batch.recording import warn_of_repeats
from radiofix.batch.rows import Rows
from radiofix.clocks.estimation import NEVER_SET_S
from radiofix.clocks.stream_clock import Arrival, StreamClock
from radiofix.data.durations import Duration, lag_seconds, seconds
from radiofix.data.fixes import Fixes
from radiofix.data.presence import AWAY_AFTER_S, multiple_from, multiple_until
from radiofix.errors import InputError, log
from radiofix.io.files import Source
from radiofix.io.positions import present_rows
from radiofix.io.readings import UnknownAnchors, read_rows
from radiofix.io.tables.times import DateOrder, ReadOptions, TimeUnit
from radiofix.kernels.arrays import Bools, Floats, Ints
from radiofix.methods.model import Model
from radiofix.tracker.anchor_status import SILENT, STUCK
from radiofix.tracker.hmm import Hmm
from radiofix.tracker.parameters import DEFAULTS, Parameters
from radiofix.tracker.stream import Stream

_FAR_AHEAD_S = 60.0
_UNTIMED = Arrival()

Table = Source | Sequence[Mapping[str, object]]  # such as a list of dicts


class Tracker:
    """The default tracker on a stream. Each call returns the track rows that have become final.

    It runs on the readings' own clock, which no one anchor or device can move or stop. Rows are
    final `lateness` and `lag` behind that clock, and then equal those of `track(live=True)`. If
    the readings as a whole step back in time, tracking starts afresh from there.

    Attributes:
        late: How many readings came after their time's rows were final, and were not used.
        early: How many were set aside for being over a minute ahead while the clock went on.
    """

    def __init__(
        self,
        *,
        site: SiteSource | None = None,
        model: ModelSource | None = None,
        every: Duration = 1.0,
        away_after: Duration = AWAY_AFTER_S,
        lateness: Duration = 2.0,
        lag: Duration | None = None,
        time_unit: TimeUnit | None = None,
        date_order: DateOrder | None = None,
        columns: Mapping[str, str] | None = None,
        parameters: Parameters = DEFAULTS,
    ) -> None:
        known = model_from(site, model)
        if known.method != "bayes":
            raise InputError(
                f"This is a {known.method} model, and only bayes runs on a stream. Calibrate "
                f"without --method, or use track --live on a file."
            )
        self.layout = layout = known.layout()
        self.site, self.late, self.early = known.site, 0, 0
        self.anchor_ids, self._surveyed = known.anchor_ids, bool(known.survey)
        self._options = ReadOptions(known.site.timezone, time_unit, date_order, columns or {})
        self._interval_s, self._lateness_s = seconds(every, "every"), seconds(lateness, "lateness")
        self._away_after_s = seconds(away_after, "away_after")
        self._known, self._lag_s = known, lag_seconds(lag)
        self._stream = self._new_stream(known.hmm(layout, parameters, live=True))
        self.stream_clock = StreamClock(
            len(self.anchor_ids), lateness_s=self._lateness_s, away_after_s=self._away_after_s
        )
        self._waiting: list[Rows] = []
        self._dated = False
        self._warned: set[str] = set()
        self._no_rows = self._table([], Fixes.none())

    @property
    def clock(self) -> float:
        """The time, in seconds, that the readings or `advance` have reached."""
        return self.stream_clock.time

    @property
    def final_until(self) -> float:
        """The time up to which readings have been used. Any more of that time are late."""
        return self._stream.until

    def learned(self) -> Model:
        """Return the model with all that has been learned so far, to save or to start from."""
        hmm = self._stream.online.hmm
        is_whole = hmm.has_signal and self.layout.site == self.site
        if not is_whole or hmm.signal.model is hmm.signal.prior:
            return self._known
        return replace(self._known, signal=hmm.signal.model.aged(hmm.p))

    def faults(self) -> dict[str, str]:
        """Return the anchors that have been found "silent" or "stuck"."""
        learner, names = self._stream.online.learner, {SILENT: "silent", STUCK: "stuck"}
        faults = learner.watch.faults.tolist() if learner else []
        return {self.anchor_ids[i]: names[own] for i, own in enumerate(faults) if own in names}

    def push(
        self, readings: Table, motion: Table = (), arrival: Arrival = _UNTIMED
    ) -> pl.DataFrame:
        """Take readings, in any order, and any steps taken up to their time."""
        if (steps := _as_source(motion)) is not None:
            self._stream.add_steps(replace(read_steps([steps], self._options), sampled=False))
        if (source := _as_source(readings)) is None:
            return self._no_rows
        unknown = UnknownAnchors(self.anchor_ids, expected=self._surveyed)
        rows = read_rows(source, self._options, unknown)
        if rows.dated and not self._dated:
            self._dated = True
            self._no_rows = self._table([], Fixes.none())
        final, before, ended = self._stream.until, self.clock, []
        refuted = self.stream_clock.hear(rows, final, arrival)
        if self.clock < before:
            log.warning(f"All clocks went back {before - self.clock:,.0f} s. Tracking follows.")
            ended.append(self._rows_until(final))
            self._known = self.learned()
            self._stream, final = self._new_stream(self._stream.online.hmm), -math.inf
        if refuted or self.clock < before:
            self.early += self._dropped(self._is_far_ahead, "from the future")
        self._waiting.append(rows.where(rows.time > final))
        self.late += self._set_aside(rows.where(rows.time <= final), "late")
        if before < NEVER_SET_S < self.clock:
            self.late += self._dropped(lambda time: time < NEVER_SET_S / 2, "late")
        found = self.advance(self.clock)
        return pl.concat([*ended, found]) if ended else found

    def advance(self, time: float) -> pl.DataFrame:
        """Move the clock on to a time in seconds, as when nothing is heard."""
        if not time < math.inf:
            raise InputError(f"Cannot advance to {time}. Use flush() at the end of the readings.")
        moved = self._moved(time)
        return self._rows_until(self.final_until - self._lag_s) if moved else self._no_rows

    def pause(self) -> pl.DataFrame:
        """Return the rows up to the clock, as when a replay has stopped for a while."""
        self.stream_clock.settle()
        self._moved(self.clock + self._lateness_s + self._interval_s)
        return self._rows_until(self.final_until)

    def flush(self) -> pl.DataFrame:
        """Return the remaining rows, up to the last reading, without waiting for later ones."""
        times = (rows.time.max(initial=-np.inf) for rows in self._waiting)
        if (last := max(self.final_until, *times, -np.inf)) == -np.inf:
            return self._no_rows
        until = self._time_of(multiple_from(np.array(last), self._interval_s))
        # With a lag, the last rows may look at the end of their second, and at later steps.
        self._stepped(until + self._lag_s)
        return self._rows_until(until)

    def _rows_until(self, until: float) -> pl.DataFrame:
        if until == -math.inf:
            return self._no_rows
        return self._table(*self._stream.rows(round(until, 6)))

    def _time_of(self, multiple: Ints) -> float:
        return float(np.round(multiple * self._interval_s, 6))

    def _moved(self, time: float) -> bool:
        self.stream_clock.advance(time)
        final = np.array(math.nextafter(self.clock - self._lateness_s, -math.inf))
        if self.clock == -math.inf:
            return False
        return self._stepped(self._time_of(multiple_until(final, self._interval_s)))

    def _stepped(self, until: float) -> bool:
        """Use the readings up to a time, unless that has been done."""
        if until <= self.final_until:
            return False
        readings = None
        if self._waiting:
            rows = Rows.joined(self._waiting)
            # A second that is not over is needed again, whole.
            self._waiting = [rows.where(rows.time > math.floor(until))]
            if len(due := rows.where(rows.time <= until)):
                readings = due.sorted()
                if (repeats := len(due) - len(readings.time)) and "repeats" not in self._warned:
                    self._warned.add("repeats")
                    warn_of_repeats(repeats)
        self._stream.step(readings, until)
        return True

    def _table(self, devices: list[str], fixes: Fixes) -> pl.DataFrame:
        return present_rows(fixes, devices, self.layout, dated=self._dated)

    def _new_stream(self, hmm: Hmm) -> Stream:
        return Stream(
            hmm.with_signal(prior=hmm.signal.model) if hmm.has_signal else hmm,
            self._known.stride_or_default,
            interval_s=self._interval_s,
            away_after_s=self._away_after_s,
            lag_s=self._lag_s,
        )

    def _is_far_ahead(self, time: Floats) -> Bools:
        return time > self.clock + self._lateness_s + _FAR_AHEAD_S

    def _dropped(self, is_faulty: Callable[[Floats], Bools], fault: str) -> int:
        count = 0
        for i, rows in enumerate(self._waiting):
            if (faulty := is_faulty(rows.time)).any():
                count += self._set_aside(rows.where(faulty), fault)
                self._waiting[i] = rows.where(~faulty)
        return count

    def _set_aside(self, rows: Rows, fault: str) -> int:
        """Blame the anchor only if it is alone. No device is named, since ids may be private."""
        anchors = {self.anchor_ids[anchor] for anchor in rows.anchor.tolist()}
        culprit = f"anchor {min(anchors)!r}" if len(anchors) == 1 else "a sender"
        if anchors and culprit not in self._warned:
            self._warned.add(culprit)
            log.warning(f"Readings of {culprit} are {fault}, and are not used. Check its clock.")
        return len(rows.time)


def _as_source(table: Table) -> Source | None:
    if isinstance(table, Sequence) and not isinstance(table, str):
        return pl.DataFrame(table, infer_schema_length=None) if table else None
    return table
