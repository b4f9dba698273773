import numpy as np
import polars as pl
import pytest

from radiofix import InputError, calibrate, plot, score
from tests.scenes import heard, points, site_of


def table(*rows):
    names = ["time", "device", "x", "y", "floor", "radius"][: len(rows[0])]
    return pl.DataFrame(rows, schema=names, orient="row", infer_schema_length=None)


def test_rows_are_matched_by_device_and_time_and_the_missing_are_counted():
    truth = table(
        (10, "q", 0, 10), (10, "p", 10, 0), (0, "p", 0, 0), (0, "q", 0, 0), (0, "r", 0, 0)
    )
    track = table((5, "q", 4, 5), (5, "p", 5, 3), (6, "p", None, None), (99, "p", 0, 0))
    scores = score(track, truth=truth)
    assert (scores.rows, scores.missing, scores.answered) == (3, 1, pytest.approx(2 / 3))
    assert (scores.rows_without_truth, scores.truth_without_rows) == (1, 1)
    assert (scores.mean, scores.median, scores.p75, scores.p90) == pytest.approx(
        (3.5, 3.5, 3.75, 3.9)
    )
    assert scores.rmse == pytest.approx(np.sqrt(12.5))
    assert scores.accuracy is scores.coverage is scores.floor_hit_rate is None


def test_truth_is_not_interpolated_across_floors_or_long_gaps():
    truth = table(
        (0, "p", 0, 0, "0"), (2, "p", 2, 0, "0"), (4, "p", 4, 0, "1"), (99, "p", 9, 0, "1")
    )
    track = table(*[(t, "p", 1.0, 0, "0", 2.0) for t in (1, 3, 4, 50)])
    scores = score(track, truth=truth)
    assert (scores.rows, scores.mean) == (2, 1.5)
    assert (scores.floor_hit_rate, scores.coverage, scores.median_radius) == (0.5, 0.5, 2)


def test_accuracy_and_precision_weigh_each_still_place_alike():
    truth = table((0, "p", 0, 0), (600, "p", 0, 0), (0, "q", 10, 0), (600, "q", 10, 0))
    at_p = [(t, "p", 3, 4 + dy) for t, dy in enumerate((-2, 2, -2, 2))]
    scores = score(table(*at_p, (1, "q", 12, 0), (2, "q", 10, 0)), truth=truth)
    assert (scores.accuracy, scores.precision) == ((5 + 1) / 2, (4 + 1) / 2)


def test_closest_approach_does_not_bridge_separate_lines():
    path = pl.DataFrame({"x": [0, 10, 20, 30], "y": 0, "part": [1, 1, 2, 2]})
    scores = score(table((0, "p", 5, 1), (1, "p", 15, 0), (2, "p", None, None)), path=path)
    assert (scores.doca_mean, scores.doca_variance, scores.missing) == (3, 4, 1)


def test_a_track_with_no_answers_scores_none():
    scores = score(table((0, "p", None, None)), truth=table((0, "p", 0, 0)))
    assert (scores.answered, scores.mean) == (0, None)


def test_a_truth_of_other_devices_or_times_is_explained():
    with pytest.raises(InputError, match=r"'p' from 0\.0.*'P' from 3600\.0"):
        score(table((0, "p", 0, 0)), truth=table((3600, "P", 0, 0)))


WALK = pl.DataFrame({"time": range(30), "x": np.linspace(2, 18, 30), "y": np.linspace(9, 3, 30)})
UNITS = {"cm": 100, "mm": 1000}


def in_degrees(rows):
    return rows.with_columns(x=4.9 + pl.col("x") / 68_000, y=52.37 + pl.col("y") / 111_000)


def times(factor, rows=WALK):
    return rows.with_columns(pl.col("x", "y") * factor)


@pytest.mark.parametrize("unit", UNITS)
def test_a_truth_or_a_survey_in_another_unit_is_refused_until_that_is_named(unit):
    track, truth = WALK.with_columns(pl.col("x") + 2), times(UNITS[unit])
    survey = times(UNITS[unit], heard(range(30), points(WALK) / 2))
    for wrong in (
        lambda: score(track, truth=truth),
        lambda: score(truth, truth=track),
        lambda: score(track, path=truth),
        lambda: plot(track, truth=truth),
        lambda: calibrate(survey, site=site_of()),
    ):
        with pytest.raises(InputError, match=rf"in {unit}\..* x \({unit}\)"):
            wrong()
    named = truth.rename({axis: f"{axis} ({unit})" for axis in "xy"})
    assert score(track, truth=named).mean == pytest.approx(2)


def test_degrees_are_refused():
    for wrong in (
        lambda: score(WALK, truth=in_degrees(WALK)),
        lambda: score(in_degrees(WALK), truth=in_degrees(WALK)),
        lambda: calibrate(in_degrees(heard(range(30), points(WALK)))),
    ):
        with pytest.raises(InputError, match="in degrees"):
            wrong()


def test_what_only_hints_at_a_unit_gets_a_warning(caplog):
    score(times(2), truth=times(2 / 0.3048))
    assert "x (ft)" in caplog.text
    calibrate(times(100, heard(range(30), points(WALK))), method="knn")
    assert "x (cm)" in caplog.text


def test_metres_that_are_large_or_still_or_badly_tracked_are_scored(caplog):
    utm = WALK.with_columns(pl.col("x") + 361_600, pl.col("y") + 5_715_100)
    assert score(utm.with_columns(pl.col("x") + 30), truth=utm).mean == pytest.approx(30)
    still = times(1e-4).with_columns(pl.col("x", "y") + 5)
    assert score(still.with_columns(pl.col("x") + 1), truth=still).mean == pytest.approx(1)
    assert score(times(0), truth=times(5)).mean > 50
    assert not caplog.messages
