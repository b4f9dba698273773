"""Compound fingerprints: a position from two scans and the displacement between them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from radiofix.data.scans import Fingerprints, Scans
from radiofix.fingerprints.forest import TREES, Forest, SingleForest, hearing, levels, usable
from radiofix.kernels.arrays import (
    Bools,
    Codes,
    Floats,
    Ints,
    Singles,
    group_by,
    owners_of,
    starts_of,
)

MOST_PAIRS = 20_000
BACK_M = 2.5  # of walking, from a scan to its partner
REACH_M = 4.0  # the longest displacement that short pairs aim for
NOISE_M = 0.3  # of dead reckoning over that reach, on each axis
_PAIRS_A_SCAN = 20
_MOST_VALUES = 50_000_000  # in the training rows


def compound(scans: Scans, now: Ints, earlier: Ints, displacement: Floats) -> Singles:
    """Return the rows [RSSI now; RSSI earlier; position now - position earlier] (eq. 3 and 7)."""
    parts = levels(scans.rows(now)), levels(scans.rows(earlier)), displacement
    return np.hstack(parts, dtype=np.float32)


def pairs(
    fingerprints: Fingerprints, *, all_pairs: bool = False, most: int = MOST_PAIRS, seed: int = 0
) -> tuple[Ints, Ints]:
    """Return the two scans of each training pair. Both are on one floor.

    With `all_pairs` these are the paper's (eq. 4 and 5), sampled if there are more than `most`.
    Otherwise they are short, like those of real use: a scan on a walk goes with an earlier one of
    that walk, and any other with a scan from nearby.
    """
    rng = np.random.default_rng(seed)
    if all_pairs:
        return _all_pairs(fingerprints.floor, most, rng)
    scans = len(fingerprints.xy)
    now = np.resize(rng.permutation(scans), min(most, _PAIRS_A_SCAN * scans))
    on_walk = _earlier_on_walk(fingerprints, now, rng)
    earlier = np.where(on_walk >= 0, on_walk, _nearby(fingerprints, now, rng))
    # `locate` reads each pair both ways, and a surveyor's way may be walked in reverse.
    turned = rng.random(len(now)) < 0.5
    return np.where(turned, earlier, now), np.where(turned, now, earlier)


def _all_pairs(floor: Codes, most: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
    order, starts = group_by(floor, int(floor.max()) + 1)
    sizes = np.diff(starts)
    firsts = starts_of(sizes**2)
    total = int(firsts[-1])
    pair = np.arange(total) if total <= most else rng.choice(total, most, replace=False)
    on = np.searchsorted(firsts, pair, side="right") - 1
    now, earlier = np.divmod(pair - firsts[on], sizes[on])
    return order[starts[on] + now], order[starts[on] + earlier]


def _nearby(known: Fingerprints, now: Ints, rng: np.random.Generator) -> Ints:
    """Step off at random, and take a scan of the nearest place. No list of pairs is ever made."""
    from scipy.spatial import KDTree

    spots = np.c_[known.xy, 1e3 * REACH_M * known.floor]
    places, place = np.unique(spots, axis=0, return_inverse=True)
    order, starts = group_by(place.ravel().astype(np.int32), len(places))
    length_m, angle = rng.uniform(0, (REACH_M, 2 * np.pi), (len(now), 2)).T
    step = length_m[:, None] * np.c_[np.cos(angle), np.sin(angle), np.zeros(len(now))]
    near = np.asarray(KDTree(places).query(spots[now] + step)[1])
    return order[rng.integers(starts[near], starts[near + 1])]


def _earlier_on_walk(known: Fingerprints, now: Ints, rng: np.random.Generator) -> Ints:
    """Return an earlier scan of each one's walk, or -1 if it has not moved on this floor."""
    begins = (np.diff(known.stay, prepend=-1) != 0) | (np.diff(known.floor, prepend=-1) != 0)
    earlier = _walked_back(begins, known.xy, now, rng.uniform(0, REACH_M, len(now)))
    return np.where((known.xy[now] != known.xy[earlier]).any(axis=1), earlier, -1)


def _walked_back(begins: Bools, xy: Floats, now: Ints, back_m: Floats | float) -> Ints:
    """Return the last scan that is `back_m` of walking back, or else the first of the run."""
    step_m = np.hypot(*np.diff(xy, axis=0, prepend=xy[:1]).T)
    walked_m = np.cumsum(np.where(begins, 0, step_m))
    first = np.flatnonzero(begins)[np.cumsum(begins) - 1]
    # The slack keeps a scan exactly that far back from hanging on the rounding of the sum.
    back = np.searchsorted(walked_m, walked_m[now] - back_m + 1e-6, side="right") - 1
    return np.asarray(np.maximum(np.minimum(back, now - 1), first[now]))


def partners(starts: Ints, walked_xy: Floats) -> tuple[Ints, Floats]:
    """Return each scan's partner or -1, and the displacement since it. No later scan is used.

    Stay `s` has the scans from `starts[s]` to `starts[s + 1]`, and `walked_xy` is where dead
    reckoning puts each, or NaN. The partner is the last scan `BACK_M` of walking back, or the
    stay's first until it has gone so far. There is none beyond twice `REACH_M`.
    """
    earlier, displacement = np.full(len(walked_xy), -1), np.zeros((len(walked_xy), 2))
    known = np.flatnonzero(np.isfinite(walked_xy).all(axis=1))
    begins = np.diff(owners_of(starts)[known], prepend=-1) != 0
    back = known[_walked_back(begins, walked_xy[known], np.arange(len(known)), BACK_M)]
    moved = walked_xy[known] - walked_xy[back]
    paired = (back < known) & (np.hypot(*moved.T) <= 2 * REACH_M)
    earlier[known[paired]], displacement[known[paired]] = back[paired], moved[paired]
    return earlier, displacement


@dataclass(frozen=True, slots=True, kw_only=True)
class CompoundForest:
    """The paper's model M[G] (eq. 6), and a single-scan forest for scans with no partner."""

    single: SingleForest
    forest: Forest

    def __post_init__(self) -> None:
        if self.forest.features != 2 * self.anchors + 2:
            raise ValueError("the two forests are for different anchors")

    @property
    def anchors(self) -> int:
        return self.single.anchors

    @classmethod
    def fit(
        cls,
        fingerprints: Fingerprints,
        *,
        all_pairs: bool = False,
        most_pairs: int = MOST_PAIRS,
        trees: int = TREES,
        seed: int = 0,
    ) -> Self:
        """Learn from short pairs with noisy displacements, or from all pairs with exact ones."""
        known = usable(fingerprints)
        most = min(most_pairs, _MOST_VALUES // (2 * known.scans.anchors + 2))
        now, earlier = pairs(known, all_pairs=all_pairs, most=most, seed=seed)
        displacement = known.xy[now] - known.xy[earlier]
        if not all_pairs:
            displacement += np.random.default_rng(seed).normal(0, NOISE_M, displacement.shape)
        rows = compound(known.scans, now, earlier, displacement)
        return cls(
            single=SingleForest.fit(known, trees=trees, seed=seed),
            forest=Forest.grow(rows, known.xy[now], known.floor[now], trees=trees, seed=seed),
        )

    def locate(
        self, scans: Scans, earlier: Ints, displacement: Floats, *, both_ways: bool = True
    ) -> tuple[Floats, Codes]:
        """Locate each scan from itself, scan `earlier[i]` and the displacement since that one.

        The single forest answers where the partner is -1 or heard nothing. With `both_ways` the
        partner is located too and carried forward, and the two answers are averaged.
        """
        xy, floor = self.single.locate(scans)
        heard = hearing(scans)
        known = np.isin(earlier[heard], heard) & np.isfinite(displacement[heard]).all(axis=1)
        now = heard[known]
        xy[now], floor[now] = self.forest.predict_each(
            now, lambda i: compound(scans, i, earlier[i], displacement[i])
        )
        if both_ways:
            then, _ = self.forest.predict_each(
                now, lambda i: compound(scans, earlier[i], i, -displacement[i])
            )
            xy[now] = (xy[now] + then + displacement[now]) / 2
        return xy, floor
