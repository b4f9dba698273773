from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestRegressor

from benchmarks.experiments.compound_paper import unknown_points
from radiofix.data.scans import Fingerprints, Scans
from radiofix.errors import InputError
from radiofix.fingerprints import forest as forests
from radiofix.fingerprints.compound import (
    BACK_M,
    REACH_M,
    CompoundForest,
    compound,
    pairs,
    partners,
)
from radiofix.fingerprints.forest import Forest, SingleForest

ANCHORS = np.array([[0, 0], [12, 0], [0, 12], [12, 12], [6, 6]])


def survey(count=300, floors=1, seed=0):
    rng = np.random.default_rng(seed)
    xy, floor = rng.uniform(0, 12, (count, 2)), np.arange(count, dtype=np.int32) % floors
    level = -45 - 20 * np.log10(1 + np.linalg.norm(xy[:, None] - ANCHORS, axis=2))
    rssi = np.full((count, floors, len(ANCHORS)), np.nan)
    rssi[np.arange(count), floor] = level + rng.normal(0, 4, level.shape)
    scans = Scans.from_dense(rssi.reshape(count, -1))
    return Fingerprints(scans=scans, xy=xy, floor=floor, stay=np.arange(count, dtype=np.int32))


def rmse(xy, truth):
    return np.sqrt(((xy - truth) ** 2).sum(axis=1).mean())


@pytest.fixture(scope="module")
def model():
    return CompoundForest.fit(survey(), trees=15)


def test_walk_equals_scikit_learn_even_on_thresholds():
    rng = np.random.default_rng(0)
    rows = rng.integers(-90, -70, (200, 6)).astype(np.float32)
    targets = np.c_[rng.normal(size=(200, 2)), np.eye(3)[rng.integers(3, size=200)]]
    grown = RandomForestRegressor(9, random_state=0).fit(rows, targets)
    asked = (rng.integers(-180, -140, (300, 6)) / 2).astype(np.float32)
    floors = np.array([1, 4, 5], np.int32)
    xy, floor = Forest.from_sklearn(grown, (0.0, 0.0), floors).predict(asked)
    votes = np.array([tree.predict(asked)[:, 2:].argmax(axis=1) for tree in grown.estimators_])
    assert_array_equal(xy, grown.predict(asked)[:, :2])
    assert_array_equal(floor, [floors[np.bincount(one).argmax()] for one in votes.T])


@pytest.mark.parametrize(
    ("field", "damage"),
    [
        ("children", np.zeros_like),
        ("children", lambda children: children + 1),
        ("feature", lambda feature: feature + 1),
        ("threshold", lambda threshold: threshold[1:]),
        ("roots", lambda roots: roots[:0]),
        ("leaf_xy", lambda xy: xy * np.nan),
        ("leaf_floor", lambda floor: floor - 1),
    ],
)
def test_a_damaged_forest_is_refused(model, field, damage):
    with pytest.raises(ValueError, match=r"array|loop"):
        replace(model.forest, **{field: damage(getattr(model.forest, field))})


def test_other_anchors_are_refused(model):
    with pytest.raises(ValueError, match="features"):
        model.single.locate(survey(floors=2).scans)


def test_floors_and_map_coordinates():
    train, test, far = survey(floors=3), survey(floors=3, seed=1), np.array([5e5, 4.8e6])
    xy, floor = SingleForest.fit(replace(train, xy=train.xy + far), trees=15).locate(test.scans)
    assert_array_equal(floor, test.floor)
    assert rmse(xy - far, test.xy) < 3.8


def test_answers_depend_on_neither_the_run_nor_the_parts(model, monkeypatch):
    scans = survey(seed=1).scans
    expected = model.single.locate(scans)[0]
    monkeypatch.setattr(forests, "_VALUES_AT_ONCE", 500)
    assert_array_equal(SingleForest.fit(survey(), trees=15).locate(scans)[0], expected)


def test_silence_and_missing_partners(model):
    scans = Scans.from_dense(np.array([[np.nan] * 5, [-60.0] * 5, [-65.0] * 5, [-55.0] * 5]))
    moved = np.array([[1, 0], [1, 0], [1, 0], [np.nan, 0]])
    xy, floor = model.locate(scans, np.array([1, 0, -1, 2]), moved)
    assert_array_equal(floor, [-1, 0, 0, 0])
    assert np.isnan(xy[0]).all()
    assert_array_equal(xy, model.single.locate(scans)[0])


def test_a_silent_survey_is_refused():
    with pytest.raises(InputError, match="no scan"):
        CompoundForest.fit(replace(survey(3), scans=Scans.from_dense(np.full((3, 5), 100.0))))


def test_compound_row_is_equation_3():
    scans = Scans.from_dense(np.array([[-50, np.nan], [-60, -70]]))
    row = compound(scans, np.array([1]), np.array([0]), np.array([[1.5, -2]]))
    assert_array_equal(row, [[-60, -70, -50, -105, 1.5, -2]])


def test_all_pairs_are_those_of_each_floor_and_sampled_past_the_cap():
    known = survey(11, floors=2)
    expected = {(i, j) for i, j in product(range(11), repeat=2) if i % 2 == j % 2}
    assert set(zip(*pairs(known, all_pairs=True), strict=True)) == expected
    some = set(zip(*pairs(known, all_pairs=True, most=20), strict=True))
    assert len(some) == 20
    assert some < expected


def test_short_pairs_are_near_and_on_one_floor():
    known = survey(floors=2)
    now, earlier = pairs(known)
    assert_array_equal(known.floor[now], known.floor[earlier])
    assert np.linalg.norm(known.xy[now] - known.xy[earlier], axis=1).max() < 1.5 * REACH_M


def test_pairs_keep_to_their_walk():
    xy = np.c_[np.tile(np.arange(50.0), 2), np.zeros(100)]
    known = replace(survey(100), xy=xy, stay=np.repeat(np.int32([0, 1]), 50))
    now, earlier = pairs(known)
    past_the_start = (now % 50 > 0) & (earlier % 50 > 0)
    assert np.abs(now - earlier)[past_the_start].max() <= REACH_M


def test_partners_equal_a_search_back_through_each_stay():
    rng = np.random.default_rng(0)
    walked = np.cumsum(rng.normal(size=(120, 2)) * rng.choice([0, 1, 1, 9], (120, 1)), axis=0)
    walked[rng.random(120) < 0.2] = np.nan
    starts = np.array([0, 40, 40, 41, 120])
    earlier, displacement = partners(starts, walked)
    for i in range(120):
        back, path_m = i, 0.0
        for j in range(i - 1, starts[starts <= i].max() - 1, -1):
            if path_m < BACK_M and not np.isnan(walked[j, 0]):
                back, path_m = j, path_m + np.linalg.norm(walked[back] - walked[j])
        paired = back < i and np.linalg.norm(walked[i] - walked[back]) <= 2 * REACH_M
        assert earlier[i] == (back if paired else -1)
        assert_allclose(displacement[i], walked[i] - walked[back] if paired else 0)


def test_a_partner_lowers_the_error(model):
    test = survey(seed=1)
    earlier = np.linalg.norm(test.xy[:, None] - test.xy, axis=2).argsort(axis=1)[:, 25]
    xy, _ = model.locate(test.scans, earlier, test.xy - test.xy[earlier])
    assert rmse(xy, test.xy) < 0.9 * rmse(model.single.locate(test.scans)[0], test.xy)


@pytest.mark.parametrize(("short", "most"), [(False, 0.80), (True, 0.88)])
def test_compound_beats_single_in_the_library(needs_data, short, most):
    needs_data("uji_ble")
    _, errors = unknown_points("lib", short=short)
    assert np.linalg.norm(errors["Compound forest"]) < most * np.linalg.norm(
        errors["Single forest"]
    )
