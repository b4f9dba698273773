"""What someone would write without radiofix, with the fastest libraries for it.

Each takes a folder of inputs and returns its seconds, from file to result, with imports done.
None checks its input, so they do less than radiofix does.
"""

import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl
import shapely

import radiofix
from benchmarks.timings.clock import best_seconds
from tests import oracles

Peer = Callable[[Path], float]
_SCIPY_PACKETS = 300


def _timed(work: Callable[[Path], object]) -> Peer:
    return cache(lambda folder: best_seconds(partial(work, folder), budget_s=0.1, runs=2))


def reading(name: str) -> Peer:
    return _timed(lambda folder: pl.read_csv(folder / name))


@cache
def _anchors(folder: Path) -> pl.DataFrame:
    anchors = radiofix.read_site(folder / "site.toml").anchors
    rows = [(a.id, a.x, a.y, a.z) for a in anchors]
    return pl.DataFrame(rows, ["anchor", "x", "y", "z"], orient="row")


def _packets(folder: Path) -> pl.DataFrame:
    heard = pl.read_csv(folder / "readings.csv").join(_anchors(folder), "anchor")
    return heard.with_columns(weight=10 ** (pl.col("rssi") / 10))


@cache
def scipy_lateration(folder: Path) -> float:
    """From its rate on a few hundred packets."""
    packets = _packets(folder).group_by("device", "packet").agg("x", "y", "z", "rssi", "weight")
    solvable = packets.filter(pl.col("rssi").list.len() >= 3)
    some = solvable.sample(min(_SCIPY_PACKETS, len(solvable)), seed=0).rows()
    began = time.perf_counter()
    for _, _, *xyz, rssi, weight in some:
        xyz = np.transpose(xyz)
        start = np.average(xyz[:, :2], axis=0, weights=weight)
        oracles.scipy_lateration(start, xyz, 1.2, np.array(rssi), 2.0, method="lm")
    return (time.perf_counter() - began) * len(solvable) / len(some)


@_timed
def polars_centroid(folder: Path) -> None:
    mean = (pl.col("x", "y") * pl.col("weight")).sum() / pl.sum("weight")
    fixes = _packets(folder).group_by("device", "packet").agg(pl.min("time"), mean)
    fixes.sort("device", "time").write_csv(folder / "peer.csv")


@_timed
def polars_sort(folder: Path) -> None:
    rows = pl.read_csv(folder / "readings.csv").unique()
    rows.sort("time", "anchor", "rssi").write_parquet(folder / "peer.parquet")


@_timed
def polars_score(folder: Path) -> None:
    track, truth = (pl.read_csv(folder / f"{name}.csv").sort("time") for name in ("track", "truth"))
    both = track.join_asof(truth, on="time", by="device", check_sortedness=False)
    error = (pl.col("x") - pl.col("x_right")) ** 2 + (pl.col("y") - pl.col("y_right")) ** 2
    both.select(error.sqrt()).describe()


@_timed
def shapely_visits(folder: Path) -> None:
    track = pl.read_csv(folder / "track.csv")
    for zone in radiofix.read_site(folder / "site.toml").zones:
        shapely.prepare(area := shapely.Polygon(zone.outline))
        rows = track.with_columns(inside=shapely.contains_xy(area, *track["x", "y"].to_numpy().T))
        runs = rows.group_by(pl.struct("device", "inside").rle_id().alias("run"))
        runs.agg(pl.first("device", "inside"), enter=pl.min("time"), leave=pl.max("time"))


@_timed
def scipy_steps(folder: Path) -> None:
    from scipy import signal

    magnitude = np.linalg.norm(pl.read_csv(folder / "imu.csv")["ax", "ay", "az"], axis=1)
    band = signal.butter(2, (1.2, 2.4), "bandpass", fs=50, output="sos")
    signal.find_peaks(signal.sosfilt(band, magnitude), height=0.5, distance=14)


def _scans(folder: Path, name: str) -> tuple[np.ndarray, pl.DataFrame]:
    """Return a scan for each device and second, and its other columns."""
    anchors, rows = _anchors(folder)["anchor"], pl.read_csv(folder / name)
    rows = rows.with_columns(pl.col("time").ceil()).drop("packet")
    wide = rows.pivot("anchor", on_columns=anchors, values="rssi", aggregate_function="mean")
    return wide.select(anchors.to_list()).fill_null(-105).to_numpy().astype(np.float32), wide


def _fitted(kind: str, folder: Path) -> object:
    from sklearn.ensemble import RandomForestRegressor
    from sklearn.neighbors import KNeighborsRegressor

    scans, wide = _scans(folder, "survey.csv")
    estimator = {
        "knn": KNeighborsRegressor(5, weights="distance", algorithm="brute", n_jobs=-1),
        "forest": RandomForestRegressor(max_features=1 / 3, n_jobs=-1),
    }[kind]
    return estimator.fit(scans, wide["x", "y"].to_numpy())


def sklearn_fit(kind: str) -> Peer:
    return _timed(partial(_fitted, kind))


def sklearn_predict(kind: str) -> Peer:
    fitted = cache(partial(_fitted, kind))
    return _timed(lambda folder: fitted(folder).predict(_scans(folder, "readings.csv")[0]))
