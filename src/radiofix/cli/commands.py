"""Each command: its options, and the public function that they go to."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

import radiofix
from radiofix.cli import options

# In the order of the help.
__all__ = [  # noqa: RUF022
    "demo", "track", "calibrate", "evaluate", "steps", "convert", "check",
    "score", "visits", "report", "plot", "serve", "simulate",
]  # fmt: skip


def demo(output: options.Folder = Path("radiofix-demo")) -> None:
    """Simulate a store, track it, score every method and draw it."""
    print(radiofix.demo(output=output))


def simulate(
    kind: Annotated[Literal["store", "home"], Argument(help="The site to simulate.")],
    output: options.Folder,
    devices: Annotated[
        int | None, Option(metavar="N", help="Visitors: 40 in a store and 3 at home, by default.")
    ] = None,
    duration: Annotated[str, Option(metavar="TIME", help="How long to record.")] = "10m",
    seed: Annotated[int, Option(metavar="N", help="Picks the layout and the traffic.")] = 0,
) -> None:
    """Write a simulated site, its readings, their truth and a survey."""
    made = radiofix.simulate(kind, devices=devices, duration=duration, seed=seed, output=output)
    print(f"Wrote {len(made.readings):,} simulated readings, site, truth and survey to {output}.")


@options.reads_tables
def track(
    readings: options.Readings,
    site: options.Site = None,
    model: options.Model = None,
    output: options.Table = None,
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
    **reading: Any,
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
        motion=motion,
        **reading,
    )


@options.reads_tables
def calibrate(
    readings: options.Readings,
    output: Annotated[Path, options.output("The model to write.")],
    site: options.Site = None,
    truth: options.Truth = None,
    motion: options.Motion = None,
    method: Annotated[
        str, Option(metavar="NAME", help="bayes, lateration, gp, knn, forest or compound.")
    ] = "bayes",
    **reading: Any,
) -> None:
    """Learn a site from a survey, or from bare readings."""
    model = radiofix.calibrate(
        readings, site=site, truth=truth, method=method, output=output, motion=motion, **reading
    )
    print(model)


@options.reads_tables
def evaluate(
    readings: options.Readings,
    site: options.Site = None,
    truth: options.Truth = None,
    motion: options.Motion = None,
    as_json: options.Json = False,
    **reading: Any,
) -> None:
    """Score every method that fits a survey, on splits that do not leak."""
    found = radiofix.evaluate(readings, site=site, truth=truth, motion=motion, **reading)
    options.show(found, as_json=as_json)


@options.reads_tables
def steps(
    imu: Annotated[
        list[Path],
        Argument(
            metavar="IMU",
            help="Tables of time, ax, ay, az; phone traces; Sensor Logger zips or folders.",
        ),
    ],
    output: options.Table = None,
    **reading: Any,
) -> None:
    """Find steps, with their length and direction, in a phone's motion."""
    radiofix.steps(imu, output=output or sys.stdout.buffer, **reading)


@options.reads_tables
def convert(
    inputs: Annotated[
        list[Path],
        Argument(metavar="INPUT", help="Readings in any form, a plan or config, or a track."),
    ],
    output: Annotated[
        Path | None, options.output("Readings: .csv, .parquet. A site: .toml. PedPy: .txt.")
    ] = None,
    site: options.Site = None,
    pseudonymize: options.Pseudonymize = False,
    **reading: Any,
) -> None:
    """Write any input as a clean readings table, or a plan as a site file."""
    radiofix.convert(
        inputs, output=output or sys.stdout.buffer, site=site, pseudonymize=pseudonymize, **reading
    )


@options.reads_tables
def check(
    site: Annotated[
        Path, Option(metavar="FILE", help="A TOML site file, or a table of anchors: id, x, y.")
    ],
    readings: Annotated[
        list[Path] | None,
        Argument(metavar="[READINGS]", help="Ordinary traffic, to check the anchors against."),
    ] = None,
    output: Annotated[
        Path | None,
        options.output(
            "The picture of the accuracy to expect: .png, .svg or .pdf.",
            show_default="SITE-accuracy.png",
        ),
    ] = None,
    as_json: options.Json = False,
    **reading: Any,
) -> None:
    """Find mistakes in a site and faulty anchors, and draw the accuracy to expect."""
    picture = output or Path(f"{site.stem}-accuracy.png")
    checkup = radiofix.check(readings or None, site=site, output=picture, **reading)
    options.show(checkup, as_json=as_json)
    print(f"Drew the accuracy to expect in {picture}.", file=sys.stderr)


@options.reads_tables
def score(
    track: options.Track,
    truth: options.Truth = None,
    path: Annotated[
        Path | None, Option(metavar="FILE", help="The x, y vertices of the path that was walked.")
    ] = None,
    site: Annotated[
        Path | None, Option(metavar="FILE", help="The site whose time zone the truth's dates use.")
    ] = None,
    as_json: options.Json = False,
    **reading: Any,
) -> None:
    """Measure a track's error against the truth or a path."""
    scores = radiofix.score(track, truth=truth, path=path, site=site, **reading)
    options.show(scores, as_json=as_json)


@options.reads_tables
def plot(
    track: options.Track,
    output: Annotated[Path, options.output("A .png, .svg or .pdf file.")],
    site: options.Site = None,
    truth: options.Truth = None,
    device: options.Device = None,
    **reading: Any,
) -> None:
    """Draw a track on the floor plan."""
    radiofix.plot(track, site=site, truth=truth, devices=device, output=output, **reading)


def visits(
    track: options.Track,
    site: options.ZonedSite,
    output: options.Table = None,
    away_after: Annotated[
        str, Option(metavar="TIME", help="The longest gap in the track that a stay bridges.")
    ] = "120s",
) -> None:
    """List each device's stays in the site's zones."""
    radiofix.visits(track, site=site, output=output or sys.stdout.buffer, away_after=away_after)


def report(
    track: options.Track,
    site: options.ZonedSite,
    output: Annotated[Path, options.output("The .html file.")],
    device: options.Device = None,
) -> None:
    """Write a report to send: heat map, dwell, occupancy and flows."""
    radiofix.report(track, site=site, output=output, devices=device)


def serve(
    site: options.Site = None,
    model: options.Model = None,
    data: options.Data = Path("radiofix-data"),
    host: Annotated[str, Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", help="The port; 0 picks a free one.")] = 8750,
    mqtt: Annotated[
        str | None, Option(metavar="URL", help="A broker: mqtt://user@host or mqtts://.")
    ] = None,
    keep: Annotated[
        str | None, Option(metavar="TIME", help="Delete history older than this.")
    ] = None,
    demo: Annotated[bool, Option("--demo", help="Show a simulated store.")] = False,
) -> None:
    """Track readings as they arrive, and show them on a live map."""
    radiofix.serve(
        site=site, model=model, data=data, host=host, port=port, mqtt=mqtt, keep=keep, demo=demo
    )
