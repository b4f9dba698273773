"""The commands that learn a site and place devices in it."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

import radiofix
from radiofix.cli import options


def track(
    readings: options.Readings,
    site: options.Site = None,
    model: options.Model = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="A .csv or .parquet file, not the screen."),
    ] = None,
    method: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="bayes (the default), lateration, gp, centroid, knn, forest or compound.",
        ),
    ] = None,
    smooth: Annotated[
        str | None,
        Option(metavar="NAME", help="ema, gaussian or savgol; or with a setting: gaussian:10s."),
    ] = None,
    every: Annotated[
        str | None, Option(metavar="TIME", help="A row this often while a device is present.")
    ] = None,
    at: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="A row for each row of this: time[, device]."),
    ] = None,
    live: Annotated[bool, Option("--live", help="Use nothing later than each row's time.")] = False,
    lag: Annotated[
        str | None, Option(metavar="TIME", help="Live, but with readings up to this much later.")
    ] = None,
    motion: options.Motion = None,
    cluster: Annotated[
        str | None, Option(metavar="ADDRESS", help="A Dask scheduler, such as tcp://host:8786.")
    ] = None,
    away_after: Annotated[
        str, Option(metavar="TIME", help="The silence after which a device has left.")
    ] = "120s",
    window: Annotated[
        str, Option(metavar="TIME", help="The longest that one packet's readings are apart.")
    ] = "2s",
    exponent: Annotated[
        float | None, Option(metavar="N", help="Lateration's exponent: the model's, or else 2.")
    ] = None,
    per_anchor: Annotated[
        bool, Option("--per-anchor", help="Laterate with the model's regression for each anchor.")
    ] = False,
    gate: Annotated[
        float | None, Option(metavar="DB2", help="The variance under which gp uses a link.")
    ] = None,
    pseudonymize: options.Pseudonymize = False,
    time_unit: options.TimeUnit = None,
    date_order: options.DateOrder = None,
    column: options.Column = None,
) -> None:
    """Turn readings into positions."""
    radiofix.track(
        readings,
        site=site,
        model=model,
        output=output or sys.stdout.buffer,
        method=method,
        smooth=smooth,
        every=every,
        at=at,
        live=live,
        lag=lag,
        cluster=cluster,
        away_after=away_after,
        window=window,
        exponent=exponent,
        per_anchor=per_anchor,
        gate=gate,
        pseudonymize=pseudonymize,
        time_unit=time_unit,
        date_order=date_order,
        columns=options.columns(column),
        motion=motion,
    )


def calibrate(
    readings: options.Readings,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The model to write.")],
    site: options.Site = None,
    truth: options.Truth = None,
    motion: options.Motion = None,
    method: Annotated[
        str, Option(metavar="NAME", help="bayes, lateration, gp, knn, forest or compound.")
    ] = "bayes",
    time_unit: options.TimeUnit = None,
    date_order: options.DateOrder = None,
    column: options.Column = None,
) -> None:
    """Learn a site from a survey, or from bare readings."""
    model = radiofix.calibrate(
        readings,
        site=site,
        truth=truth,
        method=method,
        output=output,
        time_unit=time_unit,
        date_order=date_order,
        columns=options.columns(column),
        motion=motion,
    )
    print(model)


def evaluate(
    readings: options.Readings,
    site: options.Site = None,
    truth: options.Truth = None,
    motion: options.Motion = None,
    as_json: options.Json = False,
    time_unit: options.TimeUnit = None,
    date_order: options.DateOrder = None,
    column: options.Column = None,
) -> None:
    """Score every method that fits a survey, on splits that do not leak."""
    found = radiofix.evaluate(
        readings,
        site=site,
        truth=truth,
        motion=motion,
        time_unit=time_unit,
        date_order=date_order,
        columns=options.columns(column),
    )
    options.show(found, as_json=as_json)
