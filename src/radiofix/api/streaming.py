"""Readings to positions as they arrive."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from radiofix.api.inputs import ModelSource, SiteSource, model_from
from radiofix.core.arrays import Ints
from radiofix.core.durations import Duration, seconds
from radiofix.core.errors import InputError, log
from radiofix.core.fixes import Fixes
from radiofix.core.presence import AWAY_AFTER_S, multiple_from, multiple_until
from radiofix.core.rows import Rows
from radiofix.core.sorting import warn_of_repeats
from radiofix.formats.files import Source
from radiofix.formats.readings import read_rows
from radiofix.formats.times import DateOrder, Dialect, TimeUnit
from radiofix.formats.tracks import present_rows
from radiofix.methods.bayes.live_learning import LiveLearner
from radiofix.methods.bayes.stream import Stream
from radiofix.methods.choice import stage_of
from radiofix.methods.model import Model
from radiofix.radio.anchor_watch import SILENT, STUCK

_FAR_AHEAD_S = 60.0


class Tracker:
    """The default tracker on a stream. Each call returns the track rows that have become final.

    It runs on the readings' own clock: the latest time that two anchors have reached, so that one
    bad clock cannot move it. Rows are final `lateness` behind that clock, and then equal those of
    `track(live=True)`.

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
        self._stream = Stream(
            stage_of(known, layout, live=True),
            interval_s=self._interval_s,
            away_after_s=seconds(away_after, "away_after"),
        )
        self._known = known
        self._waiting: list[Rows] = []
        self._reached = np.full(len(self.anchor_ids), -np.inf)  # by each anchor
        self._clock = -math.inf
        self._dated = False
        self._warned: set[int] = set()
        self._no_rows = present_rows(Fixes.none(), [], self.site, dated=False)

    @property
    def clock(self) -> float:
        """The time, in seconds, that the readings or `advance` have reached."""
        return self._clock

    @property
    def final_until(self) -> float:
        """The time of the latest final rows. Readings up to it are late."""
        return self._stream.until

    def learned(self) -> Model:
        """Return the model with all that has been learned so far, to save or to start from."""
        learner = self._stream.filter.learner
        if isinstance(learner, LiveLearner) and learner.model is not learner.prior:
            return replace(self._known, method="bayes", signal=learner.model.aged())
        return self._known

    def faults(self) -> dict[str, str]:
        """Return the anchors that are being left out, as "silent" or "stuck"."""
        status = self._stream.filter.learner.status.tolist()
        names = {SILENT: "silent", STUCK: "stuck"}
        return {self.anchor_ids[i]: names[own] for i, own in enumerate(status) if own in names}

    def push(self, readings: Source | Sequence[Mapping[str, object]]) -> pl.DataFrame:
        """Take readings, in any order: a table, or a list of dicts."""
        if isinstance(readings, Sequence) and not isinstance(readings, str):
            if not readings:
                return self._no_rows
            readings = pl.DataFrame(readings, infer_schema_length=None)
        rows = read_rows(
            readings, self._dialect, self.anchor_ids, strangers_expected=self._surveyed
        )
        if rows.dated and not self._dated:
            self._dated, self._no_rows = (
                True,
                self._no_rows.cast({"time": pl.Datetime("us", "UTC")}),
            )
        timely = rows.time > self._stream.until
        self.late += self._set_aside(rows.where(~timely), "late")
        rows = rows.where(timely)
        np.maximum.at(self._reached, rows.anchor, rows.time)
        clock = float(np.sort(self._reached)[-2:][0])
        if clock > self._clock:
            self._drop_ahead_of(clock + self._lateness_s + _FAR_AHEAD_S)
        self._waiting.append(rows)
        return self.advance(max(clock, self._clock))

    def advance(self, time: float) -> pl.DataFrame:
        """Move the clock on to a time in seconds, as when nothing is heard."""
        if not time < math.inf:
            raise InputError(f"Cannot advance to {time}. Use flush() at the end of the readings.")
        self._clock = max(self._clock, time)
        if self._clock == -math.inf:
            return self._no_rows
        final = np.array(math.nextafter(self._clock - self._lateness_s, -math.inf))
        return self._release(multiple_until(final, self._interval_s))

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
                warn_of_repeats(len(due) - len(readings.time))
        devices, fixes = self._stream.step(readings, until)
        return present_rows(fixes, devices, self.site, dated=self._dated)

    def _drop_ahead_of(self, time: float) -> None:
        for i, rows in enumerate(self._waiting):
            if (ahead := rows.time > time).any():
                self.early += self._set_aside(rows.where(ahead), "from the future")
                self._reached[rows.anchor[ahead]] = -np.inf
                self._waiting[i] = rows.where(~ahead)

    def _set_aside(self, rows: Rows, fault: str) -> int:
        for anchor in set(rows.anchor.tolist()) - self._warned:
            self._warned.add(anchor)
            name = self.anchor_ids[anchor]
            log.warning(
                f"Readings of anchor {name!r} are {fault}, and are not used. Check its clock."
            )
        return len(rows.time)
