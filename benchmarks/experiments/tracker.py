"""The default tracker: its error, and whether its radius tells the truth."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import polars as pl

import radiofix
from benchmarks.datasets import office, uji_ble
from benchmarks.experiments.measures import errors, with_interval
from benchmarks.tables import Table

SIMULATED_SEEDS = range(100, 105)
_STILL_FOLDS = 9
_SWEPT = ("shadow_lasts_s", "silence_weight", "turn", "slow_m_s", "prune")
_BASELINES = {"Lateration + Gaussian": "lateration", "Centroid + Gaussian": "centroid"}
_HOLDS = pl.col("error") <= pl.col("radius")


@dataclass(frozen=True)
class Case:
    name: str
    rows: pl.DataFrame  # the track, with each row's error
    baselines: dict[str, float]


def _tracked(readings: pl.DataFrame, truth: pl.DataFrame, **options: object) -> pl.DataFrame:
    return errors(radiofix.track(readings, at=truth, **options), truth)


def _baselines(
    readings: pl.DataFrame, truth: pl.DataFrame, site: radiofix.Site, live: bool = False
) -> dict[str, float]:
    options = {"site": site, "live": live, "smooth": "ema:0.15" if live else "gaussian"}
    return {
        name: _tracked(readings, truth, method=method, **options)["error"].mean()
        for name, method in _BASELINES.items()
    }


@cache
def office_model(*, obstacles: bool) -> radiofix.Model:
    return radiofix.calibrate(office.survey(), site=office.site(obstacles=obstacles))


def office_walk_cases() -> Iterator[Case]:
    truth, site = office.walk_truth(), office.site()
    for manner, sparse, live in (
        ("walks", False, False),
        ("walks, live", False, True),
        ("walks, sparse", True, False),
    ):
        readings = office.walk_readings(sparse=sparse)
        track = partial(_tracked, readings, truth, live=live)
        yield Case(
            f"office {manner}: anchors only",
            track(site=site),
            _baselines(readings, truth, site, live),
        )
        if manner == "walks":
            yield Case(f"office {manner}: survey", track(model=office_model(obstacles=False)), {})
        yield Case(
            f"office {manner}: survey and obstacles", track(model=office_model(obstacles=True)), {}
        )


def _each_second(readings: pl.DataFrame) -> pl.DataFrame:
    return (
        readings.select(pl.col("time").ceil(), "device", "x", "y").unique().sort("device", "time")
    )


def still_cases(*, live: bool = False) -> Iterator[Case]:
    site, still, track = office.site(), office.still_readings(), partial(_tracked, live=live)
    truth = _each_second(still)
    yield Case(
        "office, still: anchors only",
        track(still, truth, site=site),
        _baselines(still, truth, site, live),
    )
    points, parts = still["device"].unique().sort(), []
    survey = office.still_readings(300)
    for fold in range(_STILL_FOLDS):
        held = pl.col("device").is_in(points.shuffle(0)[fold::_STILL_FOLDS].implode())
        model = radiofix.calibrate(survey.filter(~held), site=site)
        parts.append(track(still.filter(held), truth.filter(held), model=model))
    yield Case("office, still: survey", pl.concat(parts), {})
    for name in ("geo", "lib"):
        site = uji_ble.site(name)
        train, test = (uji_ble.as_still_devices(name, scans) for scans in uji_ble.split(name))
        truth = _each_second(test)
        yield Case(
            f"`{name}`, still: anchors only",
            track(test, truth, site=site),
            _baselines(test, truth, site, live),
        )
        model = radiofix.calibrate(train, site=site)
        yield Case(f"`{name}`, still: survey", track(test, truth, model=model), {})


def _row(case: Case) -> dict[str, str]:
    rows = case.rows
    return {
        "Case": case.name,
        "Mean error": with_interval(rows, pl.col("error")),
        "Answered": f"{rows['error'].is_not_null().mean():.0%}",
        "Radius holds": with_interval(rows, _HOLDS, ".0%"),
        "Median radius / mean error": f"{rows['radius'].median() / rows['error'].mean():.2f}",
    } | {name: f"{error:.2f}" for name, error in case.baselines.items()}


def tracker_on_real_data() -> Table:
    """The default tracker on the office and on both BLE sites."""
    cases = [*office_walk_cases(), *still_cases()]
    holds = np.mean([case.rows.select(_HOLDS.mean()).item() for case in cases])
    return [*map(_row, cases), {"Case": "mean over the cases", "Radius holds": f"{holds:.1%}"}]


def still_devices_live() -> Table:
    """The still cases again, with no look ahead."""
    return [*map(_row, still_cases(live=True))]


def tracker_by_lag() -> Table:
    """The office's walks, live, with ever more hindsight."""
    track = partial(_tracked, office.walk_readings(sparse=False), office.walk_truth())
    knowns = {
        "Anchors only": {"site": office.site()},
        "Survey and obstacles": {"model": office_model(obstacles=True)},
    }
    table, unlagged = [], {}
    for lag in ("0s", "1s", "2s", "5s", "10s", "30s"):
        row = {"`--lag`": lag}
        for name, known in knowns.items():
            rows = track(lag=lag, **known)
            error = rows["error"].mean()
            row[name] = f"{error:.2f} ({error / unlagged.setdefault(name, error):.2f})"
            row[f"{name}: radius holds"] = f"{rows.select(_HOLDS.mean()).item():.0%}"
        table.append(row)
    return table


def tracker_sweep() -> Table:
    """The office's walks, with anchors only, and one parameter at a time halved and doubled."""
    track = partial(_tracked, office.walk_readings(sparse=False), office.walk_truth())
    table = []
    for name in _SWEPT:
        usual = getattr(radiofix.Parameters(), name)
        row = {"Parameter": f"`{name}`", "Default": f"{usual:g}"}
        for label, factor in (("Halved", 0.5), ("As it is", 1), ("Doubled", 2)):
            parameters = radiofix.Parameters(**{name: factor * usual})
            row[label] = f"{track(site=office.site(), parameters=parameters)['error'].mean():.2f}"
        table.append(row)
    return table


def tracker_in_simulation() -> Table:
    """The default tracker in five simulated stores and homes, at packet times and each second."""
    table = []
    for kind in ("store", "home"):
        sites = [radiofix.simulate(kind, seed=seed) for seed in SIMULATED_SEEDS]
        models = [radiofix.calibrate(made.survey, site=made.site) for made in sites]
        for surveyed, live in ((False, False), (False, True), (True, False), (True, True)):
            packets, seconds, baselines = [], [], []
            for seed, made, model in zip(SIMULATED_SEEDS, sites, models, strict=True):
                known = {"model": model} if surveyed else {"site": made.site}
                heard = made.readings.group_by("device").agg(first=pl.min("time"))
                present = made.truth.join(heard, "device").filter(
                    pl.col("time") >= pl.col("first"), pl.col("time") % 1 == 0
                )
                for rows, truth in ((packets, made.at_packets()), (seconds, present)):
                    track = _tracked(made.readings, truth, live=live, **known)
                    rows.append(
                        track.with_columns(
                            pl.col("device") + f"/{seed}", right=pl.col("floor") == truth["floor"]
                        )
                    )
                if not surveyed:
                    inside = made.at_packets().filter(~pl.col("device").str.starts_with("passer"))
                    baselines.append(_baselines(made.readings, inside, made.site, live))
            passer = pl.col("device").str.starts_with("passer")
            everyone, every_second = pl.concat(packets), pl.concat(seconds).filter(~passer)
            rows = everyone.filter(~passer)
            row = {
                "Case": f"{kind}{', live' * live}: {'survey' if surveyed else 'anchors and plan'}",
                "Mean error": with_interval(rows, pl.col("error")),
                "Radius holds": f"{rows.select(_HOLDS.mean()).item():.0%}",
                "Each second: error": f"{every_second['error'].mean():.2f}",
                "Each second: radius holds": f"{every_second.select(_HOLDS.mean()).item():.0%}",
            }
            row |= {
                name: f"{np.mean([b[name] for b in baselines]):.2f}"
                for name in _BASELINES
                if baselines
            }
            if kind == "store":
                row["Shoppers outside"] = f"{rows['x'].is_null().mean():.1%}"
                row["Passers-by inside"] = (
                    f"{everyone.filter(passer)['x'].is_not_null().mean():.1%}"
                )
            else:
                row["Floor right"] = f"{rows['right'].fill_null(False).mean():.1%}"
            table.append(row)
    return table


EXPERIMENTS = [
    tracker_on_real_data,
    still_devices_live,
    tracker_by_lag,
    tracker_sweep,
    tracker_in_simulation,
]
