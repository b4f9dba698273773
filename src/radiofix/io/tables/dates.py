"""Dates as people spell them."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, timedelta
from typing import Literal

import polars as pl

from radiofix.errors import InputError
from radiofix.io.tables.table import Table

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
