"""The lateration paper's experiments, on the office and in the simulated store."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import polars as pl

import radiofix
from benchmarks.datasets import office
from benchmarks.experiments.measures import errors, with_interval
from benchmarks.tables import Table
from radiofix.api.demonstration import PAPER_METHODS as METHODS
from radiofix.simulation.scenario import simulate_route

STORE_SEEDS = range(100, 105)


@dataclass(frozen=True)
class Setting:
    """The paper's two data sets at one site: fixed points, and walks along a known path."""

    model: radiofix.Model
    fixed: pl.DataFrame
    walks: pl.DataFrame
    truth: pl.DataFrame
    path: pl.DataFrame

    def at_fixed_points(self, **options: Any) -> radiofix.Scores:
        return radiofix.score(
            radiofix.track(self.fixed, model=self.model, **options), truth=self.fixed
        )

    def walked(self, **options: Any) -> tuple[radiofix.Scores, radiofix.Scores]:
        """Return the scores against the path, and against the truth."""
        track = radiofix.track(self.walks, model=self.model, **options)
        paths = self.path.partition_by("part", as_dict=True)
        # Each walk is held to its own path only.
        docas = [radiofix.score(track.filter(device=d), path=p) for (d,), p in paths.items()]
        return _pooled(docas), radiofix.score(track, truth=self.truth)


def _pooled(parts: list[radiofix.Scores]) -> radiofix.Scores:
    counts = np.array([part.rows - part.missing for part in parts])
    means = np.array([part.doca_mean for part in parts])
    mean = np.average(means, weights=counts)
    variance = np.average([p.doca_variance for p in parts] + (means - mean) ** 2, weights=counts)
    return radiofix.Scores(rows=counts.sum(), doca_mean=mean, doca_variance=variance)


@cache
def _office() -> list[Setting]:
    model = radiofix.calibrate(office.survey(), site=office.site(), method="lateration")
    truth = office.walk_truth()
    path = truth.select("x", "y", part="device")
    return [Setting(model, office.still_readings(), office.walk_readings(), truth, path)]


@cache
def _stores() -> list[Setting]:
    routes = [simulate_route(seed=seed) for seed in STORE_SEEDS]
    return [
        Setting(
            radiofix.calibrate(route.survey, site=route.site, method="lateration"),
            route.survey,
            route.readings,
            route.truth,
            route.path.with_columns(part=pl.lit("walker")),
        )
        for route in routes
    ]


def _mean(scores: list[Any], figure: str) -> str:
    return f"{np.mean([getattr(each, figure) for each in scores]):.2f}"


def office_walks() -> Table:
    """Mean error in metres at every packet time of the nine walks, with no calibration."""
    truth, table = office.walk_truth(), []
    for name, options in METHODS.items():
        row = {"Method": name}
        for column, sparse in (("Every packet", False), ("Sparse", True)):
            readings = office.walk_readings(sparse=sparse)
            rows = errors(radiofix.track(readings, site=office.site(), at=truth, **options), truth)
            row[column] = with_interval(rows, pl.col("error"))
            row[f"{column}, answered"] = f"{rows['error'].is_not_null().mean():.0%}"
        table.append(row)
    return table


def regression() -> Table:
    """The path-loss regression, and the mean error on walks of lateration + Gaussian using it."""
    table = []
    for name, settings in (("office", _office()), ("simulated store", _stores())):
        fits = [setting.model.path_loss.site for setting in settings]
        row = {"Site": name, "Exponent": _mean(fits, "exponent"), "R²": _mean(fits, "r_squared")}
        uses = {"Exponent 2": {"exponent": 2}, "Site's": {}, "Each anchor's": {"per_anchor": True}}
        for column, options in uses.items():
            walks = [setting.walked(smooth="gaussian", **options)[1] for setting in settings]
            row[column] = _mean(walks, "mean")
        table.append(row)
    return table


def exponent_sweep() -> Table:
    """Per-packet accuracy (m) and precision (m²) at the fixed points, by exponent."""
    table = []
    for exponent in (1.0, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0, 5.0):
        row = {"Exponent": f"{exponent}"}
        for name, settings in (("Office", _office()), ("Store", _stores())):
            scores = [setting.at_fixed_points(exponent=exponent) for setting in settings]
            row |= {
                f"{name} {figure}": _mean(scores, figure) for figure in ("accuracy", "precision")
            }
        table.append(row)
    return table


def _smoothers(settings: list[Setting]) -> Table:
    table = []
    for name, options in METHODS.items():
        fixed = [setting.at_fixed_points(**options) for setting in settings]
        paths, walks = zip(*(setting.walked(**options) for setting in settings), strict=True)
        table.append(
            {
                "Method": name,
                "Accuracy": _mean(fixed, "accuracy"),
                "Precision": _mean(fixed, "precision"),
                "DOCA mean": _mean(paths, "doca_mean"),
                "DOCA variance": _mean(paths, "doca_variance"),
                "Mean error, walking": _mean(walks, "mean"),
                "Fixes": f"{np.mean([path.rows for path in paths]):,.0f}",
            }
        )
    return table


def office_smoothers() -> Table:
    """The paper's tables 2 and 3 on the office, with the regression's exponent."""
    return _smoothers(_office())


def store_smoothers() -> Table:
    """The paper's tables 2 and 3 in five simulated stores, with the regression's exponent."""
    return _smoothers(_stores())


def sampling_rate() -> Table:
    """The GP on the walks, sampled more and more often (the paper's figure 2b)."""
    table = []
    for every in ("10s", "5s", "2s", "1s", "500ms", "100ms"):
        row = {"Every": every}
        for name, settings in (("Office", _office()), ("Store", _stores())):
            paths, walks = zip(*(s.walked(method="gp", every=every) for s in settings), strict=True)
            row[f"{name} fixes"] = f"{np.mean([path.rows for path in paths]):,.0f}"
            row[f"{name} DOCA"] = _mean(paths, "doca_mean")
            row[f"{name} error"] = _mean(walks, "mean")
        table.append(row)
    return table


EXPERIMENTS = [
    office_walks,
    regression,
    exponent_sweep,
    office_smoothers,
    store_smoothers,
    sampling_rate,
]
