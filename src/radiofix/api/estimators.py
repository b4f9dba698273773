"""The fingerprinting methods as scikit-learn estimators, for one floor.

`X` has a row for each scan and a column for each anchor, in dBm; NaN, 100 and -200 mean not heard.
`y` has the columns x and y. A scan that heard nothing is located at NaN.
"""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from radiofix.data.scans import Fingerprints, Scans
from radiofix.errors import InputError
from radiofix.fingerprints.compound import MOST_PAIRS, CompoundForest, compound
from radiofix.fingerprints.forest import TREES, Forest, SingleForest, usable
from radiofix.fingerprints.neighbours import WeightedNeighbours
from radiofix.kernels.arrays import Floats


def _survey(rssi: Floats, y: ArrayLike) -> Fingerprints:
    xy = check_array(y, dtype=np.float64, order="C", ensure_2d=False)
    if xy.shape != (len(rssi), 2):
        raise InputError(f"y has shape {xy.shape}. Give x and y for each of {len(rssi)} scans.")
    floor, stay = np.zeros(len(xy), np.int32), np.arange(len(xy), dtype=np.int32)
    return Fingerprints(scans=Scans.from_dense(rssi), xy=xy, floor=floor, stay=stay)


class _Locator(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    model_: SingleForest | WeightedNeighbours

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.multi_output, tags.target_tags.single_output = True, False
        return tags

    def _checked(self, X: ArrayLike, *, reset: bool) -> Floats:
        options = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}
        return np.asarray(validate_data(self, X, reset=reset, **options))

    def predict(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return self.model_.locate(Scans.from_dense(self._checked(X, reset=False)))[0]


class KnnLocator(_Locator):
    """The weighted mean position of the most similar scans."""

    def __init__(self, neighbours: int = 5) -> None:
        self.neighbours = neighbours

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        survey = usable(_survey(self._checked(X, reset=True), y))
        self.model_ = WeightedNeighbours(fingerprints=survey, neighbours=self.neighbours)
        return self


class ForestLocator(_Locator):
    """A random forest on one scan: the paper's baseline."""

    def __init__(self, trees: int = TREES, seed: int = 0) -> None:
        self.trees = trees
        self.seed = seed

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        survey = _survey(self._checked(X, reset=True), y)
        self.model_ = SingleForest.fit(survey, trees=self.trees, seed=self.seed)
        return self


class CompoundLocator(_Locator):
    """A random forest on rows of [RSSI now; RSSI earlier; dx, dy], where y is the position now.

    `fit` takes single scans and pairs them itself. It also takes compound rows, and knows them
    by `anchors` if that is given, or else by a displacement that cannot be a level.
    """

    def __init__(
        self,
        trees: int = TREES,
        seed: int = 0,
        all_pairs: bool = False,
        most_pairs: int = MOST_PAIRS,
        anchors: int | None = None,
    ) -> None:
        self.trees = trees
        self.seed = seed
        self.all_pairs = all_pairs
        self.most_pairs = most_pairs
        self.anchors = anchors

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        rows = _table(X)
        anchors = self.anchors or _anchors_in(rows)
        survey = _survey(rows[:, :anchors], y)
        if rows.shape[1] == anchors:
            self.compound_ = CompoundForest.fit(
                survey,
                all_pairs=self.all_pairs,
                most_pairs=self.most_pairs,
                trees=self.trees,
                seed=self.seed,
            )
        else:
            scans, displacement = _unpacked(rows, anchors)
            single = SingleForest.fit(survey, trees=self.trees, seed=self.seed)
            now = np.flatnonzero(np.isfinite(displacement).all(axis=1))
            if not len(now):
                raise InputError("No row of X has a displacement. Give single scans instead.")
            given = compound(scans, now, now + len(rows), displacement[now])
            forest = Forest.grow(
                given, survey.xy[now], survey.floor[now], trees=self.trees, seed=self.seed
            )
            self.compound_ = CompoundForest(single=single, forest=forest)
        # Given rows may all run one way, and then the forest cannot read a pair backwards.
        self.both_ways_ = rows.shape[1] == anchors
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """Locate compound rows. Single scans, or a displacement of NaN, use the single forest."""
        check_is_fitted(self)
        rows, model = _table(X), self.compound_
        if rows.shape[1] == model.anchors:
            return model.single.locate(Scans.from_dense(rows))[0]
        scans, moved = _unpacked(rows, model.anchors)
        earlier = np.r_[len(rows) + np.arange(len(rows)), np.full(len(rows), -1)]
        xy, _ = model.locate(scans, earlier, np.vstack((moved, moved)), both_ways=self.both_ways_)
        return xy[: len(rows)]


def _table(X: ArrayLike) -> Floats:
    return np.asarray(check_array(X, dtype=np.float64, ensure_all_finite="allow-nan"))


def _anchors_in(rows: Floats) -> int:
    last, width = rows[:, -2:], int(rows.shape[1])
    moves = ((last > -10) & (last != 100) & (last != 0)).any()
    return width // 2 - 1 if moves and width >= 4 and width % 2 == 0 else width


def _unpacked(rows: Floats, anchors: int) -> tuple[Scans, Floats]:
    """Return the scans of now followed by the earlier ones, and the displacements."""
    if rows.shape[1] != 2 * anchors + 2:
        raise InputError(
            f"X has {rows.shape[1]} columns. With {anchors} anchors, give {anchors} for a scan,"
            f" or {2 * anchors + 2} for [now; earlier; dx, dy]."
        )
    return Scans.from_dense(np.vstack((rows[:, :anchors], rows[:, anchors:-2]))), rows[:, -2:]
