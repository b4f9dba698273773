"""Fingerprint queries beside scikit-learn's k-NN, and the cost of calibrating."""

import tempfile
from pathlib import Path

import numpy as np

import radiofix
from benchmarks.datasets import mall, surveys
from benchmarks.datasets.archives import folder_of
from benchmarks.tables import Table
from benchmarks.timings.clock import best_seconds, run_command
from radiofix.data.scans import NOT_HEARD_DBM, Scans
from radiofix.fingerprints.neighbours import WeightedNeighbours
from radiofix.io.sites.site_file import site_as_toml


def fingerprint_speed() -> Table:
    """UJIIndoorLoc's validation scans in bulk, from a dense array to positions."""
    from sklearn.neighbors import KNeighborsRegressor

    training, test = surveys.split("UJIIndoorLoc")
    survey = radiofix.calibrate(training).survey
    known, asked = (t.select(survey.anchor_ids).to_numpy().astype(float) for t in (training, test))
    peer = KNeighborsRegressor(5, weights="distance", algorithm="brute", n_jobs=-1)
    peer.fit(
        np.where(known < 0, known, NOT_HEARD_DBM).astype(np.float32), training["x", "y"].to_numpy()
    )
    knn = WeightedNeighbours(fingerprints=survey.fingerprints)
    runs = {
        "scikit-learn's k-NN": lambda: peer.predict(
            np.where(asked < 0, asked, NOT_HEARD_DBM).astype(np.float32)
        ),
        "`knn`": lambda: knn.locate(Scans.from_dense(asked)),
        "default, with floor and radius": lambda: survey.locate(Scans.from_dense(asked)),
    }
    seconds = {name: best_seconds(run) for name, run in runs.items()}
    return [
        {
            "": name,
            "Scans a second": f"{len(asked) / s:,.0f}",
            "Ratio": f"{next(iter(seconds.values())) / s:.1f}" if i else "",
        }
        for i, (name, s) in enumerate(seconds.items())
    ]


def calibration_cost() -> Table:
    """The whole `radiofix calibrate` command, on files as they are downloaded."""
    floor, table = mall.FLOORS[0], []
    uji = [
        str(folder_of("ujiindoorloc") / "trainingData.csv"),
        "--column",
        "x=LONGITUDE",
        "--column",
        "y=LATITUDE",
    ]
    inputs = {
        "UJIIndoorLoc": uji,
        f"mall, `{floor}`": [*map(str, mall.traces(floor)), "--site", "site.toml"],
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "site.toml").write_text(site_as_toml(mall.site(floor, shops=True)))
        for name, arguments in inputs.items():
            seconds, peak_mb = run_command(["calibrate", *arguments, "-o", "model"], Path(folder))
            table.append(
                {"": name, "Time": f"{seconds:.1f} s", "Peak memory": f"{peak_mb:,.0f} MB"}
            )
    return table
