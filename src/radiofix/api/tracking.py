"""Readings to positions."""

from collections.abc import Mapping
from concurrent.futures import Executor
from typing import Any, overload

import polars as pl

from radiofix.api.cluster import workers
from radiofix.api.inputs import ModelSource, SiteSource, model_from, steps_for
from radiofix.api.jobs import Job
from radiofix.api.pseudonyms import under_pseudonyms
from radiofix.clocks.alignment import warn_of_strays, without_strays
from radiofix.data.durations import Duration, lag_seconds, seconds
from radiofix.data.packets import WINDOW_S
from radiofix.data.presence import AWAY_AFTER_S
from radiofix.errors import InputError
from radiofix.io.files import Sources
from radiofix.io.formats import listed
from radiofix.io.output import TABLE_SUFFIXES, Output, check_output, deliver
from radiofix.io.positions import read_times
from radiofix.io.readings import UnknownAnchors, read_readings
from radiofix.io.tables.times import DateOrder, ReadOptions, TimeUnit
from radiofix.lateration.post_filters import Ema, smoother_named
from radiofix.methods.choice import MOTION_METHODS, Settings, method_named
from radiofix.tracker.parameters import DEFAULTS, Parameters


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
    at: Sources | None = None,
    live: bool = False,
    lag: Duration | None = None,
    motion: Sources | None = None,
    cluster: str | None = None,
    executor: Executor | None = None,
    away_after: Duration = AWAY_AFTER_S,
    window: Duration = WINDOW_S,
    exponent: float | None = None,
    per_anchor: bool = False,
    gate: float | None = None,
    pseudonymize: bool = False,
    time_unit: TimeUnit | None = None,
    date_order: DateOrder | None = None,
    columns: Mapping[str, str] | None = None,
    parameters: Parameters = DEFAULTS,
) -> pl.DataFrame | None:
    """Turn readings into a track: `time, device, x, y, floor, radius, zone, silence`.

    Args:
        readings: Paths or data frames with `time, device, anchor, rssi` and optionally `packet`.
        site: A site file, a table of anchors or a `Site`. It wins over the model's own.
        model: What `calibrate` learned, or its file.
        output: A `.csv` or `.parquet` path, or a binary stream. Without it the track is returned.
        method: `bayes`, `lateration`, `gp`, `centroid`, `knn`, `forest` or `compound`. By default
            the model's, or `bayes`.
        smooth: `ema`, `gaussian` or `savgol`, or one with settings, such as `gaussian:10s`.
        every: The interval between rows while a device is present.
        at: A table of `time[, device]`, which gets exactly one row for each of its own.
        live: Use nothing later than each row's own time.
        lag: Live, but each row uses readings up to this much later.
        motion: IMU samples or steps. A phone recording among the readings brings its own.
        cluster: The address of a Dask scheduler, whose workers do the tracking.
        executor: Any `concurrent.futures.Executor` for that, or a Dask `Client`.
        away_after: The silence after which a device has left.
        window: The longest that one packet's readings may be apart.
        exponent: The path-loss exponent for lateration; the model's, or 2, by default.
        per_anchor: Use the model's regression for each anchor instead of the site's.
        gate: The variance, in dB², under which `gp` uses a link.
        pseudonymize: Name devices by a keyed hash, and add a column `randomised`.
        time_unit: The unit of a numeric time that is not an epoch.
        date_order: How to read a date such as 01/02/2024.
        columns: The names that columns have in the input, such as `{"x": "LONGITUDE"}`.
        parameters: The default tracker's tuned values, for experiments.
    """
    check_output(output, [readings, site, model, at, motion], TABLE_SUFFIXES)
    if every is not None and at is not None:
        raise InputError("Give either --every or --at, not both.")
    interval_s = None if every is None else seconds(every, "--every")
    away_after_s = seconds(away_after, "--away-after")
    smoother = None if smooth is None else smoother_named(smooth)
    live = live or lag is not None
    if live and smoother and not isinstance(smoother, Ema):
        raise InputError(f"The {smooth} smoother looks ahead, so it cannot run --live. Use ema.")
    known = model_from(site, model, columns)
    settings = Settings(
        method=method_named(method or known.method),
        live=live,
        away_after_s=away_after_s,
        window_s=seconds(window, "--window"),
        exponent=exponent,
        per_anchor=per_anchor,
        gate=gate,
        lag_s=lag_seconds(lag),
        parameters=parameters,
    )
    known = known.used_by(settings.method)
    options = ReadOptions(known.site.timezone, time_unit, date_order, columns or {})
    layout = known.layout()
    if motion is not None and settings.method not in MOTION_METHODS:
        raise InputError(f"--motion is for --method {' or '.join(MOTION_METHODS)}.")
    times = None if at is None else read_times(at, options)
    readings = listed(readings)
    with workers(cluster, executor) as spread:
        unknown = UnknownAnchors(known.anchor_ids, expected=bool(known.survey))
        recording = read_readings(readings, options, unknown, align_clocks=not live)
        if live and not recording.untimed_scans:
            recording = without_strays(recording, warn_of_strays)
        if recording.untimed_scans and (times or interval_s):
            raise InputError("Scans without time get a row each, so --at and --every do not apply.")
        steps = steps_for(readings, motion, options) if settings.method in MOTION_METHODS else None
        job = Job(settings, known, layout, smoother, interval_s, spread)
        parts = job.tables(recording, steps, times)
        if pseudonymize:
            parts = under_pseudonyms(parts, reorder=not (times or recording.untimed_scans))
        return deliver(parts, output)
