"""The accuracy targets, on public data."""

import numpy as np
import polars as pl
import pytest

import radiofix
from benchmarks.datasets import mall, office
from benchmarks.experiments import fingerprints, tracker


@pytest.mark.parametrize(
    ("method", "smooth", "target_m"),
    [("lateration", None, 4.0), ("lateration", "gaussian", 1.76), ("gp", None, 2.6)],
)
def test_the_papers_methods_on_the_office_walks(needs_data, method, smooth, target_m):
    needs_data("tetam")
    truth = office.walk_truth()
    track = radiofix.track(
        office.walk_readings(), site=office.site(), method=method, smooth=smooth, at=truth
    )
    scores = radiofix.score(track, truth=truth)
    assert scores.rows == 1535
    assert scores.mean <= target_m
    assert scores.answered >= 0.95


def test_the_default_tracker_on_the_office_and_the_ble_sites(needs_data):
    needs_data("tetam")
    needs_data("uji_ble")
    targets_m = {
        "office walks: anchors only": 1.45,
        "office walks: survey": 1.05,
        "office walks: survey and obstacles": 0.80,
        "office walks, live: survey and obstacles": 1.35,
        "office walks, sparse: survey and obstacles": 1.10,
    }
    coverages = []
    for case in [*tracker.office_walk_cases(), *tracker.still_cases()]:
        error, radius = case.rows["error"], case.rows["radius"]
        coverages.append(case.rows.select((pl.col("error") <= pl.col("radius")).mean()).item())
        assert error.mean() <= min([targets_m.pop(case.name, np.inf), *case.baselines.values()]), (
            case.name
        )
        assert error.is_not_null().mean() >= 0.98, case.name
        assert coverages[-1] >= 0.8, case.name
        assert radius.median() <= 2.5 * error.mean(), case.name
    assert not targets_m
    assert 0.87 <= np.mean(coverages) <= 0.93


@pytest.mark.parametrize("surveyed", [False, True])
def test_a_lag_of_five_seconds_takes_a_fifth_off_the_offices_live_error(needs_data, surveyed):
    needs_data("tetam")
    known = {"model": tracker.office_model(obstacles=True)} if surveyed else {"site": office.site()}
    readings, truth = office.walk_readings(sparse=False), office.walk_truth()
    live, lagged = (
        radiofix.score(radiofix.track(readings, at=truth, lag=lag, **known), truth=truth)
        for lag in (0, 5)
    )
    assert lagged.mean <= 0.8 * live.mean
    assert lagged.coverage >= 0.87


@pytest.mark.parametrize(
    ("name", "folder", "limit_m"),
    [
        ("UJIIndoorLoc", "ujiindoorloc", 7.0),
        ("Tampere", "tampere", 7.8),  # The aim is 7.6.
        ("geo", "uji_ble", 2.7),
        ("lib", "uji_ble", 2.05),
    ],
)
def test_lone_scans_on_public_surveys(needs_data, name, folder, limit_m):
    needs_data(folder)
    rows = fingerprints.lone_scan_rows(name)
    assert rows["error"].mean() <= limit_m
    assert (rows["error"] <= rows["radius"]).mean() >= 0.8
    assert name != "UJIIndoorLoc" or rows["right"].mean() >= 0.95


def test_mall_traces_need_nothing_but_themselves(needs_data):
    needs_data("mall")
    training, test = mall.fold(mall.FLOORS[1], 0)
    model = radiofix.calibrate(training, site=mall.site(mall.FLOORS[1], shops=True))
    ours, knn = (
        radiofix.score(radiofix.track(test, model=model, method=method, at=test), truth=test)
        for method in ("bayes", "knn")
    )
    assert ours.answered == 1
    assert ours.mean <= 0.6 * knn.mean
