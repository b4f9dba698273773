"""Dead reckoning: how well steps are counted, and how well they add up to a walk."""

import numpy as np
import polars as pl

from benchmarks.datasets import mall, steps
from benchmarks.tables import Table
from radiofix.api.walking import steps as find_steps
from radiofix.io.phones.trace import trace_table
from radiofix.io.tables.columns import ROTATION

_SHORTEST_LEG_M = 3.0


def counts() -> pl.DataFrame:
    rows = pl.DataFrame(
        {
            "carried": steps.carried(walk),
            "true": steps.true_count(walk),
            "found": len(find_steps(steps.imu(walk))),
        }
        for walk in steps.walks()
    )
    return rows.with_columns(accuracy=1 - (pl.col("found") / pl.col("true") - 1).abs())


def step_counts() -> Table:
    """Steps found against foot switches, by where the phone is carried."""
    walks = counts()
    groups = [*walks.sort("carried").group_by("carried", maintain_order=True), (("all",), walks)]
    return [
        {
            "Carried": name,
            "Walks": str(len(rows)),
            "True steps": f"{rows['true'].sum():,}",
            "Found": f"{rows['found'].sum():,}",
            "Mean accuracy": f"{rows['accuracy'].mean():.1%}",
            "Worst walk": f"{rows['accuracy'].min():.1%}",
        }
        for (name,), rows in groups
    ]


def _legs(imu: pl.DataFrame, waypoints: pl.DataFrame) -> np.ndarray:
    """Return the true and the reckoned move between waypoints, as east + i north."""
    found = find_steps(imu).drop_nulls()
    walked = np.append(0, np.cumsum(found["dx"].to_numpy() + 1j * found["dy"].to_numpy()))
    reckoned = np.diff(walked[np.searchsorted(found["time"], waypoints["time"])])
    true = np.diff(waypoints["x"].to_numpy() + 1j * waypoints["y"].to_numpy())
    return np.array([true, reckoned])[:, (np.abs(true) > _SHORTEST_LEG_M) & (reckoned != 0)]


def _fit(legs: np.ndarray) -> tuple[float, float]:
    """Return the turn in degrees, anticlockwise, and the scale that take reckoned to true."""
    true, reckoned = legs
    turn = np.angle(np.sum(true * np.abs(reckoned) / reckoned), deg=True)
    return turn, np.abs(true).sum() / np.abs(reckoned).sum()


def steps_between_waypoints() -> Table:
    """Steps added up between the mall's waypoints: the best fit, and the spread around it."""
    table = []
    for floor in mall.FLOORS:
        recordings = [
            [trace_table(path.read_bytes(), path.name, kind) for kind in ("motion", "truth")]
            for path in mall.traces(floor)
        ]
        for source, left_out in (("rotation vector", ()), ("VQF", ROTATION)):
            walks = [_legs(imu.drop(left_out), waypoints) for imu, waypoints in recordings]
            legs = np.hstack(walks)
            turn, scale = _fit(legs)
            row = {"Floor": f"`{floor}`", "Heading from": source, "Legs": str(legs.shape[1])}
            row |= {"Turn": f"{turn:+.1f}°", "Scale": f"{scale:.2f}"}
            for name, parts in (("leg", legs.T), ("trace", [w for w in walks if w.size])):
                turns, scales = np.array([_fit(part) for part in parts]).T
                row[f"Spread by {name}"] = f"{turns.std():.0f}°, {np.log(scales).std():.0%}"
            table.append(row)
    return table


EXPERIMENTS = [step_counts, steps_between_waypoints]
