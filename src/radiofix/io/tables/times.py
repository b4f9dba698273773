"""The time column, as seconds: numbers in any unit, and dates as people spell them."""

import re
from collections.abc import Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from radiofix.data.readings import is_possible_time
from radiofix.errors import InputError, suggestion
from radiofix.io.tables.columns import COLUMN_NAMES, Schema
from radiofix.io.tables.table import LINE, Table
from radiofix.kernels.arrays import Floats

TimeUnit = Literal["s", "ms", "us", "ns"]

_TICKS_PER_S = {"s": 1.0, "ms": 1e3, "us": 1e6, "\u03bcs": 1e6, "ns": 1e9}
_EPOCHS_S = (5e8, 5e9)  # 1985 to 2128
_DAY_S = 86_400
_SHEET_DAYS, _SHEET_DAYS_TO_1970 = (36_526, 73_051), 25_569  # The first are 2000 to 2100.
_NUMBER = re.compile(r"\s*[+\u2212-]?[\d.,]+(e[+-]?\d+)?\s*", re.IGNORECASE)
DateOrder = Literal["dmy", "mdy"]

_ISO_FORMATS = [f"%Y-%m-%d{gap}%H:%M:%S%.f{zone}" for gap in "T " for zone in ("", "%#z")]
_PARTS = (
    r"(?i)^(?<day>.*?)[T\s,_]+(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d(?:[.,]\d+)?))?"
    r"\s*(?:(?<half>[ap])\.?m\.?)?\s*(?<utc>Z|UTC|GMT)?"
    r"(?:(?<sign>[+-])(?<offset_hours>\d\d?):?(?<offset_minutes>\d\d)?)?$"
)
_YEAR_LAST = r"^(.*?) (\d\d?:\d\d.*) (\d{4})$"  # as C's ctime and the `date` command write
_DISORDER = timedelta(minutes=1)  # between the rows of a log that counts as in order
_SHEET_DAY_ZERO = r"1899-12-3[01] "  # A workbook's times of day come with this date.
_TIME_OF_DAY = re.compile(rf"\s*({_SHEET_DAY_ZERO})?\d\d?:\d\d")
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*", re.IGNORECASE)
_PLAIN_DAYS = [
    *("%Y %m %d", "%Y%m%d"),
    *(f.replace("%b", m) for f in ("%d %b %Y", "%b %d %Y", "%d %b %y") for m in ("%b", "%B")),
]
_ORDERED_DAYS: dict[DateOrder, str] = {"dmy": "%d %m", "mdy": "%m %d"}


@dataclass(frozen=True, slots=True)
class ReadOptions:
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


class TimeColumn(NamedTuple):
    seconds: Floats
    dated: bool = False
    assumed: bool = False  # Nothing said what unit these numbers are in.
    date_order: DateOrder | None = None  # the only one that fits


def read_time(table: Table, options: ReadOptions) -> TimeColumn:
    cells = table.frame["time"]
    if cells.is_empty():
        return TimeColumn(np.empty(0))
    if cells.dtype == pl.Duration:
        table.refuse(cells.is_null().to_numpy(), "time", "which is no time.")
        return TimeColumn(cells.dt.total_microseconds().to_numpy() / 1e6)
    stated = _TICKS_PER_S.get(table.units["time"] or "") or _TICKS_PER_S.get(
        options.time_unit or ""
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
        timezone = "UTC" if table.units["time"] == "utc" else options.timezone
        dates, order = read_dates(table, timezone=timezone, order=options.date_order)
        seconds = dates.dt.epoch("us").to_numpy() / 1e6
        if _all_multiples(seconds, 60) and np.ptp(seconds) and _often_each_minute(table):
            table.fail(
                0, "the times have no seconds, as when a spreadsheet saves them. Export them whole."
            )
        return TimeColumn(seconds, dated=True, date_order=order)
    rate = stated or _epoch_rate(ticks)
    if rate and not stated and _all_multiples(ticks, 1000 * rate) and _repeats_itself(table):
        table.fail(
            0, f"time is {ticks[0]:g}: a spreadsheet has rounded it. Export it with all digits."
        )
    seconds = ticks / (rate or 1.0)
    problem = f"which is thousands of years in seconds. {unit_advice(table.schema)}"
    table.refuse(~is_possible_time(seconds), "time", problem)
    return TimeColumn(seconds, assumed=rate is None)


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


class AmbiguousDates(InputError):
    """Either the day or the month could be first."""


class RepeatedHour(InputError):
    """Some local times occur twice, and the log's other parts may tell which is which."""

    def __init__(self, outline: list[datetime]) -> None:
        self.outline = outline  # enough of this part's times to show their order


def is_time_of_day(cells: pl.Series) -> bool:
    return any(_TIME_OF_DAY.match(str(cell)) for cell in cells.head(10))


def with_days(table: Table) -> Table:
    """Join a column of dates to one of times of day."""
    day = table.text("date").str.replace(r"[T ]00:00:00.*", "")
    cells = table.frame["time"]
    clock = cells.dt.to_string() if cells.dtype.is_temporal() else table.text("time")
    time = day + " " + clock.str.replace(_SHEET_DAY_ZERO, "")
    return replace(table, frame=table.frame.with_columns(time=time))


def read_dates(
    table: Table, *, timezone: str, order: DateOrder | None
) -> tuple[pl.Series, DateOrder | None]:
    """Return the time column as instants, and the order of day and month if only one fits.

    Times without an offset are in `timezone`.
    """
    dates = table.frame["time"]
    if dates.dtype.is_temporal():
        dates = dates if dates.dtype == pl.Datetime else dates.cast(pl.Datetime)
        table.refuse(dates.is_null().to_numpy(), "time", "which is no date.")
        return _localised(table, dates, timezone), None
    cells = table.text("time")
    for pattern in _ISO_FORMATS:
        if cells.head(1).str.to_datetime(pattern, strict=False).is_not_null().all():
            dates = cells.str.to_datetime(pattern, time_unit="us", strict=False)
            if not dates.null_count():
                return _localised(table, dates, timezone), None
    return _spelled_out(table, timezone, order)


def _localised(table: Table, dates: pl.Series, timezone: str) -> pl.Series:
    if isinstance(dates.dtype, pl.Datetime) and dates.dtype.time_zone:
        return dates
    instants = dates.dt.replace_time_zone(timezone, ambiguous="null", non_existent="null")
    if (unclear := instants.is_null() & dates.is_not_null()).any():
        instants = instants.fill_null(_in_logged_order(table, dates, timezone))
        unclear &= instants.is_null()
    problem = f"which clocks in {timezone} skip or show twice. Add the offset from UTC."
    table.refuse(unclear.to_numpy(), "time", problem)
    return instants


def _in_logged_order(table: Table, dates: pl.Series, timezone: str) -> pl.Series:
    """A log that is in order but for one step back that night shows where summer time ended."""
    time = pl.first()
    back = (time.diff() < -_DISORDER).fill_null(False)
    if table.around is None:
        ends = (pl.int_range(pl.len()) == 0) | back | back.shift(-1, fill_value=True)
        raise RepeatedHour(dates.drop_nulls().to_frame().filter(ends).to_series().to_list())
    before, after = (pl.Series(dates.name, own, dates.dtype) for own in table.around)
    night = time.dt.date()
    side = pl.when(back.cum_sum().over(night) == 0).then(pl.lit("earliest"))
    instants = time.dt.replace_time_zone(
        timezone, ambiguous=side.otherwise(pl.lit("latest")), non_existent="null"
    )
    log = pl.concat([before, dates, after]).to_frame()
    log = log.select(instants.alias("instant"), steps=back.sum().over(night))
    is_told = (pl.col("steps") == 1) & ~back.any()
    return log.select(pl.when(is_told).then(time)).to_series().slice(len(before), len(dates))


def _spelled_out(
    table: Table, timezone: str, order: DateOrder | None
) -> tuple[pl.Series, DateOrder | None]:
    cells = table.text("time").str.strip_chars()
    if cells.head(1).str.contains(_YEAR_LAST).any():
        cells = cells.str.replace(_YEAR_LAST, "$1 $3 $2")
    parts = cells.str.extract_groups(_PARTS).struct.unnest()

    def number(part: str) -> pl.Expr:
        return pl.col(part).str.replace(",", ".").cast(pl.Float64).fill_null(0)

    afternoon = pl.col("half").str.to_lowercase() == "p"
    hour = pl.coalesce(number("hour") % 12 + 12 * afternoon, number("hour"))
    valid = (number("hour") < 24) & (number("minute") < 60) & (number("second") < 61)
    clock_s = pl.when(valid).then(hour * 3600 + number("minute") * 60 + number("second"))
    offset_s = (number("offset_hours") * 60 + number("offset_minutes")) * 60
    days, order = _days(table, parts["day"], order)
    parts = parts.select(
        local=days.cast(pl.Datetime("us"))
        + pl.duration(microseconds=(clock_s * 1e6).round().cast(pl.Int64)),
        offset=pl.when(pl.col("sign").is_not_null() | pl.col("utc").is_not_null()).then(
            pl.duration(seconds=pl.when(sign="-").then(-offset_s).otherwise(offset_s))
        ),
    )
    problem = "which is no date and time. Write seconds, or a date like 2024-03-31 14:05:09."
    table.refuse(parts["local"].is_null().to_numpy(), "time", problem)
    stated = (parts["local"] - parts["offset"]).dt.replace_time_zone("UTC")
    unstated = parts.select(pl.when(pl.col("offset").is_null()).then("local")).to_series()
    unstated = _localised(table, unstated, timezone).dt.convert_time_zone("UTC")
    return stated.fill_null(unstated), order


def _days(
    table: Table, cells: pl.Series, order: DateOrder | None
) -> tuple[pl.Series, DateOrder | None]:
    """Read every day in one order: that asked for, else the only one that fits them all."""
    spellings = cells.drop_nulls().unique().to_list()
    readings = {
        candidate: cells.replace_strict(
            spellings, [_day(text, candidate) for text in spellings], return_dtype=pl.Date
        )
        for candidate in _ORDERED_DAYS
    }
    if order:
        (other,) = readings.keys() - {order}
        swapped = readings[order].is_null() & readings[other].is_not_null()
        problem = f"which is no date in the order {order}. Try --date-order {other}."
        table.refuse(swapped.to_numpy(), "time", problem)
        return readings[order], order
    best = min(readings, key=lambda candidate: readings[candidate].null_count())
    if any(days.null_count() for days in readings.values()):
        return readings[best], best
    remedy = table.schema.advice("Write dates like 2024-03-31", "--date-order dmy or mdy")
    problem = f"where either the day or the month could be first. {remedy}"
    try:
        table.refuse((readings["dmy"] != readings["mdy"]).to_numpy(), "time", problem)
    except InputError as error:
        raise AmbiguousDates(error) from None
    return readings[best], None


def _day(text: str, order: DateOrder) -> date | None:
    words = " ".join(re.findall(r"[^\W_]+", _WEEKDAY.sub("", text)))
    ordered = _ORDERED_DAYS["dmy" if "." in text else order]  # Nobody writes month.day.year.
    # 24-03-05 could start with its year, so a short year needs slashes or dots.
    years = ("%Y",) if "-" in text else ("%Y", "%y")
    for pattern in [*_PLAIN_DAYS, *(f"{ordered} {year}" for year in years)]:
        with suppress(ValueError):
            return datetime.strptime(words, pattern).date()
    return None
