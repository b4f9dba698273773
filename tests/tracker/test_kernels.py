from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from numba import njit
from numpy.testing import assert_allclose

import radiofix
from radiofix.kernels import vector_math
from radiofix.site.layout import Layout
from radiofix.site.walkable import Walkable
from radiofix.tracker import estimates
from radiofix.tracker.evidence import field_of, shadow_error_m2
from radiofix.tracker.following import NO_BELIEF, follow
from radiofix.tracker.gaits import GAITS
from radiofix.tracker.grid import build_grid
from radiofix.tracker.hindsight import smooth
from radiofix.tracker.motion import move, move_back, new_sheet
from radiofix.tracker.signal_model import SignalModel
from radiofix.tracker.stage import Stage
from radiofix.tracker.ticks import ticks_of
from tests.scenes import as_readings, heard, site_of
from tests.tracker import oracle as tracker_oracle

TINY = {"a": (0, 0), "b": (4, 0), "c": (4, 3), "d": (0, 3)}
WALL = [(2, 0), (2, 2.2)]
XY = [estimates.X, estimates.Y]


def tiny_stage():
    """Twelve cells and a wall, with no ground outside."""
    floor = {"id": "0", "outline": [(0, 0), (4, 0), (4, 3), (0, 3)], "walls": [WALL]}
    layout = Layout.of(site_of(TINY, floors=[floor]))
    walkable = Walkable(layout)
    layout = replace(layout, site=site_of(TINY))
    model = replace(SignalModel.assumed(layout), threshold_dbm=np.full(4, -70.0), power_db2=50.0)
    grid = build_grid(layout, walkable, 1.0)
    return (
        layout,
        model,
        grid,
        field_of(model, None, layout, grid, live=False)._replace(nearness=0.0),
    )


@pytest.mark.parametrize("seed", range(5))
def test_on_a_tiny_grid_the_tracker_equals_the_dense_model(seed):
    layout, model, grid, field = tiny_stage()
    rng = np.random.default_rng(seed)
    times = np.cumsum(rng.choice([1, 1, 1, 2, 5], 12))
    rows = heard(times, rng.uniform(0, 3, (12, 2)), TINY, power=-55, noise=4, seed=seed)
    rows = rows.filter((rng.random(48) < 0.7) | (rows["anchor"] == "a").to_numpy())
    ticks, status = ticks_of(as_readings(rows, layout.anchor_ids)), np.zeros((1, 4), np.int8)

    xy = np.column_stack((grid.x, grid.y)) + grid.origin
    distance2 = ((xy[:, None] - list(TINY.values())) ** 2).sum(axis=2) + 1.3**2 + 0.5
    expected = model.level_dbm - 10 * np.log10(distance2 / model.pivot_m**2)
    wide = rows.pivot("anchor", index="time", values="rssi").select("time", *TINY).to_numpy()
    by_time = {row[0]: row[1:] for row in wide}
    seconds = [by_time.get(t) for t in range(times[0], times[-1] + 1)]
    matrix = tracker_oracle.transitions(xy, 1.0, shapely.LineString(WALL))
    filtered, smoothed = tracker_oracle.track(xy, grid.prior, matrix, expected, seconds, model)

    assert len(xy) == 12
    forward, _ = follow(grid, field, ticks, status[0], [NO_BELIEF], prune=0.0)
    assert_allclose(forward[:, XY], filtered[times - times[0]], atol=1e-4)
    both = smooth(grid, field, ticks, status, np.zeros(12, np.int64), prune=0.0)
    assert_allclose(both.rows[:, XY], smoothed, atol=1e-4)


def test_moving_back_is_the_transpose_of_moving_also_through_stairs_and_doors(home):
    grid = Stage.of(Layout.of(home.site), None, None, live=False).grid
    cells = np.arange(len(grid.x), dtype=np.int32)
    belief, worth = np.random.default_rng(0).random((2, len(cells), GAITS), np.float32) ** 8
    sheet, back = new_sheet(len(cells)), np.empty_like(worth)
    njit(move)(grid, cells, belief, 0.0, sheet)
    onward = (sheet.mass.astype(float) * worth).sum()
    sheet.mass[:] = worth
    njit(move_back)(grid, sheet, cells, back)
    assert grid.portal_chance.any(axis=0).all()
    assert (back.astype(float) * belief).sum() == pytest.approx(onward, rel=1e-5)


def test_a_small_history_gives_nearly_the_whole_ones_track():
    layout = Layout.of(site_of())
    stage = Stage.of(layout, None, None, live=False)
    t = np.arange(1500.0)
    rows = heard(t, np.column_stack((5 + 4 * np.sin(t / 9), 4 + 3 * np.cos(t / 7))), noise=3)
    ticks = ticks_of(as_readings(rows, layout.anchor_ids))
    arguments = (
        stage.grid,
        stage.field(stage.prior),
        ticks,
        np.zeros((1, 6), np.int8),
        np.zeros(1500, int),
    )
    whole, bounded = (smooth(*arguments, history_rows=n).rows for n in (3_000_000, 60_000))
    difference = np.abs(whole - bounded)[:, XY]
    assert 0 < difference.max() < 0.2


def test_the_shadow_error_is_the_cramer_rao_bound():
    layout, model, grid, field = tiny_stage()
    field.anchors[6] = -200  # Every anchor hears.

    def levels(theta):
        return theta[2] - 10 * np.log10(
            ((theta[:2] - list(TINY.values())) ** 2).sum(axis=1) + 1.3**2 + 0.5
        )

    at = np.array([1.0, 2.0, 0.0])
    jacobian = np.array([(levels(at + d) - levels(at - d)) / 2e-5 for d in 1e-5 * np.eye(3)])
    information = (
        jacobian @ jacobian.T / model.shadow_db2 + np.diag([1, 1, 0]) / layout.spacing_m**2
    )
    found = njit(shadow_error_m2)(field, *(at[:2] - grid.origin), 1.2, 0.0)
    assert found == pytest.approx(np.trace(np.linalg.inv(information)[:2, :2]), rel=1e-3)


def test_answers_interpolate_between_estimates_and_coast_past_the_last():
    rows = np.zeros((2, estimates.COLUMNS))
    rows[:, [estimates.TIME, estimates.X, estimates.VX, estimates.RADIUS2]] = (
        (10, 0, 1, 4),
        (50, 8, 0, 4),
    )
    found, at = estimates.Estimates(rows, np.array([0, 2])), np.array([9.5, 19.5, 29.5, 49.5, 80])
    xy, _, radius = estimates.answer(found, np.array([0, 5]), at, False)
    assert_allclose(xy[:, 0], np.interp(at + 0.5, [10, 50], [0, 8]))
    assert 2 == radius[0] == radius[3] < radius[1] < radius[2] < radius[4]
    xy, _, _ = estimates.answer(found, np.array([0, 5]), at, True)
    assert_allclose(xy[1:4, 0], 3 * (1 - np.exp(-(at[1:4] - 9.5) / 3)))


@given(st.floats(1e-30, 1e30))
def test_the_single_precision_log_is_the_log(x):
    assert vector_math.log32(np.float32(x)) == pytest.approx(np.log(x), rel=0, abs=5e-5)


@given(
    st.lists(
        st.tuples(
            st.sampled_from("pq"), st.integers(0, 9), st.sampled_from("ab"), st.integers(-52, -50)
        ),
        min_size=1,
    )
)
def test_readings_are_sorted_and_kept_once(rows):
    r = as_readings(pl.DataFrame(rows, schema=["device", "time", "anchor", "rssi"], orient="row"))
    devices = np.repeat(r.stay_devices, np.diff(r.starts))
    assert list(
        zip(devices, r.time, np.array(r.anchor_ids)[r.anchor], r.rssi, strict=True)
    ) == sorted(set(rows))


def test_a_radio_map_is_sure_only_near_the_survey():
    xy = np.repeat([(x, y) for x in (1, 2, 3) for y in range(1, 8)], 10, axis=0)
    radio_map = radiofix.calibrate(heard(np.arange(210), xy, noise=3), site=site_of()).radio_map
    near, far = radio_map.spots(np.array([(2.0, 4.0), (11.5, 4.0)]), np.zeros(2, np.int32))
    assert (radio_map.doubt_db2[:, near] < radio_map.doubt_db2[:, far]).all()
