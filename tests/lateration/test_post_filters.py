import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.signal import savgol_filter

import radiofix
from radiofix import InputError
from radiofix.data.fixes import Moments
from radiofix.lateration.post_filters import Ema, Gaussian, SavitzkyGolay, smoother_named
from tests import oracles
from tests.scenes import heard, points, site_of


def one_stay(time):
    return Moments(time, np.array([0, len(time)]))


@pytest.mark.parametrize(
    ("smoother", "oracle", "settings"),
    [
        (Ema(0.3), oracles.ema, [0.3]),
        (Gaussian(), oracles.gaussian, [5]),
        (SavitzkyGolay(), oracles.savitzky_golay, [50, 3]),
        (SavitzkyGolay(30, 2), oracles.savitzky_golay, [30, 2]),
    ],
)
@given(seed=st.integers(0, 1000), count=st.integers(1, 150))
def test_smoothers_equal_their_oracles_on_uneven_times(smoother, oracle, settings, seed, count):
    rng = np.random.default_rng(seed)
    t = 1.7e9 + np.cumsum(1 + rng.pareto(1.2, count).clip(max=100))
    values = rng.uniform(0, 20, (count, 2))
    at = np.sort(np.concatenate((t, rng.uniform(t[0] - 10, t[-1] + 10, 40))))
    at = at[np.abs(at[:, None] - t).min(axis=1) <= smoother.reach_s]
    expected = [oracle(t, values, when, *settings) for when in at]
    assert_allclose(smoother(one_stay(t), values, one_stay(at)), expected, atol=2e-3)


def test_savitzky_golay_is_the_classic_filter_on_even_times():
    t, values = np.arange(200.0), np.random.default_rng(0).normal(size=(200, 1))
    ours = SavitzkyGolay()(one_stay(t), values, one_stay(t))
    assert_allclose(ours[25:-25], savgol_filter(values, 51, 3, axis=0)[25:-25], atol=1e-9)


def test_the_defaults_are_the_papers():
    assert [smoother_named(name) for name in ("ema", "gaussian", "savgol")] == [
        smoother_named(name) for name in ("ema:0.5", "Gaussian:5000ms", "savgol:50s:3")
    ]


@pytest.mark.parametrize("smooth", ["ema", "gaussian:100s", "savgol:10m"])
def test_nothing_is_smoothed_across_devices_or_absences(smooth):
    visits = [("p", 0, (2, 2)), ("p", 140, (8, 6)), ("q", 0, (7, 1))]
    rows = pl.concat(heard(start + np.arange(10), xy, device=name) for name, start, xy in visits)
    track = radiofix.track(rows, site=site_of(), method="lateration", smooth=smooth)
    assert_allclose(points(track), np.repeat([xy for *_, xy in visits], 10, axis=0), atol=0.01)


def test_a_polynomial_does_not_shoot_off_in_a_gap():
    rows = heard([0, 0.1, 0.2, 0.3, 0.4, 100], (4, 4), noise=4)
    track = radiofix.track(rows, site=site_of(), method="lateration", smooth="savgol", every=1)
    assert np.nanmax(np.abs(points(track) - 4)) < 5
    assert track.filter(time=50)["x"].is_null().all()


@pytest.mark.parametrize("text", ["gauss", "ema:2", "ema:x", "gaussian:soon", "savgol:9s:9"])
def test_an_unknown_smoother_is_refused(text):
    with pytest.raises(InputError):
        smoother_named(text)
