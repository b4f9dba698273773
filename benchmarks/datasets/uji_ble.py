"""Two BLE sites of Mendoza-Silva, Matey-Sanz, Torres-Sospedra and Huerta (CC BY 4.0).

doi:10.5281/zenodo.1618692, in a folder named `uji_ble`. `geo` is a laboratory; `lib` a library.
"""

from functools import cache
from typing import Literal

import numpy as np
import polars as pl

from benchmarks.datasets.archives import folder_of
from radiofix import Site, read_site

Name = Literal["geo", "lib"]

NOT_HEARD = 100
_GEO_TEST_POINTS = [6, 8, 11, 13, 16, 18, 21, 23, 26, 28, 41, 43, 46, 48, 51, 53, 56, 58, 61, 63]
_LIB_UNUSED_POINTS = [1, 17, 18, 34, 35, 51, 52, 68]


def site(name: Name) -> Site:
    return read_site(folder_of("uji_ble") / f"data/dep/{name}.csv")


def beacons(name: Name) -> list[str]:
    return [anchor.id for anchor in site(name).anchors]


@cache
def scans(name: Name) -> pl.DataFrame:
    """Return the scans that heard something, a column a beacon, with what their ids encode."""
    ids, xy, rssi = (
        np.loadtxt(folder_of("uji_ble") / f"data/rss/{name}_{part}.csv", delimiter=",")
        for part in ("ids", "crd", "rss")
    )
    ids = ids.astype(int)
    table = pl.DataFrame(rssi, schema=beacons(name), orient="row").with_columns(
        x=xy[:, 0], y=xy[:, 1], visit=ids // 100, sample=ids % 100
    )
    table = table.with_columns(campaign=pl.col("visit") // 1000 % 10, point=pl.col("visit") % 1000)
    return table.filter((rssi != NOT_HEARD).any(axis=1))


def split(name: Name) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the authors' training and test scans."""
    every, point = scans(name), pl.col("point")
    if name == "geo":
        tested = point.is_in(_GEO_TEST_POINTS)
        return every.filter(~tested), every.filter(tested)
    return every.filter(campaign=2), every.filter(~point.is_in(_LIB_UNUSED_POINTS), campaign=3)


def as_still_devices(name: Name, some: pl.DataFrame) -> pl.DataFrame:
    """Return readings with x and y: a device for each visit to a point, and a scan a second."""
    timed = some.with_columns(time=pl.col("sample").cast(float), device=pl.col("visit").cast(str))
    long = timed.unpivot(
        beacons(name), index=["time", "device", "x", "y"], variable_name="anchor", value_name="rssi"
    )
    return long.filter(pl.col("rssi") != NOT_HEARD)
