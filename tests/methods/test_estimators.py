import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from radiofix.api.estimators import CompoundLocator, ForestLocator, KnnLocator
from radiofix.errors import InputError

RNG = np.random.default_rng(0)
XY = RNG.uniform(0, 10, (150, 2))
DISTANCE = np.linalg.norm(XY[:, None] - [[0, 0], [10, 0], [0, 10], [10, 10]], axis=2)
RSSI = -45 - 25 * np.log10(1 + DISTANCE) + RNG.normal(0, 1, DISTANCE.shape)
ROWS = np.c_[RSSI, np.roll(RSSI, 1, axis=0), XY - np.roll(XY, 1, axis=0)]

every_locator = pytest.mark.parametrize(
    "locator", [KnnLocator(neighbours=3), ForestLocator(trees=8), CompoundLocator(trees=8)], ids=str
)


@every_locator
def test_cross_validation_in_a_pipeline(locator):
    assert clone(locator).get_params() == locator.get_params()
    pipeline = make_pipeline(FunctionTransformer(np.round), locator)
    assert cross_val_score(pipeline, RSSI, XY, cv=3).min() > 0.7


@every_locator
def test_every_mark_of_silence_means_the_same(locator):
    asked = [[-60, -65, -70, mark] for mark in (np.nan, 100, -200)] + [[100] * 4]
    xy = clone(locator).fit(RSSI, XY).predict(asked)
    assert_array_equal(xy[:2], xy[1:3])
    assert_array_equal(np.isnan(xy[:, 0]), [False, False, False, True])


@every_locator
def test_mistakes_are_explained(locator):
    with pytest.raises(NotFittedError):
        clone(locator).predict(RSSI)
    with pytest.raises(InputError, match="x and y"):
        clone(locator).fit(RSSI, XY[:, 0])
    with pytest.raises(ValueError, match="X has 3"):
        clone(locator).fit(RSSI, XY).predict(RSSI[:, :3])


@pytest.mark.parametrize("given", [RSSI, ROWS], ids=["scans", "compound rows"])
def test_compound_locator_learns_from_either_form(given):
    locator = CompoundLocator(trees=8, all_pairs=True, most_pairs=2000).fit(given[:100], XY[:100])
    assert locator.score(ROWS[101:], XY[101:]) > 0.8
    unknown = np.c_[ROWS[:, :-2], np.full((150, 2), np.nan)]
    assert_array_equal(locator.predict(unknown), locator.predict(RSSI))


def test_anchors_says_what_still_rows_cannot():
    still = np.c_[RSSI, RSSI, np.zeros((150, 2))]
    assert CompoundLocator(trees=2, anchors=4).fit(still, XY).predict(RSSI).shape == (150, 2)
