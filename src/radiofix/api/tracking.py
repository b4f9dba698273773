"""Readings to positions."""

from typing import Any, overload

import numpy as np
import polars as pl

from radiofix.api.inputs import ModelSource, SiteSource, model_from
from radiofix.core.durations import Duration, seconds
from radiofix.core.errors import InputError, counted, log
from radiofix.core.fixes import Fixes, Moments
from radiofix.core.ids import Labels
from radiofix.core.layout import Layout
from radiofix.core.packets import WINDOW_S
from radiofix.core.positions import Times
from radiofix.core.presence import AWAY_AFTER_S, Presence
from radiofix.core.readings import Readings
from radiofix.core.site import Site
from radiofix.core.zones import zone_map
from radiofix.formats.output import TABLE_SUFFIXES, Output, check_output, deliver
from radiofix.formats.positions import id_column, read_times
from radiofix.formats.readings import read_readings
from radiofix.formats.sources import Source, Sources, listed
from radiofix.formats.times import DateOrder, Dialect, TimeUnit
from radiofix.formats.tracks import present_rows, track_table
from radiofix.methods.choice import Settings, method_named, prepare
from radiofix.methods.running import Run
from radiofix.methods.smoothers import Ema, smoother_named


@overload
def track(readings: Sources, *, output: None = None, **options: Any) -> pl.DataFrame: ...
@overload
def track(readings: Sources, *, output: Output, **options: Any) -> None: ...
def track(  # type: ignore[misc]
    readings: Sources,
    *,
    site: SiteSource | None = None,
    model: ModelSource | None = None,
    output: Output | None = None,
    method: str | None = None,
    smooth: str | None = None,
    every: Duration | None = None,
    at: Source | None = None,
    live: bool = False,
    away_after: Duration = AWAY_AFTER_S,
    window: Duration = WINDOW_S,
    exponent: float | None = None,
    per_anchor: bool = False,
    gate: float | None = None,
    time_unit: TimeUnit | None = None,
    date_order: DateOrder | None = None,
) -> pl.DataFrame | None:
    """Turn readings into a track: `time, device, x, y, floor, radius, zone`.

    Args:
        readings: Paths or data frames with `time, device, anchor, rssi` and optionally `packet`.
        site: A site file, a table of anchors or a `Site`. It wins over the model's own.
        model: What `calibrate` learned, or its file.
        output: A `.csv` or `.parquet` path, or a binary stream. Without it the track is returned.
        method: `bayes`, `lateration`, `gp` or `centroid`; the model's, or `bayes`, by default.
        smooth: `ema`, `gaussian` or `savgol`, or one with settings, such as `gaussian:10s`.
        every: The interval between rows while a device is present.
        at: A table of `time[, device]`, which gets exactly one row for each of its own.
        live: Use nothing later than each row's own time.
        away_after: The silence after which a device has left.
        window: The longest that one packet's readings may be apart.
        exponent: The path-loss exponent for lateration; the model's, or 2, by default.
        per_anchor: Use the model's regression for each anchor instead of the site's.
        gate: The variance, in dB², under which `gp` uses a link.
        time_unit: The unit of a numeric time that is not an epoch.
        date_order: How to read a date such as 01/02/2024.
    """
    check_output(output, [*listed(readings), site, model, at], TABLE_SUFFIXES)
    if every is not None and at is not None:
        raise InputError("Give either --every or --at, not both.")
    interval_s = None if every is None else seconds(every, "--every")
    away_after_s = seconds(away_after, "--away-after")
    smoother = None if smooth is None else smoother_named(smooth)
    if live and smoother and not isinstance(smoother, Ema):
        raise InputError(f"The {smooth} smoother looks ahead, so it cannot run --live. Use ema.")
    known = model_from(site, model)
    settings = Settings(
        method=method_named(method or known.method),
        live=live,
        away_after_s=away_after_s,
        window_s=seconds(window, "--window"),
        exponent=exponent,
        per_anchor=per_anchor,
        gate=gate,
    )
    layout = Layout.of(known.site)
    dialect = Dialect(timezone=known.site.timezone, time_unit=time_unit, date_order=date_order)
    times = None if at is None else read_times(at, dialect)
    recording = read_readings(readings, dialect, anchor_ids=layout.anchor_ids)
    heard = recording.readings.split_at(away_after_s)
    presence = Presence.of(heard, away_after_s=away_after_s, live=live)
    run = Run(
        method=prepare(settings, known, layout, heard),
        smoother=smoother,
        zones=zone_map(known.site),
        interval_s=interval_s,
    )
    if times is not None:
        return deliver([_at_times(run, heard, presence, times, known.site)], output)
    devices = heard.stay_devices
    parts = (
        present_rows(fixes, devices[span], known.site, dated=recording.dated)
        for span, fixes in run.over(heard, presence)
    )
    return deliver(parts, output)


def _at_times(
    run: Run, heard: Readings, presence: Presence, times: Times, site: Site
) -> pl.DataFrame:
    codes = times.device_in(heard.device_ids)
    asked, rows = presence.at(codes, times.time)
    if absent := len(codes) - len(rows):
        log.warning(
            f"{times.source}: {counted(absent, 'row')} of {len(codes):,} ask for a device that was "
            "not heard around that time, and get no position."
        )
    answer = np.full(len(codes), -1)
    answer[rows] = np.arange(len(rows))
    fixes = Fixes.joined([part for _, part in run.over(heard, presence, asked)])
    fixes = fixes.taken(answer, Moments(times.time, np.array([0, len(codes)])))
    device = id_column("device", times.device or Labels(heard.device_ids, codes))
    return track_table(fixes, device, site, dated=times.dated)
