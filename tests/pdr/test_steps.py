from itertools import product

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

from benchmarks.experiments.steps import counts
from radiofix.api.walking import read_steps, steps
from radiofix.errors import InputError
from radiofix.io.tables.times import ReadOptions
from radiofix.pdr.steps import bounces
from tests.scenes import ROTATION, phone_walk

ACCELERATION = pl.col("ax", "ay", "az")


@given(st.lists(st.floats(-3, 3), max_size=60), st.integers(1, 6))
def test_bounces_equal_the_ranges_between_falls(values, shortest):
    wave, expected = np.array(values), {}
    falls = np.flatnonzero((wave[:-1] > 0) & (wave[1:] <= 0)) + 1
    for fall, part in zip(falls, np.split(wave, falls), strict=False):
        height = np.ptp([0, *part])
        if height >= 1 and all(fall - other >= shortest for other in expected):
            expected[fall] = height
    assert_allclose(bounces(wave, 1.0, shortest), [expected.get(i, 0) for i in range(len(wave))])


@pytest.mark.parametrize(
    ("rate_hz", "cadence_hz"), [(10, 1.8), *product([20, 50, 400], [1.0, 1.8, 3.0])]
)
def test_steps_are_counted_at_any_rate_and_pace(rate_hz, cadence_hz):
    imu = phone_walk(rate_hz, cadence_hz)
    assert len(steps(imu)) == pytest.approx(cadence_hz * imu["time"][-1], abs=2)


def test_a_still_phone_takes_no_steps_but_is_recorded():
    imu = phone_walk(bounce=0)
    found = read_steps(imu, ReadOptions())
    assert (len(found.time), found.device.names) == (0, ("device",))
    assert_allclose(found.recorded, [[imu["time"][0], imu["time"][-1]]])
    assert steps(imu).columns == steps(imu.head(0)).columns == steps(imu.head(1)).columns


@pytest.mark.parametrize("left_out", [[], ROTATION])
@pytest.mark.parametrize(("bearing", "pitch"), [(0, 0), (90, 30), (-135, 90)])
def test_steps_go_where_the_phone_points(left_out, bearing, pitch):
    found = steps(phone_walk(bearing=bearing, pitch=pitch).drop(left_out))
    assert_allclose(np.degrees(np.arctan2(found["dx"], found["dy"].to_numpy())), bearing, atol=2)
    assert found["length"].median() == pytest.approx(0.7, abs=0.1)


def test_without_a_compass_there_is_no_heading():
    found = steps(phone_walk().drop(*ROTATION, "mx", "my", "mz"))
    assert found["dx"].null_count() == found["dy"].null_count() == len(found) > 0


@pytest.mark.parametrize("left_out", [[], ROTATION])
def test_cutting_a_recording_short_changes_no_earlier_step(left_out):
    imu = phone_walk(rate_hz=30).drop(left_out).filter(~pl.col("time").is_between(9, 13))
    imu = imu.with_columns(gz=pl.col("time").sin())
    whole = steps(imu)
    assert not whole["time"].is_between(9, 13).any()
    for end in [*whole["time"][::5], 0.1, 7.77, 13.1]:
        until = pl.col("time") <= end
        assert_frame_equal(steps(imu.filter(until)), whole.filter(until), check_exact=True)


def test_devices_are_kept_apart_whatever_the_order_of_rows():
    a, b = (phone_walk(cadence_hz=hz).with_columns(device=pl.lit(f"0{hz}")) for hz in (1.5, 2))
    mixed = pl.concat([b, a]).sample(fraction=1, shuffle=True, seed=0)
    assert_frame_equal(steps(mixed), pl.concat([steps(a), steps(b)]))
    assert_frame_equal(steps([b, a, b]), steps(mixed))


def test_written_steps_are_read_back(tmp_path):
    steps(phone_walk(), output=tmp_path / "steps.csv")
    assert_frame_equal(steps(tmp_path / "steps.csv"), steps(phone_walk()))


def test_a_steps_table_needs_only_a_length_or_a_move():
    moves = read_steps(
        pl.DataFrame({"time": [5, 4], "dx": [0.3, 0], "dy": [0.4, 1]}), ReadOptions()
    )
    assert_allclose(moves.length, [1, 0.5])
    assert_allclose(moves.recorded, [[2, 7]])
    assert steps(pl.DataFrame({"time": [1], "length": [0.7]}))["dx"].to_list() == [None]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda imu: imu.with_columns(ACCELERATION / 9.81), "in g"),
        (lambda imu: imu.with_columns(ACCELERATION - ACCELERATION.mean()), "gravity included"),
        (lambda imu: imu.with_columns(pl.col("time") * 1000), "--time-unit"),
        (lambda imu: imu.with_columns(gz=90.0), "degrees"),
        (lambda imu: imu.drop("gy"), "has gx but no gy"),
        (lambda imu: imu.select("time"), "neither"),
        (lambda imu: imu.select("time", length=70), "row 1: a step needs"),
    ],
)
def test_a_mistake_is_named(spoil, cause):
    with pytest.raises(InputError, match=cause):
        steps(spoil(phone_walk()))


def test_real_walks_are_counted(needs_data):
    needs_data("steps")
    assert counts()["accuracy"].mean() >= 0.98
