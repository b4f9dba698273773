"""Random forests as plain arrays, and the paper's baseline: a forest on one scan."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from radiofix.batch import parallel
from radiofix.data.scans import NOT_HEARD_DBM, Fingerprints, Scans
from radiofix.errors import InputError
from radiofix.kernels.arrays import (
    Codes,
    Floats,
    Ints,
    Singles,
    owners_of,
    require_array,
    starts_of,
)
from radiofix.kernels.compiled import kernel

TREES = 100
_MOST_LEAVES = 8000  # a tree; bounds the model's size
_MOST_TRIED = 32  # features at a split; bounds the time to grow
_FLOOR_APART_M = 10.0  # what a wrong floor costs, as a tree chooses its splits
_ABREAST = 8
_VALUES_AT_ONCE = 4_000_000


@dataclass(frozen=True, slots=True, kw_only=True)
class Forest:
    """Trees end to end. A row goes left at a node if its `feature` is at most `threshold`."""

    features: int
    origin: tuple[float, float]
    roots: Codes
    feature: Codes  # -1 at a leaf
    threshold: Floats
    children: Codes  # (nodes, 2). At a leaf, both are its row in `leaf_xy`.
    leaf_xy: Floats  # from the origin
    leaf_floor: Codes

    def __post_init__(self) -> None:
        nodes, leaves = self.feature.size, self.leaf_floor.size
        require_array(np.array(self.origin, float), (2,), np.float64, -1e9, 1e9)
        require_array(self.roots, (max(self.roots.size, 1),), np.int32, 0, nodes - 1)
        require_array(self.feature, (nodes,), np.int32, -1, self.features - 1)
        require_array(self.threshold, (nodes,), np.float64, -1e10, 1e10)
        require_array(self.children, (nodes, 2), np.int32, 0, nodes - 1)
        require_array(self.leaf_xy, (leaves, 2), np.float64, -1e10, 1e10)
        require_array(self.leaf_floor, (leaves,), np.int32, 0, 10_000)
        forward = self.children > np.arange(nodes)[:, None]
        if not np.where(self.feature[:, None] < 0, self.children < leaves, forward).all():
            raise ValueError("a tree has a loop or a missing leaf")

    @classmethod
    def grow(
        cls, rows: Singles, xy: Floats, floor: Codes, *, trees: int = TREES, seed: int = 0
    ) -> Self:
        from sklearn.ensemble import RandomForestRegressor  # It takes a second to import.

        # The split criterion subtracts sums of squares, which map coordinates would swamp.
        origin = xy.mean(axis=0)
        floors = np.unique(floor)
        on_floor = floor[:, None] == floors if len(floors) > 1 else np.empty((len(xy), 0))
        grown = RandomForestRegressor(
            n_estimators=trees,
            max_features=int(np.clip(rows.shape[1] // 3, 1, _MOST_TRIED)),
            max_leaf_nodes=_MOST_LEAVES if len(rows) > _MOST_LEAVES else None,
            random_state=seed,
            n_jobs=parallel.CORES,
        )
        # A split reads one feature of many rows, so columns should be contiguous.
        grown.fit(np.asfortranarray(rows), np.hstack((xy - origin, _FLOOR_APART_M * on_floor)))
        return cls.from_sklearn(grown, (float(origin[0]), float(origin[1])), floors)

    @classmethod
    def from_sklearn(cls, grown: Any, origin: tuple[float, float], floors: Codes) -> Self:
        """Take a regressor of x, y and, if there are several floors, a mark for each."""
        trees = [estimator.tree_ for estimator in grown.estimators_]
        starts = starts_of(np.array([tree.node_count for tree in trees]))
        children = np.vstack([np.c_[tree.children_left, tree.children_right] for tree in trees])
        leaf = children[:, 0] < 0
        children += starts[owners_of(starts), None]
        children[leaf] = np.arange(leaf.sum())[:, None]
        value = np.vstack([tree.value[tree.children_left < 0, :, 0] for tree in trees])
        likeliest = value[:, 2:].argmax(axis=1) if len(floors) > 1 else np.zeros(len(value), int)
        feature = np.concatenate([tree.feature for tree in trees])
        return cls(
            features=int(grown.n_features_in_),
            origin=origin,
            roots=starts[:-1].astype(np.int32),
            feature=np.where(leaf, -1, feature).astype(np.int32),
            threshold=np.concatenate([tree.threshold for tree in trees]),
            children=children.astype(np.int32),
            leaf_xy=value[:, :2].copy(),
            leaf_floor=floors[likeliest],
        )

    def predict(self, rows: Singles) -> tuple[Floats, Codes]:
        """Return the trees' mean position, and the floor that most of them name."""
        if rows.ndim != 2 or rows.shape[1] != self.features:
            raise ValueError(f"the forest takes {self.features} features, not {rows.shape[1:]}")
        rows = np.ascontiguousarray(rows, np.float32)
        leaves = _leaves(rows, self.roots, self.feature, self.threshold, self.children)
        xy, floor = _poll(leaves, self.leaf_xy, self.leaf_floor)
        return xy + self.origin, floor

    def predict_each(self, which: Ints, rows_of: Callable[[Ints], Singles]) -> tuple[Floats, Codes]:
        """Predict `rows_of(which)` a part at a time, since dense rows are large."""
        size = max(_VALUES_AT_ONCE // max(self.features, len(self.roots)), 1)
        parts = np.split(which, range(size, len(which), size))
        found = parallel.in_parallel(lambda part: self.predict(rows_of(part)), parts)
        xy, floor = zip(*found, strict=True)
        return np.concatenate(xy), np.concatenate(floor)


@kernel
def _leaves(
    rows: Singles, roots: Codes, feature: Codes, threshold: Floats, children: Codes
) -> Codes:
    """Several rows go down a tree abreast, so that none waits for its own next node."""
    leaves = np.empty((len(rows), len(roots)), np.int32)
    nodes = np.empty(_ABREAST, np.uint32)
    for tree in range(len(roots)):  # One tree at a time stays in the cache.
        for first in range(0, len(rows), _ABREAST):
            some = rows[first : first + _ABREAST]
            nodes[:], going = roots[tree], True
            while going:
                going = False
                for i in range(len(some)):
                    node = nodes[i]
                    inner = feature[node] >= 0
                    right = some[i, np.uint32(max(feature[node], 0))] > threshold[node]
                    child = np.uint32(children[node, np.uint32(right)])
                    nodes[i], going = child if inner else node, going | inner
            for i in range(len(some)):
                leaves[first + i, tree] = children[nodes[i], 0]
    return leaves


@kernel
def _poll(leaves: Codes, leaf_xy: Floats, leaf_floor: Codes) -> tuple[Floats, Codes]:
    xy = np.zeros((len(leaves), 2))
    floor = np.empty(len(leaves), np.int32)
    votes = np.zeros(leaf_floor.max() + 1, np.int64)
    for i in range(len(leaves)):
        votes[:] = 0
        for leaf in leaves[i]:
            xy[i, 0] += leaf_xy[leaf, 0]
            xy[i, 1] += leaf_xy[leaf, 1]
            votes[leaf_floor[leaf]] += 1
        xy[i, 0] /= leaves.shape[1]
        xy[i, 1] /= leaves.shape[1]
        floor[i] = votes.argmax()
    return xy, floor


def levels(scans: Scans) -> Singles:
    """Return each scan's RSSI vector (eq. 1), in dBm."""
    dense = np.full((len(scans), scans.anchors), NOT_HEARD_DBM, np.float32)
    dense[owners_of(scans.starts), scans.anchor] = scans.rssi
    return dense


def hearing(scans: Scans) -> Ints:
    """Return the scans that heard something."""
    return np.flatnonzero(np.diff(scans.starts))


def usable(fingerprints: Fingerprints) -> Fingerprints:
    rows = hearing(fingerprints.scans)
    if not len(rows):
        raise InputError("The survey has no scan that heard an anchor, so no forest can be grown.")
    return fingerprints.rows(rows)


@dataclass(frozen=True, slots=True, kw_only=True)
class SingleForest:
    """A position from one scan."""

    forest: Forest

    @classmethod
    def fit(cls, fingerprints: Fingerprints, *, trees: int = TREES, seed: int = 0) -> Self:
        known = usable(fingerprints)
        rows = levels(known.scans)
        return cls(forest=Forest.grow(rows, known.xy, known.floor, trees=trees, seed=seed))

    @property
    def anchors(self) -> int:
        return self.forest.features

    def locate(self, scans: Scans) -> tuple[Floats, Codes]:
        """Return positions and floors: NaN and -1 for a scan that heard nothing."""
        xy, floor = np.full((len(scans), 2), np.nan), np.full(len(scans), -1, np.int32)
        heard = hearing(scans)
        xy[heard], floor[heard] = self.forest.predict_each(heard, lambda i: levels(scans.rows(i)))
        return xy, floor
