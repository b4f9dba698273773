"""The compound-fingerprint paper's experiments, on the two BLE sites."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

import radiofix
from benchmarks.datasets import uji_ble
from benchmarks.datasets.uji_ble import Name
from benchmarks.tables import Table
from radiofix.data.scans import Fingerprints, Scans
from radiofix.fingerprints.compound import CompoundForest, pairs
from radiofix.fingerprints.forest import Forest, usable
from radiofix.kernels.arrays import Floats, Ints

SITES: tuple[Name, ...] = ("geo", "lib")
_FOLDS = 10
_BEACON_COUNTS = (3, 6, 10, 16, 22)
_TOLERANCES_M = (0.5, 1, 2, 3, 5)
_SHORT_M, _NOISE_M = 3.0, 0.3
_PARTNERS = 3  # for each test scan
_FEW_TREES = 30  # where many forests are grown
_SINGLE, _COMPOUND = "Single forest", "Compound forest"


def _fingerprints(table: pl.DataFrame, beacons: list[str]) -> Fingerprints:
    return usable(
        Fingerprints(
            scans=Scans.from_dense(table.select(beacons).to_numpy()),
            xy=table.select("x", "y").to_numpy(order="c"),
            floor=np.zeros(len(table), np.int32),
            stay=np.arange(len(table), dtype=np.int32),
        )
    )


@dataclass(frozen=True)
class Trial:
    """Pairs of test scans. No scan is its own partner, and none was trained on."""

    test: Fingerprints
    now: Ints
    earlier: Ints
    displacement: Floats

    @classmethod
    def of(cls, test: Fingerprints, *, short: bool) -> "Trial":
        rng = np.random.default_rng(0)
        now = np.tile(np.arange(len(test.xy)), _PARTNERS)
        allowed = now[:, None] != np.arange(len(test.xy))
        if short:
            allowed &= np.linalg.norm(test.xy[now, None] - test.xy, axis=2) <= _SHORT_M
        earlier = (rng.random(allowed.shape) * allowed).argmax(axis=1)
        noise = rng.normal(0, _NOISE_M if short else 0, (len(now), 2))
        return cls(test, now, earlier, test.xy[now] - test.xy[earlier] + noise)

    def errors(self, xy: Floats) -> Floats:
        return np.linalg.norm(xy[: len(self.now)] - self.test.xy[self.now], axis=1)

    def forests(self, model: CompoundForest) -> dict[str, Floats]:
        count = len(self.now)
        scans = self.test.scans.rows(np.r_[self.now, self.earlier])
        given = (
            np.r_[count + np.arange(count), np.full(count, -1)],
            np.tile(self.displacement, (2, 1)),
        )
        return {
            _SINGLE: self.errors(model.single.locate(scans)[0]),
            f"{_COMPOUND}, one way": self.errors(model.locate(scans, *given, both_ways=False)[0]),
            _COMPOUND: self.errors(model.locate(scans, *given)[0]),
        }


def _rmse(errors: Floats) -> float:
    return float(np.sqrt(np.mean(errors**2)))


def _ratios(errors: dict[str, Floats]) -> dict[str, str]:
    single = _rmse(errors[_SINGLE])
    return {name: f"{_rmse(e):.2f} ({_rmse(e) / single:.2f})" for name, e in errors.items()}


def _displacement_alone(train: Fingerprints, trial: Trial, *, short: bool) -> Floats:
    now, earlier = pairs(train, all_pairs=not short)
    moved = (train.xy[now] - train.xy[earlier]).astype(np.float32)
    forest = Forest.grow(moved, train.xy[now], train.floor[now], trees=_FEW_TREES)
    return trial.errors(forest.predict(trial.displacement.astype(np.float32))[0])


def _default_method(name: Name, trial: Trial) -> Floats:
    """Hand each pair to the default tracker as a device with two scans and one step."""
    beacons, (train, test) = uji_ble.beacons(name), uji_ble.split(name)
    model = radiofix.calibrate(train.select(*beacons, "x", "y"))
    device = pl.Series([f"pair-{i:05}" for i in range(len(trial.now))])
    scans = pl.concat(
        test.select(beacons)[rows].with_columns(time=pl.lit(time), device=device)
        for rows, time in ((trial.earlier, 0.0), (trial.now, 3.0))
    )
    dx, dy = trial.displacement.T
    steps = pl.DataFrame(
        {"time": 1.5, "device": device, "length": np.hypot(dx, dy), "dx": dx, "dy": dy}
    )
    times = pl.DataFrame({"time": 3.0, "device": device})
    track = radiofix.track(scans, model=model, motion=steps, at=times)
    return trial.errors(track.sort("device").select("x", "y").to_numpy())


def _split(name: Name, beacons: int | None = None) -> Iterator[Fingerprints]:
    return (_fingerprints(part, uji_ble.beacons(name)[:beacons]) for part in uji_ble.split(name))


@cache
def unknown_points(name: Name, *, short: bool) -> tuple[Trial, dict[str, Floats]]:
    train, test = _split(name)
    trial = Trial.of(test, short=short)
    errors = trial.forests(CompoundForest.fit(train, all_pairs=not short))
    return trial, errors | {"Displacement alone": _displacement_alone(train, trial, short=short)}


def compound_at_known_points() -> Table:
    """RMSE in metres, and over the single forest's: ten folds of the training scans."""
    table = []
    for name in SITES:
        every, _ = _split(name)
        fold = np.random.default_rng(0).permutation(len(every.xy)) % _FOLDS
        found = []
        for k in range(_FOLDS):
            train, test = (every.rows(np.flatnonzero(part)) for part in (fold != k, fold == k))
            model = CompoundForest.fit(train, all_pairs=True, trees=_FEW_TREES)
            found.append(Trial.of(test, short=False).forests(model))
        pooled = {method: np.concatenate([one[method] for one in found]) for method in found[0]}
        table.append({"Site": name, **_ratios(pooled)})
    return table


def compound_at_unknown_points() -> Table:
    """RMSE in metres, and over the single forest's, at points that the survey left out."""
    rows: dict[str, dict[str, str]] = {}
    for name in SITES:
        for short in (False, True):
            trial, errors = unknown_points(name, short=short)
            errors = errors | {"Default method": _default_method(name, trial)}
            column = f"{name}, {'short and noisy' if short else 'exact'}"
            for method, figure in _ratios(errors).items():
                rows.setdefault(method, {"Method": method})[column] = figure
    return list(rows.values())


def compound_by_beacon_count() -> Table:
    """RMSE in metres at unknown points with exact displacements: single / compound forest."""
    table = []
    for name in SITES:
        row = {"Site": name}
        for count in _BEACON_COUNTS:
            train, test = _split(name, count)
            model = CompoundForest.fit(train, all_pairs=True, trees=_FEW_TREES)
            errors = Trial.of(test, short=False).forests(model)
            row[f"{count} beacons"] = (
                f"{_rmse(errors[_SINGLE]):.2f} / {_rmse(errors[_COMPOUND]):.2f}"
            )
        table.append(row)
    return table


def compound_cumulative_accuracy() -> Table:
    """The share of estimates within each distance, at unknown points."""
    table = []
    for name in SITES:
        exact, short = (unknown_points(name, short=short)[1] for short in (False, True))
        for method, errors in (
            (_SINGLE, exact[_SINGLE]),
            (f"{_COMPOUND}, exact", exact[_COMPOUND]),
            (f"{_COMPOUND}, short and noisy", short[_COMPOUND]),
        ):
            shares = {f"{limit} m": f"{np.mean(errors <= limit):.0%}" for limit in _TOLERANCES_M}
            table.append({"Site": name, "Method": method, **shares})
    return table


EXPERIMENTS = [
    compound_at_known_points,
    compound_at_unknown_points,
    compound_by_beacon_count,
    compound_cumulative_accuracy,
]
