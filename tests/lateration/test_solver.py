import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import linregress

import radiofix
from radiofix import InputError, Model
from radiofix.kernels import vector_math
from tests import oracles
from tests.scenes import CORNERS, heard, points, site_of

ROOM = {"floors": [{"id": "0", "outline": [(0, 0), (10, 0), (10, 8), (0, 8)]}]}
XYZ = np.array([(*xy, 2.5) for xy in CORNERS.values()])


def spread(n, seed=0):
    return np.random.default_rng(seed).uniform((1, 1), (9, 7), (n, 2))


@given(st.floats(1e-300, 1e300))
def test_the_vector_log_is_the_log(x):
    assert vector_math.log(x) == pytest.approx(np.log(x), rel=0, abs=1e-10)


@pytest.mark.parametrize("power", [-20, -55])
def test_clean_packets_give_the_position_whatever_the_power(power):
    xy = spread(50)
    rows = heard(np.arange(50), xy, power=power, exponent=2.7)
    track = radiofix.track(rows, site=site_of(), method="lateration", exponent=2.7)
    assert_allclose(points(track), xy, atol=0.01)


def test_noisy_packets_reach_scipys_bounded_loss():
    rows = heard(np.arange(150), spread(150), noise=5)
    ours = points(radiofix.track(rows, site=site_of(**ROOM), method="lateration"))
    starts = points(radiofix.track(rows, site=site_of(**ROOM), method="centroid"))
    as_good = []
    for xy, start, rssi in zip(ours, starts, rows["rssi"].to_numpy().reshape(-1, 6), strict=True):
        problem = (XYZ, 1.2, rssi, 2.0)
        bounds = ((-np.inf, 0, 0), (np.inf, 10, 8))
        best = oracles.scipy_lateration(start, *problem, bounds=bounds)
        losses = [oracles.lateration_loss(p, *problem) for p in (xy, best)]
        as_good.append(losses[0] <= 1.01 * losses[1])
    assert np.mean(as_good) >= 0.95
    assert (ours >= 0).all()
    assert (ours <= (10, 8)).all()


def test_the_centroid_weighs_by_milliwatts():
    rows = heard(np.arange(20), spread(20), noise=5)
    weights = 10 ** (rows["rssi"].to_numpy().reshape(-1, 6) / 10)
    expected = weights @ XYZ[:, :2] / weights.sum(axis=1, keepdims=True)
    track = radiofix.track(rows, site=site_of(), method="centroid")
    assert_allclose(points(track), expected, atol=1e-3)


@pytest.mark.parametrize("method", ["lateration", "gp", "centroid"])
@pytest.mark.parametrize(
    "anchors",
    [
        CORNERS,
        {"a": (0, 0), "b": (5, 0), "c": (10, 0), "d": (15, 0)},
        {"a": (0, 0), "b": (0, 0), "c": (0, 0)},
        {"a": (0, 0), "b": (6, 0)},
        {"a": (0, 0)},
    ],
    ids=["under an anchor", "in a line", "at one spot", "two", "one"],
)
def test_poor_geometry_gives_finite_answers_nearby(anchors, method):
    rows = heard(np.arange(0, 20, 0.5), (0, 0), anchors, noise=2)
    xy = points(radiofix.track(rows, site=site_of(anchors, device_height=2.5), method=method))
    assert np.hypot(*xy.T).max() < 8


def test_a_site_in_utm_metres_tracks_like_one_at_the_origin():
    far = {name: (x + 500_000, y + 5_800_000) for name, (x, y) in CORNERS.items()}
    rows = heard(np.arange(40), spread(40), noise=3)
    near_track = radiofix.track(rows, site=site_of(), method="lateration")
    far_track = radiofix.track(rows, site=site_of(far), method="lateration")
    assert_allclose(points(far_track) - (500_000, 5_800_000), points(near_track), atol=0.01)


def test_the_regression_equals_scipys_for_the_site_and_each_anchor():
    survey = heard(np.arange(300), spread(300), exponent=2.6, noise=4)
    path_loss = radiofix.calibrate(survey, site=site_of(), method="lateration").path_loss
    for anchor, fitted in [(None, path_loss.site), *path_loss.anchors.items()]:
        rows = survey.filter(anchor=anchor) if anchor else survey
        across = points(rows) - [CORNERS[name] for name in rows["anchor"]]
        line = linregress(5 * np.log10((across**2).sum(axis=1) + 1.3**2), rows["rssi"])
        assert (fitted.exponent, fitted.power_dbm, fitted.r_squared) == pytest.approx(
            (-line.slope, line.intercept, line.rvalue**2)
        )
    assert len(path_loss.anchors) == 6


def uneven(xy):
    """Each anchor has its own gain and exponent."""
    return pl.concat(
        heard(np.arange(len(xy)), xy, {name: place}, power=-46 + 2 * i, exponent=3 - i / 5)
        for i, (name, place) in enumerate(CORNERS.items())
    )


def test_each_anchors_own_regression_undoes_uneven_anchors(tmp_path):
    path = tmp_path / "model"
    radiofix.calibrate(uneven(spread(60)), site=site_of(), method="lateration", output=path)
    xy = spread(40, seed=1)

    def error(**options):
        return np.hypot(*(points(radiofix.track(uneven(xy), model=path, **options)) - xy).T)

    assert np.median(error(per_anchor=True)) < 0.01
    assert np.median(error()) > 0.5


def test_the_sites_exponent_comes_from_the_model_and_truth_makes_a_survey():
    xy = spread(40)
    rows = heard(np.arange(40), xy, exponent=3.4)
    truth = rows.select("time", "device", "x", "y").unique()
    model = radiofix.calibrate(
        rows.drop("x", "y"), site=site_of(), truth=truth, method="lateration"
    )
    assert_allclose(points(radiofix.track(rows, model=model)), xy, atol=0.01)


def test_a_survey_at_one_distance_says_what_it_cannot_teach():
    square = {name: CORNERS[name] for name in "abcd"}
    survey = heard(np.arange(50), (5, 4), square, noise=4)
    with pytest.raises(InputError, match=r"cannot be learned.*6\.5 to 6\.5 m"):
        radiofix.calibrate(survey, site=site_of(square), method="lateration")


def test_still_traffic_does_not_become_a_gp_kernel():
    rows = heard(np.arange(300), (3, 3), noise=4).drop("x", "y")
    with pytest.raises(InputError, match="hardly change"):
        radiofix.calibrate(rows, site=site_of(), method="gp")


def test_a_moved_anchor_loses_its_regression(caplog):
    model = radiofix.calibrate(uneven(spread(60)), site=site_of(), method="lateration")
    moved = Model.for_site(model, site_of(CORNERS | {"e": (7, 4)}))
    assert set(moved.path_loss.anchors) == set("abcdf")
    assert "Moved since calibration: 'e'" in caplog.text


def test_the_floor_is_found_in_the_simulated_home(home):
    track = radiofix.track(home.readings, site=home.site, method="lateration", smooth="gaussian")
    assert set(track["floor"]) == set(home.site.floor_ids)
    assert radiofix.score(track, truth=home.truth).floor_hit_rate > 0.7
