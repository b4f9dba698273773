import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import radiofix
from radiofix import ExponentialGP, InputError
from radiofix.lateration.gp import _log_likelihood
from tests import oracles
from tests.scenes import heard, points, site_of

links = st.lists(st.tuples(st.floats(0, 600), st.floats(-100, -30)), min_size=1, max_size=40)
kernels = st.tuples(st.floats(0.5, 300), st.floats(0.5, 200), st.floats(0.5, 100))


def gp_of(parameters):
    return ExponentialGP(
        **dict(zip(["scale_s", "signal_db2", "noise_db2"], parameters, strict=True))
    )


def drawn_link(n, scale, signal, noise, seed):
    rng = np.random.default_rng(seed)
    t = np.cumsum(rng.exponential(1, n))
    covariance = signal * np.exp(-np.abs(t[:, None] - t) / scale) + noise * np.eye(n)
    return t, -70 + np.linalg.cholesky(covariance) @ rng.normal(size=n)


@given(links, kernels, st.lists(st.floats(-100, 700), max_size=20))
def test_mean_variance_and_likelihood_equal_the_dense_solution(link, parameters, at):
    t, y = np.array(link).T
    at = np.concatenate((at, t))
    mean, variance = gp_of(parameters).predict(t, y, at)
    dense_mean, dense_variance = oracles.dense_gp(t, y, at, *parameters)
    assert_allclose(mean, dense_mean, rtol=0, atol=1e-8)
    assert_allclose(variance, dense_variance, rtol=0, atol=1e-8)
    expected = oracles.dense_log_likelihood(t, y, *parameters)
    assert gp_of(parameters).log_likelihood(t, y) == pytest.approx(expected, rel=0, abs=1e-8)


def test_the_gradient_is_the_dense_likelihoods():
    t, y = drawn_link(60, 10, 20, 9, seed=1)
    logs, step = np.log([7.0, 30.0, 5.0]), 1e-5

    def dense(at):
        halves = (slice(25), slice(25, None))
        return sum(oracles.dense_log_likelihood(t[h], y[h], *np.exp(at)) for h in halves)

    expected = [(dense(logs + d) - dense(logs - d)) / (2 * step) for d in step * np.eye(3)]
    _, gradient = _log_likelihood(np.array([0, 25, 60]), t, y, tuple(np.exp(logs)), 1)
    assert_allclose(gradient, expected, atol=1e-6)


def test_fit_recovers_the_kernel_that_made_the_readings():
    fitted = ExponentialGP.fit(*drawn_link(2000, 12, 30, 9, seed=2))
    assert_allclose(fitted.parameters, (12, 30, 9), rtol=0.25)


def test_resample_gives_each_link_its_own_posterior():
    rows = pl.concat(
        heard(np.arange(0, 30, 0.7), (3, 3), device=name, noise=4, seed=seed)
        for seed, name in enumerate("pq")
    ).sample(fraction=0.7, seed=0)
    gp = ExponentialGP()
    samples = radiofix.resample(rows, every="2s", gp=gp)
    groups = samples.partition_by("device", "anchor", as_dict=True)
    assert len(groups) == 12
    for (device, anchor), link in groups.items():
        t, y = rows.filter(device=device, anchor=anchor).select("time", "rssi").to_numpy().T
        expected = oracles.dense_gp(t, y, link["time"].to_numpy(), *gp.parameters)
        assert_allclose(link.select("mean", "variance").to_numpy().T, expected, atol=1e-8)


def test_the_gate_keeps_silence_and_lone_readings_out_and_can_be_opened():
    times = np.concatenate((np.arange(0, 20, 0.5), [70], np.arange(120, 140, 0.5)))
    rows = heard(times, (3, 3), noise=4)
    # The signal varies less than the noise: a gate at the noise variance would pass everything.
    gp = ExponentialGP(scale_s=5, signal_db2=9, noise_db2=16)
    options = {"model": radiofix.Model(method="gp", site=site_of(), gp=gp)}
    options["at"] = pl.DataFrame({"time": [10.25, 45, 70, 130.1]})
    assert radiofix.track(rows, **options)["x"].is_null().to_list() == [False, True, True, False]
    assert radiofix.track(rows, gate=16, **options)["x"].null_count() == 0


def test_links_that_never_share_a_packet_still_give_a_position():
    rows = heard(np.arange(60.0), (3, 5), noise=1).with_columns(
        pl.col("time") + pl.col("anchor").rank("dense") / 7
    )
    track = radiofix.track(rows, site=site_of(), method="gp", every="250ms")
    assert set(np.diff(track["time"])) == {0.25}
    assert np.hypot(*(points(track) - (3, 5)).T).mean() < 0.5


@pytest.mark.parametrize(("t", "y"), [([], []), ([0, 1], [-50]), ([0, np.nan], [-50, -50])])
def test_a_malformed_link_is_refused(t, y):
    with pytest.raises(InputError):
        ExponentialGP().predict(t, y, [0])
