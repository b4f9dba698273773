"""Walks with foot switches: Salvi, Velardo, Brynes and Tarassenko's step data (CC BY 4.0).

github.com/Oxford-step-counter/DataSet, in a folder named `steps`.
"""

from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.datasets.archives import folder_of


def walks() -> list[Path]:
    files = folder_of("steps").glob("optimisation/data/*/accelerometer.csv")
    return sorted(file.parent for file in files)


def carried(walk: Path) -> str:
    """Return where the phone was. A folder is named phone_person_floor_position_number."""
    position = walk.name.split("_")[3].replace("ArmBand", "Armband")
    return "".join(f" {c.lower()}" if c.isupper() else c for c in position).strip()


def imu(walk: Path) -> pl.DataFrame:
    names = ["time", "status", "ax", "ay", "az"]
    rows = pl.read_csv(
        walk / "accelerometer.csv", has_header=False, schema=dict.fromkeys(names, pl.Float64)
    )
    return rows.drop("status").with_columns(pl.col("time") / 1e9)


def true_count(walk: Path) -> int:
    """Count the times that either foot's switch closes."""
    switches = np.loadtxt(walk / "stepcounter.csv", delimiter=",", usecols=(1, 2))
    return int((np.diff(switches, axis=0) > 0).sum())
