"""Small scenes whose right answers are known by construction."""

import numpy as np
import polars as pl
from scipy.spatial.transform import Rotation

from radiofix import Site
from radiofix.io.readings import UnknownAnchors, read_readings
from radiofix.io.tables.times import ReadOptions

ROTATION = ["qx", "qy", "qz", "qw"]
CORNERS = {"a": (0, 0), "b": (10, 0), "c": (10, 8), "d": (0, 8), "e": (5, 4), "f": (5, 0)}


def site_of(anchors=CORNERS, **fields):
    listed = [{"id": name, "x": x, "y": y} for name, (x, y) in anchors.items()]
    return Site.model_validate({"anchors": listed, **fields})


def heard(times, xy, anchors=CORNERS, *, device="tag", power=-40.0, exponent=2.0, noise=0, seed=0):
    """Return what anchors at the default height hear of a device, by the log-distance law."""
    rng = np.random.default_rng(seed)
    xy = np.broadcast_to(np.asarray(xy, float), (len(times), 2))
    parts = []
    for name, place in anchors.items():
        distance = np.sqrt(((xy - place) ** 2).sum(axis=1) + 1.3**2)
        rssi = power - 10 * exponent * np.log10(distance) + noise * rng.normal(size=len(times))
        rows = {"time": np.asarray(times, float), "device": device, "anchor": name, "rssi": rssi}
        parts.append(pl.DataFrame(rows | {"x": xy[:, 0], "y": xy[:, 1]}))
    return pl.concat(parts).sort("time", maintain_order=True)


def as_readings(table, anchor_ids=None):
    unknown = anchor_ids and UnknownAnchors(anchor_ids)
    return read_readings(pl.DataFrame(table), ReadOptions(), unknown).readings


def points(track):
    return track.select("x", "y").to_numpy()


def phone_walk(rate_hz=50, cadence_hz=1.8, bounce=3.0, bearing=0, pitch=20, seconds=30):
    rng = np.random.default_rng(0)
    time = np.cumsum(rng.uniform(0.5, 1.5, seconds * rate_hz)) / rate_hz
    up = 9.81 + bounce * np.sin(2 * np.pi * cadence_hz * time) + rng.normal(0, 0.05, len(time))
    pose = Rotation.from_euler("ZX", [-bearing, pitch], degrees=True)
    columns = {"time": time}
    columns |= zip(["ax", "ay", "az"], pose.inv().apply(np.outer(up, [0, 0, 1])).T, strict=True)
    steady = [0.0, 0.0, 0.0, *pose.inv().apply([0, 20, -40]), *pose.as_quat()]
    names = ["gx", "gy", "gz", "mx", "my", "mz", *ROTATION]
    return pl.DataFrame(columns).with_columns(**dict(zip(names, steady, strict=True)))
