"""The default tracker where anchors have no positions: lone scans, and walks in a mall."""

from functools import cache

import numpy as np
import polars as pl

import radiofix
from benchmarks.datasets import mall, surveys
from benchmarks.experiments.measures import errors, with_interval
from benchmarks.tables import Table
from radiofix.io.phones.trace import trace_table

_HOLDS = pl.col("error") <= pl.col("radius")


def lone_scan_rows(name: str, method: str = "bayes") -> pl.DataFrame:
    training, test = surveys.split(name)
    track = radiofix.track(test, model=radiofix.calibrate(training, method=method))
    place = test.select(pl.format("{},{}", "x", "y")).to_series()
    floor = test["floor"].cast(str) if "floor" in test else "0"
    return errors(track, test).with_columns(device=place, right=track["floor"] == floor)


def lone_scans() -> Table:
    """Mean error in metres on each survey's own test scans, each placed by itself."""
    table = []
    for name in surveys.NAMES:
        rows = lone_scan_rows(name)
        table.append(
            {
                "Survey": name,
                "Default": with_interval(rows, pl.col("error")),
                "Floor right": f"{rows['right'].mean():.1%}"
                if rows["floor"].n_unique() > 1
                else "",
                "Radius holds": with_interval(rows, _HOLDS, ".0%"),
            }
            | {
                f"`{m}`": f"{lone_scan_rows(name, m)['error'].mean():.2f}"
                for m in ("knn", "forest")
            }
        )
    return table


@cache
def mall_tables(floor: str) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """Return a floor's readings, waypoints and steps, so that its traces are parsed only once."""
    paths = mall.traces(floor)
    readings, truth = (
        pl.concat(trace_table(path.read_bytes(), str(path), kind) for path in paths)
        for kind in ("readings", "truth")
    )
    # A row of no length at each end tells when the motion was being recorded.
    ends = readings.group_by("device").agg(time=pl.concat_list(pl.min("time"), pl.max("time")))
    ends = ends.explode("time").with_columns(length=0.0, dx=0.0, dy=0.0)
    return readings, truth, pl.concat([radiofix.steps(paths), ends], how="diagonal")


def mall_rows(floor: str, fold: int, cases: list[str]) -> dict[str, pl.DataFrame]:
    readings, truth, steps = mall_tables(floor)
    tested = pl.col("device").is_in([path.stem for path in mall.fold(floor, fold)[1]])
    site = mall.site(floor, shops=True)
    model = radiofix.calibrate(readings.filter(~tested), site=site, truth=truth, motion=steps)
    test, waypoints = readings.filter(tested), truth.filter(tested)
    options = {
        "no steps": {},
        "steps, no shops": {"motion": steps, "site": mall.site(floor, shops=False)},
        "steps": {"motion": steps},
        "steps, live": {"motion": steps, "live": True},
    }
    rows = {
        c: errors(radiofix.track(test, model=model, at=waypoints, **options[c]), waypoints)
        for c in cases
    }
    return rows | {"knn": errors(_knn_at(test, model, waypoints), waypoints)}


def _knn_at(readings: pl.DataFrame, model: radiofix.Model, waypoints: pl.DataFrame) -> pl.DataFrame:
    """Return weighted k-NN's fixes, interpolated to the waypoints' times."""
    scans = (
        radiofix.track(readings, model=model, method="knn")
        .drop_nulls("x")
        .partition_by("device", as_dict=True)
    )
    parts = []
    for (device,), asked in waypoints.partition_by("device", as_dict=True).items():
        own = scans.get((device,))
        xy = {
            axis: np.interp(asked["time"], own["time"], own[axis]) if own is not None else None
            for axis in "xy"
        }
        parts.append(asked.with_columns(**xy).cast({"x": float, "y": float}))
    return pl.concat(parts)


def mall_walks() -> Table:
    """Mean error in metres at the waypoints of both floors, over all four folds."""
    cases = ["no steps", "steps, no shops", "steps", "steps, live"]
    folds = {floor: [mall_rows(floor, fold, cases) for fold in range(4)] for floor in mall.FLOORS}
    table = []
    for case in ["knn", *cases]:
        floors = {floor: pl.concat(rows[case] for rows in own) for floor, own in folds.items()}
        rows = pl.concat(floors.values())
        knn = pl.concat(each["knn"] for own in folds.values() for each in own)["error"]
        row = {"Method": "weighted k-NN" if case == "knn" else f"default: {case}"}
        row |= {f"`{floor}`": f"{own['error'].mean():.2f}" for floor, own in floors.items()}
        row["Both"] = with_interval(rows, pl.col("error"))
        row["Share of k-NN's"] = (
            f"{rows['error'].mean() / knn.filter(rows['error'].is_not_null()).mean():.2f}"
        )
        row["Answered"] = f"{rows['error'].is_not_null().mean():.0%}"
        table.append(
            row
            | (
                {}
                if case == "knn"
                else {"Radius holds": f"{rows.select(_HOLDS.mean()).item():.0%}"}
            )
        )
    return table


EXPERIMENTS = [lone_scans, mall_walks]
