"""A phone's motion sensors, each on its own clock, as one IMU table."""

from collections.abc import Iterable

import polars as pl

ACCELEROMETER = ("ax", "ay", "az")
GYROSCOPE = ("gx", "gy", "gz")
COMPASS = ("mx", "my", "mz")
ROTATION = ("qx", "qy", "qz", "qw")
_STALE_S = 1.0


def with_latest(samples: pl.DataFrame, others: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Give each sample the other sensors' latest values, and never a later one."""
    samples = samples.sort("time", maintain_order=True)
    for other in others:
        if len(other):
            in_order = other.sort("time", maintain_order=True)
            samples = samples.join_asof(in_order, on="time", tolerance=_STALE_S)
    return samples
