"""Readings to positions as they arrive."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from radiofix.api.inputs import ModelSource, SiteSource, model_from
from radiofix.batch.rows import Rows
from radiofix.batch.sorting import warn_of_repeats
from radiofix.clocks.stream import Arrival, StreamClock
from radiofix.clocks.witnesses import NEVER_SET_S
from radiofix.data.durations import Duration, seconds
from radiofix.data.fixes import Fixes
from radiofix.data.presence import AWAY_AFTER_S, multiple_from, multiple_until
from radiofix.errors import InputError, log
from radiofix.io.files import Source
from radiofix.io.readings import read_rows
from radiofix.io.tables.times import DateOrder, Dialect, TimeUnit
from radiofix.io.tracks import present_rows
from radiofix.kernels.arrays import Bools, Floats, Ints
from radiofix.methods.choice import stage_of
from radiofix.methods.model import Model
from radiofix.tracker.anchor_watch import SILENT, STUCK
from radiofix.tracker.live_learning import LiveLearner
from radiofix.tracker.stream import Stream

_FAR_AHEAD_S = 60.0
_UNTIMED = Arrival()


class Tracker:
    """The default tracker on a stream. Each call returns the track rows that have become final.

    It runs on the readings' own clock, which no one anchor or device can move or stop. Rows are
    final `lateness` behind that clock, and then equal those of `track(live=True)`. If the readings
    as a whole step back in time, tracking starts afresh from there.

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
        time_unit: TimeUnit | None = None,
        date_order: DateOrder | None = None,
        columns: Mapping[str, str] | None = None,
    ) -> None:
        known = model_from(site, model)
        if known.method != "bayes":
            raise InputError(
                f"This is a {known.method} model, and only bayes runs on a stream. Calibrate "
                f"without --method, or use track --live on a file."
            )
        layout = known.layout()
        self.site, self.late, self.early = layout.site, 0, 0
        self.anchor_ids, self._surveyed = known.anchor_ids, bool(known.survey)
        self._dialect = Dialect(
            timezone=known.site.timezone,
            time_unit=time_unit,
            date_order=date_order,
            columns=columns or {},
        )
        self._interval_s, self._lateness_s = seconds(every, "every"), seconds(lateness, "lateness")
        self._away_after_s = seconds(away_after, "away_after")
        self._known, self._stage = known, stage_of(known, layout, live=True)
        self._stream = self._new_stream()
        self.stream_clock = StreamClock(
            len(self.anchor_ids), lateness_s=self._lateness_s, away_after_s=self._away_after_s
        )
        self._waiting: list[Rows] = []
        self._dated = False
        self._warned: set[str] = set()
        self._no_rows = present_rows(Fixes.none(), [], self.site, dated=False)

    @property
    def clock(self) -> float:
        """The time, in seconds, that the readings or `advance` have reached."""
        return self.stream_clock.time

    @property
    def final_until(self) -> float:
        """The time of the latest final rows. Readings up to it are late."""
        return self._stream.until

    def learned(self) -> Model:
        """Return the model with all that has been learned so far, to save or to start from."""
        learner = self._stream.filter.learner
        if isinstance(learner, LiveLearner) and learner.model is not learner.prior:
            return replace(self._known, signal=learner.model.aged())
        return self._known

    def faults(self) -> dict[str, str]:
        """Return the anchors that have been found "silent" or "stuck"."""
        status = self._stream.filter.learner.faults.tolist()
        names = {SILENT: "silent", STUCK: "stuck"}
        return {self.anchor_ids[i]: names[own] for i, own in enumerate(status) if own in names}

    def push(
        self, readings: Source | Sequence[Mapping[str, object]], arrival: Arrival = _UNTIMED
    ) -> pl.DataFrame:
        """Take readings, in any order: a table, or a list of dicts."""
        if isinstance(readings, Sequence) and not isinstance(readings, str):
            if not readings:
                return self._no_rows
            readings = pl.DataFrame(readings, infer_schema_length=None)
        rows = read_rows(
            readings, self._dialect, self.anchor_ids, strangers_expected=self._surveyed
        )
        if rows.dated and not self._dated:
            self._dated = True
            self._no_rows = present_rows(Fixes.none(), [], self.site, dated=True)
        final, before = self._stream.until, self.clock
        refuted = self.stream_clock.hear(rows, final, arrival)
        if self.clock < before:
            log.warning(f"All clocks went back {before - self.clock:,.0f} s. Tracking follows.")
            self._known = self.learned()
            self._stream, final = self._new_stream(), -math.inf
        if refuted or self.clock < before:
            self.early += self._dropped(self._is_far_ahead, "from the future")
        self._waiting.append(rows.where(rows.time > final))
        self.late += self._set_aside(rows.where(rows.time <= final), "late")
        if before < NEVER_SET_S < self.clock:
            self.late += self._dropped(lambda time: time < NEVER_SET_S / 2, "late")
        return self.advance(self.clock)

    def advance(self, time: float) -> pl.DataFrame:
        """Move the clock on to a time in seconds, as when nothing is heard."""
        if not time < math.inf:
            raise InputError(f"Cannot advance to {time}. Use flush() at the end of the readings.")
        self.stream_clock.advance(time)
        if self.clock == -math.inf:
            return self._no_rows
        final = np.array(math.nextafter(self.clock - self._lateness_s, -math.inf))
        return self._release(multiple_until(final, self._interval_s))

    def pause(self) -> pl.DataFrame:
        """Return the rows up to the clock, as when a replay has stopped for a while."""
        self.stream_clock.settle()
        return self.advance(self.clock + self._lateness_s + self._interval_s)

    def flush(self) -> pl.DataFrame:
        """Return the remaining rows, up to the last reading, without waiting for late ones."""
        last = max((rows.time.max(initial=-np.inf) for rows in self._waiting), default=-np.inf)
        if last == -np.inf:
            return self._no_rows
        return self._release(multiple_from(np.array(last), self._interval_s))

    def _release(self, multiple: Ints) -> pl.DataFrame:
        until = float(np.round(multiple * self._interval_s, 6))
        return self._rows_until(until) if until > self._stream.until else self._no_rows

    def _rows_until(self, until: float) -> pl.DataFrame:
        readings = None
        if self._waiting:
            rows = Rows.joined(self._waiting)
            # A second that is not over is needed again, whole.
            self._waiting = [rows.where(rows.time > math.floor(until))]
            due = rows.where(rows.time <= until)
            if len(due):
                readings = due.sorted().readings
                if (repeats := len(due) - len(readings.time)) and "repeats" not in self._warned:
                    self._warned.add("repeats")
                    warn_of_repeats(repeats)
        devices, fixes = self._stream.step(readings, until)
        return present_rows(fixes, devices, self.site, dated=self._dated)

    def _new_stream(self) -> Stream:
        stage = replace(self._stage, prior=prior) if (prior := self._known.signal) else self._stage
        return Stream(stage, interval_s=self._interval_s, away_after_s=self._away_after_s)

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
