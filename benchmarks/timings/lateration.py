"""Lateration beside a loop over SciPy's least_squares."""

import time
from dataclasses import replace
from functools import cache

import numpy as np

import radiofix
from benchmarks.datasets import office
from benchmarks.tables import Table
from benchmarks.timings.clock import best_seconds
from radiofix.batch.parallel import CORES, in_parallel, shards
from radiofix.data.packets import WINDOW_S, Packets
from radiofix.data.readings import Readings
from radiofix.io.readings import UnknownAnchors, read_readings
from radiofix.io.tables.times import ReadOptions
from radiofix.lateration.centroid import weighted_centroid
from radiofix.methods.lateration import lateration_solver
from radiofix.site.layout import Layout
from tests import oracles

_SCIPY_PACKETS = 2000


@cache
def _survey() -> tuple[Layout, Readings, Packets]:
    layout = Layout.of(office.site())
    readings = read_readings(
        office.survey(), ReadOptions(), UnknownAnchors(layout.anchor_ids)
    ).readings
    return layout, readings, Packets.of(readings, window_s=WINDOW_S)


@cache
def scipy_loop() -> tuple[float, float, float]:
    """Return SciPy's fixes a second, its seconds for the survey, and our share of equal losses."""
    layout, _, packets = _survey()
    starts, _ = weighted_centroid(packets, layout)
    solvable = np.flatnonzero(np.diff(packets.starts) >= 3)
    chosen = np.random.default_rng(0).choice(solvable, _SCIPY_PACKETS, replace=False)
    problems = [
        (layout.anchor_xyz[packets.anchor[rows]], layout.device_z[0], packets.rssi[rows], 2.0)
        for rows in (slice(*packets.starts[i : i + 2]) for i in chosen)
    ]
    began = time.perf_counter()
    theirs = [
        oracles.scipy_lateration(start, *problem, method="lm")
        for start, problem in zip(starts[chosen], problems, strict=True)
    ]
    rate = len(chosen) / (time.perf_counter() - began)
    unbounded = replace(layout, bounds=np.array([[-1e9, -1e9, 1e9, 1e9]]))
    ours, _ = lateration_solver(unbounded, None, exponent=2.0, per_anchor=False)(packets)
    as_good = [
        oracles.lateration_loss(our, *problem) <= 1.01 * oracles.lateration_loss(their, *problem)
        for our, their, problem in zip(ours[chosen], theirs, problems, strict=True)
    ]
    return rate, len(starts) / rate, float(np.mean(as_good))


def lateration_speed() -> Table:
    """Fixes a second on the office survey's packets; SciPy on a random 2,000 of them."""
    layout, readings, packets = _survey()
    scipy_rate, _, as_good = scipy_loop()
    solve = lateration_solver(layout, None, exponent=2.0, per_anchor=False)
    parts = [
        Packets.of(readings.rows(*readings.starts[[s.start, s.stop]]), window_s=WINDOW_S)
        for s in shards(readings.starts)
    ]
    runs = {
        "solver, one core": lambda: solve(packets),
        f"solver, {CORES} cores": lambda: list(in_parallel(solve, parts)),
        "`track` from a data frame: cleaning, sorting, grouping, solving": lambda: radiofix.track(
            office.survey(), site=layout.site, method="lateration"
        ),
    }
    table = [{"": "SciPy `least_squares` (`lm`) loop", "Fixes a second": f"{scipy_rate:,.0f}"}]
    for name, run in runs.items():
        rate = len(packets.moments.time) / best_seconds(run)
        table.append(
            {"": name, "Fixes a second": f"{rate:,.0f}", "Ratio": f"{rate / scipy_rate:,.0f}"}
        )
    table[1]["Loss within 1% of SciPy's or lower, bounds off"] = f"{as_good:.1%}"
    return table
