"""Every command and method, and the inputs to time them on."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

import radiofix
from benchmarks.timings import peers
from tests.scenes import phone_walk

SIZES = {"small": 0.005, "usual": 1, "tenfold": 10}
_USUAL_SHOPPERS, _USUAL_IMU_S = 40, 3600


class Case(NamedTuple):
    name: str
    command: str
    source: str | None
    options: dict[str, Any]
    peer: tuple[str, peers.Peer] | None = None

    @property
    def arguments(self) -> list[str]:
        flags = [(f"--{k}",) if v is True else (f"--{k}", str(v)) for k, v in self.options.items()]
        return [self.command, *filter(None, [self.source]), *(word for f in flags for word in f)]


def cases(size: float) -> list[Case]:
    """Calibrations come first, since tracking uses their models."""
    site, scipy = {"site": "site.toml"}, ("SciPy lateration", peers.scipy_lateration)
    knn, forest = (("scikit-learn", peers.sklearn_predict(kind)) for kind in ("knn", "forest"))

    def calibrate(name: str, source: str, peer: Any = None, **options: Any) -> Case:
        options["output"] = f"{name}.model"
        return Case(f"calibrate: {name}", "calibrate", source, options, peer)

    def track(name: str, peer: Any, **options: Any) -> Case:
        options |= ({} if "model" in options else site) | {"output": "out.csv"}
        return Case(f"track: {name}", "track", "readings.csv", options, peer)

    def other(command: str, source: str | None, peer: Any = None, **options: Any) -> Case:
        return Case(command, command, source, options, peer)

    return [
        calibrate("traffic", "readings.csv", **site),
        calibrate("survey", "survey.csv", **site),
        calibrate("fingerprints", "survey.csv"),
        calibrate("lateration", "survey.csv", method="lateration", **site),
        calibrate("gp", "readings.csv", method="gp", **site),
        calibrate(
            "forest", "survey.csv", ("scikit-learn", peers.sklearn_fit("forest")), method="forest"
        ),
        calibrate("compound", "survey.csv", method="compound"),
        track("bayes", scipy),
        track("bayes, live", scipy, live=True),
        track("bayes, survey", scipy, model="survey.model"),
        track("bayes, fingerprints", knn, model="fingerprints.model"),
        track("lateration", scipy, method="lateration"),
        *(
            track(f"lateration + {name}", scipy, method="lateration", smooth=name)
            for name in ("ema", "gaussian", "savgol")
        ),
        track("gp", scipy, method="gp"),
        track("centroid", ("polars", peers.polars_centroid), method="centroid"),
        track("knn", knn, model="fingerprints.model", method="knn"),
        track("forest", forest, model="forest.model"),
        track("compound", forest, model="compound.model", motion="steps.csv"),
        other("evaluate", "survey.csv", **site),
        other("score", "track.csv", ("polars", peers.polars_score), truth="truth.csv"),
        other("steps", "imu.csv", ("SciPy peaks", peers.scipy_steps), output="out.csv"),
        other("convert", "readings.csv", ("polars", peers.polars_sort), output="out.parquet"),
        other("check", "readings.csv", **site, output="out.png"),
        other("visits", "track.csv", ("shapely", peers.shapely_visits), **site, output="out.csv"),
        other("report", "track.csv", **site, output="out.html"),
        other("plot", "track.csv", **site, output="out.png"),
        other("simulate", "store", devices=_shoppers(size), output="simulated"),
        *([other("demo", None, output="demo")] if size == 1 else []),
    ]


def write_inputs(folder: Path, size: float, seed: int) -> int:
    """Write a store's files, and return the number of its readings."""
    store = radiofix.simulate("store", devices=_shoppers(size), seed=seed, output=folder)
    readings = store.readings.head(1000) if size < 1 else store.readings
    moved = pl.col("dx", "dy").diff().over("device")
    steps = store.truth.select("time", "device", dx="x", dy="y").with_columns(moved).drop_nulls()
    tables = {
        "readings": readings,
        "truth": store.truth,
        "steps": steps,
        "survey": _survey(store.survey, size, seed),
        "track": radiofix.track(readings, site=store.site),
        "imu": phone_walk(seconds=round(_USUAL_IMU_S * size)),
    }
    for name, table in tables.items():
        table.write_csv(folder / f"{name}.csv", float_precision=6)
    return len(readings)


def _shoppers(size: float) -> int:
    return max(round(_USUAL_SHOPPERS * size), 2)


def _survey(survey: pl.DataFrame, size: float, seed: int) -> pl.DataFrame:
    """A small one has a few packets at every tenth point; a large one, more points nearby."""
    if size < 1:
        number = pl.col("device").rank("dense")
        return survey.filter(number % 10 == 0, pl.col("time").rank().over("device") < 90)
    rng = np.random.default_rng(seed)
    return pl.concat(
        survey.with_columns(
            pl.col("device") + f"-{i}",
            pl.col("x") + i / 5,
            pl.col("rssi") + rng.integers(-2, 3, len(survey)),
        )
        for i in range(int(size))
    )
