"""The time column, as seconds."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from radiofix.errors import InputError, suggestion
from radiofix.io.tables.columns import COLUMN_NAMES, Schema
from radiofix.io.tables.dates import DateOrder as DateOrder
from radiofix.io.tables.dates import read_dates
from radiofix.io.tables.table import LINE, Table
from radiofix.kernels.arrays import Floats

TimeUnit = Literal["s", "ms", "us", "ns"]

_TICKS_PER_S = {"s": 1.0, "ms": 1e3, "us": 1e6, "\u03bcs": 1e6, "ns": 1e9}
_EPOCHS_S = (5e8, 5e9)  # 1985 to 2128
_LATEST_S = 1e11
_DAY_S = 86_400
_SHEET_DAYS, _SHEET_DAYS_TO_1970 = (36_526, 73_051), 25_569  # The first are 2000 to 2100.
_NUMBER = re.compile(r"\s*[+\u2212-]?[\d.,]+(e[+-]?\d+)?\s*", re.IGNORECASE)


@dataclass(frozen=True, slots=True, kw_only=True)
class Dialect:
    """What a table cannot say for itself."""

    timezone: str = "UTC"
    time_unit: TimeUnit | None = None
    date_order: DateOrder | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    anchor_ids: tuple[str, ...] = ()
    # What has been logged of the tables that were read so, to spare a stream the repeats.
    told: set[Hashable] = field(default_factory=set, compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.time_unit not in (None, *_TICKS_PER_S):
            raise InputError(f"The time unit is {self.time_unit!r}. Use s, ms, us or ns.")
        for name in self.columns:
            if name not in COLUMN_NAMES:
                raise InputError(f"No table has a column {name!r}.{suggestion(name, COLUMN_NAMES)}")
        if self.date_order not in (None, "dmy", "mdy"):
            raise InputError(f"The date order is {self.date_order!r}. Use dmy or mdy.")


class Clock(NamedTuple):
    seconds: Floats
    dated: bool = False
    assumed: bool = False  # Nothing said what unit these numbers are in.
    date_order: DateOrder | None = None  # the only one that fits


def read_time(table: Table, dialect: Dialect) -> Clock:
    cells = table.frame["time"]
    if cells.is_empty():
        return Clock(np.empty(0))
    if cells.dtype == pl.Duration:
        table.refuse(cells.is_null().to_numpy(), "time", "which is no time.")
        return Clock(cells.dt.total_microseconds().to_numpy() / 1e6)
    stated = _TICKS_PER_S.get(table.units["time"] or "") or _TICKS_PER_S.get(
        dialect.time_unit or ""
    )
    ticks = None
    if cells.dtype.is_numeric() or _NUMBER.fullmatch(str(cells[0])):
        ticks = table.finite("time")
        if not stated and _are_sheet_days(ticks):
            epoch_s = pl.Series(np.round((ticks - _SHEET_DAYS_TO_1970) * _DAY_S).astype(np.int64))
            table = replace(table, frame=table.frame.with_columns(time=pl.from_epoch(epoch_s)))
            ticks = None
    if cells.dtype == pl.Time:
        table.fail(0, "time has no date. Write seconds, or a date like 2024-03-31 14:05:09.")
    if ticks is None:
        timezone = "UTC" if table.units["time"] == "utc" else dialect.timezone
        dates, order = read_dates(table, timezone=timezone, order=dialect.date_order)
        seconds = dates.dt.epoch("us").to_numpy() / 1e6
        if _all_multiples(seconds, 60) and np.ptp(seconds) and _often_each_minute(table):
            table.fail(
                0, "the times have no seconds, as when a spreadsheet saves them. Export them whole."
            )
        return Clock(seconds, dated=True, date_order=order)
    rate = stated or _epoch_rate(ticks)
    if rate and not stated and _all_multiples(ticks, 1000 * rate) and _repeats_itself(table):
        table.fail(
            0, f"time is {ticks[0]:g}: a spreadsheet has rounded it. Export it with all digits."
        )
    seconds = ticks / (rate or 1.0)
    problem = f"which is thousands of years in seconds. {unit_advice(table.schema)}"
    table.refuse(np.abs(seconds) > _LATEST_S, "time", problem)
    return Clock(seconds, assumed=rate is None)


def unit_advice(schema: Schema) -> str:
    return schema.advice("Name the unit in the header, as in time_ms", "--time-unit")


def _are_sheet_days(ticks: Floats) -> bool:
    """A spreadsheet counts days. Whole seconds as parts of a day make unmistakable decimals."""

    def are_whole(values: Floats) -> bool:
        return bool((np.abs(values - np.round(values)) < 1e-3).all())

    return (
        _SHEET_DAYS[0] < ticks[0] < _SHEET_DAYS[1]
        and are_whole(ticks * _DAY_S)
        and not are_whole(ticks * 1e4)
        and len(np.unique(ticks)) > 2
    )


def _all_multiples(ticks: Floats, step: float) -> bool:
    return not (ticks[0] % step or (ticks % step).any())  # The first nearly always settles it.


def _repeats_itself(table: Table) -> bool:
    """Tell a text file's rounded times from one packet that happened to come at a round time."""
    return table.line_word == "line" and len(table) - _moments(table) > 5


def _often_each_minute(table: Table) -> bool:
    """A logger may well report once a minute, and a survey needs no exact times."""
    if table.schema.kind not in ("readings", "scans") or "x" in table or table.may_be_timeless:
        return False
    rows = table.frame.drop(LINE).n_unique() if "rssi" in table else len(table)
    return rows > 1.2 * _moments(table)


def _moments(table: Table) -> int:
    return table.frame.n_unique([name for name in ("time", "device", "anchor") if name in table])


def _epoch_rate(ticks: Floats) -> float | None:
    usual = np.median(ticks[:: max(1, len(ticks) // 1000)])
    low, high = _EPOCHS_S
    return next((rate for rate in _TICKS_PER_S.values() if low <= usual / rate < high), None)
