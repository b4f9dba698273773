"""Errors with their uncertainty."""

import numpy as np
import polars as pl


def errors(track: pl.DataFrame, truth: pl.DataFrame) -> pl.DataFrame:
    """Add each row's error to a track that was asked `at` the rows of this truth."""
    error = ((track["x"] - truth["x"]) ** 2 + (track["y"] - truth["y"]) ** 2).sqrt()
    return track.with_columns(error=error)


def with_interval(rows: pl.DataFrame, value: pl.Expr, style: str = ".2f") -> str:
    """Return a mean and its 95% interval, bootstrapped over whole devices: walks or places."""
    groups = rows.group_by("device").agg(total=value.sum(), count=value.count()).sort("device")
    total, count = groups["total"].to_numpy(), groups["count"].to_numpy()
    picks = np.random.default_rng(0).integers(len(groups), size=(2000, len(groups)))
    low, high = np.quantile(total[picks].sum(axis=1) / count[picks].sum(axis=1), [0.025, 0.975])
    return f"{total.sum() / count.sum():{style}} ({low:{style}} to {high:{style}})"
