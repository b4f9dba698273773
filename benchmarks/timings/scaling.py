"""Ten times the readings should take about ten times as long."""

from functools import partial

import numpy as np
import polars as pl

import radiofix
from benchmarks.tables import Table
from benchmarks.timings.clock import best_seconds
from radiofix.api.demonstration import PAPER_METHODS
from radiofix.simulation.scenario import Walk, build_world, hear

_SEED = 7


def _one_device(packets: int, duration_s: float) -> pl.DataFrame:
    rng = np.random.default_rng(_SEED)
    corners = [(20, 20), (60, 20), (60, 90), (20, 90)] * int(duration_s / 150 + 1)
    times = rng.uniform(0, duration_s, packets)
    return hear(build_world("store", _SEED), Walk.along(corners), times, 0.0, rng)


def scaling() -> Table:
    """The time of `track` for ten times the readings, over its time for about 200,000."""
    small, large = (radiofix.simulate("store", devices=n, seed=_SEED) for n in (60, 600))
    one = _one_device(20_000, 8_000)
    growths = {
        "More devices": (small.readings, large.readings),
        "One device, longer": (one, _one_device(200_000, 80_000)),
        "One device, denser": (one, _one_device(200_000, 8_000)),
    }
    table = []
    for name, options in ({"bayes": {}, "bayes, live": {"live": True}} | PAPER_METHODS).items():
        row = {"Method": name}
        radiofix.track(one.head(5000), site=small.site, **options)  # Compile first.
        for growth, (few, many) in growths.items():
            few_s, many_s = (
                best_seconds(
                    partial(radiofix.track, rows, site=small.site, **options), budget_s=0.5, runs=1
                )
                / len(rows)
                for rows in (few, many)
            )
            row[growth] = f"{10 * many_s / few_s:.1f}"
            row.setdefault("Readings a second", f"{1 / many_s:,.0f}")
        table.append(row)
    return table
