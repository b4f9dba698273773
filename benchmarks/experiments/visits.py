"""Visits and dwell against the truth, in simulated stores."""

import numpy as np
import polars as pl
import shapely

import radiofix
from benchmarks.experiments.tracker import SIMULATED_SEEDS
from benchmarks.tables import Table

_BUSIEST, _LASTING_S = 10, 5.0
_COLUMNS = {"dwell": "Total dwell", "visits": "Visits", "lasting": "Visits of 5 s or more"}


def point_in_polygon(track: pl.DataFrame, site: radiofix.Site) -> pl.DataFrame:
    """Return `zone, seconds` for each visit, taking every row at its word."""
    rows = track.drop_nulls("x").sort("device", "time")
    zone = np.full(len(rows), None)
    for each in site.zones:
        zone[shapely.contains_xy(shapely.Polygon(each.outline), rows["x", "y"].to_numpy())] = (
            each.id
        )
    rows = rows.with_columns(
        zone=pl.Series(zone.tolist(), dtype=pl.String),
        seconds=-pl.col("time").diff(-1).over("device"),
    )
    runs = rows.group_by(pl.struct("device", "zone").rle_id()).agg(
        pl.first("zone"), pl.sum("seconds")
    )
    return runs.drop_nulls("zone")


def _by_zone(visits: pl.DataFrame) -> pl.DataFrame:
    lasting = (pl.col("seconds") >= _LASTING_S).sum()
    return visits.group_by("zone").agg(dwell=pl.sum("seconds"), visits=pl.len(), lasting=lasting)


def relative_errors(store: radiofix.Simulation) -> dict[str, pl.DataFrame]:
    """Return, by method, the relative errors in the ten busiest zones."""
    site = store.site
    true = _by_zone(point_in_polygon(store.truth, site)).sort("dwell").tail(_BUSIEST)
    smoothed = radiofix.track(store.readings, site=site, method="lateration", smooth="gaussian")
    found = {
        "`visits`, default track": radiofix.visits(
            radiofix.track(store.readings, site=site), site=site
        ),
        "`visits`, smoothed lateration": radiofix.visits(smoothed, site=site),
        "point-in-polygon, smoothed lateration": point_in_polygon(smoothed, site),
    }
    errors = [(pl.col(f"{c}_right") / pl.col(c) - 1).abs().alias(c) for c in _COLUMNS]
    return {
        name: true.join(_by_zone(visits), on="zone").select(errors)
        for name, visits in found.items()
    }


def visit_accuracy() -> Table:
    """Mean and worst error in the ten busiest zones of five simulated stores."""
    made = (radiofix.simulate("store", devices=200, duration="1h", seed=s) for s in SIMULATED_SEEDS)
    stores, table = list(map(relative_errors, made)), []
    for method in stores[0]:
        errors = pl.concat(store[method] for store in stores)
        figures = {
            name: f"{errors[c].mean():.1%} (worst {errors[c].max():.0%})"
            for c, name in _COLUMNS.items()
        }
        table.append({"Method": method} | figures)
    return table


EXPERIMENTS = [visit_accuracy]
