"""The office: Daniş, Naskali, Cemgil and Ersoy's position-annotated BLE data set (CC0).

github.com/philotuxo/Position-Annotated-BLE-RSSI-Dataset, in a folder named `tetam`.
"""

import json
from functools import cache

import polars as pl

from benchmarks.datasets.archives import folder_of
from radiofix import Site

TAG_HEIGHT_M = 1.83
_CELL_M = 0.5
_BETWEEN_PACKETS_S = 0.1
_COLUMNS = {"time": pl.Float64, "anchor": pl.String, "tag": pl.String, "rssi": pl.Float64}


def site(*, obstacles: bool = False) -> Site:
    folder = folder_of("tetam")
    dongles = (folder / "cnf/tetam.dev").read_text().splitlines()[0].removeprefix("Dongles:")
    _, _, width, depth = json.loads((folder / "cnf/tetam.par").read_text())["limits"]
    outline = [(0, 0), (width, 0), (width, depth), (0, depth)]
    return Site.model_validate(
        {
            "name": "Office",
            "device_height": TAG_HEIGHT_M,
            "floors": [{"id": "0", "outline": outline, "obstacles": _cells() if obstacles else []}],
            "anchors": [
                {"id": address, "x": x, "y": y, "z": z}
                for address, ((x, y, z), *_) in json.loads(dongles).items()
            ],
        }
    )


@cache
def walks() -> pl.DataFrame:
    """Return the nine walks, each a device, with the cameras' x and y and a packet count."""
    columns = _COLUMNS | {"x": pl.Float64, "y": pl.Float64}
    rows = pl.concat(
        pl.read_csv(path, has_header=False, schema=columns, extra_columns="ignore").with_columns(
            device=pl.lit(path.stem.removesuffix("_all_sensors"))
        )
        for path in sorted(folder_of("tetam").glob("trk/*_all_sensors.mbd"))
    )
    new_packet = pl.col("time").diff().fill_null(0) > _BETWEEN_PACKETS_S
    rows = rows.drop("tag").sort("device", "time")
    return rows.with_columns(count=new_packet.cum_sum().over("device"))


def walk_readings(*, sparse: bool = False) -> pl.DataFrame:
    """Sparse keeps every tenth packet and the last."""
    count = pl.col("count")
    kept = (count % 10 == 0) | (count == count.max().over("device")) if sparse else True
    return possible(walks().filter(kept)).select("time", "device", "anchor", "rssi")


def walk_truth() -> pl.DataFrame:
    """Return a row for each packet."""
    packets = walks().unique(["device", "count"], keep="first", maintain_order=True)
    return packets.select("time", "device", "x", "y")


@cache
def survey() -> pl.DataFrame:
    """Return the 81 survey points, each a device, with x and y."""
    parts = []
    for path in sorted(folder_of("tetam").glob("hst/set_1/*.mbd")):
        _, x, y, _ = path.stem.split("_")
        rows = pl.read_csv(path, has_header=False, schema=_COLUMNS).drop("tag")
        parts.append(rows.with_columns(device=pl.lit(f"{x},{y}"), x=float(x), y=float(y)))
    return possible(pl.concat(parts)).unique().sort("device", "time", "anchor", "rssi")


def still_readings(seconds: float = 60.0) -> pl.DataFrame:
    """Return the first minute at each survey point in which every anchor was recording."""
    since = pl.col("time") - pl.col("started")
    rows = survey().with_columns(opened=pl.col("time").min().over("device", "anchor"))
    rows = rows.with_columns(started=pl.col("opened").max().over("device"))
    return rows.filter(since.is_between(0, seconds)).drop("opened", "started")


def possible(readings: pl.DataFrame) -> pl.DataFrame:
    """Drop the few positive levels, about which radiofix would warn on every run."""
    return readings.filter(pl.col("rssi") < 0)


def _cells() -> list[list[tuple[float, float]]]:
    """Return a square for each blocked cell. In the file, 1 is blocked and points are centres."""
    half, squares = _CELL_M / 2, []
    for line in (folder_of("tetam") / "occ/tetam_0.5.occ").read_text().splitlines()[1:]:
        centre, blocked = line.split("::")
        if int(blocked):
            x, y = json.loads(centre)
            corners = [(-half, -half), (half, -half), (half, half), (-half, half)]
            squares.append([(x + dx, y + dy) for dx, dy in corners])
    return squares
