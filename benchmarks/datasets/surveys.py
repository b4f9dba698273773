"""Fingerprint surveys as wide tables, each in its authors' split: (training, test).

UJIIndoorLoc: Torres-Sospedra and others, 2014; doi:10.24432/C5MS59, in a folder `ujiindoorloc`.
Tampere: Lohan and others, 2017; `TUT3.mat` of github.com/darwinquezada/SURIMI, in `tampere`.
Both are CC BY 4.0.
"""

from functools import cache

import polars as pl
from scipy.io import loadmat

from benchmarks.datasets import uji_ble
from benchmarks.datasets.archives import folder_of

NAMES = ("UJIIndoorLoc", "Tampere", "geo", "lib")


@cache
def split(name: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return tables with a column for each anchor, and x, y and perhaps floor."""
    if name == "UJIIndoorLoc":
        return _uji("trainingData.csv"), _uji("validationData.csv")
    if name == "Tampere":
        return _tampere("training"), _tampere("test")
    training, test = (
        scans.select(*uji_ble.beacons(name), "x", "y") for scans in uji_ble.split(name)
    )
    return training, test


def _uji(file: str) -> pl.DataFrame:
    table = pl.read_csv(folder_of("ujiindoorloc") / file, infer_schema_length=None)
    return table.select("^WAP.*$", x="LONGITUDE", y="LATITUDE", floor="FLOOR")


def _tampere(part: str) -> pl.DataFrame:
    database = loadmat(folder_of("tampere") / "TUT3.mat")["database"][0, 0]
    rssi, (x, y, _, floor, _) = database[f"{part}Macs"], database[f"{part}Labels"].T
    names = [f"ap{i}" for i in range(rssi.shape[1])]
    table = pl.DataFrame(rssi.astype(float), schema=names, orient="row")
    return table.with_columns(x=x, y=y, floor=floor.astype(int))
